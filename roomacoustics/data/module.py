"""The rooms' data module."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from roomacoustics.console import say
from roomacoustics.corpora.contents import content_digests
from roomacoustics.corpora.manifest import MANIFESTS, MUSIC, NOISE, RESPONSES, SPEECH, read_corpus, read_entries
from roomacoustics.data.augmentation import Augmentation, with_variants
from roomacoustics.data.bank import Stored
from roomacoustics.data.chain import Chain
from roomacoustics.data.clips import ClipDataset, Ingredients
from roomacoustics.data.generated import Simulation, synthetic_music_bank
from roomacoustics.data.leaks import marks_of_rooms, refuse_rooms_in_two_splits, refuse_trained_rooms
from roomacoustics.data.mixing import Clips, mix
from roomacoustics.data.plan import (
    NOISE_KINDS,
    SYNTHETIC_ARTIST,
    EvaluationPlanner,
    NoiseKind,
    Planner,
    TrainingPlanner,
)
from roomacoustics.data.sources import (
    Room,
    Sources,
    built_in_sources,
    corpus_sources,
    measured_rooms,
    music_sources,
    recordings_digest,
    simulated_rooms,
)
from roomacoustics.data.stream import SPLITS_OF_STAGE, StreamDataModule
from roomacoustics.data.volume_line import line_through
from roomacoustics.errors import UserError, require
from roomacoustics.files import hash_file
from roomacoustics.targets import RT60, VOLUME, Sound


class RoomDataModule(StreamDataModule):
    """Clips of dry speech * room response + noise, made as they are needed.

    Args:
        root: A corpus folder. Without one, the built-in simulated corpus is used.
        batch_size: Clips per step and process.
        clips_per_epoch: Training clips between validations, over all processes.
        val_clips_per_room: Clips scored for each validation room.
        test_clips_per_room: Clips scored for each test room.
        clip_s: The length of a clip.
        simulated_share: The share of training clips from simulated rooms, when there is a corpus folder.
        simulation: The bank of simulated rooms.
        noises: The kinds of noise, used equally often.
        snrs_db: The signal-to-noise ratios, used equally often.
        augmentation: What training clips get beyond that. By default, nothing.
        hold_out_volumes: Learn volume from simulated rooms alone, so that `export` can fit it to the measured
            training rooms as well as the validation rooms. Wise where few rooms have a known volume.
        fixed_clips: Train on only this many clips, again and again, in place of an endless stream.
        scored_clips: About this many in each scored split, in place of so many for each room. Rooms without a
            label for the model take their share with them.
        scored_sound: What validation and test clips are of.
        scored_lengths_s: `test` also scores each clip cut to these lengths, and padded with zeros.
        max_rt60_s: Leave responses that ring for longer out of every split.
        workers: Loader processes. By default up to 8 beside a GPU, and none on a CPU, whose cores the
            network needs.
        seed: The seed of the training stream; by default the run's. Scored clips never depend on it.
        chain: The band and the bit depth that every clip of every split passes through last.
    """

    validation_settings = (
        *("root", "clip_s", "noises", "snrs_db", "chain"),
        *("val_clips_per_room", "scored_clips", "scored_sound", "max_rt60_s"),
    )
    datasets: dict[str, ClipDataset]

    def __init__(
        self,
        root: str | Path | None = None,
        batch_size: int = 16,
        clips_per_epoch: int = 19_200,
        val_clips_per_room: int = 24,
        test_clips_per_room: int = 36,
        clip_s: float = 4.0,
        simulated_share: float = 0.5,
        simulation: Simulation = Simulation(),
        noises: Sequence[NoiseKind] = NOISE_KINDS,
        snrs_db: Sequence[float] = (0.0, 10.0, 20.0, 30.0),
        workers: int | None = None,
        seed: int | None = None,
        augmentation: Augmentation = Augmentation(),
        hold_out_volumes: bool = False,
        fixed_clips: int | None = None,
        scored_clips: int | None = None,
        scored_sound: Literal["speech", "music"] = "speech",
        scored_lengths_s: Sequence[float] = (1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0),
        max_rt60_s: float | None = None,
        chain: Chain = Chain(),
    ) -> None:
        super().__init__(batch_size, clip_s, chain, workers, seed)
        require(
            min(batch_size, clips_per_epoch, val_clips_per_room, test_clips_per_room) > 0,
            "data.batch_size and the numbers of clips must be 1 or more",
        )
        require(1 <= clip_s <= 60, "data.clip_s must be from 1 to 60")
        require(0 <= simulated_share <= 1, "data.simulated_share must be from 0 to 1")
        require(noises and snrs_db, "data.noises and data.snrs_db need at least one entry each")
        require(all(map(math.isfinite, snrs_db)), "data.snrs_db must be finite; 100 is as good as no noise")
        require(
            all(value is None or value > 0 for value in (fixed_clips, scored_clips, max_rt60_s, *scored_lengths_s)),
            "data.fixed_clips, scored_clips, scored_lengths_s and max_rt60_s must be positive",
        )
        self.root = None if root is None else Path(root)
        self.clips_per_epoch = clips_per_epoch
        self.clips_per_room = {"val": val_clips_per_room, "test": test_clips_per_room}
        self.simulated_share = simulated_share
        self.simulation = simulation
        self.noises = noises
        self.snrs_db = snrs_db
        self.augmentation = augmentation
        self.hold_out_volumes = hold_out_volumes
        self.fixed_clips = fixed_clips
        self.scored_clips = scored_clips
        self.scored_sound = scored_sound
        self.scored_lengths_s = sorted({length_s for length_s in scored_lengths_s if length_s <= clip_s})
        self.max_rt60_s = max_rt60_s
        self.volume_lines: dict[str, dict[str, float] | None] = {}
        """For each scored split, the line through the rooms that were known before it."""
        self.targets: Sequence[str] = [VOLUME.name, RT60.name]
        """The labels that clips carry. Under a trainer, those of its model."""

    @property
    def room_kind(self) -> str:
        """What the validation and test rooms are."""
        return "simulated" if self.root is None else "measured"

    @property
    def tags(self) -> dict[str, str]:
        return {"rooms": self.room_kind}

    def setup(self, stage: str) -> None:
        # Every process comes here and the cache's lock lets one prepare. In `prepare_data` the others would
        # wait at a barrier, which times out on a large corpus.
        if self.trainer:
            self.targets = self.trainer.lightning_module.targets  # type: ignore[assignment]
        self.prepare_splits(SPLITS_OF_STAGE[stage])

    def prepare_splits(self, splits: Sequence[str]) -> None:
        sources = self._sources(splits)
        self.datasets = {
            split: ClipDataset(self._planner(split, sources[split]), self.targets, self.clip_s, self.chain)
            for split in splits
        }

        self.refuse_leaks()
        refuse_rooms_in_two_splits(room for each in sources.values() for room in each.rooms)
        if self.root and "train" in splits and self.simulated_share < 1:
            self.trained_on.update(marks_of_rooms(self.datasets["train"].planner.sources.rooms))
        if {"train", "val"} <= sources.keys():
            train, val = sources["train"].rooms, sources["val"].rooms
            self.volume_lines = {"val": line_through(train), "test": line_through(train + val)}

    def music_clips(self, split: str) -> ClipDataset | None:
        """A ready split's clips with music in place of speech. None if it has no music."""
        music = music_sources(self.root, split)
        sources = replace(self.datasets[split].planner.sources, music=music)
        return self._clips_like(split, sources, sound="music") if music else None

    def long_clips(self, split: str, times: int) -> ClipDataset:
        """A ready split's rooms in fewer clips, each so many times as long."""
        return self._clips_like(split, self.datasets[split].planner.sources, times)

    def held_out_volume_clips(self) -> ClipDataset | None:
        """The training rooms whose volume is known, with the validation split's speakers and noise."""
        rooms = measured_rooms(self.root, "train") if self.root else []
        rooms = [known for room in rooms if (known := room.labelled([VOLUME.name])).responses]
        return self._clips_like("val", replace(self.datasets["val"].planner.sources, rooms=rooms)) if rooms else None

    def rooms(self) -> list[Room]:
        """Every room of the splits that are set up."""
        return [room for clips in self.datasets.values() for room in clips.planner.rooms]

    def check_sources(self) -> list[str]:
        if self.root is None:
            return []
        read_corpus(self.root)
        hashes = []
        for manifest in MANIFESTS.values():
            if (path := self.root / manifest.file_name).exists():
                hashes += [hash_file(path), *content_digests(read_entries(self.root, manifest))]
        return hashes

    def recordings_digest(self, split: str) -> str | None:
        """Of the files that a ready split's clips are cut from. None on the built-in corpus."""
        if self.root is None:
            return None
        manifests = [SPEECH, *[NOISE] * ("recorded" in self.datasets[split].planner.noises)]
        return recordings_digest(self.root, split, manifests + [MUSIC] * (self.scored_sound == "music"))

    def finish_batch(self, batch: Ingredients) -> Clips:
        return mix(batch)

    def describe_training_clip(self, number: int) -> str:
        return self.datasets["train"].planner[number].summary

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "volume_lines": self.volume_lines}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.volume_lines = self.volume_lines or state_dict.get("volume_lines", {})
        super().load_state_dict(state_dict)

    def refuse_leaks(self) -> None:
        # The manifest may have been edited since training, or be another one.
        for split in sorted(self.datasets.keys() - {"train"}):
            refuse_trained_rooms(self.datasets[split].planner.rooms, self.trained_on)

    def _sources(self, splits: Sequence[str]) -> dict[str, Sources]:
        if self.root is None:
            return {split: built_in_sources(self.simulation, split) for split in splits}
        return corpus_sources(self.root, splits)

    def _clips_like(self, split: str, sources: Sources, times: int = 1, sound: Sound = "speech") -> ClipDataset:
        noises = list(self.datasets[split].planner.noises)
        count = math.ceil(self.clips_per_room[split] / times)
        planner = EvaluationPlanner(sources, noises, self.snrs_db, clips_per_room=count, sound=sound)
        return ClipDataset(planner, self.targets, times * self.clip_s, self.chain)

    def _planner(self, split: str, sources: Sources) -> Planner:
        noises = self._available_noises(split, sources)
        share = self.simulated_share if self.root and split == "train" else 0
        if split == "train":
            sources = self._training_sources(sources)
        rooms = self._short_enough(sources.rooms)
        sources = replace(sources, rooms=self._labelled(rooms))
        if not sources.rooms and share < 1:
            raise UserError(
                f"{(self.root or Path()) / RESPONSES.file_name}: no room in the {split} split has a label for "
                f"{' or '.join(self.targets)}; add such a room"
            )
        if split != "train":
            if self.scored_sound == "music":
                sources = replace(sources, music=self._music(split, 0 if self.root else 1))
            count = self.clips_per_room[split]
            # Among all rooms, whatever their labels, so that models with other targets get the same clips.
            count = math.ceil(self.scored_clips / len(rooms)) if self.scored_clips else count
            return EvaluationPlanner(sources, noises, self.snrs_db, clips_per_room=count, sound=self.scored_sound)
        simulated = simulated_rooms(self.simulation, split) if share else []
        return TrainingPlanner(
            sources,
            noises,
            self.snrs_db,
            simulated_rooms=self._labelled(self._short_enough(simulated)),
            simulated_share=share,
            clips_per_epoch=self.clips_per_epoch,
            seed=self.seed,
            augmentation=self.augmentation,
            fixed_clips=self.fixed_clips,
        )

    def _training_sources(self, sources: Sources) -> Sources:
        if self.root and self.hold_out_volumes:
            sources = replace(sources, rooms=[room.without_volume() for room in sources.rooms])
        # Without a corpus all rooms are simulated, and those are varied enough.
        settings = self.augmentation if self.root else replace(self.augmentation, room_variants=0)
        if not settings.music_share:
            return with_variants(sources, settings)
        music = self._music("train", settings.synthetic_music_share if self.root else 1)
        # Synthetic notes are, too.
        synthetic = {artist: music.pop(artist) for artist in music.keys() & {SYNTHETIC_ARTIST}}
        sources = with_variants(replace(sources, music=music), settings)
        return replace(sources, music=sources.music | synthetic)

    def _music(self, split: str, synthetic_share: float) -> dict[str, list[Stored]]:
        music = music_sources(self.root, split)
        if synthetic_share:
            return music | {SYNTHETIC_ARTIST: synthetic_music_bank(split)}
        if not music:
            raise UserError(f"{self.root}: the {split} split has no music; add some with `data import music`")
        return music

    def _labelled(self, rooms: list[Room]) -> list[Room]:
        return [known for room in rooms if (known := room.labelled(self.targets)).responses]

    def _short_enough(self, rooms: list[Room]) -> list[Room]:
        if not self.max_rt60_s:
            return rooms
        return [short for room in rooms if (short := room.up_to(self.max_rt60_s)).responses]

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
