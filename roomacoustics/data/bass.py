"""Long clips of the bass alone, on which the mode readers train. At 800 Hz, half a minute costs about a millisecond."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from roomacoustics.audio import SAMPLE_RATE_HZ, resample
from roomacoustics.data.banks.shards import Signal, Stored, derived_bank
from roomacoustics.data.sources import VOLUME_SPREAD, Room, Sources
from roomacoustics.estimator.ripple import BASS_RATE_HZ
from roomacoustics.targets import DRR, RT60, VOLUME

_BANK_RATE_HZ = 1000  # This leaves room to play a signal a third more slowly.
_SIGNALS_PER_SHARD = 500
_WINDOW_S = 4
_LENGTHS_S = (1, 2, 4, 4, 4, 8, 8, 16, 16, 16, 32, 32, 32, 32, 56)
_LEAD_IN_S = 2
_TURNS_OF_A_STATED_VOLUME = 5
# In simulated rooms of one RT60, the direct sound stands out more the larger they are. In measured rooms it does not,
# since people stand farther apart there. These are its rises in dB for ten times the volume and the RT60.
_DRR_RISE_WITH_VOLUME_DB, _DRR_RISE_WITH_RT60_DB = 5.4, -4.3


class BassClip(NamedTuple):
    windows: np.ndarray
    """The clip at `BASS_RATE_HZ`, as (windows, samples)."""
    log_volume: float
    log_rt60: float
    volume_spread: float
    """The volume's own uncertainty, as log10 of a factor. Only a typical volume has any."""


@dataclass(frozen=True)
class _Response:
    samples: np.ndarray
    log_volume: float
    log_rt60: float
    drr_db: float
    volume_spread: float


class BassClips:
    """An endless stream of clips, each a pure function of its number.

    Args:
        sources: The training split's speech, noise and measured rooms.
        simulated: The simulated rooms.
        measured_share: The share of clips from measured rooms, of stated or else of typical volume.
    """

    def __init__(self, sources: Sources, simulated: Sequence[Room], measured_share: float) -> None:
        voices = iter(_bass([each for recordings in sources.speakers.values() for each in recordings], np.std))
        speech = {name: np.concatenate([next(voices) for _ in each]) for name, each in sources.speakers.items()}
        # Speech from a home brings that room's modes along, so dry speakers are drawn three times as often.
        self.voices = [*speech.values(), *(speech[name] for name in 2 * sources.dry_speakers)]
        noises = _bass(sources.noises, np.std)
        self.noises = [each for each in noises for _ in range(math.ceil(len(each) / (5 * _BANK_RATE_HZ)))]
        self.simulated = _responses(simulated)
        measured = _responses([room.with_typical_volume() for room in sources.rooms])
        stated = [responses for responses in measured if not responses[0].volume_spread]
        self.measured = measured + (_TURNS_OF_A_STATED_VOLUME - 1) * stated
        self.measured_share = measured_share if self.measured else 0

    def __getitem__(self, number: int) -> BassClip:
        rng = np.random.default_rng([3, number])
        seconds = _LENGTHS_S[number % len(_LENGTHS_S)]
        length = scipy.fft.next_fast_len((seconds + _LEAD_IN_S) * BASS_RATE_HZ, real=True)
        response, stretch, reverberation_db = self._draw_room(rng)
        transfer, stretch = _spectrum(_farther_away(response.samples, reverberation_db), length, stretch)
        spectrum = self._speech(length, rng) * transfer * (SAMPLE_RATE_HZ / _BANK_RATE_HZ)
        frequencies_hz = np.linspace(0, BASS_RATE_HZ / 2, len(spectrum), dtype=np.float32)
        spectrum *= _colouring(frequencies_hz, rng)
        spectrum += self._noise(length, rng) * 10 ** (-rng.uniform(-4, 36) / 20)
        if rng.random() < 0.06:  # A telephone, or a phone's microphone, cuts the bass.
            spectrum *= _high_pass(frequencies_hz, rng.uniform(150, 330), rng.choice([2, 4, 8]))
        clip = scipy.fft.irfft(spectrum, length)[-seconds * BASS_RATE_HZ :]
        # A room that is k times as long, wide and high has exactly the same modes, k times as slow.
        log_volume, log_rt60 = response.log_volume + 3 * math.log10(stretch), response.log_rt60 + math.log10(stretch)
        windows = clip.reshape(-1, min(seconds, _WINDOW_S) * BASS_RATE_HZ)
        return BassClip(windows, log_volume, log_rt60, response.volume_spread)

    def _draw_room(self, rng: np.random.Generator) -> tuple[_Response, float, float]:
        """Draw a response, its stretch in time, and a gain for its reverberation."""
        close_db = -rng.uniform(6, 22) if rng.random() < 0.04 else 0
        if rng.random() < self.measured_share:
            responses = self.measured[rng.integers(len(self.measured))]
            response = responses[rng.integers(len(responses))]
            farther_db = rng.uniform(-3, 3 + np.clip(response.drr_db, 0, 10))
            return response, 1.3 ** rng.uniform(-1, 1), close_db + farther_db
        [response] = self.simulated[rng.integers(len(self.simulated))]
        farther_db = _DRR_RISE_WITH_VOLUME_DB * (response.log_volume - VOLUME.centre)
        farther_db += _DRR_RISE_WITH_RT60_DB * (response.log_rt60 - RT60.centre)
        return response, 1.1 ** rng.uniform(-1, 1), close_db + rng.normal(farther_db, 2.5)

    def _speech(self, length: int, rng: np.random.Generator) -> np.ndarray:
        talkers = 1 if rng.random() < 0.75 else 3
        turns = [_excerpt(self.voices, math.ceil(1.5 * length / talkers), rng) for _ in range(talkers)]
        return _spectrum(np.concatenate(turns), length, 1.15 ** rng.uniform(-1, 1))[0]

    def _noise(self, length: int, rng: np.random.Generator) -> np.ndarray:
        if self.noises and rng.random() < 0.55:
            return _spectrum(_excerpt(self.noises, 2 * length, rng), length, 1.25 ** rng.uniform(-1, 1))[0]
        white = rng.standard_normal(2 * (length // 2 + 1), np.float32).view(np.complex64)
        return white * math.sqrt(length / 2 * _BANK_RATE_HZ / SAMPLE_RATE_HZ)


def _spectrum(signal: np.ndarray, length: int, stretch: float) -> tuple[np.ndarray, float]:
    """Return the spectrum of a signal that is stretched in time, for `length` samples, and the exact stretch.

    The bins of a shorter transform lie farther apart. Taking them for those of a longer one lowers every frequency,
    so no resampling is needed.
    """
    own_length = scipy.fft.next_fast_len(round(length * _BANK_RATE_HZ / BASS_RATE_HZ / stretch), real=True)
    spectrum = np.zeros(length // 2 + 1, np.complex64)
    own = scipy.fft.rfft(signal, own_length)[: len(spectrum)]
    spectrum[: len(own)] = own
    return spectrum, length * _BANK_RATE_HZ / BASS_RATE_HZ / own_length


def _farther_away(response: np.ndarray, reverberation_db: float) -> np.ndarray:
    """Amplify all that follows the direct sound. The total energy stays the same."""
    onset = np.argmax(np.abs(response) > np.abs(response).max() / 4)
    moved = response * np.interp(np.arange(len(response)), [onset + 2, onset + 6], [1, 10 ** (reverberation_db / 20)])
    return (moved * np.linalg.norm(response) / np.linalg.norm(moved)).astype(np.float32)


def _colouring(frequencies_hz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the broad ripple that a loudspeaker or a nearby wall adds, and at times a small loudspeaker's roll-off."""
    places_hz = np.arange(0, BASS_RATE_HZ / 2 + 12, 12)
    gains = np.interp(frequencies_hz, places_hz, np.exp(rng.normal(0, 0.3 * rng.random(), len(places_hz))))
    return (
        gains * _high_pass(frequencies_hz, rng.uniform(60, 150), rng.choice([2, 4, 6])) if rng.random() < 0.3 else gains
    )


def _high_pass(frequencies_hz: np.ndarray, edge_hz: float, order: int) -> np.ndarray:
    return (1 + (edge_hz / (frequencies_hz + 10)) ** (2 * int(order))) ** -0.5


def _excerpt(signals: Sequence[np.ndarray], length: int, rng: np.random.Generator) -> np.ndarray:
    signal = signals[int(rng.integers(len(signals)))]
    start = rng.integers(len(signal))
    return np.resize(np.concatenate([signal[start : start + length], signal[: min(start, length)]]), length)


def _responses(rooms: Sequence[Room]) -> list[list[_Response]]:
    """Return, room by room, the responses that have a volume and an RT60."""
    known = [
        (room.name, each, math.log10(volume_m3), math.log10(rt60_s))
        for room in rooms
        for each in room.responses
        if (volume_m3 := each.labels[VOLUME.name]) and (rt60_s := each.labels[RT60.name])
    ]
    basses = _bass([each.stored for _, each, *_ in known], np.linalg.norm)
    responses: dict[str, list[_Response]] = {}
    for (name, each, log_volume, log_rt60), samples in zip(known, basses, strict=True):
        drr_db, spread = (each.labels.get(label) or 0.0 for label in (DRR.name, VOLUME_SPREAD))
        responses.setdefault(name, []).append(_Response(samples, log_volume, log_rt60, drr_db, spread))
    return list(responses.values())


def _bass(signals: list[Stored], level_of: Callable[[np.ndarray], Any]) -> list[np.ndarray]:
    """Return the bass of each signal, once the whole signal has been divided by its level."""

    def decimate(stored: Stored, _: np.random.Generator) -> Signal:
        # The padding leaves room for the filter's ringing ahead of a direct sound.
        samples = np.pad(stored.samples().astype(np.float32), SAMPLE_RATE_HZ // 100)
        return Signal(resample(samples / level_of(samples), SAMPLE_RATE_HZ, _BANK_RATE_HZ))

    return [stored.samples() for stored in derived_bank("bass", decimate, signals, _SIGNALS_PER_SHARD)]
