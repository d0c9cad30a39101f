"""The LightningDataModule of the room models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from roomacoustics.corpora.cache import content_digests
from roomacoustics.corpora.folds import DEFAULT_FOLDS, Fold
from roomacoustics.corpora.manifest import MANIFESTS, read_corpus, read_entries
from roomacoustics.data.augmentation import Augmentation
from roomacoustics.data.banks.generated import Simulation
from roomacoustics.data.clips import ClipDataset
from roomacoustics.data.conditions import Condition
from roomacoustics.data.effects.chain import Chain
from roomacoustics.data.leaks import marks_of_rooms, refuse_rooms_in_two_splits, refuse_trained_rooms
from roomacoustics.data.mixing import Clips, Ingredients, mix
from roomacoustics.data.plan import NOISE_KINDS, NoiseKind
from roomacoustics.data.sources import Room
from roomacoustics.data.splits import ClipRecipe
from roomacoustics.data.stream import SPLITS_OF_STAGE, StreamDataModule
from roomacoustics.data.volume_line import line_through
from roomacoustics.errors import require
from roomacoustics.support.files import hash_file
from roomacoustics.support.settings import build
from roomacoustics.targets import ALL_TARGETS, Target, find_targets


class RoomDataModule(StreamDataModule):
    """Clips of dry speech that is convolved with a room's response and mixed with noise, made as they are needed.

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
        workers: Loader processes. By default there are up to 8 beside a GPU, and none on a CPU.
        seed: The seed of the training stream; by default the run's. Scored clips never depend on it.
        augmentation: How training clips are varied further. By default they are not.
        hold_out_volumes: Learn volume from simulated rooms alone, so that `export` can fit it to the measured
            training rooms as well as the validation rooms. This is wise where few rooms have a known volume.
        fixed_clips: Train on only this many clips, again and again, in place of an endless stream.
        scored_clips: Score about this many clips in each split, in place of so many for each room. There are fewer
            if some rooms have no label for the model.
        scored_sound: What validation and test clips are of.
        scored_lengths_s: `test` also scores each clip cut to these lengths, and padded with zeros.
        max_rt60_s: Leave responses that ring for longer out of every split.
        chain: The band and the bit depth that every clip of every split passes through last.
        targets: The labels that clips carry. By default they are those of the trainer's model, or else all that
            every corpus has.
        fold: Cross-validate over all of the corpus's rooms, and test on this fold, counted from 1. The next fold is for
            validation, and the others are for training. Speakers, noise and music keep their splits.
        folds: How many folds there are. By default there are five.
        typical_volumes: Train on the volume that is typical of a room's `room_kind` where none is stated. These are
            model-labelled, so plain scored clips never get them, and `hold_out_volumes` does not hold them out.
        snr_while_talking: Set and label each clip's SNR over the turns in which someone talks or music plays, and not
            over the whole clip. Pauses under 1 s belong to a turn.
        scored_condition: What validation and test clips are put through, such as `pauses`, `echo` or `gated`.
            `everyday` scores the rooms that have only a `room_kind`, against its model-labelled typical volume.
    """

    validation_settings = (
        *("root", "clip_s", "noises", "snrs_db", "chain", "targets", "snr_while_talking", "scored_condition"),
        *("val_clips_per_room", "scored_clips", "scored_sound", "max_rt60_s", "fold", "folds"),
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
        targets: Sequence[str] | None = None,
        fold: int | None = None,
        folds: int | None = None,
        typical_volumes: bool = False,
        snr_while_talking: bool = False,
        scored_condition: Condition = "plain",
    ) -> None:
        given = locals()
        super().__init__(root, batch_size, clip_s, chain, workers, seed)
        require(folds is None or fold is not None, "data.folds needs data.fold, the one to test on")
        chosen = None if fold is None else Fold(fold, DEFAULT_FOLDS if folds is None else folds)
        self.recipe = build(ClipRecipe, given | {"root": self.root, "seed": self.seed, "fold": chosen})
        self.room_kind = self.recipe.room_kind
        self.scored_lengths_s = sorted({length_s for length_s in scored_lengths_s if length_s <= clip_s})
        self.targets = None if targets is None else find_targets(targets)
        self.volume_lines: dict[str, dict[str, float] | None] = {}
        """The line from RT60 to volume: fitted to the training rooms for `val`, and to the val rooms too for `test`."""

    def setup(self, stage: str = "fit") -> None:
        # Every process runs this, and the cache's lock lets only one of them fill it. In `prepare_data` the others
        # would wait at a barrier, which times out on a large corpus.
        network = getattr(self.trainer.lightning_module, "network", None) if self.trainer else None
        self.prepare_splits(SPLITS_OF_STAGE[stage], self.targets or getattr(network, "targets", None))

    def prepare_splits(self, splits: Sequence[str], targets: Sequence[Target] | None = None) -> None:
        targets = targets or self.targets or [target for target in ALL_TARGETS.values() if target.source != "band"]
        sources = self.recipe.sources(splits)
        refuse_rooms_in_two_splits(room for each in sources.values() for room in each.rooms)
        self.datasets = {split: self.recipe.clips(split, sources[split], targets) for split in splits}
        self.refuse_leaks()
        if "train" in splits:
            if self.recipe.simulated_share < 1:
                self.trained_on.update(marks_of_rooms(self.datasets["train"].planner.sources.rooms))
            known = sources["train"].rooms + (sources["val"].rooms if "val" in splits else [])
            self.volume_lines = {"val": line_through(sources["train"].rooms), "test": line_through(known)}

    def rooms(self) -> list[Room]:
        """List every room of the splits that are set up."""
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

    def finish_batch(self, batch: Ingredients | Clips) -> Clips:
        return mix(batch)

    def describe_training_clip(self, number: int) -> str:
        return self.datasets["train"].planner[number].summary

    def describe_test_clip(self, number: int) -> dict[str, Any]:
        return self.datasets["test"].planner[number].description

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "volume_lines": self.volume_lines}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.volume_lines = self.volume_lines or state_dict.get("volume_lines", {})
        super().load_state_dict(state_dict)

    def refuse_leaks(self) -> None:
        # The manifest may have been edited since training, or be another one.
        for split in sorted(self.datasets.keys() - {"train"}):
            refuse_trained_rooms(self.datasets[split].planner.rooms, self.trained_on)
