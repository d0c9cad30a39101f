"""The CSV file of `estimate --csv FILE.csv`, which gathers the rows of many runs."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from roomacoustics.corpora.table import Sheet, read_sheet
from roomacoustics.errors import UserError
from roomacoustics.files import append_bytes, escape_cell, unescape_cell, write_bytes

_REQUIRED_COLUMNS = ["file", "status", "start_s", "end_s", "message"]
_PATHS = ("file", "model")
_BUNDLED = "bundled"
_NUMBER = re.compile(r"-?\d+(?:([.,])(\d+))?(?:[eE]([+-]\d\d?))?")
_Column = str | int
"""A column's name or, if it has none of its own, its place."""
_Row = dict[_Column, str]
_Key = tuple[str, str] | int
"""The real paths of a row's recording and model or, if the row names no file, its place."""


class EstimateTable:
    """A CSV table that keeps the latest rows of each recording and model, and saves them as soon as they are added.

    It may have been edited in a spreadsheet. Cells that hold no new result are written back as they were.

    Raises:
        UserError: If the path holds anything but a writable table of estimates.
    """

    _sheet: Sheet
    _headings: dict[_Column, str]
    _rows: dict[_Key, list[_Row]]
    _lines: dict[_Key, bytes]
    """The encoded rows as they were last written, which make replacing one row of a large table quick."""
    _decimal_mark: str
    _stamp: tuple[int, int] | None

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_changed = False
        self._folder = Path(os.path.realpath(path)).parent
        self._read()
        self._had_rows = bool(self._rows)
        path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Add one recording's rows, as `csv_rows` returns them."""
        if self._stamp != self._current_stamp():
            self._read()  # Someone else has written to the table meanwhile.
        paths = {name: self._from_folder(rows[0][name]) for name in _PATHS if name in rows[0]}
        if rows[0].get("model") == _BUNDLED:
            del paths["model"]
        new: list[_Row] = [{name: self._as_cell(value) for name, value in {**row, **paths}.items()} for row in rows]
        key = self._key(new[0])
        earlier = self._rows.get(key, [])
        merged = self._merged(new, earlier)
        if merged == earlier:
            return
        self._rows[key] = merged
        self._lines.pop(key, None)
        if added := {name: escape_cell(name) for name in new[0] if name not in self._headings}:
            self._headings, self._lines = self._headings | added, {}
        if earlier or not self._lines:
            top = self._sheet.text([*self._sheet.titles, self._headings.values()]).encode("utf-8-sig")
            write_bytes(self.path, top + b"".join(map(self._encoded, self._rows)))
        else:
            append_bytes(self.path, self._encoded(key))
        self._stamp, self.has_changed = self._current_stamp(), True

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
        self._rows, self._lines, self._stamp = {}, {}, self._current_stamp()
        self._sheet, self._headings, self._decimal_mark = Sheet([], [], []), {}, "."
        if not self.path.exists():
            return
        try:
            if not self.path.is_file() or self.path.stat().st_size:
                self._take(read_sheet(self.path, _REQUIRED_COLUMNS))
        except (UserError, ValueError):
            cause = "exists and is not a table of estimates"
            raise UserError(f"{self.path}: {cause}, so it is kept; give another name") from None
        if not os.access(self.path, os.W_OK):
            raise UserError(f"{self.path}: is read-only, so it is kept; give another name")

    def _take(self, sheet: Sheet) -> None:
        """Take over a saved table's columns, rows and decimal mark."""
        self._sheet, width = sheet, len(sheet.header)
        for place, heading in enumerate(sheet.header):
            name = unescape_cell(heading.strip())
            self._headings[name if name and name not in self._headings else place] = heading
        if not set(_REQUIRED_COLUMNS) <= set(self._headings) or any(any(each[width:]) for each in sheet.records):
            raise ValueError("The columns are not ours.")
        rows = [dict(zip(self._headings, record + [""] * width, strict=False)) for record in sheet.records]
        for place, row in enumerate(rows):
            self._rows.setdefault(self._key(row) if row["file"] else place, []).append(row)
        numbers = (_NUMBER.fullmatch(row.get(name, "")) for row in rows for name in ("rt60_s", "end_s"))
        usual_mark = "," if sheet.delimiter == ";" else "."
        self._decimal_mark = next((number[1] for number in numbers if number and number[1]), usual_mark)

    def _from_folder(self, typed: str) -> str:
        """Return a path that leads from the table's folder to where the typed one leads from the working folder."""
        if not Path(typed).is_absolute() and Path().resolve() != self._folder:
            typed = str(Path(os.path.realpath(Path(typed).parent), Path(typed).name))
            with suppress(ValueError):  # No relative path leads to another drive.
                typed = os.path.relpath(typed, self._folder)
        return f"./{typed}" if typed.startswith(" ") else typed  # Reading drops a leading space.

    def _key(self, row: _Row) -> _Key:
        """Return a row's recording and model. Version 0.3.1 named no model, and most often ran the bundled one."""

        def real(cell: str) -> str:
            return os.path.normcase(os.path.realpath(self._folder / unescape_cell(cell)))

        model = row.get("model") or _BUNDLED
        return real(row["file"]), model if model == _BUNDLED else real(model)

    def _as_cell(self, value: Any) -> str:
        if isinstance(value, float):
            return str(value).replace(".", self._decimal_mark)
        return "" if value is None else escape_cell(str(value).encode(errors="backslashreplace").decode())

    def _current_stamp(self) -> tuple[int, int] | None:
        return (self.path.stat().st_size, self.path.stat().st_mtime_ns) if self.path.exists() else None

    def _encoded(self, key: _Key) -> bytes:
        if key not in self._lines:
            records = ([row.get(column, "") for column in self._headings] for row in self._rows[key])
            self._lines[key] = self._sheet.text(records).encode()
        return self._lines[key]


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
