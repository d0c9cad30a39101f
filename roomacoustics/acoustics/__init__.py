"""ISO 3382 parameters and room simulation, in NumPy."""
