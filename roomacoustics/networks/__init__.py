"""Networks are plain modules from waveforms to predictions. They need no Lightning."""
