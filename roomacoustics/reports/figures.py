"""Figures of results. They use no pyplot state, so they need no display."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roomacoustics.reports.images import COLOUR, label_log_axes
from roomacoustics.reports.results import Results, error_title
from roomacoustics.targets import Target

_CONFUSION_BINS = 12


def draw_figures(results: Results, target: Target) -> dict[str, Figure]:
    drawers = {"confusion": _confusion, "error_by_snr": _error_by_snr, "by_room": _by_room}
    figures = {}
    for name, draw in drawers.items():
        figures[name] = figure = Figure(figsize=(4.6, 4), dpi=130, layout="constrained")
        axes = figure.subplots()
        title = draw(axes, results, target)
        axes.set_title(f"{title} ({results.metrics['rooms']} rooms)", fontsize=11)
    return figures


def _confusion(axes: Axes, results: Results, target: Target) -> str:
    pairs = results.pairs(target)
    spaced = np.geomspace if target.is_logarithmic else np.linspace
    edges = spaced(*_equal_axes(axes, results, target), _CONFUSION_BINS + 1)
    counts = np.histogram2d(pairs.labels, pairs.estimates, [edges, edges])[0]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    mesh = axes.pcolormesh(edges, edges, shares.T, cmap="Blues", vmin=0, vmax=1, zorder=0)
    axes.figure.colorbar(mesh, label="Share of the column's clips")
    return "Confusion matrix"


def _error_by_snr(axes: Axes, results: Results, target: Target) -> str:
    errors = {snr_db: pairs.error(target) for snr_db, pairs in results.pairs_by("snr_db", target).items()}
    axes.plot(list(errors), list(errors.values()), "o-", color=COLOUR, label="Model")
    constant = results.metrics[target.name]["constant"]["mean_mult" if target.is_logarithmic else "mae"]
    axes.axhline(constant, color="grey", linestyle="--", label="Constant guess")
    top = 1.15 * max(constant, *errors.values())
    axes.set(xlabel="SNR (dB)", ylabel=f"{target.title} {error_title(target)}", xticks=list(errors))
    axes.set_ylim(int(target.is_logarithmic), top)
    axes.legend(frameon=False)
    return "Error by SNR"


def _by_room(axes: Axes, results: Results, target: Target) -> str:
    rooms = results.pairs_by("room", target).values()
    labels = [np.median(pairs.labels) for pairs in rooms]
    low, middle, high = np.array([np.percentile(pairs.estimates, [10, 50, 90]) for pairs in rooms]).T
    axes.errorbar(labels, middle, [middle - low, high - middle], fmt="o", color=COLOUR, ms=4, elinewidth=0.8)
    _equal_axes(axes, results, target)
    return "Each room's estimates"


def _equal_axes(axes: Axes, results: Results, target: Target) -> tuple[float, float]:
    """Label against estimate, on equal axes that hold every clip. Returns their limits."""
    pairs = results.pairs(target)
    values = np.concatenate([pairs.labels, pairs.estimates])
    if target.is_logarithmic:
        limits = (values.min() / 1.5, values.max() * 1.5)
        axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
        label_log_axes(axes)
    else:
        limits = (values.min() - 2, values.max() + 2)
        axes.set(xlim=limits, ylim=limits)
    axes.plot(limits, limits, color="grey", linewidth=0.8)
    axes.set(xlabel=f"True {target.title} ({target.unit})", ylabel=f"Estimate ({target.unit})")
    return limits
