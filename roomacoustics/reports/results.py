"""The outcome of scoring a model, and its summary in rows of text."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from roomacoustics.targets import BAND_RT60, TARGETS, Target

_METRIC_TITLES = {
    "mean_mult": "MeanMult",
    "mse": "MSE (log10)",
    "mae": "MAE (log10)",
    "pearson": "Pearson (log10)",
    "mean_abs_error": "Mean error ({unit})",
    "median_abs_error": "Median error ({unit})",
}
_LEVEL_METRIC_TITLES = {
    "mae": "Mean error (dB)",
    "median_abs_error": "Median error (dB)",
    "mse": "MSE (dB²)",
    "pearson": "Pearson",
}
_BASELINES = {"constant": "Constant guess", "rt60_line": "RT60 line"}
BAND_COLUMNS = ("Band", "Rooms", "MeanMult", "95% interval", "Constant guess")


def error_title(target: Target) -> str:
    return "MeanMult" if target.is_logarithmic else "mean error (dB)"


def estimate_column(target: str) -> str:
    return f"estimated_{target}"


@dataclass(frozen=True)
class Pairs:
    """The labels and estimates of some clips."""

    labels: np.ndarray
    estimates: np.ndarray

    def error(self, target: Target) -> float:
        """What `error_title` names."""
        if target.is_logarithmic:
            return float(10 ** np.abs(np.log10(self.estimates / self.labels)).mean())
        return float(np.abs(self.estimates - self.labels).mean())


@dataclass(frozen=True)
class Results:
    metrics: dict[str, Any]
    """The content of metrics.json."""
    predictions: list[dict[str, Any]]
    """The rows of predictions.csv."""

    @property
    def targets(self) -> list[Target]:
        """Those that the model estimates and some clip has a label for, but for the bands."""
        return [t for name, t in TARGETS.items() if self.metrics.get(name) and t not in BAND_RT60.values()]

    @property
    def split_title(self) -> str:
        return {"val": "validation", "test": "test"}[self.metrics["split"]]

    def heading(self, target: Target) -> str:
        scores = self.metrics[target.name]
        return (
            f"{target.title}: {scores['rooms']} {self.metrics['rooms']} {self.split_title} rooms, "
            f"{scores['clips']} clips"
        )

    def columns(self, target: Target) -> list[str]:
        baselines = [title for key, title in _BASELINES.items() if self.metrics[target.name].get(key)]
        return ["Metric", "Model", "95% interval", *baselines]

    def summary(self, target: Target) -> list[list[str]]:
        titles = _METRIC_TITLES if target.is_logarithmic else _LEVEL_METRIC_TITLES
        return [[title.format(unit=target.unit), *self._cells(target, name)] for name, title in titles.items()]

    @property
    def band_summary(self) -> list[list[str]]:
        """Rows under `BAND_COLUMNS`."""
        return [
            [f"{band_hz} Hz", str(scores["rooms"]), *self._cells(target, "mean_mult")]
            for band_hz, target in BAND_RT60.items()
            if (scores := self.metrics.get(target.name))
        ]

    def _cells(self, target: Target, metric: str) -> list[str]:
        scores = self.metrics[target.name]
        return [
            format_number(scores[metric]),
            " to ".join(map(format_number, scores["ci95"][metric] or [None])),
            *(format_number(scores[key][metric]) for key in _BASELINES if scores.get(key)),
        ]

    def pairs_by(self, column: str, target: Target) -> dict[Any, Pairs]:
        """The labelled clips, grouped by a column of the predictions."""
        groups = defaultdict(list)
        for row in self.predictions:
            if row[target.name] is not None:
                groups[row[column]].append((row[target.name], row[estimate_column(target.name)]))
        return {key: Pairs(*np.array(groups[key]).T) for key in sorted(groups)}

    def pairs(self, target: Target) -> Pairs:
        return self.pairs_by("rooms", target)[self.metrics["rooms"]]


def format_number(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if abs(value) >= 0.001 else f"{value:.4f}"
