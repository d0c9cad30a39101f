"""Reading the stored excerpts of a folder of pairs.

This module stands apart so that training can use it without PyAV, and labelling without Lightning.
"""

from pathlib import Path

import numpy as np

from roomacoustics.audio import decode
from roomacoustics.errors import AudioError
from roomacoustics.studies.quality import EXCERPT_S, EXCERPT_SAMPLES, RATE_HZ


def read_excerpt(path: Path) -> np.ndarray:
    channels, rate_hz = decode(path, EXCERPT_S + 1)
    if (rate_hz, channels.shape[1]) != (RATE_HZ, EXCERPT_SAMPLES):
        raise AudioError(f"{path} is not {EXCERPT_S} s at {RATE_HZ} Hz")
    return channels.mean(0)
