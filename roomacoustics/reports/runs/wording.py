"""The titles and cells that a room model's report and a comparison share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from roomacoustics.evaluation.results import RECORDED, Results
from roomacoustics.reports.markup import format_number
from roomacoustics.targets import BAND_MEANS, VOLUME, Target

ABOUT_MEAN_MULT = "MeanMult is the factor by which an estimate is off, on average: 1 is perfect."
ABOUT_ANSWERS = (
    "A missing answer is scored as a fixed guess. Covered is the share of the answers whose 90% interval holds the "
    "truth, and the width is the median from end to end."
)
SPLIT_TITLES = {"val": "validation", "test": "test"}


def metric_titles(results: Results, target: Target) -> dict[str, str]:
    """Return the headings of the metrics to show for a target, which are those of the paper that it comes from."""
    mean, median = target.with_unit("Mean error"), target.with_unit("Median error")
    if target.is_logarithmic:
        titles = {"mean_mult": "MeanMult", "mse": "MSE (log10)", "mae": "MAE (log10)", "pearson": "Pearson (log10)"}
        titles |= {"bias": "Bias (log10)", "mean_abs_error": mean, "median_abs_error": median}
    else:
        squared = f"MSE ({target.unit}²)" if target.unit else "MSE"
        titles = {"mae": mean, "median_abs_error": median, "mse": squared, "pearson": "Pearson"}
        titles |= {"bias": target.with_unit("Bias")}
    if results.metrics["rooms"] == RECORDED and target.unit == "s":  # The ACE challenge scores times in seconds.
        titles |= {"bias_in_unit": "Bias (s)", "mse_in_unit": "MSE (s²)", "pearson_in_unit": "Pearson (s)"}
    if target.name in BAND_MEANS:
        mape = "MAPE (%)" if target.is_logarithmic else "MAPE (%, meaningless near 0 dB)"
        kept = {key: titles[key] for key in (next(iter(titles)), "pearson")}
        return {"rmse": target.with_unit("RMSE"), "mape": mape, **kept}
    return titles


def answer_cells(scores: Mapping[str, Any], target: Target) -> dict[str, str]:
    """Return, under their headings, how often a model answers and how good its intervals are, where that tells."""
    cells = {}
    if scores.get("answered", 1) < 1 or scores.get("coverage") is not None:
        cells["Answered"] = f"{scores['answered']:.1%}"
    if scores.get("coverage") is not None:
        width = "Interval width (factor)" if target.is_logarithmic else target.with_unit("Interval width")
        cells |= {"Covered": f"{scores['coverage']:.1%}", width: format_number(scores["interval_width"])}
    return cells


def error_title(target: Target) -> str:
    return "MeanMult" if target.is_logarithmic else target.with_unit("mean error")


def heading(results: Results, target: Target) -> str:
    about, scores = results.metrics, results.metrics[target.name]
    if about["rooms"] == RECORDED:
        return f"{target.title}: {_count(scores['rooms'], 'room')}, {_count(scores['clips'], 'real recording')}"
    text = f"{target.title}: {scores['rooms']} {about['rooms']} {SPLIT_TITLES[about['split']]} rooms, "
    text += f"{scores['clips']} clips{' of music' if about.get('sound') == 'music' else ''}"
    if condition := about.get("condition"):
        is_typical = condition == "everyday" and target.name == VOLUME.name
        text += ", against model-labelled typical volumes" if is_typical else f", {condition}"
    if folds := np.ravel(about.get("fold") or []).tolist():
        text += f", fold{'s' * (len(folds) > 1)} {', '.join(map(str, folds))} of {about['folds']}"
    return text


def format_interval(scores: Mapping[str, Any], metric: str) -> str:
    return " to ".join(map(format_number, scores["ci95"].get(metric) or [None]))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
