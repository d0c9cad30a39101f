"""Running a model over a streamed recording, in memory that does not grow with its length."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.inference.calibration import MAX_EVEN_WINDOWS, even_window, window_and_hop_samples
from roomacoustics.inference.runtime import Runtime
from roomacoustics.inference.silences import SilenceCutter
from roomacoustics.threads import in_threads

MIN_RECORDING_S = 1.0
_MOMENTS = 32
_FLOAT32_SAMPLES = 60 * SAMPLE_RATE_HZ
"""This much sound is read in float32. int8 shifts a single window far more than it shifts the mean of many."""
Use = Literal["whole", "timeline", "both"]


class Window(NamedTuple):
    start: int
    """Its first sample's place in the sound that is left when the long silences have been cut."""
    audio: np.ndarray
    share: float
    """This is 1, or less for a last window that mostly repeats the one before it."""


class Reading(NamedTuple):
    """What a model made of one window, and when that window's sound was recorded."""

    moments_s: np.ndarray
    """The times of evenly spaced samples of the window. They leap over any silence that was cut."""
    sums: np.ndarray
    use: Use = "both"
    """Whether it counts towards the whole recording, or towards a timeline."""


class Listening:
    """The readings of a signal that comes in parts, at 16 kHz. There are none if its sound is too short."""

    def __init__(self, model: Runtime, signal: Iterable[np.ndarray], for_timeline: bool = False) -> None:
        self._model, self._signal, self._cutter = model, signal, SilenceCutter()
        self._for_timeline = for_timeline

    @property
    def seconds(self) -> float:
        """The length of what has been heard so far."""
        return self._cutter.samples / SAMPLE_RATE_HZ

    @property
    def sound_s(self) -> float:
        """The same length without the long silences."""
        return self._cutter.kept_samples / SAMPLE_RATE_HZ

    def __iter__(self) -> Iterator[Reading]:
        window, hop = window_and_hop_samples(self._model.window_s, self._model.calibration)
        pieces = self._cutter.cut(self._signal)
        opening = _first_pieces(pieces, MAX_EVEN_WINDOWS * window if hop == window else 0)
        samples = sum(map(len, opening))
        if samples <= window or (even := even_window(samples, window)) == window:
            yield from self._readings(cut_windows(itertools.chain(opening, pieces), window, hop), "both")
            return
        yield from self._readings(cut_windows(opening, even, even), "whole")
        if self._for_timeline:  # Those windows would straddle its steps.
            yield from self._readings(cut_windows(opening, window, hop), "timeline")

    def _readings(self, cut: Iterable[Window], use: Use) -> Iterator[Reading]:
        windows = _at_an_ordinary_level(cut)
        batches = iter(lambda: list(itertools.islice(windows, self._model.windows_per_batch)), [])
        for batch, sums in in_threads(self._read, batches, self._model.threads):
            for (start, audio, _), row in zip(batch, sums, strict=True):
                samples = start + (2 * np.arange(_MOMENTS) + 1) * len(audio) // (2 * _MOMENTS)
                yield Reading(self._cutter.times_s(samples), row, use)

    def _read(self, batch: list[Window], _: Callable[[], None]) -> tuple[list[Window], np.ndarray]:
        shares = np.array([[window.share] for window in batch], np.float32)
        read = self._model.read if batch[0].start < _FLOAT32_SAMPLES else self._model.read_in_int8
        return batch, read(np.stack([window.audio for window in batch]), shares)[0]


def _first_pieces(pieces: Iterator[np.ndarray], samples: int) -> list[np.ndarray]:
    """Take pieces until they hold that many samples, or until there are no more."""
    taken = []
    while samples > 0 and (piece := next(pieces, None)) is not None:
        taken.append(piece)
        samples -= len(piece)
    return taken


def _at_an_ordinary_level(windows: Iterable[Window]) -> Iterator[Window]:
    """Scale all windows by the first one's peak, so that their powers fit in float32 whatever the recording's gain."""
    peak = None
    for window in windows:
        peak = peak or np.abs(window.audio).max() or np.float32(1)
        yield window._replace(audio=window.audio / peak)


def cut_windows(pieces: Iterable[np.ndarray], window: int, hop: int) -> Iterator[Window]:
    """Cut a signal as `CalibratedModel.windows` does. The last window ends with the signal."""
    pending, first, due = np.empty(0, np.float32), 0, 0
    for piece in pieces:
        pending = np.concatenate([pending, piece])
        while due + window <= first + len(pending):
            yield Window(due, pending[due - first :][:window], 1.0)
            due += hop
        # The latest window is held back, since the last one may have to reach into it.
        held = max(due - hop, 0)
        pending, first = pending[held - first :], held
    end = first + len(pending)
    if not due and end >= MIN_RECORDING_S * SAMPLE_RATE_HZ:
        yield Window(0, pending, 1.0)
    elif due and end > due - hop + window:
        yield Window(end - window, pending[-window:], 1 - (due + window - end) / hop)
