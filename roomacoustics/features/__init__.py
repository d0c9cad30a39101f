"""Front ends, which are plain modules that turn waveforms into features."""
