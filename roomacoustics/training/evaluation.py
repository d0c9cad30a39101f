"""From a module's estimates to the plain data that reports are made of."""

import math
from typing import Any

import numpy as np

from roomacoustics import __version__
from roomacoustics.data.bank import RECIPE_VERSION
from roomacoustics.data.module import RoomDataModule
from roomacoustics.reports.results import Results, estimate_column
from roomacoustics.targets import RT60, TARGETS, VOLUME
from roomacoustics.training.metrics import Estimates, score, score_with_intervals

METRICS_FORMAT_VERSION = 1


def collect_results(scored: Estimates, data: RoomDataModule, split: str, **about: Any) -> Results:
    """`about` says which model was scored, and goes into metrics.json as it is."""
    dataset = data.datasets[split]
    predictions = []
    for number, estimates, labels in zip(*scored, strict=True):
        row: dict[str, Any] = {"clip": int(number), "rooms": data.room_kind, **dataset.planner[int(number)].description}
        for target, estimate, label in zip(dataset.targets, estimates, labels, strict=True):
            row |= {target: _plain(label), estimate_column(target): _plain(estimate)}
        predictions.append(row)

    metrics = {
        "format_version": METRICS_FORMAT_VERSION,
        "version": __version__,
        "data_recipe": RECIPE_VERSION,
        "rooms": data.room_kind,
        "split": split,
        **about,
    }
    rooms = [str(row["room"]) for row in predictions]
    for column, target in enumerate(dataset.targets):
        estimates, labels = scored.estimates[:, column], scored.labels[:, column]
        metrics[target] = score_with_intervals(estimates, labels, rooms, TARGETS[target].is_logarithmic)
    if metrics[VOLUME.name] and RT60.name in dataset.targets and (line := data.volume_lines.get(split)):
        volumes_m3 = 10 ** line["offset"] * scored.estimates[:, dataset.targets.index(RT60.name)] ** line["slope"]
        labels = scored.labels[:, dataset.targets.index(VOLUME.name)]
        metrics[VOLUME.name]["rt60_line"] = {**line, **score(volumes_m3, labels)}
    return Results(metrics, predictions)


def _plain(value: np.floating) -> float | None:
    return float(f"{value:.7g}") if math.isfinite(value) else None
