"""Scoring another tool's answers for the clips that `data render` wrote, as `test` scores a model's."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from roomacoustics.corpora.table import Row, column_key, read_table
from roomacoustics.errors import UserError
from roomacoustics.evaluation.columns import numbers_in, values_in
from roomacoustics.evaluation.results import (
    CLIP_COLUMNS,
    METRICS_FORMAT_VERSION,
    Estimates,
    Results,
    collect_results,
    estimate_column,
)
from roomacoustics.support.console import say
from roomacoustics.support.settings import build
from roomacoustics.targets import Target

LABELS, ABOUT_CLIPS = "labels.csv", "clips.json"
"""`data render` writes these beside its clips. The second holds what metrics.json says of a scoring's clips."""


def score_predictions(clips: Path, predictions: Path, name: str | None = None) -> Results:
    """Score a table with the column `path`, and a column for each target that the tool estimates."""
    about, labelled = _read_about(clips), read_table(clips / LABELS, ["path", "clip", *CLIP_COLUMNS])
    known = [build(Target, each) for each in about.pop("targets")]
    answers = _in_order_of(labelled, _read_answers(predictions), predictions)
    columns, names = _columns_to_score(known, answers, labelled), [each.name for each in known]
    if not columns:
        raise UserError(f"{predictions}: has no column of estimates; name one {' or '.join(names)}")
    targets = list(columns)
    say(f"Scoring {', '.join(columns.values())}. The clips have labels for {', '.join(names)}.")
    labels = np.stack([numbers_in(labelled, target.name) for target in targets], 1)
    estimates = np.stack([values_in(answers, column, target) for target, column in columns.items()], 1)
    scored = Estimates(numbers_in(labelled, "clip"), estimates, labels)

    rows = [
        {"clip": int(number), "rooms": about["rooms"], **{key: row[key] for key in CLIP_COLUMNS}, "snr_db": snr_db}
        for row, number, snr_db in zip(labelled, scored.numbers, numbers_in(labelled, "snr_db").tolist(), strict=True)
    ]
    about |= {"name": name or predictions.stem, "architecture": predictions.stem}
    about |= {"predictions": str(predictions), "clips_seen": None}
    results = collect_results(targets, scored, rows, about)
    if not results.targets:
        raise UserError(f"{clips / LABELS}: no clip has a label for {targets[0].name}; render more clips")
    return results


def _read_about(clips: Path) -> dict[str, Any]:
    try:
        about = json.loads((clips / ABOUT_CLIPS).read_bytes())
        version, split = about["format_version"], about["split"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        remedy = "give a folder that `roomacoustics data render --split test --clips all` wrote"
        raise UserError(f"{clips}: has no readable {ABOUT_CLIPS}; {remedy}") from error
    if version != METRICS_FORMAT_VERSION:
        raise UserError(f"{clips / ABOUT_CLIPS}: has format {version}; upgrade roomacoustics")
    if split == "train":
        raise UserError(f"{clips}: holds training clips; render them with --split test")
    return about


def _read_answers(predictions: Path) -> list[Row]:
    try:
        return read_table(predictions, ["path"])
    except UserError:
        with suppress(UserError):  # The table of `estimate` calls that column `file`.
            return [replace(row, cells=row.cells | {"path": row["file"]}) for row in read_table(predictions, ["file"])]
        raise


def _in_order_of(labelled: list[Row], answers: list[Row], predictions: Path) -> list[Row]:
    """Find each clip's row by its file name, since a tool may write the whole path."""

    def name_of(row: Row) -> str:
        return PureWindowsPath(row["path"]).name.casefold()  # This reads either kind of separator.

    if not labelled:
        raise UserError(f"{LABELS} lists no clips; render them again")
    names = set(map(name_of, labelled))
    found: dict[str, Row] = {}
    for row in answers:
        if name_of(row) not in names:
            raise row.error(f"'{row['path']}' is not among the clips of {labelled[0].file}")
        if (first := found.setdefault(name_of(row), row)) is not row:
            raise row.error(f"'{row['path']}' is in row {first.line} too; give each clip one row")
    if missing := [row["path"] for row in labelled if name_of(row) not in found]:
        raise UserError(
            f"{predictions}: has no row for {len(missing):,} of the {len(labelled):,} clips, such as {missing[0]}; "
            "give every clip a row, with an empty cell where the tool has no answer"
        )
    return [found[name_of(row)] for row in labelled]


def _columns_to_score(targets: list[Target], answers: list[Row], labelled: list[Row]) -> dict[Target, str]:
    """Return each target's column. If any is named like `estimated_rt60_s`, copies of the labels are left out."""

    def present(name_of: Callable[[str], str]) -> dict[Target, str]:
        return {each: name_of(each.name) for each in targets if column_key(name_of(each.name)) in answers[0].headings}

    def holds_labels(name: str) -> bool:
        return np.allclose(numbers_in(answers, name), numbers_in(labelled, name), 1e-3, 1e-3, equal_nan=True)

    estimated = present(estimate_column)
    return {each: name for each, name in present(str).items() if not (estimated and holds_labels(name))} | estimated
