"""The classification tasks' data module."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from roomacoustics.corpora.manifest import group_key
from roomacoustics.data.chain import Chain
from roomacoustics.data.stream import SPLITS_OF_STAGE, StreamDataModule
from roomacoustics.errors import UserError, require
from roomacoustics.files import hash_file
from roomacoustics.studies.classification.clips import (
    Batch,
    Excerpt,
    ScoredClips,
    TrainingClips,
    Variation,
    load_excerpts,
)
from roomacoustics.studies.classification.manifest import Example, read_examples, split_examples
from roomacoustics.studies.classification.model import require_windows


class ClassDataModule(StreamDataModule):
    """Clips of the examples in a manifest.

    Args:
        root: The folder of the manifest, or the manifest itself.
        manifest: Its name in that folder. A corpus's speech.csv gives the task of telling its speakers.
        fold: The fold to test on; by default the first. The next one validates, and the others train.
        batch_size: Clips in each step of each process.
        clips_per_epoch: Training clips between validations.
        clip_s: How much the network hears at once.
        hop_s: The step between the clips that vote on an example; by default half a clip.
        variation: What training clips get.
        chain: The band and the bit depth that every clip of every split passes through last.
        workers: Loader processes. By default up to 8 beside a GPU, and none on a CPU.
        seed: The seed of the training stream; by default the run's.
    """

    validation_settings = ("root", "manifest", "fold", "clip_s", "hop_s", "chain")

    def __init__(
        self,
        root: str | Path | None = None,
        manifest: str = "manifest.csv",
        fold: int | None = None,
        batch_size: int = 32,
        clips_per_epoch: int = 6400,
        clip_s: float = 1.0,
        hop_s: float | None = None,
        variation: Variation = Variation(),
        chain: Chain = Chain(),
        workers: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(batch_size, clip_s, chain, workers, seed)
        require(min(batch_size, clips_per_epoch) > 0, "data.batch_size and clips_per_epoch must be 1 or more")
        self.hop_s = clip_s / 2 if hop_s is None else hop_s
        require_windows(clip_s, self.hop_s)
        self.root = None if root is None else Path(root)
        self.manifest = manifest
        self.fold = fold
        self.clips_per_epoch = clips_per_epoch
        self.variation = variation
        self.labels: list[str] = []
        """The model's classes, in the order of its outputs."""
        self._label_numbers: dict[str, int] = {}

    @property
    def manifest_path(self) -> Path:
        require(self.root, f"give --data.root, the folder that holds {self.manifest}")
        assert self.root
        return self.root if self.root.is_file() else self.root / self.manifest

    def check_manifests(self) -> list[str]:
        self._read_splits()
        return [hash_file(self.manifest_path)]

    def setup(self, stage: str) -> None:
        splits = self._read_splits()
        excerpts = load_excerpts([example for examples in splits.values() for example in examples])
        self.datasets = {}
        for split in SPLITS_OF_STAGE[stage]:
            if not (own := [excerpts[example] for example in splits[split] if example in excerpts]):
                raise UserError(f"{self.manifest_path}: every file of the {split} split is silent")
            given = (own, self._label_numbers, self.clip_s)
            if split == "train":
                self.datasets[split] = TrainingClips(*given, self.clips_per_epoch, self.variation, self.seed)
                self.trained_on.update(map(_fingerprint, own))
            else:
                self.datasets[split] = ScoredClips(*given, self.hop_s)
        self._use_labels(sorted({example.label for example in excerpts}, key=group_key))

    def finish_batch(self, batch: Batch) -> Batch:
        return batch._replace(audio=self.chain.apply(batch.audio))

    def describe_training_clip(self, number: int) -> str:
        example = self.datasets["train"].clip(number)[0].example
        return f"{example.label}, {example.path.name}"

    def state_dict(self) -> dict[str, Any]:
        """With all that `classify` needs beside the model."""
        windows = {"clip_s": self.clip_s, "hop_s": self.hop_s, "chain": asdict(self.chain)}
        return {**super().state_dict(), "labels": self.labels, **windows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._use_labels(state_dict["labels"])
        super().load_state_dict(state_dict)

    def refuse_leaks(self) -> None:
        trained: dict[str, list[tuple[int, int]]] = {}
        for content, start, end in map(str.split, self.trained_on):
            trained.setdefault(content, []).append((int(start), int(end)))
        for split in sorted(self.datasets.keys() - {"train"}):
            for excerpt in self.datasets[split].excerpts:
                if any(start < excerpt.end and excerpt.start < end for start, end in trained.get(excerpt.content, [])):
                    raise UserError(
                        f"{excerpt.example.place}: is in the {split} split, but the model was trained on it; keep the "
                        "folds and the data.fold that it was trained with"
                    )

    def _read_splits(self) -> dict[str, list[Example]]:
        return split_examples(read_examples(self.manifest_path), self.fold)

    def _use_labels(self, labels: list[str]) -> None:
        self.labels = labels
        numbers = {group_key(label): number for number, label in enumerate(labels)}
        for clips in self.datasets.values():
            for label, place in {each.example.label: each.example.place for each in reversed(clips.excerpts)}.items():
                if group_key(label) not in numbers:
                    raise UserError(f"{place}: the model has no label '{label}'; remove such rows, or train another")
                self._label_numbers[label] = numbers[group_key(label)]


def _fingerprint(excerpt: Excerpt) -> str:
    return f"{excerpt.content} {excerpt.start} {excerpt.end}"
