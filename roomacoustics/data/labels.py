"""Giving rooms the labels that a model's targets need beyond those that every bank stores."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from roomacoustics.acoustics.bands import OCTAVES
from roomacoustics.acoustics.iso3382.parameters import ResponseAnalysis
from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.corpora.manifest import RESPONSES, numeric_columns, read_entries, read_numbers
from roomacoustics.corpora.table import column_key
from roomacoustics.data.banks.shards import Signal, Stored, derived_bank
from roomacoustics.data.sources import Response, Room
from roomacoustics.errors import UsageError
from roomacoustics.targets import BAND_TARGETS, VOLUME, Target, describe_known_targets

_RESPONSES_PER_SHARD = 100


def labelled_rooms(root: Path | None, rooms: Sequence[Room], targets: Sequence[Target]) -> list[Room]:
    """Keep those responses that have a label for one of the targets, and the rooms that have such a response."""
    rooms = _with_labels(root, rooms, targets)
    return [kept for room in rooms if (kept := room.keeping(partial(_has_label, targets))).responses]


def scored_rooms(root: Path | None, rooms: Sequence[Room], targets: Sequence[Target]) -> list[Room]:
    """Keep the same rooms as `labelled_rooms`, but whole, so that a room's clips do not depend on the targets."""
    rooms = _with_labels(root, rooms, targets)
    return [room for room in rooms if any(_has_label(targets, each.labels) for each in room.responses)]


def _has_label(targets: Sequence[Target], labels: Mapping[str, float | None]) -> bool:
    return any(target.source == "clip" or labels.get(target.name) is not None for target in targets)


def _with_labels(root: Path | None, rooms: Sequence[Room], targets: Sequence[Target]) -> Sequence[Room]:
    """Give each response those of the targets' labels that come from a column or from its bands."""
    names = [target.name for target in targets if target.source == "manifest" and target.name != VOLUME.name]
    columns = {name: _read_column(root, name) for name in names}
    bands = _band_labels(rooms) if any(target.source == "band" for target in targets) else {}

    def with_labels(response: Response) -> Response:
        # An altered copy gets no cells, since the original's values may be wrong for it.
        cells = {name: cells[response.origin.entry.place] for name, cells in columns.items() if response.origin}
        return replace(response, labels={**bands.get(response.stored.key, {}), **response.labels, **cells})

    if not columns and not bands:
        return rooms
    return [Room(room.name, *([*map(with_labels, each)] for each in (room.responses, room.variants))) for room in rooms]


def fitted_to_labels(target: Target, training_rooms: Sequence[Room], all_rooms: Sequence[Room]) -> Target:
    """Give a column's target the scale and range of its training labels. It is logarithmic if all are positive."""
    training, every = (
        np.array(
            [label for room in rooms for each in room.responses if (label := each.labels.get(target.name)) is not None]
        )
        for rooms in (training_rooms, all_rooms)
    )
    if not training.size:
        raise UsageError(
            f"no training room has a label for {target.name}; fill its column in or drop that target, and if you pass "
            "loaders by hand, name it among the data module's `targets`"
        )
    is_logarithmic = bool(every.min() > 0) and target.unit != "dB"
    values = np.log10(training) if is_logarithmic else training
    spread = float(values.std()) or 1.0
    limits = np.array([values.min() - 2 * spread, values.max() + 2 * spread])
    low, high = (10**limits if is_logarithmic else limits).tolist()
    fitted = {"limits": (low, high), "centre": float(values.mean()), "spread": spread, "typical_error": spread / 2}
    return replace(target, is_logarithmic=is_logarithmic, **fitted)  # type: ignore[arg-type]


def _read_column(root: Path | None, name: str) -> dict[str, float | None]:
    """Return each row's number, under the row's place."""
    entries = read_entries(root, RESPONSES) if root else []
    if not any(entry.row and column_key(name) in entry.row.headings for entry in entries):
        headings = [each for each in numeric_columns(entries) if column_key(each) != column_key(VOLUME.name)]
        columns = [re.sub(r"\W+", "_", each.casefold()).strip("_") for each in headings]
        raise UsageError(
            f"unknown target '{name}'; the known ones are {describe_known_targets()}, and the numeric columns of "
            f"{RESPONSES.file_name} ({', '.join(columns) or 'it has no others'})"
        )
    return dict(zip((entry.place for entry in entries), read_numbers(entries, name), strict=True))


def _band_labels(rooms: Sequence[Room]) -> dict[str, dict[str, float | None]]:
    """Measure every parameter in every octave. They take long and are seldom wanted, so they have their own bank."""
    responses = [response.stored for room in rooms for response in room.responses + room.variants]
    bank = derived_bank("band labels", _measure_bands, responses, _RESPONSES_PER_SHARD)
    return {each.key: made.labels for each, made in zip(responses, bank, strict=True)}


def _measure_bands(response: Stored, _: np.random.Generator) -> Signal:
    analysis = ResponseAnalysis(response.samples(), SAMPLE_RATE_HZ)
    in_band = cache(analysis.band_parameters)
    # A response that has no early values as a whole, as when it was clipped, has none in a band either.
    analysis.is_clipped |= response.labels["c80_db"] is None
    labels = {target.name: getattr(in_band(OCTAVES[hz]), name) for target, (name, hz) in BAND_TARGETS.items()}
    return Signal(np.zeros(1, np.int16), labels)
