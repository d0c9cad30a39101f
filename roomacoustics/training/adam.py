"""Adam and its learning rate schedules, as both papers' models use them."""

import math
from typing import Any, Literal

import torch
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau

from roomacoustics.errors import require
from roomacoustics.training.task import MONITOR, TaskModule

Schedule = Literal["plateau", "cosine", "timed"]
_WARM_UP_SHARE = 0.05
_TIMED_STEPS = 10_000


class AdamModule(TaskModule):
    """A subclass has the settings `learning_rate`, `weight_decay`, `schedule` and `plateau_patience`."""

    def require_rates(self) -> None:
        require(
            min(self.hparams[name] for name in ("learning_rate", "weight_decay", "plateau_patience")) >= 0,
            "a model's learning_rate, weight_decay and plateau_patience must not be negative",
        )

    def on_validation_epoch_end(self) -> None:
        loss = self.log_scores("val")
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            scheduler = self.lr_schedulers()
            if isinstance(scheduler, ReduceLROnPlateau):
                scheduler.step(loss)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.Adam(
            self.parameters(),
            self.hparams["learning_rate"],
            eps=1e-12,  # The usual 1e-8 is as large as many of the joint loss's gradients.
            weight_decay=self.hparams["weight_decay"],
            # Lightning cannot clip the gradients of an optimiser that unscales them itself.
            fused=self.device.type in ("cpu", "cuda") and not self.trainer.gradient_clip_val,
        )
        if self.hparams["schedule"] == "plateau":
            plateau = ReduceLROnPlateau(optimizer, factor=0.5, patience=self.hparams["plateau_patience"], eps=0)
            return {"optimizer": optimizer, "lr_scheduler": {"scheduler": plateau, "monitor": MONITOR, "strict": False}}
        if self.hparams["schedule"] == "timed":
            timer = self._timer()
            cosine = LambdaLR(optimizer, lambda _: _cosine(self._time_share(timer) * _TIMED_STEPS, _TIMED_STEPS))
        else:
            steps = self.planned_steps()
            cosine = LambdaLR(optimizer, lambda step: _cosine(step, steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": cosine, "interval": "step"}}

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        # Lightning would step a plateau schedule after the epoch's checkpoint, and a resumed run would miss
        # that step. It steps with the validation instead.
        if not isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step()

    def _timer(self) -> Timer:
        timers = [callback for callback in self.trainer.callbacks if isinstance(callback, Timer)]  # type: ignore[attr-defined]
        require(timers and timers[0].time_remaining(), "the timed schedule needs trainer.max_time")
        return timers[0]

    def _time_share(self, timer: Timer) -> float:
        elapsed_s = timer.time_elapsed()
        # From one process's clock, or each would take a step of another size.
        return self.trainer.strategy.broadcast(elapsed_s / (elapsed_s + (timer.time_remaining() or 0)))


def _cosine(step: float, steps: int) -> float:
    warm_up = (step + 1) / (_WARM_UP_SHARE * steps + 1)
    return min(warm_up, 1) * (1 + math.cos(math.pi * min(step / max(steps, 1), 1))) / 2
