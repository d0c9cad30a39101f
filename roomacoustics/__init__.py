"""Estimate a room's volume and reverberation time from a few seconds of noisy speech."""

__version__ = "0.1.0"
