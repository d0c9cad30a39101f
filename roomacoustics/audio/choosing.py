"""Telling which channel or track holds the talker in the room, or the impulse response.

Loudness cannot tell, since a dead channel may hum and a click or timecode track is loud. A mean of the channels is
no way out: it can cancel itself, and it makes a room sound drier than any one microphone hears it.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roomacoustics.audio.samples import Audio

_FRAME_S = 0.032
_SURVEY_RATE_HZ = 8000
_SPEECH_BAND_HZ = (200, 3500)
_MIN_SYLLABLES = 1.0
_MIN_SHARE_OF_SYLLABLES = 0.15
_FAINT_DB = 25
_MIN_CLEAR_DB = -60
_DRY_FALL_DB = 20


class Source(NamedTuple):
    """One channel of one track."""

    track: int
    channel: int


@dataclass
class _Evidence:
    """Sums over all that one source has played so far."""

    energy: float = 0.0
    syllables: float = 0.0
    syllable_db: float = 0.0
    falls: float = 0.0
    steep_falls: float = 0.0

    @property
    def level_db(self) -> float:
        return self.syllable_db / self.syllables

    @property
    def is_dry(self) -> bool:
        return self.steep_falls > 0.2 * self.falls


class Survey:
    """Gathers evidence on each source block by block, in memory that does not grow with the recording."""

    def __init__(self, only_channel: int | None = None) -> None:
        self._only_channel = only_channel
        self._evidence: dict[Source, _Evidence] = defaultdict(_Evidence)

    def add(self, track: int, block: Audio) -> None:
        for channel, signal in enumerate(block.channels):
            if self._only_channel in (None, channel):
                _gather(self._evidence[Source(track, channel)], signal, block.sample_rate_hz)

    def talkers(self) -> list[Source]:
        """Return the sources that hold a talker or music, or all of them if none does."""
        return list(self._lively() or self._evidence)

    def has_clear_talker(self) -> bool:
        return any(evidence.level_db > _MIN_CLEAR_DB for evidence in self._lively().values())

    def best(self, current: Source) -> Source:
        if not self._evidence:
            return current
        found = self._lively()
        if found:
            loudest_db = max(evidence.level_db for evidence in found.values())
            found = {source: each for source, each in found.items() if each.level_db > loudest_db - _FAINT_DB}
            found = {source: each for source, each in found.items() if not each.is_dry} or found
            scores = {source: each.syllables for source, each in found.items()}
        else:
            scores = {source: each.energy**0.25 for source, each in self._evidence.items()}
        good = [source for source, score in scores.items() if score >= 0.7 * max(scores.values())]
        return current if current in good else good[0]

    def _lively(self) -> dict[Source, _Evidence]:
        least = max(
            _MIN_SYLLABLES,
            _MIN_SHARE_OF_SYLLABLES * max((each.syllables for each in self._evidence.values()), default=0),
        )
        return {source: each for source, each in self._evidence.items() if each.syllables >= least}


def strongest_talker(audio: Audio) -> int:
    """Return the strongest of the channels that hold a talker or music, or of all channels if none does."""
    if len(audio.channels) == 1:
        return 0
    survey = Survey()
    survey.add(0, audio)
    return max((source.channel for source in survey.talkers()), key=lambda channel: audio.channels[channel].var())


def response_channel(audio: Audio) -> int:
    """Return the first channel whose peak stands clear of its steady noise and is within 40 dB of the highest one."""

    def peak_over_noise(signal: np.ndarray) -> float:
        magnitudes = np.abs(signal - signal.mean())
        # The peaks of hiss reach about seven times its median magnitude.
        return max(magnitudes.max() - 8 * np.median(magnitudes[:: len(signal) // 4096 + 1]), 0)

    peaks = np.array([peak_over_noise(signal) for signal in audio.channels])
    return int(np.argmax(peaks >= 0.01 * peaks.max()))


def _gather(evidence: _Evidence, signal: np.ndarray, rate_hz: int) -> None:
    step = max(rate_hz // _SURVEY_RATE_HZ, 1)
    length = round(_FRAME_S * rate_hz / step)
    count = len(signal) // (length * step)
    evidence.energy += float(signal.var(dtype=np.float64)) * len(signal)
    if count < 8:
        return
    frames = sum(signal[start : count * length * step : step].astype(np.float64) for start in range(step)) / step
    frames = frames.reshape(count, length)
    power = np.abs(np.fft.rfft((frames - frames.mean(1, keepdims=True)) * np.hanning(length))) ** 2
    low, high = (round(edge_hz * _FRAME_S) for edge_hz in _SPEECH_BAND_HZ)
    band = power[:, low:high].sum(1) + 1e-3 * power.sum(1) + 1e-300
    levels_db = 10 * np.log10(band / length**2)
    held = sliding_window_view(levels_db[2:], 4)
    rises = np.clip((held.min(1) - levels_db[: len(held)] - 3) / 9, 0, 1) * (np.ptp(held, axis=1) < 12)
    evidence.syllables += rises.sum()
    evidence.syllable_db += rises @ held.min(1)
    falls = levels_db[:-3] - levels_db[3:]
    evidence.falls += (falls > 6).sum()
    evidence.steep_falls += (falls > _DRY_FALL_DB).sum()
