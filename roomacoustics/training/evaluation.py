"""From a module's estimates to the plain data that reports are made of."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from roomacoustics.data.bank import RECIPE_VERSION
from roomacoustics.data.module import RoomDataModule
from roomacoustics.reports.results import Results, estimate_column
from roomacoustics.targets import ALL_TARGETS, RT60, VOLUME
from roomacoustics.training.metrics import Estimates, score, score_with_intervals


def collect_results(
    scored: Estimates, by_length: Mapping[float, np.ndarray], data: RoomDataModule, about: Mapping[str, Any]
) -> Results:
    split = about["split"]
    dataset = data.datasets[split]
    predictions = []
    for number, estimates, labels in zip(*scored, strict=True):
        row: dict[str, Any] = {"clip": int(number), "rooms": data.room_kind, **dataset.planner[int(number)].description}
        for target, estimate, label in zip(dataset.targets, estimates, labels, strict=True):
            row |= {target: _plain(label), estimate_column(target): _plain(estimate)}
        predictions.append(row)

    metrics = {
        **about,
        "data_recipe": RECIPE_VERSION,
        "rooms": data.room_kind,
        "sound": data.scored_sound,
        "recordings": data.recordings_digest(split),
    }
    rooms = [str(row["room"]) for row in predictions]
    for column, target in enumerate(dataset.targets):
        estimates, labels = scored.estimates[:, column], scored.labels[:, column]
        is_logarithmic = ALL_TARGETS[target].is_logarithmic
        metrics[target] = score_with_intervals(estimates, labels, rooms, is_logarithmic)
        if metrics[target] and by_length:
            metrics[target]["by_length"] = [
                {"length_s": length_s, **score(shorter[:, column], labels, is_logarithmic)}
                for length_s, shorter in by_length.items()
            ]
    if metrics.get(VOLUME.name) and RT60.name in dataset.targets and (line := data.volume_lines.get(split)):
        volumes_m3 = 10 ** line["offset"] * scored.estimates[:, dataset.targets.index(RT60.name)] ** line["slope"]
        labels = scored.labels[:, dataset.targets.index(VOLUME.name)]
        metrics[VOLUME.name]["rt60_line"] = {**line, **score(volumes_m3, labels)}
    return Results(metrics, predictions)


def _plain(value: np.floating) -> float | None:
    return float(f"{value:.7g}") if math.isfinite(value) else None
