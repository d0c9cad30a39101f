"""Measure the share of a CPU training step of the paper's CNN that is spent waiting for data."""

import statistics
import time
from typing import Any

from bare_trainer import bare_trainer
from benchmark_clips import baseline_features
from lightning import Callback
from measuring import parser_for, report

from roomacoustics.data.module import RoomDataModule
from roomacoustics.memory import keep_freed_memory
from roomacoustics.training.architectures import CNN
from roomacoustics.training.hardware import best_precision

WARM_UP_STEPS = 3


class Stopwatch(Callback):
    """A callback that times each training step, and the wait before it in which the batch is cut and mixed."""

    def __init__(self) -> None:
        self.waits_s: list[float] = []
        self.steps_s: list[float] = []
        self.latest_s = time.perf_counter()

    def lap_s(self) -> float:
        previous_s, self.latest_s = self.latest_s, time.perf_counter()
        return self.latest_s - previous_s

    def on_train_batch_start(self, *_: Any) -> None:
        self.waits_s.append(self.lap_s())

    def on_train_batch_end(self, *_: Any) -> None:
        self.steps_s.append(self.lap_s())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    keep_freed_memory()
    data = RoomDataModule(arguments.root, arguments.batch_size, workers=arguments.workers, seed=0)
    watch, precision = Stopwatch(), best_precision("cpu", training=True)
    bare_trainer(
        accelerator="cpu",
        precision=precision,
        max_steps=WARM_UP_STEPS + arguments.steps,
        callbacks=[watch],
    ).fit(CNN(compile=arguments.compile), data)
    wait_s, step_s = (statistics.mean(times_s[WARM_UP_STEPS:]) for times_s in (watch.waits_s, watch.steps_s))

    dataset = data.datasets["train"]
    cut = dataset.batch(range(arguments.batch_size))
    watch.lap_s()
    for number, (speech, noise) in enumerate(zip(cut.speech.numpy(), cut.noise.numpy(), strict=True)):
        baseline_features(speech, dataset.planner[number].response.stored.samples(), noise, 10)
    baseline_wait_s = watch.lap_s()
    figures = {
        "precision": precision,
        "clips_per_s": arguments.batch_size / (wait_s + step_s),
        "waiting_share": wait_s / (wait_s + step_s),
        "baseline_waiting_share": baseline_wait_s / (baseline_wait_s + step_s),
        "ratio": baseline_wait_s / wait_s,
    }
    report(figures, arguments.json)


if __name__ == "__main__":
    main()
