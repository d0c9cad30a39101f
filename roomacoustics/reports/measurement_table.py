"""Measurements as rows of CSV, and the file of `measure --csv FILE.csv`, which gathers the rows of many runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from roomacoustics.acoustics.positions import Measurement
from roomacoustics.corpora.table import append_rows, read_table
from roomacoustics.errors import UserError
from roomacoustics.files import encodable, rounded, write_text

_REQUIRED_COLUMNS = ["file", "status", "positions"]
_ABOUT = ("signal", "repeats", "track", "channel", "sample_rate_hz", "message")
_WITH_SPREAD = ("rt60", "c50_db", "c80_db", "drr_db", "sti")
_IDENTIFYING = ("rt60_s", "c50_db", "sti")


def csv_row(measurement: Measurement, bands_hz: Iterable[int]) -> dict[str, Any]:
    """Return a measurement's cells. The mean of several files has `(mean)` in place of a file's name."""
    numbers = measurement.numbers(bands_hz)
    file = encodable(measurement.file or "(mean)")
    row = {"file": file, "status": measurement.status, "positions": measurement.positions or 0, **numbers}
    row |= {f"{name}_spread": measurement.spread.get(name) for name in numbers if name.startswith(_WITH_SPREAD)}
    row |= {name: getattr(measurement, name) for name in _ABOUT}
    return rounded(row | {"message": encodable(measurement.message or "")})


class MeasurementTable:
    """A CSV file that rows are added to. Nothing that it holds already is ever changed.

    Raises:
        UserError: If the path holds anything but a table of measurements.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[dict[str, Any]] = []
        self._saved_keys()

    def save(self) -> int:
        """Add those of `rows` that the file does not have yet, and return how many they are."""
        saved = self._saved_keys()
        new = [row for row in self.rows if _key(row["file"], row["status"], map(row.get, _IDENTIFYING)) not in saved]
        if new:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self._is_blank():
                write_text(self.path, "\N{BYTE ORDER MARK}" + ",".join(_REQUIRED_COLUMNS))
            append_rows(self.path, _REQUIRED_COLUMNS, new)
        return len(new)

    def _is_blank(self) -> bool:
        return not self.path.exists() or not self.path.stat().st_size

    def _saved_keys(self) -> set[tuple]:
        try:
            rows = [] if self._is_blank() else read_table(self.path, _REQUIRED_COLUMNS)
            return {
                _key(row["file"], row["status"], (row.number(name, _mark(row.delimiter)) for name in _IDENTIFYING))
                for row in rows
            }
        except UserError as error:
            raise UserError(
                f"{self.path} is no table of measurements, so it is kept; give another name ({error})"
            ) from None


def _mark(delimiter: str) -> str:
    return "," if delimiter == ";" else "."


def _key(file: str, status: str, numbers: Iterable[float | None]) -> tuple:
    return file, status, *numbers
