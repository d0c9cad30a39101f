"""A time limit that other work on the machine does not eat into."""

import time
from datetime import timedelta
from typing import Any

from lightning.pytorch.callbacks import Timer
from lightning.pytorch.trainer.states import RunningStage


class CoreTimer(Timer):
    """`trainer.max_time` on the processor time of all this process's threads. Data workers are not counted."""

    def __init__(self, minutes: float) -> None:
        super().__init__(timedelta(minutes=minutes))
        self._started_s: float | None = None

    def on_train_start(self, *_: Any) -> None:
        self._started_s = time.process_time()

    def time_elapsed(self, stage: str = RunningStage.TRAINING) -> float:
        if stage != RunningStage.TRAINING or self._started_s is None:
            return super().time_elapsed(stage)
        return self._offset + time.process_time() - self._started_s
