"""Tables for a terminal."""

from collections import defaultdict
from typing import TYPE_CHECKING

from roomacoustics.console import print_table
from roomacoustics.corpora.manifest import SPLITS
from roomacoustics.measurement import Measurement

if TYPE_CHECKING:  # `measure` need not wait for what `check` imports.
    from roomacoustics.corpora.checking import CorpusCheck

# Each quantity's title, unit and decimals.
_SINGLE_NUMBERS = {
    "rt60_s": ("RT60", "s", 2),
    "c50_db": ("C50", "dB", 1),
    "c80_db": ("C80", "dB", 1),
    "drr_db": ("DRR", "dB", 1),
}
_BAND_NUMBERS = {
    "edt_s": ("EDT", "s", 2),
    "t20_s": ("T20", "s", 2),
    "t30_s": ("T30", "s", 2),
    "c50_db": ("C50", "dB", 1),
    "c80_db": ("C80", "dB", 1),
    "d50": ("D50", "", 2),
    "ts_s": ("Ts", "s", 3),
    "range_db": ("Range", "dB", 0),
}


def print_measurement(measurement: Measurement, title: str) -> None:
    summary = [
        f"{name} {_cell(value := getattr(measurement, key), decimals)}{'' if value is None else ' ' + unit}"
        for key, (name, unit, decimals) in _SINGLE_NUMBERS.items()
    ]
    print_table(
        f"{title}\n{'   '.join(summary)}",
        ["Band\nHz", *(f"{name}\n{unit}" for name, unit, _ in _BAND_NUMBERS.values())],
        (
            [band_hz, *(_cell(getattr(band, key), decimals) for key, (_, _, decimals) in _BAND_NUMBERS.items())]
            for band_hz, band in measurement.bands.items()
        ),
    )
    notes = [
        f"{_SINGLE_NUMBERS[key][0]}: {reason}" for key, reason in measurement.reasons.items() if key in _SINGLE_NUMBERS
    ]
    for band_hz, band in measurement.bands.items():
        names_by_reason = defaultdict(list)
        for key, reason in band.reasons.items():
            names_by_reason[reason].append(_BAND_NUMBERS[key][0])
        for reason, names in names_by_reason.items():
            listed = "" if len(names) == len(_BAND_NUMBERS) else " " + ", ".join(names)
            notes.append(f"{band_hz} Hz{listed}: {reason}")
    if notes:
        print(*(f"  - {note}" for note in notes), "", sep="\n")


def print_findings(findings: "CorpusCheck") -> None:
    rows = []
    for manifest, by_split in findings.contents.items():
        for count in by_split[SPLITS[0]]:
            cells = [_cell(by_split[split][count], 2 if count == "hours" else 0) for split in SPLITS]
            rows.append([f"{manifest}.csv: {count.replace('_', ' ').replace('rt60', 'RT60')}", *cells])
    print_table("Contents", ["", *SPLITS], rows)
    lists = {
        "Unreadable files": findings.unreadable,
        "Audio duplicated across splits": findings.duplicates,
        "Empty splits": findings.empty_splits,
        "Doubtful labels": findings.doubtful,
    }
    for title, lines in lists.items():
        print(f"{title}: {len(lines) or 'none'}", *(f"  - {line}" for line in lines), sep="\n")


def _cell(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:z.{decimals}f}"
