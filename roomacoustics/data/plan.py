"""Plans that choose each clip's room, speaker and noise.

A plan is a pure function of the seed and the clip's number.
"""

import functools
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from roomacoustics.data.augmentation import Augmentation
from roomacoustics.data.bank import Stored
from roomacoustics.data.capture import Capture, draw_capture, draw_opus_capture, draw_span
from roomacoustics.data.sources import Response, Room, Sources
from roomacoustics.data.spec_augment import Deformation, draw_deformation
from roomacoustics.targets import SNR, Sound

NoiseKind = Literal["white", "recorded", "babble"]
NOISE_KINDS: tuple[NoiseKind, ...] = get_args(NoiseKind)
BABBLE_TALKERS = 6
SYNTHETIC_ARTIST = "(synthetic)"
_DEFORMED_CLIPS_START = 2**40


@dataclass(frozen=True)
class Plan:
    room: str
    response: Response
    speaker: str
    """The talker's name or, for music, the artist's."""
    noise: NoiseKind
    snr_db: float
    babblers: list[str]
    rng: np.random.Generator
    """The generator for the remaining random choices: where the excerpts start, and white noise."""
    sound: Sound = "speech"
    """The kind of sound in the clip. If it is `noise`, the speaker is left out."""
    pause: tuple[float, float] | None = None
    """The times at which the speaker stops and resumes, as shares of the clip."""
    capture: Capture | None = None
    deformation: Deformation | None = None

    @property
    def labels(self) -> dict[str, float | None]:
        """The labels under their targets' names. Noise alone has none, and a clip without noise has no SNR."""
        snr_db = self.snr_db if math.isfinite(self.snr_db) else None
        return {} if self.sound == "noise" else {**self.response.labels, SNR.name: snr_db}

    @property
    def description(self) -> dict[str, str | float]:
        """The cells that describe this clip in a table."""
        return {
            "room": self.room,
            "response": self.response.name,
            "speaker": self.speaker,
            "noise": self.noise,
            "snr_db": self.snr_db,
        }

    @property
    def summary(self) -> str:
        return f"{self.response.name}, speaker {self.speaker}, {self.noise} noise at {self.snr_db:g} dB"


class Planner:
    """The base class of planners, which makes the choices that training and evaluation have in common."""

    def __init__(self, sources: Sources, noises: Sequence[NoiseKind], snrs_db: Sequence[float]) -> None:
        self.sources = sources
        self.rooms = sources.rooms
        self.speakers = list(sources.speakers)
        self.noises = noises
        self.conditions = [(noise, snr_db) for noise in noises for snr_db in snrs_db]

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, clip: int) -> Plan:
        raise NotImplementedError

    def recordings(self, speaker: str, sound: Sound = "speech") -> list[Stored]:
        return (self.sources.music if sound == "music" else self.sources.speakers)[speaker]

    def _plan(self, room: Room, condition: int, rng: np.random.Generator) -> Plan:
        noise, snr_db = self.conditions[condition % len(self.conditions)]
        count = len(self.speakers)
        speaker = int(rng.integers(count))
        babblers = []
        if noise == "babble":
            others = rng.choice(count - 1, BABBLE_TALKERS, replace=count <= BABBLE_TALKERS)
            babblers = [self.speakers[(speaker + 1 + other) % count] for other in others]
        responses = room.responses + room.variants
        response = responses[rng.integers(len(responses))]
        return Plan(room.name, response, self.speakers[speaker], noise, snr_db, babblers, rng)

    def _with_music(self, plan: Plan, synthetic_share: float = 0) -> Plan:
        artists = [artist for artist in self.sources.music if artist != SYNTHETIC_ARTIST]
        if not artists or (synthetic_share and plan.rng.random() < synthetic_share):
            artists = [SYNTHETIC_ARTIST]
        return replace(plan, sound="music", speaker=artists[plan.rng.integers(len(artists))])


class TrainingPlanner(Planner):
    """A planner for an endless stream of clips, or for its first `fixed_clips` repeated in new orders.

    Simulated and measured rooms get exactly their shares, and each room is used once before any is used twice.
    """

    def __init__(
        self,
        sources: Sources,
        noises: Sequence[NoiseKind],
        snrs_db: Sequence[float],
        *,
        simulated_rooms: list[Room],
        simulated_share: float,
        clips_per_epoch: int,
        seed: int,
        augmentation: Augmentation = Augmentation(),
        fixed_clips: int | None = None,
    ) -> None:
        super().__init__(sources, noises, snrs_db)
        self.rooms = sources.rooms + simulated_rooms
        self.simulated_rooms = simulated_rooms
        self.simulated_share = simulated_share
        self.clips_per_epoch = clips_per_epoch
        self.seed = seed
        self.augmentation = augmentation
        self.fixed_clips = fixed_clips

    def __len__(self) -> int:
        return self.clips_per_epoch

    def __getitem__(self, clip: int) -> Plan:
        if self.fixed_clips:
            lap, place = divmod(clip, self.fixed_clips)
            clip = int(_shuffled(self.fixed_clips, self.seed, lap)[place])
        # The plain clips keep their numbers, so a data set with SpecAugment contains the data set without it.
        is_deformed, number = _take_share(clip, self.augmentation.spec_augment_share)
        if not is_deformed:
            return self._augmented(self._plain(number))
        plan = self._plain(_DEFORMED_CLIPS_START + number)
        return replace(plan, noise="white", snr_db=math.inf, deformation=draw_deformation(plan.rng))

    def _plain(self, clip: int) -> Plan:
        is_simulated, turn = _take_share(clip, self.simulated_share)
        rooms = self.simulated_rooms if is_simulated else self.sources.rooms
        lap, place = divmod(turn, len(rooms))
        rng = np.random.default_rng([self.seed, 0, clip])
        room = rooms[_shuffled(len(rooms), self.seed, lap)[place]]
        return self._plan(room, int(rng.integers(len(self.conditions))), rng)

    def _augmented(self, plan: Plan) -> Plan:
        shares, rng = self.augmentation, plan.rng
        sound, pause, capture = rng.random(3)
        if sound < shares.music_share:
            plan = self._with_music(plan, shares.synthetic_music_share)
        elif sound > 1 - shares.noise_only_share:
            plan = replace(plan, sound="noise")
        if pause < shares.pause_share:
            plan = replace(plan, pause=draw_span(rng, 0.15, 0.65))
        if capture > 1 - shares.opus_share:
            return replace(plan, capture=draw_opus_capture(rng))
        return replace(plan, capture=draw_capture(rng)) if capture < shares.capture_share else plan


class EvaluationPlanner(Planner):
    """A planner that gives the same clips in every run.

    Each room has equally many, which cycle through the noises and SNRs.
    """

    def __init__(
        self,
        sources: Sources,
        noises: Sequence[NoiseKind],
        snrs_db: Sequence[float],
        *,
        clips_per_room: int,
        sound: Sound = "speech",
    ) -> None:
        super().__init__(sources, noises, snrs_db)
        self.clips_per_room = clips_per_room
        self.sound = sound

    def __len__(self) -> int:
        return len(self.sources.rooms) * self.clips_per_room

    def __getitem__(self, clip: int) -> Plan:
        place, turn = divmod(clip, self.clips_per_room)
        room = self.sources.rooms[place]
        # The seed comes from the name, so a room's clips do not depend on which other rooms are scored.
        room_seed = zlib.crc32(room.name.encode())
        plan = self._plan(room, room_seed + turn, np.random.default_rng([room_seed, 1, turn]))
        return self._with_music(plan) if self.sound == "music" else plan


def _take_share(number: int, share: float) -> tuple[bool, int]:
    """Tell whether item `number` belongs to an evenly spread `share` of all items.

    The second result is the item's number among those inside the share, or among those outside it.
    """
    before = math.floor(number * share)
    return (True, before) if math.floor((number + 1) * share) > before else (False, number - before)


@functools.lru_cache(maxsize=8)
def _shuffled(count: int, seed: int, lap: int) -> np.ndarray:
    return np.random.default_rng([seed, 2, lap]).permutation(count)
