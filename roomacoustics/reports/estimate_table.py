"""The CSV file of `estimate --csv FILE.csv`, which gathers the rows of many runs."""

import itertools
import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from roomacoustics.corpora.table import Sheet, open_sheet
from roomacoustics.errors import UserError
from roomacoustics.files import append_bytes, atomic_writer, encodable, escape_cell, folder_lock, unescape_cell

_REQUIRED_COLUMNS = ["file", "status", "start_s", "end_s", "message"]
_PATHS = ("file", "model")
_BUNDLED = "bundled"
_NUMBER = re.compile(r"-?\d+(?:([.,])(\d+))?(?:[eE]([+-]\d\d?))?")
_Column = str | int
"""A column's name or, if it has none of its own, its place."""
_Row = dict[_Column, str]
_RECORDINGS_PER_WAITING_CHANGE, _MAX_WAITING_CHANGES = 100, 1000


class _Records:
    """A table's records, under the key of their recording. They lie in a temporary database, and not in memory."""

    def __init__(self) -> None:
        self.count = 0
        self._database = sqlite3.connect("", check_same_thread=False)  # Any thread may collect this object.
        self._database.execute("CREATE TABLE recordings (key TEXT UNIQUE, records TEXT)")

    def get(self, key: str) -> list[list[str]]:
        found = self._database.execute("SELECT records FROM recordings WHERE key = ?", [key]).fetchone()
        return json.loads(found[0]) if found else []

    def put(self, key: str, records: list[list[str]]) -> None:
        """Store a recording's records, in the place of its earlier ones or else at the end."""
        values = [json.dumps(records), key]
        if not self._database.execute("UPDATE recordings SET records = ? WHERE key = ?", values).rowcount:
            self._database.execute("INSERT INTO recordings (records, key) VALUES (?, ?)", values)
            self.count += 1

    def __iter__(self) -> Iterator[list[list[str]]]:
        return (json.loads(each) for (each,) in self._database.execute("SELECT records FROM recordings ORDER BY rowid"))

    def __del__(self) -> None:
        self._database.close()


class EstimateTable:
    """A CSV table that keeps the latest rows of each recording and model, and saves new ones as soon as they are added.

    It may have been edited in a spreadsheet. Cells that hold no new result are written back as they were. Replacing
    a row means writing the whole file again, so a large table saves such changes in groups: call `save` at the end.

    Raises:
        UserError: If the path holds anything but a writable table of estimates.
    """

    _sheet: Sheet
    _headings: dict[_Column, str]
    _records: _Records
    _decimal_mark: str
    _stamp: tuple[int, int, int] | None
    _can_append: bool
    """Whether the file is as we wrote it, with our encoding and all the columns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_changed = False
        self._folder = Path(os.path.realpath(path)).parent
        self._waiting: list[Sequence[Mapping[str, Any]]] = []
        with folder_lock(self._folder):
            self._read()
        self._had_rows = bool(self._records.count)
        path.parent.mkdir(parents=True, exist_ok=True)

    def has_result(self, file: Path, model: str, needs_timeline: bool) -> bool:
        """Tell whether a recording has been read and given its rows. One that could not be read has no result."""
        records = self._records.get(self._key(self._as_row({"file": str(file), "model": model})))
        rows = list(map(self._named, records))
        # A row without a model is from 0.3.1, whose bundled model was another.
        is_read = any(row["end_s"] and not row["start_s"] and row.get("model") for row in rows)
        # A power cut can leave a file that ends within a row.
        is_whole = all(len(record) >= len(self._sheet.header) for record in records)
        lacks_timeline = needs_timeline and len(rows) == 1 and rows[0]["status"] == "ok"
        return is_read and is_whole and not lacks_timeline

    def add(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Add one recording's rows, as `csv_rows` returns them."""
        with folder_lock(self._folder):
            self._add(rows)

    def save(self) -> None:
        """Write the whole file again, if any change is waiting for that."""
        with folder_lock(self._folder):
            self._save()

    def _add(self, rows: Sequence[Mapping[str, Any]]) -> None:
        self._follow_other_writers()
        if not (change := self._take_in(rows)):
            return
        records, is_new = change
        if is_new and self._can_append:
            append_bytes(self.path, self._encoded(records))
            self._stamp, self.has_changed = self._current_stamp(), True
            return
        self._waiting.append(rows)
        if is_new or len(self._waiting) > min(
            self._records.count // _RECORDINGS_PER_WAITING_CHANGE, _MAX_WAITING_CHANGES
        ):
            self._save()

    def _save(self) -> None:
        if not self._waiting:
            return
        self._follow_other_writers()
        with atomic_writer(self.path) as file:
            file.write(self._sheet.text([*self._sheet.titles, self._headings.values()]).encode("utf-8-sig"))
            file.writelines(map(self._encoded, self._records))
        self._stamp, self._waiting = self._current_stamp(), []
        self.has_changed = self._can_append = True

    def _follow_other_writers(self) -> None:
        if self._stamp != self._current_stamp():
            self._read()
            for rows in self._waiting:
                self._take_in(rows)

    def _take_in(self, rows: Sequence[Mapping[str, Any]]) -> tuple[list[list[str]], bool] | None:
        """Store a recording's rows. Unless nothing changes, return its records and whether it is new to the table."""
        new = [self._as_row(row) for row in rows]
        key = self._key(new[0])
        earlier = list(map(self._named, self._records.get(key)))
        merged = self._merged(new, earlier)
        if merged == earlier:
            return None
        if added := {name: escape_cell(name) for name in new[0] if name not in self._headings}:
            self._headings, self._can_append = self._headings | added, False
        records = [[row.get(column, "") for column in self._headings] for row in merged]
        self._records.put(key, records)
        return records, not earlier

    def _merged(self, new: list[_Row], earlier: list[_Row]) -> list[_Row]:
        """Return the rows that a recording should have now. A run that found less does not erase earlier results."""
        if not earlier:
            is_mistyped = self._had_rows and new[0]["status"] == "missing"
            return [] if is_mistyped else new
        by_start = {_value(row["start_s"]): row for row in earlier}
        whole = by_start.get("", {})
        if any(row["end_s"] for row in earlier) and not new[0]["end_s"]:  # It could be read before, but not this time.
            return earlier
        merged = [_updated(by_start.get(_value(row["start_s"]), {}), row) for row in new]
        if len(new) == 1 and _agrees(new[0], whole):
            merged += [row for row in earlier if row["start_s"]]  # The earlier timeline still holds.
        return merged

    def _read(self) -> None:
        self._records, self._stamp, self._can_append = _Records(), self._current_stamp(), False
        self._sheet, self._headings, self._decimal_mark = Sheet([], [], []), {}, "."
        if not self.path.exists():
            return
        try:
            if not self.path.is_file():
                raise ValueError("It is a folder or a pipe.")
            if self.path.stat().st_size:
                with open_sheet(self.path, _REQUIRED_COLUMNS) as (sheet, records):
                    self._take_over(sheet, records)
        except (UserError, ValueError):
            cause = "exists and is not a table of estimates"
            raise UserError(f"{self.path}: {cause}, so it is kept; give another name") from None
        if not os.access(self.path, os.W_OK):
            raise UserError(f"{self.path}: is read-only, so it is kept; give another name")

    def _take_over(self, sheet: Sheet, records: Iterable[list[str]]) -> None:
        """Take over a saved table's columns, rows and decimal mark."""
        self._sheet, width, mark, places = sheet, len(sheet.header), None, itertools.count()
        for place, heading in enumerate(sheet.header):
            name = unescape_cell(heading.strip())
            self._headings[name if name and name not in self._headings else place] = heading
        if not set(_REQUIRED_COLUMNS) <= set(self._headings):
            raise ValueError("The columns are not ours.")

        def key_of(record: list[str]) -> str:
            nonlocal mark
            if any(record[width:]):
                raise ValueError("A cell lies beyond the columns.")
            row = self._named(record)
            numbers = (_NUMBER.fullmatch(row.get(name, "")) for name in ("rt60_s", "end_s"))
            mark = mark or next((number[1] for number in numbers if number and number[1]), None)
            return self._key(row) if row["file"] else str(next(places))

        for key, together in itertools.groupby(records, key_of):
            self._records.put(key, [*self._records.get(key), *(record[:width] for record in together)])
        self._decimal_mark = mark or ("," if sheet.delimiter == ";" else ".")

    def _named(self, record: list[str]) -> _Row:
        return dict(zip(self._headings, itertools.chain(record, itertools.repeat("")), strict=False))

    def _as_row(self, values: Mapping[str, Any]) -> _Row:
        """Turn values into cells, with paths that start from the table's folder."""
        paths = {name: self._from_folder(values[name]) for name in _PATHS if name in values}
        if values.get("model") == _BUNDLED:
            del paths["model"]
        return {name: self._as_cell(value) for name, value in {**values, **paths}.items()}

    def _from_folder(self, typed: str) -> str:
        """Return a path that leads from the table's folder to where the typed one leads from the working folder."""
        if not Path(typed).is_absolute() and Path().resolve() != self._folder:
            typed = str(Path(os.path.realpath(Path(typed).parent), Path(typed).name))
            with suppress(ValueError):  # No relative path leads to another drive.
                typed = os.path.relpath(typed, self._folder)
        return f"./{typed}" if typed.startswith(" ") else typed  # Reading drops a leading space.

    def _key(self, row: _Row) -> str:
        """Join the real paths of a row's recording and model. Version 0.3.1 named no model, and mostly ran ours."""

        def real(cell: str) -> str:
            return os.path.normcase(os.path.realpath(self._folder / unescape_cell(cell)))

        model = row.get("model") or _BUNDLED
        return json.dumps([real(row["file"]), model if model == _BUNDLED else real(model)])

    def _as_cell(self, value: Any) -> str:
        if isinstance(value, float):
            return str(value).replace(".", self._decimal_mark)
        return "" if value is None else escape_cell(encodable(str(value)))

    def _current_stamp(self) -> tuple[int, int, int] | None:
        found = self.path.stat() if self.path.exists() else None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns)

    def _encoded(self, records: list[list[str]]) -> bytes:
        return self._sheet.text(record + [""] * (len(self._headings) - len(record)) for record in records).encode()


def _updated(earlier: _Row, new: _Row) -> _Row:
    """Return the new row with the user's own cells, and with the earlier spelling of its paths and equal numbers."""
    filled = [name for name in new if earlier.get(name)]
    same = [name for name in filled if name in _PATHS or _value(earlier[name]) == _value(new[name])]
    return earlier | new | {name: earlier[name] for name in same}


def _agrees(new: _Row, earlier: _Row) -> bool:
    """Tell whether the new row has the earlier one's numbers, to as many decimals as a spreadsheet has left them."""
    for column, cell in new.items():
        if column not in _PATHS and (saved := _NUMBER.fullmatch(earlier.get(column, ""))):
            value, last_digit = _value(cell), 10 ** (int(saved[3] or 0) - len(saved[2] or ""))
            if isinstance(value, str) or abs(value - float(_value(saved[0]))) > 0.501 * last_digit:
                return False
    return True


def _value(cell: str) -> float | str:
    """Return a cell's number, however it is written, or else its text."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else cell
