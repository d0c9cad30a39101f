"""Scores of estimates against labels, with intervals from resampling rooms."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.functional import (
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_squared_error,
    pearson_corrcoef,
)
from torchmetrics.utilities import dim_zero_cat

from roomacoustics.errors import require
from roomacoustics.reports.results import MIN_ROOMS_FOR_INTERVAL

RESAMPLES = 1000
ERRORS = ("mean_mult", "mae", "mse", "rmse", "mean_abs_error", "median_abs_error", "mape")
_HIGHER_IS_BETTER = ("accuracy", "macro_f1", "pearson", "spearman")


class Estimates(NamedTuple):
    """A split's estimates and labels, with a row for each clip and a column for each target, in its own unit."""

    numbers: np.ndarray
    estimates: np.ndarray
    labels: np.ndarray


class EstimateCollector(Metric):
    """A metric that gathers every process's estimates in the order of their clips, with each clip once."""

    full_state_update = False
    numbers: list[Tensor]
    estimates: list[Tensor]
    labels: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        for state in Estimates._fields:
            self.add_state(state, [], dist_reduce_fx="cat")

    def update(self, numbers: Tensor, estimates: Tensor, labels: Tensor) -> None:
        self.numbers.append(numbers)
        self.estimates.append(estimates)
        self.labels.append(labels)

    def compute(self) -> Estimates:
        numbers, estimates, labels = (dim_zero_cat(getattr(self, s)).cpu() for s in Estimates._fields)
        _, firsts = np.unique(numbers.numpy(), return_index=True)
        # They are returned as arrays, because torchmetrics would squeeze a lone clip's tensors to scalars.
        return Estimates(*(values.numpy()[firsts] for values in (numbers, estimates, labels)))


def is_higher_better(score_name: str) -> bool:
    return score_name.endswith(_HIGHER_IS_BETTER)


def monitored(logged: Mapping[str, Any], name: str) -> float:
    """Give the logged value that a checkpoint or a schedule follows."""
    require(name in logged, f"'{name}' is not logged, so it cannot be monitored; the choices are {', '.join(logged)}")
    return float(logged[name])


def score(estimates: np.ndarray, labels: np.ndarray, is_logarithmic: bool = True) -> dict[str, float | None]:
    """Give the papers' metrics over the labelled clips. The first four are on the target's scale."""
    known = ~np.isnan(labels)
    if not known.any():
        return {}
    linear_estimates, linear_labels = (torch.from_numpy(values[known]).double() for values in (estimates, labels))
    log_estimates, log_labels = (v.log10() if is_logarithmic else v for v in (linear_estimates, linear_labels))
    mae = float(mean_absolute_error(log_estimates, log_labels))
    both_vary = all(values.max() - values.min() > 1e-6 for values in (log_estimates, log_labels))
    return {
        "mse": float(mean_squared_error(log_estimates, log_labels)),
        "mae": mae,
        "pearson": float(pearson_corrcoef(log_estimates, log_labels)) if both_vary else None,
        "mean_mult": 10**mae if is_logarithmic else None,
        "mean_abs_error": float(mean_absolute_error(linear_estimates, linear_labels)),
        "median_abs_error": float((linear_estimates - linear_labels).abs().quantile(0.5)),
        "rmse": float(mean_squared_error(linear_estimates, linear_labels, squared=False)),
        "mape": 100 * float(mean_absolute_percentage_error(linear_estimates, linear_labels)),
    }


def score_with_intervals(
    estimates: np.ndarray, labels: np.ndarray, rooms: Sequence[str], is_logarithmic: bool = True
) -> dict[str, Any] | None:
    """Give `score` with its 95% intervals, beside the best constant guess, or None if no clip has a label."""
    known = ~np.isnan(labels)
    if not known.any():
        return None
    estimates, labels = estimates[known], labels[known]
    names, room_of_clip = np.unique(np.array(rooms)[known], return_inverse=True)
    clips_of_room = [np.flatnonzero(room_of_clip == room) for room in range(len(names))]
    guess = float(10 ** np.median(np.log10(labels)) if is_logarithmic else np.median(labels))
    return {
        "rooms": len(names),
        "clips": len(labels),
        **score(estimates, labels, is_logarithmic),
        "ci95": _intervals(lambda clips: score(estimates[clips], labels[clips], is_logarithmic), clips_of_room),
        "constant": {"value": guess, **score(np.full_like(labels, guess), labels, is_logarithmic)},
    }


def _intervals(score_of: Callable[[np.ndarray], dict[str, Any]], clips_of_room: list[np.ndarray]) -> dict[str, Any]:
    """Return a confidence interval for each score, found by resampling whole rooms.

    A room's clips share its error, so resampling clips would make the intervals far too narrow.
    """
    count = len(clips_of_room)
    if count < MIN_ROOMS_FOR_INTERVAL:
        return dict.fromkeys(score_of(clips_of_room[0]))
    draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    resampled = [score_of(np.concatenate([clips_of_room[room] for room in rooms])) for rooms in draws]
    intervals = {}
    for name in resampled[0]:
        values = [value for scores in resampled if (value := scores[name]) is not None]
        intervals[name] = np.percentile(values, [2.5, 97.5]).tolist() if values else None
    return intervals
