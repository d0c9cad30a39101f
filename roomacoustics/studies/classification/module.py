"""How a classifier is trained and scored."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from roomacoustics.errors import require
from roomacoustics.reports.report import Report
from roomacoustics.studies.classification.clips import Batch
from roomacoustics.studies.classification.data import ClassDataModule
from roomacoustics.studies.classification.model import ARCHITECTURE, SoundClassifier, votes
from roomacoustics.studies.classification.scores import SCORE_TITLES, Verdicts
from roomacoustics.studies.module import NETWORK_SETTINGS, SoundModule
from roomacoustics.training.checkpoints import KEY
from roomacoustics.training.metrics import Estimates

_LABEL_SMOOTHING = 0.1


class Classifier(SoundModule):
    """Waveforms at 16 kHz, (batch, samples), to each label's votes. The labels are those of the manifest."""

    data_class = ClassDataModule

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.head: nn.Module = nn.Identity()  # Until the labels are known.

    @property
    def score_names(self) -> list[str]:
        return list(SCORE_TITLES)

    def setup(self, stage: str) -> None:
        self.head = nn.Linear(self.network.width, len(self.data.labels))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self.head = nn.Linear(self.network.width, len(checkpoint["state_dict"]["head.bias"]))

    def forward(self, audio: Tensor) -> Tensor:
        return votes(self.head(self.network(audio)), audio)

    def training_step(self, batch: Batch) -> Tensor:
        return cross_entropy(self.head(self.network(batch.audio)), batch.labels, label_smoothing=_LABEL_SMOOTHING)

    def scores(self, scored: Estimates) -> dict[str, float]:
        return self._verdicts(scored, "test" if self.trainer.testing else "val").scores()

    def validation_summary(self, logged: Mapping[str, Any]) -> str:
        return f"validation accuracy {logged['val/accuracy']:.1%}"

    def report(self, scored: Estimates, about: Mapping[str, Any]) -> Report:
        verdicts = self._verdicts(scored, about["split"])
        return verdicts.report({**about, "manifest": str(self.data.manifest_path), "hop_s": self.data.hop_s})

    def _verdicts(self, scored: Estimates, split: str) -> Verdicts:
        clips = self.data.datasets[split]
        rows, row_of_clip = np.unique([clips.windows[number][0] for number in scored.numbers], return_inverse=True)
        return Verdicts(self.data.labels, [clips.excerpts[row] for row in rows], row_of_clip, *scored[1:])


def classifier_of(source: Path, checkpoint: Mapping[str, Any]) -> SoundClassifier:
    """From a checkpoint alone, without its data."""
    header = checkpoint[KEY]
    require(header["architecture"] == ARCHITECTURE, f"{source}: holds {header['architecture']}, which is no classifier")
    stored = checkpoint[ClassDataModule.__name__]
    settings = {name: checkpoint["hyper_parameters"][name] for name in NETWORK_SETTINGS}
    classifier = SoundClassifier(settings, *(stored[key] for key in ("labels", "clip_s", "hop_s", "chain")))
    classifier.load_state_dict(checkpoint["state_dict"])
    return classifier.eval().requires_grad_(False)
