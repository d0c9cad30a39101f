"""The CSV file of `estimate --csv FILE.csv`, which gathers the rows of many runs."""

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from roomacoustics.errors import UserError
from roomacoustics.files import append_bytes, csv_text, unescape_cell, write_bytes

_FIRST_COLUMNS = ["file", "status", "start_s", "end_s"]
_Row = dict[str, str]


class EstimateTable:
    """Keeps the latest rows of each recording and model, and has each on disk as soon as it is added.

    Raises:
        UserError: If the path holds anything but a table of estimates that may be written.
    """

    _columns: list[str]
    _rows: dict[tuple[str, str], list[_Row]]
    _stamp: tuple[int, int] | None

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_changed = False
        self._read()
        self._had_rows = bool(self._rows)
        path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Take one recording's rows, as `csv_rows` gives them."""
        if self._stamp != self._current_stamp():
            self._read()  # Someone else has written to the table meanwhile.
        new = [{column: _as_cell(value) for column, value in row.items()} for row in rows]
        key = _key(new[0])
        earlier = self._rows.get(key, [])
        if self._says_less(new, earlier):
            return
        if earlier:
            new[0] = earlier[0] | new[0]  # This keeps the cells of any columns that the user has added.
        self._rows[key] = new
        columns = list(dict.fromkeys([*self._columns, *new[0]]))
        if earlier or columns != self._columns or not self.has_changed:
            self._columns = columns
            every_row = (row for group in self._rows.values() for row in group)
            write_bytes(self.path, csv_text([columns]).encode("utf-8-sig") + self._encode(every_row))
        else:
            append_bytes(self.path, self._encode(new))
        self._stamp, self.has_changed = self._current_stamp(), True

    def _says_less(self, new: list[_Row], earlier: list[_Row]) -> bool:
        """Tell whether the table is better left as it is."""
        if not earlier:
            return self._had_rows and new[0]["status"] == "missing"  # The path was probably mistyped.
        if not new[0]["end_s"]:  # The recording could not be read this time.
            return bool(earlier[0]["end_s"]) or earlier[0]["status"] == new[0]["status"]
        # The same rows again, or the same estimate without its timeline, add nothing.
        return len(new) <= len(earlier) and all(map(_agrees, new, earlier))

    def _read(self) -> None:
        self._columns, self._rows, self._stamp = [], {}, self._current_stamp()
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

    def _encode(self, rows: Iterable[_Row]) -> bytes:
        return csv_text([row.get(column, "") for column in self._columns] for row in rows).encode()


def _is_our_header(columns: list[str]) -> bool:
    return columns[:4] == _FIRST_COLUMNS and "message" in columns and len(set(columns)) == len(columns)


def _key(row: _Row) -> tuple[str, str]:
    """Return a row's recording and model. Version 0.3.1 named no model, and most often ran the bundled one."""
    return row["file"], row.get("model") or "bundled"


def _agrees(new: _Row, earlier: _Row) -> bool:
    return all(cell == earlier[column] for column, cell in new.items() if earlier.get(column))


def _as_cell(value: Any) -> str:
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()
