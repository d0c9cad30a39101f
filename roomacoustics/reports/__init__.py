"""Tables, figures and pages from plain data."""
