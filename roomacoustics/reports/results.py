"""The outcome of scoring a model, and its summary in rows of text."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from roomacoustics.targets import TARGETS, Target

_METRIC_TITLES = {
    "mean_mult": "MeanMult",
    "mse": "MSE (log10)",
    "mae": "MAE (log10)",
    "pearson": "Pearson (log10)",
    "mean_abs_error": "Mean error ({unit})",
    "median_abs_error": "Median error ({unit})",
}
SUMMARY_COLUMNS = ("Metric", "Model", "95% interval", "Constant guess")


def estimate_column(target: str) -> str:
    return f"estimated_{target}"


@dataclass(frozen=True)
class Pairs:
    """The labels and estimates of some clips."""

    labels: np.ndarray
    estimates: np.ndarray

    @property
    def mean_mult(self) -> float:
        return float(10 ** np.abs(np.log10(self.estimates / self.labels)).mean())


@dataclass(frozen=True)
class Results:
    metrics: dict[str, Any]
    """The content of metrics.json."""
    predictions: list[dict[str, Any]]
    """The rows of predictions.csv."""

    @property
    def targets(self) -> list[Target]:
        """Those that the model estimates and some clip has a label for."""
        return [target for name, target in TARGETS.items() if self.metrics.get(name)]

    @property
    def split_title(self) -> str:
        return {"val": "validation", "test": "test"}[self.metrics["split"]]

    def heading(self, target: Target) -> str:
        scores = self.metrics[target.name]
        return (
            f"{target.title}: {scores['rooms']} {self.metrics['rooms']} {self.split_title} rooms, "
            f"{scores['clips']} clips"
        )

    def summary(self, target: Target) -> list[tuple[str, str, str, str]]:
        scores = self.metrics[target.name]
        return [
            (
                title.format(unit=target.unit),
                format_number(scores[name]),
                " to ".join(map(format_number, scores["ci95"][name] or [None])),
                format_number(scores["constant"][name]),
            )
            for name, title in _METRIC_TITLES.items()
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
