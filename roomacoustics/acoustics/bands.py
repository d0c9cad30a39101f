"""Octave and third-octave bands."""

import functools
from dataclasses import dataclass

import numpy as np
import scipy.signal


@dataclass(frozen=True)
class Band:
    nominal_hz: int
    centre_hz: float
    octaves: float

    @property
    def edges_hz(self) -> tuple[float, float]:
        return self.centre_hz * 2 ** (-self.octaves / 2), self.centre_hz * 2 ** (self.octaves / 2)

    @property
    def width_hz(self) -> float:
        return self.edges_hz[1] - self.edges_hz[0]

    def fits(self, sample_rate_hz: int) -> bool:
        return self.edges_hz[1] < sample_rate_hz / 2

    def filter(self, signal: np.ndarray, sample_rate_hz: int) -> np.ndarray:
        """Through a causal Butterworth band-pass of six poles."""
        return scipy.signal.sosfilt(_sections(self.edges_hz, sample_rate_hz), signal)


def _series(nominals_hz: list[int], octaves: float) -> dict[int, Band]:
    steps = np.arange(len(nominals_hz)) - nominals_hz.index(1000)
    centres_hz = (1000 * 2.0 ** (steps * octaves)).tolist()
    return {nominal: Band(nominal, centre, octaves) for nominal, centre in zip(nominals_hz, centres_hz, strict=True)}


OCTAVES = _series([63, 125, 250, 500, 1000, 2000, 4000, 8000], 1)
THIRD_OCTAVES = _series(
    [
        50,
        63,
        80,
        *(step * decade for decade in (1, 10) for step in (100, 125, 160, 200, 250, 315, 400, 500, 630, 800)),
        10_000,
    ],
    1 / 3,
)


@functools.cache
def _sections(edges_hz: tuple[float, float], sample_rate_hz: int) -> np.ndarray:
    return scipy.signal.butter(3, edges_hz, "bandpass", fs=sample_rate_hz, output="sos")
