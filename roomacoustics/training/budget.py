"""A time limit that other work on the machine does not eat into."""

import time
from datetime import timedelta
from typing import Any

from lightning.pytorch.callbacks import Timer
from lightning.pytorch.trainer.states import RunningStage


class CoreTimer(Timer):
    """Does what `trainer.max_time` does, on the processor time of all the process's threads, without its workers."""

    def __init__(self, minutes: float) -> None:
        super().__init__(timedelta(minutes=minutes))
        self._started_s: float | None = None
        self._resumed_s = 0.0

    def on_train_start(self, *_: Any) -> None:
        self._resumed_s = self.time_elapsed()
        self._started_s = time.process_time()

    def time_elapsed(self, stage: str = RunningStage.TRAINING) -> float:
        if stage != RunningStage.TRAINING or self._started_s is None:
            return super().time_elapsed(stage)
        return self._resumed_s + time.process_time() - self._started_s
