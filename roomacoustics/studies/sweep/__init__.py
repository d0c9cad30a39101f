"""Sweeps of signal and model settings: which trials there are, and what their scores say."""
