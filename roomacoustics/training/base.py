"""What every room model shares: scoring, and the guards on its checkpoints."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import pad

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.mixing import Clips
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import require
from roomacoustics.targets import ALL_TARGETS
from roomacoustics.training import checkpoints
from roomacoustics.training.metrics import EstimateCollector, Estimates, score

MONITOR = "val/loss"
_FREE_SETTINGS = {"compile", "dropout", "pretrained"}
_TRAINING_SETTINGS = {"learning_rate", "plateau_patience", "rt60_weight", "schedule", "volume_weight", "weight_decay"}


class RoomModule(LightningModule):
    """Waveforms at 16 kHz, (batch, samples), to (batch, targets), each in its own unit."""

    targets: list[str]
    is_fine_tuning = False

    def __init__(self) -> None:
        super().__init__()
        self.collector = EstimateCollector()
        self.scored: Estimates | None = None
        """The estimates of the latest validation or test."""
        self.length_collector = EstimateCollector()
        self.scored_by_length: dict[float, np.ndarray] = {}
        """The latest test's estimates from the start of each clip alone."""

    @property
    def data(self) -> RoomDataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    @property
    def core(self) -> nn.Module:
        """The part whose weights a model folder holds."""
        return self

    def start_from(self, weights: Mapping[str, Tensor]) -> None:
        self.core.load_state_dict(weights)
        self.is_fine_tuning = True

    def scored_loss(self, estimates: Tensor, labels: Tensor) -> Tensor:
        """What the best checkpoint is chosen by, from all of a split's clips in their own units."""
        raise NotImplementedError

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        header = checkpoint.setdefault(checkpoints.KEY, {})
        header.update(format_version=checkpoints.FORMAT_VERSION, architecture=type(self).__name__)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Refuse settings that would silently be wrong: weights may well fit another front end or stride."""
        architecture = checkpoint[checkpoints.KEY]["architecture"]
        require(
            architecture == type(self).__name__,
            f"the checkpoint was trained with {architecture}; drop --config",
        )
        # A resumed optimiser would ignore new settings, and its best loss would not compare with a new one.
        is_resuming = self._trainer is not None and self.trainer.state.fn == "fit"
        free = _FREE_SETTINGS if is_resuming else _FREE_SETTINGS | _TRAINING_SETTINGS
        for name, stored in checkpoint["hyper_parameters"].items():
            given = self.hparams.get(name)
            require(
                name in free or json.dumps(stored, sort_keys=True) == json.dumps(given, sort_keys=True),
                f"model.{name} is {given}, but the checkpoint was trained with {stored}; drop that setting",
            )

    def validation_step(self, batch: Clips) -> None:
        self.collector.update(batch.numbers, self(batch.audio), batch.labels)

    def test_step(self, batch: Clips) -> None:
        self.collector.update(batch.numbers, whole := self(batch.audio), batch.labels)
        if lengths := [round(length_s * SAMPLE_RATE_HZ) for length_s in self.data.scored_lengths_s]:
            samples = batch.audio.shape[1]
            by_length = [self(pad(batch.audio[:, :n], (0, samples - n))) if n < samples else whole for n in lengths]
            self.length_collector.update(batch.numbers, torch.stack(by_length, 1), batch.labels)

    def on_validation_epoch_end(self) -> None:
        self.log_scores("val")

    def on_test_epoch_end(self) -> None:
        self.log_scores("test")
        if self.data.scored_lengths_s:
            by_length = self.length_collector.compute().estimates.swapaxes(0, 1)
            self.scored_by_length = dict(zip(self.data.scored_lengths_s, by_length, strict=True))
            self.length_collector.reset()

    def planned_steps(self) -> int:
        steps = self.trainer.estimated_stepping_batches
        require(0 <= steps < math.inf, "the learning rate's schedule needs trainer.max_epochs or trainer.max_steps")
        return int(steps)

    def log_scores(self, split: str) -> float:
        """Score all clips at once, so that the figures depend on neither the batches nor the processes."""
        self.scored = scored = self.collector.compute()
        self.collector.reset()
        estimates, labels = (torch.from_numpy(values).to(self.device) for values in scored[1:])
        loss = float(self.scored_loss(estimates, labels))
        self.log(f"{split}/loss", loss, prog_bar=True)
        for column, target in enumerate(self.targets):
            scores = score(scored.estimates[:, column], scored.labels[:, column], ALL_TARGETS[target].is_logarithmic)
            self.log_dict({f"{split}/{target}/{name}": v for name, v in scores.items() if v is not None})
        return loss
