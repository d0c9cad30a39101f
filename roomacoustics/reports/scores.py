"""Scores of estimates against labels, with intervals from resampling rooms and seeds."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

RESAMPLES = 1000
MIN_ROOMS_FOR_INTERVAL = 3
ERRORS = ("mean_mult", "mae", "mse", "rmse", "mean_abs_error", "median_abs_error", "mape")
_HIGHER_IS_BETTER = ("accuracy", "macro_f1", "pearson", "spearman")
_LEAST_LABEL = 1e-6  # A percentage of zero would be infinite.


def is_higher_better(score_name: str) -> bool:
    return score_name.endswith(_HIGHER_IS_BETTER)


def score(estimates: np.ndarray, labels: np.ndarray, is_logarithmic: bool = True) -> dict[str, float | None]:
    """Give the papers' metrics over the labelled clips. The first four are on the target's scale."""
    known = ~np.isnan(labels)
    if not known.any():
        return {}
    in_unit = np.array([estimates[known], labels[known]], float)
    on_scale = np.log10(in_unit) if is_logarithmic else in_unit
    errors, errors_in_unit = np.abs(on_scale[0] - on_scale[1]), np.abs(in_unit[0] - in_unit[1])
    scores = {
        "mse": np.mean(errors**2),
        "mae": errors.mean(),
        "pearson": np.corrcoef(on_scale)[0, 1] if np.ptp(on_scale, axis=1).min() > 1e-6 else None,
        "mean_mult": 10 ** errors.mean() if is_logarithmic else None,
        "mean_abs_error": errors_in_unit.mean(),
        "median_abs_error": np.median(errors_in_unit),
        "rmse": np.sqrt(np.mean(errors_in_unit**2)),
        "mape": 100 * np.mean(errors_in_unit / np.abs(in_unit[1]).clip(_LEAST_LABEL)),
    }
    return {name: None if value is None else float(value) for name, value in scores.items()}


def score_with_intervals(
    estimates: np.ndarray,
    labels: np.ndarray,
    rooms: Sequence[str],
    is_logarithmic: bool = True,
    folds: Sequence[int] | None = None,
) -> dict[str, Any] | None:
    """Give `score` with its 95% intervals, beside the best constant guess, or None if no clip has a label.

    Args:
        estimates: One for each clip or, from several seeds, (seeds, clips).
        labels: One for each clip, which may be NaN.
        rooms: Each clip's room.
        is_logarithmic: Whether errors are factors.
        folds: Each clip's fold, counted from 0, if other runs estimated each.
    """
    known = ~np.isnan(labels)
    if not known.any():
        return None
    estimates, labels = np.atleast_2d(estimates)[:, known], labels[known]
    names, room_of_clip = np.unique(np.array(rooms)[known], return_inverse=True)
    fold_of_clip = np.zeros(len(labels), int) if folds is None else np.array(folds)[known]

    def score_of(chosen: np.ndarray, clips: np.ndarray | slice) -> dict[str, float | None]:
        return score(chosen, np.broadcast_to(labels[clips], chosen.shape), is_logarithmic)

    scores = score_of(estimates, slice(None))
    draws = _draws(room_of_clip, fold_of_clip, len(estimates)) if len(names) >= MIN_ROOMS_FOR_INTERVAL else ()
    resampled = [score_of(estimates[seeds, clips], clips) for seeds, clips in draws]
    values = {name: [value for each in resampled if (value := each[name]) is not None] for name in scores}
    guess = float(10 ** np.median(np.log10(labels)) if is_logarithmic else np.median(labels))
    return {
        "rooms": len(names),
        "clips": len(labels),
        **scores,
        "ci95": {name: np.percentile(each, [2.5, 97.5]).tolist() if each else None for name, each in values.items()},
        "constant": {"value": guess, **score(np.full_like(labels, guess), labels, is_logarithmic)},
    }


def draw_seeds(rng: np.random.Generator, seeds: int, folds: int, resamples: int) -> np.ndarray:
    """Draw for each resample which seeds stand for each fold, as (resamples, seeds drawn, folds).

    One fewer is drawn than there are, because a plain bootstrap of two or three seeds would understate their spread.
    """
    return rng.integers(seeds, size=(resamples, max(seeds - 1, 1), folds))


def _draws(room_of_clip: np.ndarray, fold_of_clip: np.ndarray, seeds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each resample's seeds, (seeds drawn, clips), and its clips.

    Whole rooms are drawn. A room's clips share its error, so drawing clips would make the intervals far too narrow.
    """
    rng, count = np.random.default_rng(0), room_of_clip.max() + 1
    clips_of_room = [np.flatnonzero(room_of_clip == room) for room in range(count)]
    drawn_rooms = rng.integers(count, size=(RESAMPLES, count))
    for rooms, chosen in zip(drawn_rooms, draw_seeds(rng, seeds, fold_of_clip.max() + 1, RESAMPLES), strict=True):
        clips = np.concatenate([clips_of_room[room] for room in rooms])
        yield chosen[:, fold_of_clip[clips]], clips
