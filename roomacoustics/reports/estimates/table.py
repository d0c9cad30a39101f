"""Estimates as rows of CSV that name their settings, so that `--resume` can tell what has been done."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roomacoustics.inference.results import Estimate, Quantities, Segment, Speaker
from roomacoustics.inference.shipped import shipped_name
from roomacoustics.reports.estimates.formats import quantity_cells
from roomacoustics.reports.result_table import MADE_WITH, ResultTable, SavedRow, settings_cell
from roomacoustics.support.files import rounded
from roomacoustics.targets import Target

_PART_NAMES = {Segment: "segment", Speaker: "speaker"}


@dataclass(frozen=True)
class EstimateRows:
    """The rows of one run, with all the settings that change a recording's result."""

    model: str | None
    model_hash: str
    track: int | None = None
    channel: int | None = None
    step_s: float | None = None
    segments: str | None = None
    """This is `found`, or a hash of the user's own turns."""

    def of(self, estimate: Estimate, targets: Sequence[Target]) -> list[dict[str, Any]]:
        """Return a row for the whole recording, which has no start, and one for each of its parts."""
        parts = [*(estimate.timeline or ()), *(estimate.segments or ()), *(estimate.speakers or ())]
        spans: list[tuple[Quantities, float | None, float | None]] = [(estimate, None, estimate.seconds)]
        rows = []
        for part, start_s, end_s in spans + [(each, each.start_s, each.end_s) for each in parts]:
            row = {"file": estimate.file, "status": part.status, "start_s": start_s, "end_s": end_s}
            if self.segments:
                row |= {"part": _PART_NAMES.get(type(part)), "speaker": getattr(part, "speaker", None)}
            row |= quantity_cells(part, (target.name for target in targets), missing=None)
            row |= {"track": estimate.track, "channel": estimate.channel}
            rows.append(row | {MADE_WITH: self._made_with(is_stretch=part is not estimate), "model": self._model_name})
        return rounded(rows)

    def add_to(self, table: ResultTable, estimate: Estimate, targets: Sequence[Target]) -> None:
        paths = {"file": _from_folder(table, str(estimate.file)), "model": self._model_cell(table)}
        table.add([row | paths for row in self.of(estimate, targets)])

    def are_in(self, table: ResultTable, file: Path) -> bool:
        """Tell whether a recording has been read with these settings, and has all its rows."""
        wholes = [row for row in self._saved(table, file, is_stretch=False) if isinstance(row["end_s"], float)]
        if not wholes or wholes[-1]["status"] != "ok":
            return bool(wholes)
        if not self.step_s:
            return not self.segments or any(row[MADE_WITH] for row in self._saved(table, file, is_stretch=True))
        steps = max(round(wholes[-1]["end_s"] / self.step_s), 1)
        starts_s = {row["start_s"] for row in self._saved(table, file, is_stretch=True)}
        return starts_s == {rounded(step * self.step_s) for step in range(steps)}

    def _saved(self, table: ResultTable, file: Path, is_stretch: bool) -> list[SavedRow]:
        rows = table.rows_of(_from_folder(table, str(file)), self._made_with(is_stretch))
        rows = [row for row in rows if isinstance(row["start_s"], float) == is_stretch and row["model"]]
        return [row for row in rows if row[MADE_WITH] or self._could_have_made(table, row)]

    def _could_have_made(self, table: ResultTable, row: SavedRow) -> bool:
        """Judge a row of version 1, which names the model's folder and what was heard, but not what was asked for."""
        named = row.sheet.cell(row.record, "model")
        if named == "bundled" or shipped_name(self.model):  # Version 1 had none of today's shipped models.
            return False
        is_this_model = table.locate(named) == table.locate(self._model_cell(table))
        return is_this_model and self.track in (None, row["track"]) and self.channel in (None, row["channel"])

    def _made_with(self, is_stretch: bool) -> str:
        parts = {"step": self.step_s and f"{self.step_s:g}", "segments": self.segments} if is_stretch else {}
        return settings_cell(model=self.model_hash, track=self.track, channel=self.channel, **parts)

    def _model_cell(self, table: ResultTable) -> str:
        return shipped_name(self.model) or _from_folder(table, self._model_name)

    @property
    def _model_name(self) -> str:
        return str(Path(self.model or "bundled"))


def open_estimate_table(path: Path) -> ResultTable:
    required = ["file", "status", "start_s", "end_s", "message"]
    return ResultTable(path, "estimates", required, identifying=["start_s", "part"])


def _from_folder(table: ResultTable, typed: str) -> str:
    """Return a path that leads from the table's folder to where the typed one leads from the working folder."""
    if not Path(typed).is_absolute() and Path().resolve() != table.folder:
        typed = str(Path(os.path.realpath(Path(typed).parent), Path(typed).name))
        with suppress(ValueError):  # No relative path leads to another drive.
            typed = os.path.relpath(typed, table.folder)
    return f"./{typed}" if typed.startswith(" ") else typed  # Reading drops a leading space.
