"""Joining the results of runs that differ only in their seed and fold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from roomacoustics.errors import UserError
from roomacoustics.evaluation.comparing import require_alike
from roomacoustics.evaluation.results import Results
from roomacoustics.evaluation.scores import score_with_intervals
from roomacoustics.targets import Target

_CONSEQUENCE = "they cannot be pooled"


def pool(runs: Mapping[str, Results], only: str | None = None) -> Results:
    """Score several runs as one, on every target or `only` one. Each fold must have as many runs as the others."""
    folds = by_fold(runs)
    require_alike(runs, _CONSEQUENCE)
    _require_even_folds(folds)
    by_seed = list(zip(*(seeds.values() for seeds in folds.values()), strict=True))
    rows = [{**row, "fold": fold} for seed in by_seed for fold, run in enumerate(seed) for row in run.predictions]
    trained = [each.metrics["clips_seen"] for each in runs.values()]
    metrics = {key: value for key, value in by_seed[0][0].metrics.items() if not _holds_scores(value)}
    metrics["fold"] = list(folds) if len(folds) > 1 else metrics.get("fold")
    metrics |= {"seeds": len(by_seed), "clips_seen": None if None in trained else round(np.mean(trained))}
    pooled = Results(metrics, rows)
    targets = {target.name: target for each in runs.values() for target in each.targets if only in (None, target.name)}
    for target in targets.values():
        if lacking := [name for name, each in runs.items() if target.name not in each.metrics]:
            raise UserError(f"{lacking[0]}: has no estimates of {target.name}, so it cannot be pooled with the others")
        for seeds in folds.values():
            require_alike(seeds, _CONSEQUENCE, target)
        scored = [scores for each in runs.values() if (scores := each.metrics[target.name])]
        metrics[target.name] = _scores(pooled, target) | _averages(scored)
    return pooled


def by_fold(runs: Mapping[str, Results]) -> dict[int | None, dict[str, Results]]:
    """Group runs by their fold, in order. A run without cross-validation has the fold None."""
    folds: dict[int | None, dict[str, Results]] = {}
    for name in sorted(runs, key=lambda name: runs[name].metrics.get("fold") or 0):
        folds.setdefault(runs[name].metrics.get("fold"), {})[name] = runs[name]
    return folds


def _require_even_folds(folds: Mapping[int | None, Mapping[str, Results]]) -> None:
    """Refuse folds that have different numbers of runs, or that share a room."""
    most = max(map(len, folds.values()))
    scorer_of_room: dict[str, str] = {}
    for fold, seeds in folds.items():
        name = next(iter(seeds))
        if len(seeds) < most:
            raise UserError(f"{name}: fold {fold} has {len(seeds)} of the {most} runs that another has; train the rest")
        for room in sorted({row["room"] for row in seeds[name].predictions}):
            if (other := scorer_of_room.setdefault(room, name)) != name:
                raise UserError(f"{other} and {name} both score the room '{room}'; run all folds on one corpus")


def _holds_scores(value: Any) -> bool:
    return isinstance(value, dict) and "ci95" in value


def _scores(pooled: Results, target: Target) -> Any:
    estimates = pooled.labelled(target).estimates.reshape(pooled.seeds, -1)
    labels, rooms, folds = (pooled.clips(target, column) for column in (target.name, "room", "fold"))
    return score_with_intervals(estimates, np.array(labels), rooms, target.is_logarithmic, folds)


def _averages(scored: list[dict[str, Any]]) -> dict[str, Any]:
    """Average the further scores: the share answered, those of intervals, and those by length."""

    def mean(values: list[Any]) -> float | None:
        return None if None in values else float(np.average(values, weights=[each["clips"] for each in scored]))

    averages: dict[str, Any] = {"answered": mean([each.get("answered", 1) for each in scored])}
    averages |= {key: mean([each.get(key) for each in scored]) for key in ("coverage", "interval_width")}
    curves = [each.get("by_length", []) for each in scored]
    if len({tuple(point["length_s"] for point in curve) for curve in curves}) == 1:
        averages["by_length"] = [
            {key: mean([point.get(key) for point in points]) for key in points[0]}
            for points in zip(*curves, strict=True)
        ]
    return averages
