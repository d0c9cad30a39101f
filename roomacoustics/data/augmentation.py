"""Augmentation, which makes more training material from a corpus: its settings, and the sources that it adds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.banks.generated import HUMS, dry_path_bank
from roomacoustics.data.banks.shards import Derive, Stored, derived_bank
from roomacoustics.data.banks.variants import move_close, vary_response, vary_sound, vary_speech
from roomacoustics.data.effects.suppressors import missing_install
from roomacoustics.data.sources import VOLUME_SPREAD, Response, Room, Sources
from roomacoustics.errors import UsageError, require
from roomacoustics.targets import BAND_RT60, RT60, VOLUME

SHORTEST_PAUSE = 0.15
_RECORDINGS_PER_SHARD = 16
_NOISE_PER_DRAW_S = 5
_CLOSE_ROOMS = 2500
ROOMS_OWN_LABELS = [VOLUME_SPREAD, *(target.name for target in (VOLUME, RT60, *BAND_RT60.values()))]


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
        processed_share: The share of clips that pass through a noise suppressor, a gate, a compressor or gain control.
        call_share: The share of clips that pass through WebRTC's suppressor or RNNoise. They need the `calls` extra.
        close_share: The share of clips whose microphone is close, so that the room is 6 to 22 dB fainter.
        dry_share: The share of clips without any room. Their speakers are those whose `recorded_in` is `anechoic` or
            `studio` in speech.csv, if any are.
        reply_share: The share of speech clips in which a second talker has a turn.
        background_music_share: The share of speech clips that have music in place of noise.
        noise_in_room_share: The share of the recorded noise and babble that rings in the clip's room too.
        snr_spread_db: Each clip's SNR is moved by up to this much, so that a model which learns SNR sees every value.
        echo_share: The share of speech and music clips with a distinct echo, 0.06 to 0.5 s late and up to 20 dB down.
            About a fifth of them are dry, and as many are close if `close_share` is set.
        longest_pause: The most of a clip that a pause takes, as a share.
        masked_share: The share of clips that pass through an imitation of a neural suppressor.
        nsnet2_share: The share of clips that pass through NSNet2, a real one. They need the `calls` extra.
        hard_noise_share: The share of the noise-only clips that fade, stop or click, or are tones, buzzes or beeps.
        small_collection_weight: How many times as often a measured room is drawn if its `collection` has under a third
            of the training rooms. This keeps a model from learning the habits of one large collection.
        padded_share: The share of clips that are cut to a quarter of their length or more, and padded with zeros.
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
    processed_share: float = 0.0
    call_share: float = 0.0
    close_share: float = 0.0
    dry_share: float = 0.0
    reply_share: float = 0.0
    background_music_share: float = 0.0
    noise_in_room_share: float = 0.0
    snr_spread_db: float = 0.0
    echo_share: float = 0.0
    longest_pause: float = 0.75
    masked_share: float = 0.0
    nsnet2_share: float = 0.0
    hard_noise_share: float = 0.0
    small_collection_weight: int = 1
    padded_share: float = 0.0

    def __post_init__(self) -> None:
        counts = (self.room_variants, self.speech_variants, self.sound_variants)
        require(min(counts) >= 0, "the numbers of variants in data.augmentation must not be negative")
        require(self.small_collection_weight >= 1, "data.augmentation.small_collection_weight must be 1 or more")
        shares = [value for name, value in vars(self).items() if name.endswith("_share")]
        require(all(0 <= share <= 1 for share in shares), "the shares in data.augmentation must be from 0 to 1")
        require(
            SHORTEST_PAUSE <= self.longest_pause <= 0.95,
            f"data.augmentation.longest_pause must be from {SHORTEST_PAUSE} to 0.95",
        )


def with_variants(sources: Sources, settings: Augmentation) -> Sources:
    def vary(name: str, groups: dict[str, list[Stored]], alter: Derive, count: int) -> dict[str, list[Stored]]:
        originals = [stored for members in groups.values() for stored in members]
        copies = iter(derived_bank(name, alter, originals, _RECORDINGS_PER_SHARD, count))
        return {key: kept + [next(copies) for _ in range(len(kept) * count)] for key, kept in groups.items()}

    for share, name in (("call_share", "webrtc"), ("call_share", "rnnoise"), ("nsnet2_share", "nsnet2")):
        if getattr(settings, share) and (command := missing_install(name)):
            raise UsageError(f"data.augmentation.{share} needs {name}; {command}, or set it to 0")
    noises = vary("varied noise", {"": sources.noises}, vary_sound, settings.sound_variants)[""]
    if settings.sound_variants:
        # A long recording of a fan or a street is drawn as often as the many short events that last as long.
        noises = [each for each in noises for _ in range(math.ceil(each.length / SAMPLE_RATE_HZ / _NOISE_PER_DRAW_S))]
    if settings.noise_only_share:
        # Recorded noise seldom has a plain hum. A model that had never heard one would take it for a held note.
        noises += HUMS.bank("train")[: math.ceil(len(noises) / 12)]
    dry_paths = dry_path_bank() if settings.dry_share or settings.echo_share else []
    return replace(
        sources,
        rooms=_vary_rooms(sources.rooms, settings.room_variants),
        speakers=vary("varied speech", sources.speakers, vary_speech, settings.speech_variants),
        noises=noises,
        music=vary("varied music", sources.music, vary_sound, settings.sound_variants),
        dry_responses=[Response("dry", each, each.labels) for each in dry_paths],
    )


def close_rooms(rooms: Sequence[Room]) -> list[Room]:
    """Return some of the rooms' responses as a close microphone would hear them. Each becomes a room of its own."""
    responses = [(room.name, each) for room in rooms for each in room.responses + room.variants]
    chosen = [responses[n] for n in np.random.default_rng(0).permutation(len(responses))[:_CLOSE_ROOMS]]
    copies = derived_bank("close rooms", move_close, [each.stored for _, each in chosen], per_shard=100)
    closer = []
    for (name, original), stored in zip(chosen, copies, strict=True):
        # The strong direct sound would spoil a measurement of the decay, so the original's decay times are kept.
        labels = {**stored.labels, **{name: original.labels.get(name) for name in ROOMS_OWN_LABELS}}
        closer.append(Room(name, [Response(f"{original.name} (close)", stored, _trusted(labels, original))]))
    return closer


def _vary_rooms(rooms: list[Room], count: int) -> list[Room]:
    originals = [response.stored for room in rooms for response in room.responses]
    copies = iter(derived_bank("varied rooms", vary_response, originals, per_shard=4, copies=count))
    return [
        replace(room, variants=[_variant(original, next(copies)) for original in room.responses for _ in range(count)])
        for room in rooms
    ]


def _variant(original: Response, stored: Stored) -> Response:
    volume_m3, size_ratio = original.labels["volume_m3"], stored.labels["size_ratio"]
    labels = {**stored.labels, "volume_m3": volume_m3 and size_ratio and volume_m3 * size_ratio}
    labels[VOLUME_SPREAD] = original.labels.get(VOLUME_SPREAD)
    return Response(f"{original.name} (varied)", stored, _trusted(labels, original))


def _trusted(labels: dict[str, float | None], original: Response) -> dict[str, float | None]:
    """Leave out of a copy each label that could not be trusted in the original."""
    return {name: None if label is None else labels.get(name) for name, label in original.labels.items()}
