"""Adding sound to a model's state as it comes, in memory that does not grow. A file is a stream that has ended.

A window is settled once no later sound can move it, and is then added to the state for good. The latest windows are
placed anew whenever a result is asked for, as they would lie if the recording ended at that moment.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.audio.windows import MIN_RECORDING_S
from roomacoustics.inference.runtime import Runtime
from roomacoustics.inference.silences import FRAME, SilenceCutter, Sound
from roomacoustics.support.threads import in_threads

_MOMENTS = 32
"""This many evenly spaced times of a window tell how much of it lies within a stretch."""
_NOTHING = np.empty(0, np.float32)


class Reading(NamedTuple):
    """What one window adds to the model's state, and when its sound was recorded."""

    moments_s: np.ndarray
    """The times of evenly spaced samples of the window. They leap over any silence that was cut."""
    end_s: float
    share: float
    """This is 1, or less for a last window that mostly repeats the one before it."""
    frames: np.ndarray
    """For each `FRAME` of the window, the number of that frame in the recording."""
    sums: np.ndarray
    talking: np.ndarray
    """The probability that someone talks in each of equal steps of the window."""


class Heard(NamedTuple):
    """What a stream holds so far."""

    seconds: float
    sound_s: float
    """The same length without the long silences."""
    state: np.ndarray | None
    """The model's state, or None if there is too little sound for a window."""


class _Window(NamedTuple):
    start: int
    """Its first sample's place in the sound that is left when the long silences have been cut."""
    samples: np.ndarray
    moments_s: np.ndarray
    end_s: float
    share: float
    frames: np.ndarray


class Stream:
    """One channel of sound at 16 kHz, and what a model makes of it.

    Args:
        model: The model that reads its windows.
        on_reading: This is called with each settled window's reading, in order.
    """

    def __init__(self, model: Runtime, on_reading: Callable[[Reading], None] | None = None) -> None:
        self._model, self._on_reading, self._cutter = model, on_reading, SilenceCutter()
        self._sound, self._dropped_samples, self._settled_windows = Sound(), 0, 0
        self._state = np.zeros(1)
        self._peak = np.float32(0)
        self._read_early: dict[int, Reading] = {}
        """The readings of whole windows that are not settled yet, under their starts."""

    @property
    def seconds(self) -> float:
        return self._cutter.samples / SAMPLE_RATE_HZ

    def add(self, parts: Iterable[np.ndarray]) -> None:
        """Take parts of any length. While the model reads one part's windows, the next is already fetched."""
        sounds = itertools.chain.from_iterable(map(self._cutter.push, parts))
        for window, reading in self._read(itertools.chain.from_iterable(map(self._settle, sounds))):
            self._read_early.pop(window.start, None)
            self._state = self._state + reading.sums
            if self._on_reading:
                self._on_reading(reading)

    def so_far(self, ending: np.ndarray = _NOTHING) -> Heard:
        """Tell what the stream would hold if it ended now, or after these further samples. They are not kept."""
        sound = self._sound.followed_by(*self._cutter.rest(ending))
        state = sum((each.sums for each in self._read_unsettled(sound, in_equal_parts=True)), self._state)
        sound_s = (self._dropped_samples + len(sound.samples)) / SAMPLE_RATE_HZ
        seconds = (self._cutter.samples + len(ending)) / SAMPLE_RATE_HZ
        return Heard(seconds, sound_s, state if sound_s >= MIN_RECORDING_S else None)

    def unsettled_readings(self, ending: np.ndarray = _NOTHING) -> list[Reading]:
        """Give the readings that follow the settled ones. They lie on the same grid, however short the sound is."""
        return self._read_unsettled(self._sound.followed_by(*self._cutter.rest(ending)), in_equal_parts=False)

    def _settle(self, more: Sound) -> list[_Window]:
        windowing, self._sound = self._model.windowing, self._sound.followed_by(more)
        if self._dropped_samples + len(self._sound.samples) < windowing.opening_samples:
            return []
        settled = [window for window in self._windows(self._sound, in_equal_parts=False) if window.share == 1]
        if settled:
            # The latest window's sound is kept, since the recording's last window may reach back into it.
            frames = (settled[-1].start - self._dropped_samples) // FRAME
            self._sound = Sound(self._sound.samples[frames * FRAME :], self._sound.frames[frames:])
            self._dropped_samples += frames * FRAME
            self._settled_windows += len(settled)
        return settled

    def _read_unsettled(self, sound: Sound, in_equal_parts: bool) -> list[Reading]:
        readings = []
        for window, reading in self._read(self._windows(sound, in_equal_parts)):
            readings.append(reading)
            if window.share == 1 and len(window.samples) == self._model.windowing.window_samples:
                self._read_early[window.start] = reading
        return readings

    def _windows(self, sound: Sound, in_equal_parts: bool) -> Iterator[_Window]:
        """Yield the windows after the settled ones, for a recording that ends with this sound."""
        samples = self._dropped_samples + len(sound.samples)
        if samples < MIN_RECORDING_S * SAMPLE_RATE_HZ:
            return
        length, starts, shares = self._model.windowing.place(samples, self._settled_windows, in_equal_parts)
        moments = (2 * np.arange(_MOMENTS) + 1) * length // (2 * _MOMENTS)
        for start, share in zip(starts.tolist(), shares.tolist(), strict=True):
            place = start - self._dropped_samples
            window = sound.samples[place : place + length]
            # All windows are scaled by the first one's peak, so that their powers fit in float32 whatever the gain.
            self._peak = self._peak or np.abs(window).max() or np.float32(1)
            end_s = float(sound.times_s(np.array(place + length - 1))) + 1 / SAMPLE_RATE_HZ
            frames = sound.frames[place // FRAME : (place + length) // FRAME]
            yield _Window(start, window, sound.times_s(place + moments), round(end_s, 6), share, frames)

    def _read(self, windows: Iterator[_Window]) -> Iterator[tuple[_Window, Reading]]:
        batches = iter(lambda: list(itertools.islice(windows, self._model.windows_per_batch)), [])
        for batch in in_threads(self._read_batch, batches, self._model.threads):
            yield from batch

    def _read_batch(self, batch: list[_Window], _: Callable[[], None]) -> list[tuple[_Window, Reading]]:
        readings = {each.start: self._read_early[each.start] for each in batch if self._was_read(each)}
        if new := [each for each in batch if each.start not in readings]:
            samples, shares = np.stack([each.samples for each in new]), [[each.share] for each in new]
            results = self._model.read(np.divide(samples, self._peak, out=samples), np.array(shares, np.float32))
            for each, sums, talking in zip(new, *results, strict=True):
                readings[each.start] = Reading(each.moments_s, each.end_s, each.share, each.frames, sums, talking)
        return [(each, readings[each.start]) for each in batch]

    def _was_read(self, window: _Window) -> bool:
        """Tell whether this very sound was read before. Louder sound may since have made part of it a silence."""
        early = self._read_early.get(window.start)
        return early is not None and np.array_equal(early.moments_s, window.moments_s)
