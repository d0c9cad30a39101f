"""Audio as ViSQOL takes it: the mean of the channels at 48 kHz, aligned to the sample."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import scipy.fft

from roomacoustics.audio import Audio
from roomacoustics.inference.recordings import resampled
from roomacoustics.studies.quality import RATE_HZ

MAX_DELAY_S = 4
_POOL = 8
_FINE_REACH = 1024


def mid_channel(blocks: Iterable[Audio]) -> Iterator[np.ndarray]:
    return resampled((Audio(channels.mean(0, keepdims=True), rate_hz) for channels, rate_hz in blocks), RATE_HZ)


def find_delay(reference: np.ndarray, degraded: np.ndarray) -> tuple[int, float]:
    """How many samples late the degraded signal is, and how alike the two are then, from 0 to 1."""
    # Roughly at a low rate, then exactly on the loudest second: a tenth of the work of one full search.
    coarse = [_pooled(signal) for signal in (reference, degraded)]
    rough = _POOL * _best_lag(coarse[0], coarse[1], MAX_DELAY_S * RATE_HZ // _POOL)
    first, second = _overlap(reference, degraded, rough)
    start = max(range(0, len(first), RATE_HZ), key=lambda n: _energy(first[n : n + RATE_HZ]), default=0)
    delay = rough + _best_lag(first[start : start + RATE_HZ], second[start : start + RATE_HZ], _FINE_REACH)
    first, second = (signal - signal.mean() for signal in _overlap(reference, degraded, delay))
    return delay, abs(float(first @ second)) / max(math.sqrt(_energy(first) * _energy(second)), 1e-30)


def _best_lag(first: np.ndarray, second: np.ndarray, reach: int) -> int:
    """In either polarity, and leaving half of the shorter signal in common."""
    least = min(len(first), len(second)) // 2
    early, late = min(reach, len(first) - least - 1), min(reach, len(second) - least - 1)
    size = scipy.fft.next_fast_len(max(len(first), len(second)) + reach, real=True)
    spectra = [scipy.fft.rfft(signal - signal.mean(), size) for signal in (first, second)]
    products = scipy.fft.irfft(spectra[1] * spectra[0].conj(), size)
    return int(np.abs(np.roll(products, early)[: early + late + 1]).argmax()) - early


def _pooled(signal: np.ndarray) -> np.ndarray:
    return signal[: len(signal) // _POOL * _POOL].reshape(-1, _POOL) @ np.ones(_POOL, np.float32)


def _overlap(reference: np.ndarray, degraded: np.ndarray, delay: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = reference[max(-delay, 0) :], degraded[max(delay, 0) :]
    return first[: len(second)], second[: len(first)]


def _energy(signal: np.ndarray) -> float:
    return float(signal @ signal)


class Reader:
    """A stream of blocks, read in pieces of any length."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self.blocks, self.held = iter(blocks), np.empty(0, np.float32)
        self.taken = 0

    def peek(self, samples: int) -> np.ndarray:
        """Fewer only at the end."""
        while len(self.held) < samples and (block := next(self.blocks, None)) is not None:
            self.held = np.concatenate([self.held, block]) if len(self.held) else block
        return self.held[:samples]

    def take(self, samples: int) -> np.ndarray:
        piece = self.peek(samples)
        self.held, self.taken = self.held[len(piece) :], self.taken + len(piece)
        return piece
