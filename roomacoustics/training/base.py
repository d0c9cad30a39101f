"""What every room model shares: how it is scored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.mixing import Clips
from roomacoustics.data.module import RoomDataModule
from roomacoustics.reports.report import Report
from roomacoustics.reports.rooms import room_report
from roomacoustics.targets import ALL_TARGETS, BAND_MEANS, RT60, VOLUME
from roomacoustics.training.evaluation import collect_results
from roomacoustics.training.metrics import EstimateCollector, Estimates, score
from roomacoustics.training.task import TaskModule


class RoomModule(TaskModule):
    """Waveforms at 16 kHz, (batch, samples), to (batch, targets), each in its own unit."""

    data_class = RoomDataModule
    targets: list[str]

    def __init__(self) -> None:
        super().__init__()
        self.length_collector = EstimateCollector()
        self.scored_by_length: dict[float, np.ndarray] = {}
        """The latest test's estimates from the start of each clip alone."""

    @property
    def score_names(self) -> list[str]:
        errors = {
            name: ["mean_mult"] * ALL_TARGETS[name].is_logarithmic + ["mae", "mse", "rmse"] for name in self.targets
        }
        return [f"{target}.{metric}" for target, metrics in errors.items() for metric in (*metrics, "pearson")]

    def scored_loss(self, estimates: Tensor, labels: Tensor) -> Tensor:
        """What the best checkpoint is chosen by, from all of a split's clips in their own units."""
        raise NotImplementedError

    def test_step(self, batch: Clips) -> None:
        self.collector.update(batch.numbers, whole := self(batch.audio), batch.labels)
        if lengths := [round(length_s * SAMPLE_RATE_HZ) for length_s in self.data.scored_lengths_s]:
            samples = batch.audio.shape[1]
            by_length = [self(pad(batch.audio[:, :n], (0, samples - n))) if n < samples else whole for n in lengths]
            self.length_collector.update(batch.numbers, torch.stack(by_length, 1), batch.labels)

    def on_test_epoch_end(self) -> None:
        super().on_test_epoch_end()
        if self.data.scored_lengths_s:
            by_length = self.length_collector.compute().estimates.swapaxes(0, 1)
            self.scored_by_length = dict(zip(self.data.scored_lengths_s, by_length, strict=True))
            self.length_collector.reset()

    def scores(self, scored: Estimates) -> dict[str, float]:
        estimates, labels = (torch.from_numpy(values).to(self.device) for values in scored[1:])
        scores = {"loss": float(self.scored_loss(estimates, labels))}
        for column, target in enumerate(self.targets):
            own = score(scored.estimates[:, column], scored.labels[:, column], ALL_TARGETS[target].is_logarithmic)
            scores |= {f"{target}/{name}": value for name, value in own.items() if value is not None}
        return scores

    def validation_summary(self, logged: Mapping[str, Any]) -> str:
        errors = [
            f"{target.title} MeanMult {logged[key]:.2f}"
            for target in (VOLUME, RT60, BAND_MEANS["band_mean_rt60_s"])
            if (key := f"val/{target.name}/mean_mult") in logged
        ]
        return f"{', '.join(errors)} on {self.data.room_kind} validation rooms"

    def report(self, scored: Estimates, about: Mapping[str, Any]) -> Report:
        return room_report(collect_results(scored, self.scored_by_length, self.data, about))
