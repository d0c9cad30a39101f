"""Scores of estimates against labels, with intervals from resampling rooms and seeds."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from roomacoustics.evaluation.bootstrap import Bootstrap, interval

RESAMPLES = 1000
ERRORS = ("mean_mult", "mae", "mse", "rmse", "mean_abs_error", "median_abs_error", "mape")
_HIGHER_IS_BETTER = ("accuracy", "macro_f1", "pearson", "pearson_in_unit", "spearman")
_LEAST_LABEL = 1e-6  # A percentage of zero would be infinite.


def is_higher_better(score_name: str) -> bool:
    return score_name.endswith(_HIGHER_IS_BETTER)


def score(estimates: np.ndarray, labels: np.ndarray, is_logarithmic: bool = True) -> dict[str, float | None]:
    """Return the metrics over the labelled clips. The first five are on the target's scale, and the rest in its unit.

    A bias is the mean of estimate minus label. The last three are those of the ACE challenge.
    """
    known = ~np.isnan(labels)
    if not known.any():
        return {}
    in_unit = np.array([estimates[known], labels[known]], float)
    on_scale = np.log10(in_unit) if is_logarithmic else in_unit
    errors, errors_in_unit = np.abs(on_scale[0] - on_scale[1]), np.abs(in_unit[0] - in_unit[1])
    scores = {
        "mse": np.mean(errors**2),
        "mae": errors.mean(),
        "pearson": _pearson(on_scale),
        "bias": np.mean(on_scale[0] - on_scale[1]),
        "mean_mult": 10 ** errors.mean() if is_logarithmic else None,
        "mean_abs_error": errors_in_unit.mean(),
        "median_abs_error": np.median(errors_in_unit),
        "rmse": np.sqrt(np.mean(errors_in_unit**2)),
        "mape": 100 * np.mean(errors_in_unit / np.abs(in_unit[1]).clip(_LEAST_LABEL)),
        "bias_in_unit": np.mean(in_unit[0] - in_unit[1]),
        "mse_in_unit": np.mean(errors_in_unit**2),
        "pearson_in_unit": _pearson(in_unit),
    }
    return {name: None if value is None else float(value) for name, value in scores.items()}


def score_with_intervals(
    estimates: np.ndarray,
    labels: np.ndarray,
    rooms: Sequence[str],
    is_logarithmic: bool = True,
    folds: Sequence[int] | None = None,
) -> dict[str, Any] | None:
    """Return `score` with its 95% intervals, beside the best constant guess, or None if no clip has a label.

    Args:
        estimates: One for each clip or, from several seeds, (seeds, clips).
        labels: One for each clip, which may be NaN.
        rooms: Each clip's room.
        is_logarithmic: Whether errors are factors.
        folds: Each clip's fold, counted from 0, if the estimates come from cross-validation.
    """
    known = ~np.isnan(labels)
    if not known.any():
        return None
    fold_of_clip = np.zeros(len(labels), int) if folds is None else np.array(folds)
    bootstrap = Bootstrap(np.array(rooms)[known].tolist(), fold_of_clip[known].tolist(), RESAMPLES)
    estimates, labels = np.atleast_2d(estimates)[:, known], labels[known]
    pairs = np.stack(np.broadcast_arrays(estimates, labels)).reshape(2, -1)
    drawn = (pairs.repeat(counts[:, bootstrap.room_of_clip].ravel(), 1) for counts in bootstrap.counts(len(estimates)))
    scores, *resampled = (score(each[0], each[1], is_logarithmic) for each in itertools.chain([pairs], drawn))
    guess = float(10 ** np.median(np.log10(labels)) if is_logarithmic else np.median(labels))
    return {
        "rooms": len(set(bootstrap.room_of_clip)),
        "clips": len(labels),
        **scores,
        "ci95": {name: interval([each[name] for each in resampled]) for name in scores},
        "constant": {"value": guess, **score(np.full_like(labels, guess), labels, is_logarithmic)},
    }


def score_intervals(low: np.ndarray, high: np.ndarray, labels: np.ndarray, is_logarithmic: bool) -> dict[str, Any]:
    """Return how often the intervals that were given hold their label, and their median width.

    The width is a factor from end to end for a logarithmic target, and a difference for any other.
    """
    known = ~np.isnan(labels + low)
    if not known.any():
        return {}
    low, high, labels = low[known], high[known], labels[known]
    return {
        "coverage": float(np.mean((low <= labels) & (labels <= high))),
        "interval_width": float(np.median(high / low if is_logarithmic else high - low)),
    }


def _pearson(pairs: np.ndarray) -> float | None:
    return np.corrcoef(pairs)[0, 1] if np.ptp(pairs, axis=1).min() > 1e-6 else None
