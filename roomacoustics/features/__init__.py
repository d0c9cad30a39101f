"""Front ends: plain modules from waveforms to feature blocks."""
