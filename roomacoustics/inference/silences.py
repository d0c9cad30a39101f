"""Taking long silences out of a recording, so that its windows fall on the sound as they would without them."""

import bisect
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from roomacoustics.audio import SAMPLE_RATE_HZ

_FRAME = SAMPLE_RATE_HZ // 100
_BLOCK = 30 * SAMPLE_RATE_HZ
_SILENT_BELOW_DB = 50
_MIN_SILENT_FRAMES = 50


class SilenceCutter:
    """Removes each stretch of half a second or more that lies 50 dB below the sound in the half minute around it."""

    def __init__(self) -> None:
        self.samples = 0
        """This many samples have been given to `cut` so far."""
        self.kept_samples = 0
        self._starts = [(0, 0)]
        """Each pair says where an unbroken piece starts in what is kept, and where in the recording."""

    def cut(self, signal: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the pieces between the silences. The signal comes in parts of any length, at 16 kHz."""
        before, block, powers = np.empty(0), np.empty(0, np.float32), np.empty(0)
        for following in itertools.chain(_blocks(signal), [block]):
            after = _frame_powers(following)
            if len(block):
                is_silent = _silent_frames(np.concatenate([before, powers, after]))[len(before) :][: len(powers)]
                yield from self._pieces(block, is_silent)
            before, block, powers = powers, following, after

    def times_s(self, kept_samples: np.ndarray) -> np.ndarray:
        """Turn rising positions in what was kept into times in the recording."""
        # A long recording has many pieces, so only those that these positions span are made into arrays.
        first, end = (bisect.bisect_right(self._starts, kept_samples[n], key=lambda start: start[0]) for n in (0, -1))
        kept_starts, original_starts = np.array(self._starts[first - 1 : end]).T
        pieces = kept_starts.searchsorted(kept_samples, "right") - 1
        return (kept_samples - kept_starts[pieces] + original_starts[pieces]) / SAMPLE_RATE_HZ

    def _pieces(self, block: np.ndarray, is_silent: np.ndarray) -> Iterator[np.ndarray]:
        edges = np.flatnonzero(np.diff(is_silent, prepend=True, append=True)) * _FRAME
        for start, end in edges.reshape(-1, 2).tolist():
            self._starts.append((self.kept_samples, self.samples + start))
            self.kept_samples += len(block[start:end])
            yield block[start:end]
        self.samples += len(block)


def _blocks(signal: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    pending = np.empty(0, np.float32)
    for part in signal:
        pending = np.concatenate([pending, part])
        while len(pending) >= _BLOCK:
            yield pending[:_BLOCK]
            pending = pending[_BLOCK:]
    if len(pending):
        yield pending


def _frame_powers(block: np.ndarray) -> np.ndarray:
    """Give each frame's variance, faster than `np.var` does. That of a constant frame is exactly zero."""
    shortfall = -len(block) % _FRAME
    frames = (np.pad(block, (0, shortfall), "edge") if shortfall else block).reshape(-1, _FRAME)
    steps = np.subtract(frames, frames[:, :1], dtype=np.float64)
    return np.einsum("ij,ij->i", steps, steps) / _FRAME - (np.einsum("ij->i", steps) / _FRAME) ** 2


def _silent_frames(powers: np.ndarray) -> np.ndarray:
    if len(powers) < _MIN_SILENT_FRAMES:
        return np.zeros(len(powers), bool)
    # A level must be reached for half a second in all, so that a knock does not make faint speech count as silence.
    loud = np.partition(powers, -_MIN_SILENT_FRAMES)[-_MIN_SILENT_FRAMES]
    span = np.ones(_MIN_SILENT_FRAMES)
    starts_silence = np.convolve(powers > loud * 10 ** (-_SILENT_BELOW_DB / 10), span, "valid") == 0
    return np.convolve(starts_silence, span) > 0
