"""The CSV file of `estimate --csv FILE.csv`, which gathers the rows of many runs."""

import csv
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from roomacoustics.errors import UserError
from roomacoustics.files import append_bytes, csv_text, unescape_cell, write_bytes

_FIRST_COLUMNS = ["file", "status", "start_s", "end_s"]
_Row = dict[str, str]
_Key = tuple[str, str]


class EstimateTable:
    """A CSV table that keeps the latest rows of each recording and model, and saves them as soon as they are added.

    Raises:
        UserError: If the path holds anything but a writable table of estimates.
    """

    _columns: list[str]
    _rows: dict[_Key, list[_Row]]
    _lines: dict[_Key, bytes]
    """The encoded rows as they were last written, which make replacing one row of a large table quick."""
    _stamp: tuple[int, int] | None

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_changed = False
        self._read()
        self._had_rows = bool(self._rows)
        path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Add one recording's rows, as `csv_rows` returns them."""
        if self._stamp != self._current_stamp():
            self._read()  # Someone else has written to the table meanwhile.
        new = [{column: _as_cell(value) for column, value in row.items()} for row in rows]
        key = _key(new[0])
        earlier = self._rows.get(key, [])
        merged = self._merged(new, earlier)
        if merged == earlier:
            return
        self._rows[key] = merged
        self._lines.pop(key, None)
        if (columns := list(dict.fromkeys([*self._columns, *new[0]]))) != self._columns:
            self._columns, self._lines = columns, {}
        if earlier or not self._lines:
            header = csv_text([columns]).encode("utf-8-sig")
            write_bytes(self.path, header + b"".join(map(self._encoded, self._rows)))
        else:
            append_bytes(self.path, self._encoded(key))
        self._stamp, self.has_changed = self._current_stamp(), True

    def _merged(self, new: list[_Row], earlier: list[_Row]) -> list[_Row]:
        """Return the rows that a recording should have now. A run that found less does not erase earlier results."""
        if not earlier:
            is_mistyped = self._had_rows and new[0]["status"] == "missing"
            return [] if is_mistyped else new
        if earlier[0]["end_s"] and not new[0]["end_s"]:  # The recording could be read before, but not this time.
            return earlier
        if len(new) == 1 and _agrees(new[0], earlier[0]):
            new = new + earlier[1:]  # The earlier timeline still holds.
        # Starting from the earlier row keeps the cells of any columns that the user has added.
        by_start = {row["start_s"]: row for row in earlier}
        return [by_start.get(row["start_s"], {}) | row for row in new]

    def _read(self) -> None:
        self._columns, self._rows, self._lines, self._stamp = [], {}, {}, self._current_stamp()
        if not self.path.exists():
            return
        refusal = UserError(f"{self.path}: exists and is not a table of estimates, so it is kept; give another name")
        if not self.path.is_file():
            raise refusal
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                records = csv.reader(file)
                self._columns = next(records, [])
                if self.path.stat().st_size and not _is_our_header(self._columns):
                    raise refusal
                for record in filter(None, records):
                    row = dict(zip(self._columns, map(unescape_cell, record), strict=True))
                    self._rows.setdefault(_key(row), []).append(row)
        except (ValueError, csv.Error):
            raise refusal from None
        if not os.access(self.path, os.W_OK):
            raise UserError(f"{self.path}: is read-only, so it is kept; give another name")

    def _current_stamp(self) -> tuple[int, int] | None:
        return (self.path.stat().st_size, self.path.stat().st_mtime_ns) if self.path.exists() else None

    def _encoded(self, key: _Key) -> bytes:
        if key not in self._lines:
            records = ([row.get(column, "") for column in self._columns] for row in self._rows[key])
            self._lines[key] = csv_text(records).encode()
        return self._lines[key]


def _is_our_header(columns: list[str]) -> bool:
    return columns[:4] == _FIRST_COLUMNS and "message" in columns and len(set(columns)) == len(columns)


def _key(row: _Row) -> _Key:
    """Return a row's recording and model. Version 0.3.1 named no model, and most often ran the bundled one."""
    return row["file"], row.get("model") or "bundled"


def _agrees(new: _Row, earlier: _Row) -> bool:
    return all(cell == earlier[column] for column, cell in new.items() if earlier.get(column))


def _as_cell(value: Any) -> str:
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()
