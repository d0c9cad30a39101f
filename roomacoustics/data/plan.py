"""Which room, speaker and noise make each clip. A plan is a pure function of the seed and the clip's number."""

import functools
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from roomacoustics.data.bank import Stored
from roomacoustics.data.sources import Response, Room, Sources

NoiseKind = Literal["white", "recorded", "babble"]
NOISE_KINDS: tuple[NoiseKind, ...] = get_args(NoiseKind)
BABBLE_TALKERS = 6


@dataclass(frozen=True)
class Plan:
    room: str
    response: Response
    speaker: str
    noise: NoiseKind
    snr_db: float
    babblers: list[str]
    rng: np.random.Generator
    """For what is left to chance: where the excerpts start, and white noise."""

    @property
    def description(self) -> dict[str, str | float]:
        """Cells for a table of clips."""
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
    """The choices that training and evaluation make alike."""

    def __init__(self, sources: Sources, noises: Sequence[NoiseKind], snrs_db: Sequence[float]) -> None:
        self.sources = sources
        self.rooms = sources.rooms
        self.speakers = list(sources.speakers)
        self.conditions = [(noise, snr_db) for noise in noises for snr_db in snrs_db]

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, clip: int) -> Plan:
        raise NotImplementedError

    def recordings(self, speaker: str) -> list[Stored]:
        return self.sources.speakers[speaker]

    def _plan(self, room: Room, condition: int, rng: np.random.Generator) -> Plan:
        noise, snr_db = self.conditions[condition % len(self.conditions)]
        count = len(self.speakers)
        speaker = int(rng.integers(count))
        babblers = []
        if noise == "babble":
            others = rng.choice(count - 1, BABBLE_TALKERS, replace=count <= BABBLE_TALKERS)
            babblers = [self.speakers[(speaker + 1 + other) % count] for other in others]
        response = room.responses[rng.integers(len(room.responses))]
        return Plan(room.name, response, self.speakers[speaker], noise, snr_db, babblers, rng)


class TrainingPlanner(Planner):
    """An endless stream. Each kind of room gets its share exactly, and each room a turn before any gets two."""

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
    ) -> None:
        super().__init__(sources, noises, snrs_db)
        self.rooms = sources.rooms + simulated_rooms
        self.simulated_rooms = simulated_rooms
        self.simulated_share = simulated_share
        self.clips_per_epoch = clips_per_epoch
        self.seed = seed

    def __len__(self) -> int:
        return self.clips_per_epoch

    def __getitem__(self, clip: int) -> Plan:
        simulated_so_far = math.floor(clip * self.simulated_share)
        if math.floor((clip + 1) * self.simulated_share) > simulated_so_far:
            rooms, turn = self.simulated_rooms, simulated_so_far
        else:
            rooms, turn = self.sources.rooms, clip - simulated_so_far
        lap, place = divmod(turn, len(rooms))
        rng = np.random.default_rng([self.seed, 0, clip])
        room = rooms[_shuffled(len(rooms), self.seed, lap)[place]]
        return self._plan(room, int(rng.integers(len(self.conditions))), rng)


class EvaluationPlanner(Planner):
    """The same clips in every run: equally many from each room, cycling through the noises and SNRs."""

    def __init__(
        self, sources: Sources, noises: Sequence[NoiseKind], snrs_db: Sequence[float], *, clips_per_room: int
    ) -> None:
        super().__init__(sources, noises, snrs_db)
        self.clips_per_room = clips_per_room

    def __len__(self) -> int:
        return len(self.sources.rooms) * self.clips_per_room

    def __getitem__(self, clip: int) -> Plan:
        place, turn = divmod(clip, self.clips_per_room)
        room = self.sources.rooms[place]
        # Seeded by name, so a room's clips do not depend on which other rooms are scored.
        room_seed = zlib.crc32(room.name.encode())
        return self._plan(room, room_seed + turn, np.random.default_rng([room_seed, 1, turn]))


@functools.lru_cache(maxsize=8)
def _shuffled(count: int, seed: int, lap: int) -> np.ndarray:
    return np.random.default_rng([seed, 2, lap]).permutation(count)
