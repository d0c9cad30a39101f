"""The report on a room model."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from roomacoustics.evaluation.results import RECORDED, Results
from roomacoustics.reports.markup import Table, format_number
from roomacoustics.reports.runs import wording
from roomacoustics.reports.runs.figures import draw_figures
from roomacoustics.reports.runs.report import Report, Section
from roomacoustics.targets import VOLUME, Target

_BASELINES = {"constant": "Constant guess", "rt60_line": "RT60 line"}
_IF_SIMULATED = (
    "These results are simulated: simulated rooms, a synthetic talker and generated noise. They do not show how the "
    "model does in real rooms."
)


def room_report(results: Results) -> Report:
    about = results.metrics
    sections = [Section(_summary(results, t), draw_figures(results, t), _by_room(results, t)) for t in results.targets]
    if bands := [
        [f"{band_hz} Hz", str(scores["rooms"]), *_cells(scores, "mean_mult")]
        for band_hz, target in results.bands.items()
        if (scores := about[target.name])
    ]:
        columns = ["Band", "Rooms", "MeanMult", "95% interval", "Constant guess"]
        sections.append(Section(Table("RT60 by octave band", columns, bands)))
    rooms = f"{about['rooms']} {wording.SPLIT_TITLES[about['split']]} rooms"
    model = about.get("name") or about["architecture"]
    title = f"{model} on {'real recordings' if about['rooms'] == RECORDED else rooms}"
    warning = _IF_SIMULATED if about["rooms"] == "simulated" else ""
    return Report(about, results.predictions, title, list(_notes(results)), sections, warning)


def _notes(results: Results) -> Iterator[str]:
    about = results.metrics
    if results.is_of_another_tool:
        yield f"Another tool's answers, from {about['predictions']}."
    else:
        yield f"Checkpoint {about['checkpoint']}, after {about['clips_seen']:,} training clips."
    if any(wording.answer_cells(about[target.name], target) for target in results.targets):
        yield wording.ABOUT_ANSWERS
    yield (
        f"{wording.ABOUT_MEAN_MULT} The intervals come from resampling rooms. The constant guess is the median of "
        "these rooms' labels, which no other constant beats on MeanMult. A room's bar spans the 10th to the 90th "
        "percentile of its estimates."
    )
    if line := (about.get(VOLUME.name) or {}).get("rt60_line"):
        yield (
            "The RT60 line reads the volume off the model's own RT60, by a straight line through the logarithms of "
            f"{line['fitted_on_rooms']} other rooms' labels."
        )


def _summary(results: Results, target: Target) -> Table:
    scores = results.metrics[target.name]
    columns = ["Metric", "Model", "95% interval", *(title for key, title in _BASELINES.items() if scores.get(key))]
    rows = [[title, *_cells(scores, metric)] for metric, title in wording.metric_titles(results, target).items()]
    rows += [[title, cell, *[""] * (len(columns) - 2)] for title, cell in wording.answer_cells(scores, target).items()]
    return Table(wording.heading(results, target), columns, rows)


def _cells(scores: Mapping[str, Any], metric: str) -> list[str]:
    baselines = [format_number(scores[key][metric]) for key in _BASELINES if scores.get(key)]
    return [format_number(scores[metric]), wording.format_interval(scores, metric), *baselines]


def _by_room(results: Results, target: Target) -> Table:
    rows = []
    for room, own in sorted(results.labelled(target).by("room").items(), key=lambda each: -each[1].error()):
        values = (float(np.median(own.labels)), float(np.median(own.estimates)), own.error())
        rows.append([room, str(len(own.rows)), *map(format_number, values)])
    titles = [target.with_unit("True"), target.with_unit("Median estimate"), wording.error_title(target)]
    return Table("Error by room, worst first", ["Room", "Clips", *titles], rows)
