"""Reading pairs.csv, which lists degraded files with their references and their labels."""

from dataclasses import dataclass, replace
from pathlib import Path

from roomacoustics.corpora.manifest import Entry, Manifest, portable_path, read_entries
from roomacoustics.corpora.table import decimal_mark, read_table

PAIRS = Manifest("pairs", "group", "artist or speaker", ("split", "channel", "kbit_per_s"))


@dataclass(frozen=True)
class Pair:
    reference: Entry
    degraded: Entry
    codec: str
    kbit_per_s: float | None
    mos: float


def read_pairs(root: Path) -> list[Pair]:
    """Read a folder's pairs, and sort them so that the order of the rows cannot change a result."""
    rows = read_table(root / PAIRS.file_name, [*PAIRS.required_columns, "reference", "mos"])
    pairs, mark = [], decimal_mark(rows, ["mos"])
    for row, degraded in zip(rows, read_entries(root, PAIRS), strict=True):
        mos = row.number("mos", mark)
        if mos is None or not 1 <= mos <= 5:
            raise row.error(f"mos is {row['mos']} but must be from 1 to 5")
        reference = replace(degraded, path=root / portable_path(row["reference"]))
        pairs.append(Pair(reference, degraded, row["codec"].casefold(), row.number("kbit_per_s"), mos))
    return sorted(pairs, key=lambda pair: (pair.reference.path, pair.codec, pair.kbit_per_s or 0, pair.degraded.path))
