"""Scoring a model on real recordings whose values are known."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from roomacoustics.corpora.cache import bad_file, content_digest
from roomacoustics.corpora.leaks import name_mark
from roomacoustics.corpora.manifest import Entry, group_key, portable_path, room_volumes_m3
from roomacoustics.corpora.table import Row, column_key, read_table
from roomacoustics.errors import UserError
from roomacoustics.evaluation.columns import values_in
from roomacoustics.evaluation.results import RECORDED, Estimates, Results, answer_table, collect_results
from roomacoustics.inference.runtime import Runtime
from roomacoustics.many import estimate_many
from roomacoustics.support.console import say, with_progress
from roomacoustics.support.files import digest
from roomacoustics.targets import Target

_HEARD = ("ok", "silent", "too_short", "no_source")
"""With any other status the file is at fault, and not the model."""


def score_recordings(
    table: Path, model: Runtime, about: Mapping[str, Any], trained_on: Collection[str], has_intervals: bool
) -> Results:
    """Score what `estimate` gives for each row of a table with `path`, `room` and a column for each known quantity.

    Args:
        table: Its paths are relative to its own folder.
        model: The model to score.
        about: The first entries of metrics.json.
        trained_on: The marks of the model's training rooms, which are refused.
        has_intervals: Whether the model's intervals have been calibrated, and so are worth scoring.
    """
    if not table.is_file():
        raise UserError(f"{table}: no such file; --recordings takes a CSV file with `path`, `room` and known values")
    if not (rows := read_table(table, ["path", "room"])):
        raise UserError(f"{table}: lists no recordings")
    rows.sort(key=lambda row: portable_path(row["path"]))  # Scorings then compare however the table is sorted.
    labels = _read_labels(rows, model.targets)
    entries = _entries(rows, trained_on)
    hashes = _distinct_hashes(entries)
    room_volumes_m3(rows, [entry.group for entry in entries])  # This refuses a room with two volumes.
    say(f"Scoring {', '.join(target.name for target in labels)} on the recordings of {table}.")
    estimates, running = [], estimate_many([entry.path for entry in entries], model=model)
    for entry, estimate in zip(entries, with_progress(running, "Estimating", len(entries)), strict=True):
        if estimate.status not in _HEARD:
            raise bad_file(entry, str(estimate.message))
        if estimate.status != "ok":
            say(f"{entry.path}: {estimate.status}, so it is scored as a fixed guess.")
        estimates.append(estimate)
    values, *bounds = answer_table(estimates, list(labels)).swapaxes(0, 1)
    cells = [
        {"clip": number, "rooms": RECORDED, "room": entry.group, "path": row["path"]}
        for number, (entry, row) in enumerate(zip(entries, rows, strict=True))
    ]
    scored = Estimates(np.arange(len(rows)), values, np.stack(list(labels.values()), 1))
    about = {**about, "rooms": RECORDED, "recordings": digest(hashes)}
    return collect_results(list(labels), scored, cells, about, bounds=bounds if has_intervals else ())


def _read_labels(rows: list[Row], targets: Sequence[Target]) -> dict[Target, np.ndarray]:
    """Return the known values of each target that has any."""
    headings = rows[0].headings
    for target in targets:
        without_unit = target.name.rpartition("_")[0]
        if without_unit and column_key(without_unit) in headings and column_key(target.name) not in headings:
            raise UserError(f"{rows[0].file}: its column {without_unit} has no unit; name it {target.name}")
    named = [target for target in targets if column_key(target.name) in headings]
    labels = {target: values_in(rows, target.name, target) for target in named}
    labels = {target: values for target, values in labels.items() if not np.isnan(values).all()}
    if not labels:
        names = ", ".join(target.name for target in targets)
        raise UserError(f"{rows[0].file}: has no value that this model estimates; give it a column among {names}")
    for target, values in labels.items():
        low, high = target.limits or (-np.inf, np.inf)
        if (is_outside := (values < low) | (values > high)).any():
            row, limits = rows[np.argmax(is_outside)], f"{low:g} to {high:,.0f} {target.unit}".rstrip()
            raise row.error(f"{target.name} is {row[target.name]}, which is outside {limits}; check its unit")
    return labels


def _entries(rows: list[Row], trained_on: Collection[str]) -> list[Entry]:
    spellings: dict[str, str] = {}
    entries = []
    for row in rows:
        room = spellings.setdefault(group_key(row["room"]), row["room"])
        if name_mark(room) in trained_on:
            raise row.error(f"the model was trained on a room named '{room}'; remove it, or rename it if it is another")
        entries.append(Entry(row.file.parent / portable_path(row["path"]), room, "test", row.place))
    return entries


def _distinct_hashes(entries: Sequence[Entry]) -> list[str]:
    """Hash each file, and refuse one that would count twice."""
    first: dict[str, Entry] = {}
    for entry in entries:
        if (other := first.setdefault(content_digest(entry), entry)) is not entry:
            raise UserError(f"{entry.place}: {entry.path} is the same file as in {other.place}; remove one of the rows")
    return list(first)
