"""Augmentation, which makes more training material from a corpus: its settings, and banks of altered signals."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
import scipy.signal

from roomacoustics.acoustics.onset import find_onset
from roomacoustics.acoustics.parameters import measure_labels
from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.bank import Recipe, Signal, Stored, load_bank
from roomacoustics.data.generated import generated_hum_bank
from roomacoustics.data.measured import to_pcm16
from roomacoustics.data.sources import Response, Room, Sources
from roomacoustics.errors import require
from roomacoustics.files import digest

_SPEED_STEPS = 40
_COLOURING_HZ = 62.5 * 2.0 ** np.arange(8)
_RECORDINGS_PER_SHARD = 16


@dataclass(frozen=True)
class Augmentation:
    """The augmentation of training clips, which scored clips never get. Shares are of all training clips.

    Args:
        room_variants: The number of altered copies of each measured response. A copy is scaled in size, damped, and
            heard from nearer or farther away.
        speech_variants: The number of copies of each speech recording at another speed.
        sound_variants: The number of copies of each noise and music recording at another speed and colouring.
        music_share: The share of clips that have music in place of speech.
        synthetic_music_share: The share of the music clips that use synthetic notes, where the corpus has music.
        noise_only_share: The share of clips that hold only noise, and so have no labels.
        pause_share: The share of clips whose talker or player stops for a while.
        capture_share: The share of clips that pass through a poor microphone, a telephone band, clipping, a codec or an
            edit.
        opus_share: The share of clips that pass through Opus at 8 to 24 kbit/s. Each costs some 30 ms, and needs PyAV.
        spec_augment_share: The share of clips that SpecAugment warps and masks. They get no noise or other effects.
    """

    room_variants: int = 0
    speech_variants: int = 0
    sound_variants: int = 0
    music_share: float = 0.0
    noise_only_share: float = 0.0
    pause_share: float = 0.0
    capture_share: float = 0.0
    synthetic_music_share: float = 0.5
    opus_share: float = 0.0
    spec_augment_share: float = 0.0

    def __post_init__(self) -> None:
        counts = (self.room_variants, self.speech_variants, self.sound_variants)
        require(min(counts) >= 0, "the numbers of variants in data.augmentation must not be negative")
        shares = [value for name, value in vars(self).items() if name.endswith("_share")]
        require(all(0 <= share <= 1 for share in shares), "the shares in data.augmentation must be from 0 to 1")


def with_variants(sources: Sources, settings: Augmentation) -> Sources:
    def vary(name: str, groups: dict[str, list[Stored]], alter: Callable, count: int) -> dict[str, list[Stored]]:
        originals = [stored for members in groups.values() for stored in members]
        copies = iter(_bank(name, originals, alter, count, _RECORDINGS_PER_SHARD))
        return {key: kept + [next(copies) for _ in range(len(kept) * count)] for key, kept in groups.items()}

    noises = vary("varied noise", {"": sources.noises}, vary_sound, settings.sound_variants)[""]
    if settings.noise_only_share:
        # Recorded noise seldom has a plain hum. A model that had never heard one would take it for a held note.
        noises += generated_hum_bank()[: math.ceil(len(noises) / 12)]
    return Sources(
        rooms=_vary_rooms(sources.rooms, settings.room_variants),
        speakers=vary("varied speech", sources.speakers, vary_speech, settings.speech_variants),
        noises=noises,
        music=vary("varied music", sources.music, vary_sound, settings.sound_variants),
    )


def vary_response(stored: Stored, rng: np.random.Generator) -> Signal:
    """Make the response of a similar room, and measure its labels anew.

    The extra label `size_ratio` is the new room's volume divided by the original's.
    """
    response, stretch = _stretch(stored.samples(), rng, 1.25)
    direct_end = find_onset(response) + SAMPLE_RATE_HZ // 400
    after_direct_s = np.maximum(np.arange(len(response)) - direct_end, 0) / SAMPLE_RATE_HZ
    # The decay is only ever shortened, because lengthening it would raise the measurement's noise too.
    if (rt60_s := stored.labels["rt60_s"]) and rng.random() < 0.4:
        response = response * 10 ** (-3 * after_direct_s * rng.uniform(0, 0.5) / rt60_s)
    # The listener moves farthest where the direct sound is strong, because some collections measure at only one short
    # distance.
    farther_db = rng.uniform(-3, 3 + np.clip(stored.labels["drr_db"] or 0, 0, 10))
    if rng.random() >= 0.6:
        farther_db = 0.0
    response = response * 10 ** (farther_db / 20 * np.minimum(after_direct_s / 0.001, 1))
    response = (response / np.abs(response).max()).astype(np.float32)
    return Signal(response, {**measure_labels(response, SAMPLE_RATE_HZ), "size_ratio": stretch**3})


def vary_speech(stored: Stored, rng: np.random.Generator) -> Signal:
    return Signal(to_pcm16(_stretch(stored.samples(), rng, 1.18)[0]))


def vary_sound(stored: Stored, rng: np.random.Generator) -> Signal:
    sound, _ = _stretch(stored.samples(), rng, 1.5)
    length = scipy.fft.next_fast_len(len(sound), real=True)
    gains = colouring_gains(np.cumsum(rng.normal(0, 4, len(_COLOURING_HZ))), length)
    return Signal(to_pcm16(scipy.fft.irfft(scipy.fft.rfft(sound, length) * gains, length)[: len(sound)]))


def colouring_gains(octave_gains_db: Sequence[float] | np.ndarray, fft_samples: int) -> np.ndarray:
    """Return a gain for each FFT bin, interpolated between the gains at the eight octaves from 62.5 Hz."""
    frequencies_hz = scipy.fft.rfftfreq(fft_samples, 1 / SAMPLE_RATE_HZ)
    return np.interp(frequencies_hz, _COLOURING_HZ, 10 ** (np.asarray(octave_gains_db) / 20)).astype(np.float32)


def _stretch(signal: np.ndarray, rng: np.random.Generator, at_most: float) -> tuple[np.ndarray, float]:
    """Play the signal slower or faster, and return it with the ratio of its new length to its old."""
    steps = round(_SPEED_STEPS * at_most ** rng.uniform(-1, 1))
    return scipy.signal.resample_poly(signal.astype(np.float32), steps, _SPEED_STEPS), steps / _SPEED_STEPS


def _vary_rooms(rooms: list[Room], count: int) -> list[Room]:
    originals = [response.stored for room in rooms for response in room.responses]
    copies = iter(_bank("varied rooms", originals, vary_response, count, per_shard=4))
    return [
        replace(room, variants=[_variant(original, next(copies)) for original in room.responses for _ in range(count)])
        for room in rooms
    ]


def _variant(original: Response, stored: Stored) -> Response:
    volume_m3, size_ratio = original.labels["volume_m3"], stored.labels["size_ratio"]
    labels = {**stored.labels, "volume_m3": volume_m3 and size_ratio and volume_m3 * size_ratio}
    # A label that could not be trusted in the original is left out of the copy too.
    trusted = {name: None if label is None else labels[name] for name, label in original.labels.items()}
    return Response(f"{original.name} (varied)", stored, trusted)


def _bank(name: str, originals: list[Stored], alter: Callable, count: int, per_shard: int) -> list[Stored]:
    """Load a bank that holds `count` altered copies of the first original, then of the second, and so on."""
    groups = [originals[start : start + per_shard] for start in range(0, len(originals) if count else 0, per_shard)]
    return load_bank(
        name,
        [
            Recipe([[stored.key for stored in group], count], functools.partial(_alter_all, group, alter, count))
            for group in groups
        ],
    )


def _alter_all(originals: list[Stored], alter: Callable, count: int) -> Iterator[Signal]:
    for stored in originals:
        for copy in range(count):
            yield alter(stored, np.random.default_rng([int(digest(stored.key), 16), copy]))
