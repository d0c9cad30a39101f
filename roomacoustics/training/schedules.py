"""The learning rate's schedules that `model.schedule` names."""

import math
from collections.abc import Callable
from typing import Literal

from lightning import Trainer
from lightning.pytorch.callbacks import Timer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from roomacoustics.errors import require

Schedule = Literal["plateau", "cosine", "timed", "linear"]
_COSINE_WARM_UP_SHARE, _LINEAR_WARM_UP_SHARE = 0.05, 0.02
_TIMED_STEPS = 10_000


def make_scheduler(schedule: Schedule, optimizer: Optimizer, trainer: Trainer, plateau_patience: int) -> LRScheduler:
    if schedule == "plateau":
        return ReduceLROnPlateau(optimizer, factor=0.5, patience=plateau_patience, eps=0)
    if schedule == "timed":
        time_share = _time_share(trainer)
        return LambdaLR(optimizer, lambda _: _cosine(time_share() * _TIMED_STEPS, _TIMED_STEPS))
    steps = trainer.estimated_stepping_batches
    require(0 <= steps < math.inf, "the learning rate's schedule needs trainer.max_epochs or trainer.max_steps")
    shape = _cosine if schedule == "cosine" else linear_schedule
    return LambdaLR(optimizer, lambda step: shape(step, max(steps, 1)))


def _time_share(trainer: Trainer) -> Callable[[], float]:
    timer = next((each for each in trainer.callbacks if isinstance(each, Timer)), None)  # type: ignore[attr-defined]
    require(timer and timer.time_remaining(), "the timed schedule needs trainer.max_time")
    assert timer

    def share() -> float:
        elapsed_s = timer.time_elapsed()
        # All processes go by the first one's clock, or each would take a step of another size.
        return trainer.strategy.broadcast(elapsed_s / (elapsed_s + (timer.time_remaining() or 0)))

    return share


def _cosine(step: float, steps: float) -> float:
    warm_up = (step + 1) / (_COSINE_WARM_UP_SHARE * steps + 1)
    return min(warm_up, 1) * (1 + math.cos(math.pi * min(step / steps, 1))) / 2


def linear_schedule(step: float, steps: float) -> float:
    return min((step + 1) / (_LINEAR_WARM_UP_SHARE * steps + 1), max(1 - step / steps, 0))
