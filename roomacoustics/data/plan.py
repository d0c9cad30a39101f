"""Plans that choose each clip's room, speaker and noise.

A plan is a pure function of the seed and the clip's number.
"""

import functools
import math
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from roomacoustics.data.augmentation import ROOMS_OWN_LABELS, SHORTEST_PAUSE, Augmentation
from roomacoustics.data.banks.shards import Stored
from roomacoustics.data.effects.capture import Capture, draw_capture, draw_opus_capture, draw_span
from roomacoustics.data.effects.echoes import draw_echo, echo_labels
from roomacoustics.data.effects.masking import Masking, draw_masking
from roomacoustics.data.effects.processing import draw_processors
from roomacoustics.data.effects.spec_augment import Deformation, draw_deformation
from roomacoustics.data.effects.suppressors import draw_call_processors, nsnet2
from roomacoustics.data.sources import Response, Room, Sources
from roomacoustics.targets import SNR, Sound

NoiseKind = Literal["white", "recorded", "babble"]
NOISE_KINDS: tuple[NoiseKind, ...] = get_args(NoiseKind)
BABBLE_TALKERS = 6
SYNTHETIC_ARTIST = "(synthetic)"
_SMALL_COLLECTION_SHARE = 1 / 3
_DEFORMED_CLIPS_START = 2**40
_LEAST_KEPT_SHARE = 0.25


class Reply(NamedTuple):
    """A second talker's turn, whose span is in shares of the clip."""

    speaker: str
    span: tuple[float, float]
    gain_db: float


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
    reply: Reply | None = None
    is_dry: bool = False
    """Whether the source is in no room at all."""
    background_artist: str | None = None
    """The artist whose music takes the place of the noise."""
    is_noise_in_room: bool = False
    capture: Capture | None = None
    deformation: Deformation | None = None
    echo: np.ndarray | None = None
    """The impulse response of an echo's path, which follows the room's. The response's labels allow for it."""
    masking: Masking | None = None
    is_noise_hard: bool = False
    kept_share: float = 1.0
    """The share of the clip that comes before its padding of zeros."""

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


def with_distinct_echo(plan: Plan, rng: np.random.Generator) -> Plan:
    response, echo = plan.response, draw_echo(rng)
    labels = {name: response.labels.get(name) for name in ROOMS_OWN_LABELS}
    labels |= echo_labels(response.stored.samples(), response.labels, echo)
    return replace(plan, echo=echo, response=Response(f"{response.name} (echo)", response.stored, labels))


@dataclass
class Planner:
    """The base class of planners, which makes the choices that training and evaluation have in common."""

    sources: Sources
    noises: Sequence[NoiseKind]
    snrs_db: Sequence[float]

    def __post_init__(self) -> None:
        self.speakers = list(self.sources.speakers)
        self.conditions = [(noise, snr_db) for noise in self.noises for snr_db in self.snrs_db]

    @property
    def rooms(self) -> list[Room]:
        return self.sources.rooms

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


@dataclass(kw_only=True)
class TrainingPlanner(Planner):
    """A planner for an endless stream of clips, or for its first `fixed_clips` repeated in new orders.

    Simulated and measured rooms get exactly their shares, and each room has all its turns before any has more.
    """

    simulated_rooms: list[Room]
    simulated_share: float
    clips_per_epoch: int
    seed: int
    augmentation: Augmentation
    fixed_clips: int | None

    @property
    def rooms(self) -> list[Room]:
        return self.sources.rooms + self.simulated_rooms

    @functools.cached_property
    def _measured_turns(self) -> list[Room]:
        """The measured rooms, each as often as it is drawn in one lap."""
        rooms = self.sources.rooms
        names = [origin.entry.collection if (origin := room.responses[0].origin) else "" for room in rooms]
        small = {name for name, count in Counter(names).items() if count < _SMALL_COLLECTION_SHARE * len(rooms)}
        favoured = [room for room, name in zip(rooms, names, strict=True) if name in small]
        return rooms + favoured * (self.augmentation.small_collection_weight - 1)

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
        rooms = self.simulated_rooms if is_simulated else self._measured_turns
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
            plan = replace(plan, pause=draw_span(rng, SHORTEST_PAUSE, shares.longest_pause))
        if capture > 1 - shares.opus_share:
            plan = replace(plan, capture=draw_opus_capture(rng))
        elif capture < shares.capture_share:
            plan = replace(plan, capture=draw_capture(rng))
        # Each of these has its own generator, so that switching one on changes none of the other choices.
        for vary in (
            self._at_another_distance,
            self._with_reply,
            self._with_other_noise,
            self._processed,
            self._with_echo,
            self._with_neural_suppressor,
            self._with_hard_noise,
            self._padded,
        ):
            plan = vary(plan, rng.spawn(1)[0])
        return plan

    def _at_another_distance(self, plan: Plan, rng: np.random.Generator) -> Plan:
        return self._moved(plan, rng, self.augmentation.close_share, self.augmentation.dry_share)

    def _moved(self, plan: Plan, rng: np.random.Generator, close_share: float, dry_share: float) -> Plan:
        sources, chance = self.sources, rng.random()
        if chance < close_share and sources.close_rooms:
            room = sources.close_rooms[rng.integers(len(sources.close_rooms))]
            return replace(plan, room=room.name, response=room.responses[0])
        # Recorded music has a room of its own, and so has speech that was recorded at home.
        if chance > 1 - dry_share and (plan.sound == "speech" or plan.speaker == SYNTHETIC_ARTIST):
            speaker = str(rng.choice(sources.dry_speakers or self.speakers)) if plan.sound == "speech" else plan.speaker
            response = sources.dry_responses[rng.integers(len(sources.dry_responses))]
            return replace(plan, room=response.name, response=response, speaker=speaker, is_dry=True, reply=None)
        return plan

    def _with_reply(self, plan: Plan, rng: np.random.Generator) -> Plan:
        if rng.random() >= self.augmentation.reply_share or plan.sound != "speech" or plan.is_dry:
            return plan
        reply = Reply(str(rng.choice(self.speakers)), draw_span(rng, 0.2, 0.6), rng.normal(0, 5))
        # The first talker usually pauses for the reply. Otherwise the two talk at once.
        return replace(plan, reply=reply, pause=reply.span if rng.random() < 0.7 else plan.pause)

    def _with_other_noise(self, plan: Plan, rng: np.random.Generator) -> Plan:
        shares = self.augmentation
        plan = replace(plan, snr_db=plan.snr_db + shares.snr_spread_db * rng.uniform(-1, 1))
        if rng.random() < shares.background_music_share and plan.sound == "speech" and self.sources.music:
            plan = replace(plan, noise="recorded", background_artist=str(rng.choice(list(self.sources.music))))
        if plan.sound == "noise" and self.sources.noises and rng.random() < 0.8:
            plan = replace(plan, noise="recorded")  # White noise is too easy to need many clips.
        return replace(plan, is_noise_in_room=plan.noise != "white" and rng.random() < shares.noise_in_room_share)

    def _processed(self, plan: Plan, rng: np.random.Generator) -> Plan:
        shares, chance = self.augmentation, rng.random()
        if shares.processed_share <= chance <= 1 - shares.call_share:
            return plan
        processors = draw_processors(rng) if chance < shares.processed_share else draw_call_processors(rng)
        return replace(plan, capture=(plan.capture or Capture())._replace(processors=processors))

    def _with_echo(self, plan: Plan, rng: np.random.Generator) -> Plan:
        if rng.random() >= self.augmentation.echo_share or plan.sound == "noise":
            return plan
        if not plan.is_dry:
            plan = self._moved(plan, rng, close_share=0.15, dry_share=0.19)
        return with_distinct_echo(plan, rng)

    def _with_neural_suppressor(self, plan: Plan, rng: np.random.Generator) -> Plan:
        shares, chance, capture = self.augmentation, rng.random(), plan.capture or Capture()
        if chance < shares.masked_share:
            return replace(plan, masking=draw_masking(rng), capture=capture)
        if chance > 1 - shares.nsnet2_share:
            suppressor = functools.partial(nsnet2, floor_db=rng.uniform(-80, -15))
            return replace(plan, capture=capture._replace(processors=(suppressor,)))
        return plan

    def _with_hard_noise(self, plan: Plan, rng: np.random.Generator) -> Plan:
        is_hard = plan.sound == "noise" and rng.random() < self.augmentation.hard_noise_share
        return replace(plan, is_noise_hard=True) if is_hard else plan

    def _padded(self, plan: Plan, rng: np.random.Generator) -> Plan:
        is_padded = rng.random() < self.augmentation.padded_share
        return replace(plan, kept_share=rng.uniform(_LEAST_KEPT_SHARE, 1)) if is_padded else plan


@dataclass(kw_only=True)
class EvaluationPlanner(Planner):
    """A planner that gives the same clips in every run.

    Each room has equally many, which cycle through the noises and SNRs.
    """

    clips_per_room: int
    sound: Sound = "speech"
    change: Callable[[Plan], Plan] | None = None

    def __len__(self) -> int:
        return len(self.sources.rooms) * self.clips_per_room

    def __getitem__(self, clip: int) -> Plan:
        place, turn = divmod(clip, self.clips_per_room)
        room = self.sources.rooms[place]
        # The seed comes from the name, so a room's clips do not depend on which other rooms are scored.
        room_seed = zlib.crc32(room.name.encode())
        plan = self._plan(room, room_seed + turn, np.random.default_rng([room_seed, 1, turn]))
        plan = self._with_music(plan) if self.sound == "music" else plan
        return self.change(plan) if self.change else plan


def _take_share(number: int, share: float) -> tuple[bool, int]:
    """Tell whether item `number` belongs to an evenly spread `share` of all items.

    The second result is the item's number among those inside the share, or among those outside it.
    """
    before = math.floor(number * share)
    return (True, before) if math.floor((number + 1) * share) > before else (False, number - before)


@functools.lru_cache(maxsize=8)
def _shuffled(count: int, seed: int, lap: int) -> np.ndarray:
    return np.random.default_rng([seed, 2, lap]).permutation(count)
