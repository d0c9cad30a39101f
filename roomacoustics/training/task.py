"""What every model shares, whatever its task: collecting its estimates, and the guards on its checkpoints."""

import json
import math
from collections.abc import Mapping
from typing import Any, ClassVar

from lightning import LightningModule
from torch import Tensor, nn

from roomacoustics.data.stream import StreamDataModule
from roomacoustics.errors import require
from roomacoustics.reports.report import Report
from roomacoustics.training import checkpoints
from roomacoustics.training.metrics import EstimateCollector, Estimates

MONITOR = "val/loss"
_FREE_SETTINGS = {"compile", "dropout", "pretrained"}
_TRAINING_SETTINGS = {"learning_rate", "plateau_patience", "rt60_weight", "schedule", "volume_weight", "weight_decay"}


class TaskModule(LightningModule):
    """Called on a batch of waveforms, it gives one row of estimates for each."""

    data_class: ClassVar[type[StreamDataModule]]
    is_fine_tuning = False

    def __init__(self) -> None:
        super().__init__()
        self.collector = EstimateCollector()
        self.scored: Estimates | None = None
        """The estimates of the latest validation or test."""

    @property
    def data(self) -> Any:
        """Of `data_class`."""
        return self.trainer.datamodule  # type: ignore[attr-defined]

    @property
    def core(self) -> nn.Module:
        """The part whose weights a model folder holds."""
        return self

    @property
    def wants_pretrained_weights(self) -> bool:
        """For `on_fit_start` to ask, and no sooner, so that loading a checkpoint needs no download."""
        has_weights = self.trainer.ckpt_path or self.trainer.global_step or self.is_fine_tuning
        return self.hparams["pretrained"] and not has_weights

    def start_from(self, weights: Mapping[str, Tensor]) -> None:
        self.core.load_state_dict(weights)
        self.is_fine_tuning = True

    @property
    def score_names(self) -> list[str]:
        """The dotted paths of the scores in its metrics.json, the chief one first."""
        raise NotImplementedError

    def scores(self, scored: Estimates) -> dict[str, float]:
        """What is logged for a split. Its `loss` is what the best checkpoint is chosen by."""
        raise NotImplementedError

    def validation_summary(self, logged: Mapping[str, Any]) -> str:
        raise NotImplementedError

    def report(self, scored: Estimates, about: Mapping[str, Any]) -> Report:
        """`about` names the split and the model, and goes into metrics.json as it is."""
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

    def validation_step(self, batch: Any) -> None:
        self.collector.update(batch.numbers, self(batch.audio), batch.labels)

    def test_step(self, batch: Any) -> None:
        self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        self.log_scores("val")

    def on_test_epoch_end(self) -> None:
        self.log_scores("test")

    def planned_steps(self) -> int:
        steps = self.trainer.estimated_stepping_batches
        require(0 <= steps < math.inf, "the learning rate's schedule needs trainer.max_epochs or trainer.max_steps")
        return int(steps)

    def log_scores(self, split: str) -> float:
        """Score all clips at once, so that the figures depend on neither the batches nor the processes."""
        self.scored = scored = self.collector.compute()
        self.collector.reset()
        scores = self.scores(scored)
        for name, value in scores.items():
            self.log(f"{split}/{name}", value, prog_bar=name == "loss")
        return scores["loss"]
