"""Figures of a room model's results. They use no pyplot state, so they need no display."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roomacoustics.evaluation.results import MIXED_SNR, Results
from roomacoustics.reports.images import COLOUR, label_log_axes, literal
from roomacoustics.reports.runs.wording import error_title, metric_titles
from roomacoustics.targets import Target

_CONFUSION_BINS = 12


def draw_figures(results: Results, target: Target) -> dict[str, Figure]:
    drawers: dict[str, Callable[[Axes, Results, Target], str]]
    drawers = {"confusion": _confusion, "error_by_snr": _error_by_snr, "by_room": _by_room}
    if MIXED_SNR not in results.predictions[0]:  # Only clips of our own making have a known SNR.
        del drawers["error_by_snr"]
    if target.source == "clip":  # A room has no one value of it.
        del drawers["by_room"]
    figures = {}
    for name, draw in drawers.items():
        figures[f"{target.name}/{name}"] = figure = Figure(figsize=(4.6, 4), dpi=130, layout="constrained")
        axes = figure.subplots()
        title = draw(axes, results, target)
        axes.set_title(f"{title} ({results.metrics['rooms']} rooms)", fontsize=11)
    return figures | _by_length({"": results}, target)


def draw_comparison(runs: Mapping[str, Results], target: Target) -> dict[str, Figure]:
    """Draw the runs' confusion matrices on the same axes, and their length curves."""
    columns = min(len(runs), 3)
    rows = math.ceil(len(runs) / columns)
    figure = Figure(figsize=(4.4 * columns, 3.8 * rows), dpi=110, layout="constrained")
    limits = _limits(runs.values(), target)
    for number, (name, results) in enumerate(runs.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        _confusion(axes, results, target, limits)
        axes.set_title(literal(name), fontsize=11)
    return {f"{target.name}/confusion": figure} | _by_length(runs, target)


def _by_length(runs: Mapping[str, Results], target: Target) -> dict[str, Figure]:
    """Draw the first four metrics against the length of the clip, if any run was scored by length."""
    curves = {name: curve for name, results in runs.items() if (curve := results.metrics[target.name].get("by_length"))}
    if not curves:
        return {}
    figure = Figure(figsize=(12, 3 + 0.15 * len(curves)), dpi=110, layout="constrained")
    first = next(iter(runs.values()))
    for axes, (metric, title) in zip(figure.subplots(1, 4), metric_titles(first, target).items(), strict=False):
        for curve in curves.values():
            axes.plot(*np.array([(point["length_s"], point[metric]) for point in curve], float).T, "o-", ms=3)
        axes.set(xlabel="Length before the zeros (s)", ylabel=title)
    figure.suptitle(f"{target.title} by length ({first.metrics['rooms']} rooms)", fontsize=11)
    if any(curves):
        figure.legend(axes.lines, map(literal, curves), loc="outside lower center", ncols=4, frameon=False)
    return {f"{target.name}/by_length": figure}


def _confusion(axes: Axes, results: Results, target: Target, limits: tuple[float, float] | None = None) -> str:
    labelled = results.labelled(target).answered()
    spaced = np.geomspace if target.is_logarithmic else np.linspace
    limits = limits or _limits([results], target)
    _equal_axes(axes, limits, target)
    edges = spaced(*limits, _CONFUSION_BINS + 1)
    counts = np.histogram2d(labelled.labels, labelled.estimates, [edges, edges])[0]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    mesh = axes.pcolormesh(edges, edges, shares.T, cmap="Blues", vmin=0, vmax=1, zorder=0)
    axes.figure.colorbar(mesh, label="Share of the column's clips")
    return "Confusion matrix"


def _error_by_snr(axes: Axes, results: Results, target: Target) -> str:
    errors = {snr_db: own.error() for snr_db, own in results.labelled(target).by(MIXED_SNR).items()}
    axes.plot(list(errors), list(errors.values()), "o-", color=COLOUR, label="Model")
    constant = results.metrics[target.name]["constant"]["mean_mult" if target.is_logarithmic else "mae"]
    axes.axhline(constant, color="grey", linestyle="--", label="Constant guess")
    top = 1.15 * max(constant, *errors.values()) or None
    axes.set(xlabel="SNR (dB)", ylabel=f"{target.title} {error_title(target)}", xticks=list(errors))
    axes.set_ylim(int(target.is_logarithmic), top)
    axes.legend(frameon=False)
    return "Error by SNR"


def _by_room(axes: Axes, results: Results, target: Target) -> str:
    rooms = results.labelled(target).answered().by("room").values()
    labels = [np.median(room.labels) for room in rooms]
    low, middle, high = np.reshape([np.percentile(room.estimates, [10, 50, 90]) for room in rooms], (-1, 3)).T
    axes.errorbar(labels, middle, [middle - low, high - middle], fmt="o", color=COLOUR, ms=4, elinewidth=0.8)
    _equal_axes(axes, _limits([results], target), target)
    return "Each room's estimates"


def _limits(runs: Iterable[Results], target: Target) -> tuple[float, float]:
    """Return axis limits that hold every label and estimate."""
    values = np.hstack([(own.labels, own.estimates) for own in (results.labelled(target) for results in runs)])
    low, high = values.min(), values.max()
    return (low / 1.5, high * 1.5) if target.is_logarithmic else (low - target.spread / 3, high + target.spread / 3)


def _equal_axes(axes: Axes, limits: tuple[float, float], target: Target) -> None:
    """Set the axes up for labels against estimates."""
    axes.plot(limits, limits, color="grey", linewidth=0.8)
    scale = "log" if target.is_logarithmic else "linear"
    axes.set(xscale=scale, yscale=scale, xlim=limits, ylim=limits)
    axes.set(xlabel=target.with_unit(f"True {target.title}"), ylabel=target.with_unit("Estimate"))
    if target.is_logarithmic:
        label_log_axes(axes)
