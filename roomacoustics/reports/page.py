"""Results as one HTML page that needs no other file."""

import base64
from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from roomacoustics.reports.comparison import Comparison
from roomacoustics.reports.images import image_bytes
from roomacoustics.reports.results import BAND_COLUMNS, Results, error_title, format_number
from roomacoustics.targets import Target

Figures = Mapping[str, Mapping[str, Figure]]
"""Each target's figures, under its name."""


def render_page(results: Results, figures: Figures) -> str:
    helpers = {"band_columns": BAND_COLUMNS, "error_title": error_title, "room_rows": _room_rows}
    return _render("report", results=results, about=results.metrics, figures=figures, **helpers)


def render_comparison(comparison: Comparison, figures: Figures) -> str:
    return _render("comparison", comparison=comparison, figures=figures)


def _render(page: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("roomacoustics.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(number=format_number, png=_data_uri)
    return environment.get_template(f"{page}.html.jinja").render(values)


def _room_rows(results: Results, target: Target) -> list[tuple[Any, ...]]:
    """Name, clips, label, median estimate and error, the worst room first."""
    rows = [
        (room, len(pairs.labels), np.median(pairs.labels), np.median(pairs.estimates), pairs.error(target))
        for room, pairs in results.pairs_by("room", target).items()
    ]
    return sorted(rows, key=lambda row: -row[-1])


def _data_uri(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(image_bytes(figure)).decode()}"
