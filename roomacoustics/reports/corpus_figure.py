"""A figure of volume against RT60 for the rooms of a corpus."""

import itertools
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from roomacoustics.reports.images import label_log_axes, literal


def draw_rooms(rooms_by_collection: Mapping[str, Sequence[tuple[float, float]]]) -> Figure:
    """Plot each collection's rooms, which are given as pairs of volume in m³ and RT60 in s."""
    figure = Figure(figsize=(7.5, 5), dpi=130, layout="constrained")
    axes = figure.subplots()
    points = [
        axes.scatter(*zip(*rooms, strict=True), marker=marker, alpha=0.85)
        for rooms, marker in zip(rooms_by_collection.values(), itertools.cycle("os^Dv"), strict=False)
    ]
    axes.set(xscale="log", yscale="log", xlabel="Volume (m³)", ylabel="RT60 (s)", title="Rooms with both labels")
    axes.grid(alpha=0.3)
    label_log_axes(axes)
    names = [literal(f"{name} ({len(rooms)})") for name, rooms in rooms_by_collection.items()]
    figure.legend(points, names, loc="outside right upper", frameon=False)
    return figure
