"""Callbacks that keep a training run repeatable, watched and saved."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from torch import Tensor

from roomacoustics.console import say
from roomacoustics.data.mixing import Clips
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import UserError, require
from roomacoustics.targets import TARGETS
from roomacoustics.training.base import MONITOR
from roomacoustics.training.runs import BEST, LAST


class SeedEachStep(Callback):
    """Make dropout a function of the step, so that a resumed run repeats an unbroken one."""

    def __init__(self, data: RoomDataModule) -> None:
        self.data = data

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        entropy = [self.data.seed, self.data.clips_seen, trainer.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))


class LossWatch(Callback):
    """Log the training loss, and stop at a non-finite one.

    Both are kept on the device and read only when the loss is logged or a checkpoint is due, so that an
    ordinary step never waits for the device.
    """

    def __init__(self, data: RoomDataModule) -> None:
        self.data = data
        self.losses: list[Tensor] = []
        self.numbers: list[Tensor] = []

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Clips, batch_idx: int
    ) -> None:
        self.losses.append(outputs["loss"].detach() * trainer.accumulate_grad_batches)
        self.numbers.append(batch.numbers)
        interval = max(trainer.log_every_n_steps, 1)  # type: ignore[attr-defined]
        if trainer.is_last_batch or (batch_idx + 1) % interval == 0:
            self.check(trainer)

    def check(self, trainer: Trainer) -> None:
        """Every process must call this at the same step."""
        if not self.losses:
            return
        losses, numbers = (
            trainer.strategy.all_gather(torch.stack(values)).reshape(trainer.world_size, len(values), -1).cpu()
            for values in (self.losses, self.numbers)
        )
        self.losses, self.numbers = [], []
        is_bad = ~losses[..., 0].isfinite()
        if is_bad.any():
            step, rank = is_bad.T.nonzero()[0]
            raise UserError(self._describe_failure(numbers[rank, step].tolist()))
        metrics = {
            "epoch": trainer.current_epoch,
            "train/loss": float(losses.mean()),
            "train/learning_rate": trainer.optimizers[0].param_groups[0]["lr"],
            "train/clips_seen": self.data.clips_seen,
        }
        trainer.progress_bar_metrics["loss"] = metrics["train/loss"]
        for logger in trainer.loggers:
            logger.log_metrics(metrics, step=max(trainer.global_step - 1, 0))  # From 0, as Lightning counts.

    def _describe_failure(self, numbers: list[int]) -> str:
        planner = self.data.datasets["train"].planner
        clips = "; ".join(f"{number} ({planner[number].summary})" for number in numbers)
        return (
            "the loss is not finite, so training has stopped and the checkpoints are as they were. Lower "
            f"model.learning_rate, or look at the batch's clips: {clips}"
        )


class ReportValidations(Callback):
    """One line after each validation. It is all the progress that a log file gets."""

    def __init__(self, data: RoomDataModule) -> None:
        self.data = data
        self.started_s = time.monotonic()

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.sanity_checking:
            metrics = trainer.callback_metrics
            errors = [
                f"{target.title} MeanMult {metrics[key]:.2f}"
                for target in TARGETS.values()
                if (key := f"val/{target.name}/mean_mult") in metrics
            ]
            say(
                f"{(time.monotonic() - self.started_s) / 60:.1f} min, {self.data.clips_seen:,} clips: loss "
                f"{metrics[MONITOR]:.3g}, {', '.join(errors)} on {self.data.room_kind} validation rooms"
            )


@dataclass(frozen=True)
class Checkpointing:
    """When to save and when to give up.

    Args:
        every_n_steps: Also save last.ckpt this often within an epoch.
        patience: Stop after this many validations without a lower loss; null never stops early.
    """

    every_n_steps: int = 500
    patience: int | None = 10

    def __post_init__(self) -> None:
        require(self.every_n_steps > 0, "checkpoints.every_n_steps must be 1 or more")
        require(self.patience is None or self.patience > 0, "checkpoints.patience must be 1 or more, or null")


class KeepBestAndLast(Checkpoint):
    """Save best.ckpt by validation loss and last.ckpt as training goes, and stop when the best is long past."""

    def __init__(self, settings: Checkpointing, watch: LossWatch) -> None:
        self.settings = settings
        self.watch = watch
        self.folder = Path()
        self.is_due = False
        self.best_loss = math.inf
        self.validations_since_best = 0

    def state_dict(self) -> dict[str, Any]:
        return {"best_loss": self.best_loss, "validations_since_best": self.validations_since_best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_loss = state_dict["best_loss"]
        self.validations_since_best = state_dict["validations_since_best"]

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        # A run that branches off into a new folder has no best checkpoint yet.
        if not trainer.strategy.broadcast((self.folder / BEST).exists()):
            self.best_loss, self.validations_since_best = math.inf, 0
        self._stop_if_stalled(trainer)

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Clips, batch_idx: int
    ) -> None:
        has_stepped = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        self.is_due |= has_stepped and trainer.global_step % self.settings.every_n_steps == 0
        # Resuming from just before a validation, Lightning would skip it. Such a save waits for the next step.
        precedes_validation = trainer.is_last_batch or (batch_idx + 1) % (trainer.val_check_batch or math.inf) == 0
        if self.is_due and has_stepped and not precedes_validation:
            self._save(trainer, LAST)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        self.validations_since_best += 1
        if (loss := float(trainer.callback_metrics[MONITOR])) < self.best_loss:
            self.best_loss, self.validations_since_best = loss, 0
            self._save(trainer, BEST)
        self._stop_if_stalled(trainer)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._save(trainer, LAST)

    def _save(self, trainer: Trainer, name: Path) -> None:
        self.watch.check(trainer)
        is_finite = torch.stack([weight.isfinite().all() for weight in trainer.lightning_module.parameters()])
        if not is_finite.all():
            raise UserError("the weights are not finite, so they were not saved; lower model.learning_rate")
        trainer.save_checkpoint(self.folder / name, weights_only=False)
        self.is_due &= name != LAST

    def _stop_if_stalled(self, trainer: Trainer) -> None:
        if self.settings.patience is not None and self.validations_since_best >= self.settings.patience:
            trainer.should_stop = True
            if trainer.is_global_zero:
                say(f"Stopping early: no lower loss in {self.validations_since_best} validations.")
