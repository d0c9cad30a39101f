"""The report on a room model."""

from typing import Any

import numpy as np

from roomacoustics.reports.figures import draw_figures
from roomacoustics.reports.page import render_page
from roomacoustics.reports.report import Report, Table
from roomacoustics.reports.results import BAND_COLUMNS, Results, error_title
from roomacoustics.targets import Target


def room_report(results: Results) -> Report:
    tables = [Table(results.heading(each), results.columns(each), results.summary(each)) for each in results.targets]
    if results.band_summary:
        tables.append(Table("RT60 by octave band", list(BAND_COLUMNS), results.band_summary))
    figures = {target.name: draw_figures(results, target) for target in results.targets}
    helpers = {"band_columns": BAND_COLUMNS, "error_title": error_title, "room_rows": _room_rows}
    page = render_page("report", results=results, about=results.metrics, figures=figures, **helpers)
    named = {f"{target}/{name}": figure for target, drawn in figures.items() for name, figure in drawn.items()}
    return Report(results.metrics, results.predictions, tables, named, page)


def _room_rows(results: Results, target: Target) -> list[tuple[Any, ...]]:
    """Return each room's name, number of clips, label, median estimate and error, with the worst room first."""
    rows = [
        (room, len(pairs.labels), np.median(pairs.labels), np.median(pairs.estimates), pairs.error(target))
        for room, pairs in results.pairs_by("room", target).items()
    ]
    return sorted(rows, key=lambda row: -row[-1])
