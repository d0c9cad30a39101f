"""Planning the clips of each split from a data module's settings."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from roomacoustics.corpora.folds import Fold
from roomacoustics.corpora.manifest import MUSIC, NOISE, RESPONSES, SPEECH
from roomacoustics.data.augmentation import Augmentation, close_rooms, with_variants
from roomacoustics.data.banks.generated import PIECES, Simulation
from roomacoustics.data.banks.shards import Stored
from roomacoustics.data.clips import ClipDataset
from roomacoustics.data.conditions import Condition, plan_under, rooms_under
from roomacoustics.data.effects.chain import Chain
from roomacoustics.data.effects.suppressors import missing_install
from roomacoustics.data.labels import labelled_rooms, scored_rooms
from roomacoustics.data.plan import SYNTHETIC_ARTIST, EvaluationPlanner, NoiseKind, Planner, TrainingPlanner
from roomacoustics.data.sources import (
    Room,
    Sources,
    built_in_sources,
    corpus_sources,
    music_sources,
    recordings_digest,
    simulated_rooms,
)
from roomacoustics.errors import UserError, require
from roomacoustics.support.console import say
from roomacoustics.targets import VOLUME, Sound, Target


@dataclass(frozen=True)
class ClipRecipe:
    """The settings that decide which clips there are. `RoomDataModule` explains each."""

    root: Path | None
    clips_per_epoch: int
    val_clips_per_room: int
    test_clips_per_room: int
    clip_s: float
    simulated_share: float
    simulation: Simulation
    noises: Sequence[NoiseKind]
    snrs_db: Sequence[float]
    seed: int
    augmentation: Augmentation
    hold_out_volumes: bool
    fixed_clips: int | None
    scored_clips: int | None
    scored_sound: Literal["speech", "music"]
    scored_lengths_s: Sequence[float]
    max_rt60_s: float | None
    chain: Chain
    fold: Fold | None
    typical_volumes: bool
    snr_while_talking: bool
    scored_condition: Condition

    def __post_init__(self) -> None:
        counts = (self.clips_per_epoch, self.val_clips_per_room, self.test_clips_per_room)
        require(min(counts) > 0, "data's numbers of clips must be 1 or more")
        require(1 <= self.clip_s <= 60, "data.clip_s must be from 1 to 60")
        require(0 <= self.simulated_share <= 1, "data.simulated_share must be from 0 to 1")
        require(self.noises and self.snrs_db, "data.noises and data.snrs_db need at least one entry each")
        require(all(map(math.isfinite, self.snrs_db)), "data.snrs_db must be finite; 100 is as good as no noise")
        require(self.root or not self.fold, "data.fold divides a corpus's rooms; give --data.root")
        optional = (self.fixed_clips, self.scored_clips, self.max_rt60_s, *self.scored_lengths_s)
        require(
            all(value is None or value > 0 for value in optional),
            "data.fixed_clips, scored_clips, scored_lengths_s and max_rt60_s must be positive",
        )
        command = missing_install(self.scored_condition)
        require(not command, f"data.scored_condition {self.scored_condition} needs another package; {command}")

    @property
    def room_kind(self) -> str:
        """Whether the validation and test rooms are `simulated` or `measured`."""
        return "simulated" if self.root is None else "measured"

    def sources(self, splits: Sequence[str]) -> dict[str, Sources]:
        if self.root is None:
            return {split: built_in_sources(self.simulation, split) for split in splits}
        return corpus_sources(self.root, splits, self.fold)

    def clips(self, split: str, sources: Sources, targets: Sequence[Target]) -> ClipDataset:
        noises = self._available_noises(split, sources)
        if split == "train":
            return self._dataset(self._training_planner(sources, noises, targets), targets, self.clip_s)
        rooms = rooms_under(self.scored_condition, self._short_enough(sources.rooms))
        require(rooms or self.scored_condition != "everyday", f"no {split} room has a room_kind in place of a volume")
        sources = replace(sources, rooms=self._require_rooms(scored_rooms(self.root, rooms, targets), split, targets))
        if self.scored_sound == "music":
            sources = replace(sources, music=self._music(split, 0 if self.root else 1))
        count = self.val_clips_per_room if split == "val" else self.test_clips_per_room
        # The clips are shared among all rooms, whatever their labels, so that every model gets the same ones.
        count = math.ceil(self.scored_clips / len(rooms)) if self.scored_clips else count
        change = functools.partial(plan_under, self.scored_condition)
        planner = EvaluationPlanner(
            sources, noises, self.snrs_db, clips_per_room=count, sound=self.scored_sound, change=change
        )
        # Users want the SNR while someone talks, and long pauses would lower that of the whole clip.
        while_talking = self.snr_while_talking or self.scored_condition == "pauses"
        return ClipDataset(planner, targets, self.clip_s, self.chain, while_talking)

    def music_clips(self, like: ClipDataset, split: str) -> ClipDataset | None:
        """Give a split's clips with music in place of speech, or None if it has no music."""
        music = music_sources(self.root, split)
        return self._clips_like(like, replace(like.planner.sources, music=music), sound="music") if music else None

    def long_clips(self, like: ClipDataset, times: int) -> ClipDataset:
        """Give the same rooms in fewer clips, each so many times as long."""
        return self._clips_like(like, like.planner.sources, times)

    def short_clips(self, like: ClipDataset, clip_s: float) -> ClipDataset:
        """Give the same rooms in as many clips of another length."""
        return self._dataset(like.planner, like.targets, clip_s)

    def volume_clips(self, like: ClipDataset, rooms: list[Room], times: int, per_room: int) -> ClipDataset | None:
        """Give clips of those of some rooms that have a volume, with the speakers and the noise of `like`."""
        if not (known := labelled_rooms(self.root, rooms, [VOLUME])):
            return None
        count = min(per_room, self.val_clips_per_room)
        return self._clips_like(like, replace(like.planner.sources, rooms=known), times, count=count)

    def recordings_digest(self, clips: ClipDataset, split: str) -> str | None:
        """Give a hash of the files that a split's clips are cut from, or None on the built-in corpus."""
        is_used = {SPEECH: True, NOISE: "recorded" in clips.planner.noises, MUSIC: self.scored_sound == "music"}
        manifests = [manifest for manifest in is_used if is_used[manifest]]
        return recordings_digest(self.root, split, manifests) if self.root else None

    def _clips_like(
        self, like: ClipDataset, sources: Sources, times: int = 1, sound: Sound = "speech", count: int = 0
    ) -> ClipDataset:
        count = count or math.ceil(self.val_clips_per_room / times)
        planner = EvaluationPlanner(sources, like.planner.noises, self.snrs_db, clips_per_room=count, sound=sound)
        return self._dataset(planner, like.targets, times * self.clip_s)

    def _dataset(self, planner: Planner, targets: Sequence[Target], clip_s: float) -> ClipDataset:
        return ClipDataset(planner, targets, clip_s, self.chain, self.snr_while_talking)

    def _training_planner(
        self, sources: Sources, noises: list[NoiseKind], targets: Sequence[Target]
    ) -> TrainingPlanner:
        # A simulated room has no row in the manifest, though its volume is known.
        can_simulate = any(target.source != "manifest" or target.name == VOLUME.name for target in targets)
        share = self.simulated_share if self.root and can_simulate else 0
        sources = self._with_variants(sources)
        rooms = labelled_rooms(self.root, self._short_enough(sources.rooms), targets)
        simulated = self._short_enough(simulated_rooms(self.simulation, "train") if share else [])
        simulated = labelled_rooms(self.root, simulated, targets)
        if self.augmentation.close_share:
            closer = close_rooms((rooms if share < 1 else []) + simulated)
            sources = replace(sources, close_rooms=labelled_rooms(self.root, closer, targets))
        return TrainingPlanner(
            replace(sources, rooms=self._require_rooms(rooms, "train", targets) if share < 1 else rooms),
            noises,
            self.snrs_db,
            simulated_rooms=simulated,
            simulated_share=share,
            clips_per_epoch=self.clips_per_epoch,
            seed=self.seed,
            augmentation=self.augmentation,
            fixed_clips=self.fixed_clips,
        )

    def _with_variants(self, sources: Sources) -> Sources:
        if self.root and self.hold_out_volumes:
            sources = replace(sources, rooms=[room.without_volume() for room in sources.rooms])
        if self.typical_volumes:
            sources = replace(sources, rooms=[room.with_typical_volume() for room in sources.rooms])
        # Simulated rooms and synthetic music are varied enough as they are.
        settings = self.augmentation if self.root else replace(self.augmentation, room_variants=0)
        if not settings.music_share:
            return with_variants(sources, settings)
        music = self._music("train", settings.synthetic_music_share if self.root else 1)
        synthetic = {artist: music.pop(artist) for artist in music.keys() & {SYNTHETIC_ARTIST}}
        sources = with_variants(replace(sources, music=music), settings)
        return replace(sources, music=sources.music | synthetic)

    def _music(self, split: str, synthetic_share: float) -> dict[str, list[Stored]]:
        music = music_sources(self.root, split)
        if synthetic_share:
            return music | {SYNTHETIC_ARTIST: PIECES.bank(split)}
        if not music:
            raise UserError(f"{self.root}: the {split} split has no music; add some with `data import music`")
        return music

    def _short_enough(self, rooms: list[Room]) -> list[Room]:
        if not self.max_rt60_s:
            return rooms
        return [short for room in rooms if (short := room.up_to(self.max_rt60_s)).responses]

    def _require_rooms(self, rooms: list[Room], split: str, targets: Sequence[Target]) -> list[Room]:
        if not rooms:
            raise UserError(
                f"{(self.root or Path()) / RESPONSES.file_name}: no room in the {split} split has a label for "
                f"{' or '.join(target.name for target in targets)}; add such a room"
            )
        return rooms

    def _available_noises(self, split: str, sources: Sources) -> list[NoiseKind]:
        lacks = {}
        if not sources.noises:
            lacks["recorded"] = "no rows in noise.csv"
        if len(sources.speakers) < 2:
            lacks["babble"] = "only one speaker"
        available = [kind for kind in self.noises if kind not in lacks]
        if reasons := " and ".join(lacks[kind] for kind in self.noises if kind in lacks):
            if not available:
                raise UserError(f"{self.root}: the {split} split has {reasons}; add some, or change data.noises")
            say(f"The {split} split has {reasons}, so its noise is {' and '.join(available)} only.")
        return available
