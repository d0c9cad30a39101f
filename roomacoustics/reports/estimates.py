"""An `Estimate` as a table for people, as JSON and as CSV."""

from dataclasses import asdict, astuple
from typing import Any

from roomacoustics.console import print_table
from roomacoustics.inference.results import Estimate, Interval, Quantities
from roomacoustics.targets import BAND_RT60, C50, C80, DRR, RT60, TARGETS, VOLUME, Target

CSV_COLUMNS: list[Any] = [
    *("file", "status", "start_s", "end_s"),
    *(f"{name}{part}" for name in TARGETS for part in ("", "_low", "_high")),
    "message",
]
TIMELINE_TARGETS = (VOLUME, RT60, C50, DRR)


def json_object(estimate: Estimate) -> dict[str, Any]:
    return _plain({"file": None, "status": None, "message": None, "seconds": None, **asdict(estimate)})


def csv_rows(estimate: Estimate) -> list[list[Any]]:
    """The whole recording, with no start, then each stretch of its timeline."""
    spans: list[tuple[Quantities, float | None, float | None]] = [(estimate, None, estimate.seconds)]
    spans += [(stretch, stretch.start_s, stretch.end_s) for stretch in estimate.timeline or ()]
    rows = []
    for part, start_s, end_s in spans:
        intervals = [part.interval(name) for name in TARGETS]
        numbers = [number for interval in intervals for number in (astuple(interval) if interval else [None] * 3)]
        rows.append(_plain([estimate.file, part.status, start_s, end_s, *numbers, part.message]))
    return rows


def print_estimate(estimate: Estimate) -> None:
    rows = [
        (_title(target), f"{format_value(interval.value, target)} {target.unit:2}", _bounds(interval, target))
        for target in (VOLUME, RT60, *BAND_RT60.values(), C50, C80, DRR)
        if (interval := estimate.interval(target.name))
    ]
    print_table(f"{estimate.file} ({estimate.seconds:.1f} s)", ("", "Estimate", "90% interval"), rows)
    if estimate.timeline:
        targets = [target for target in TIMELINE_TARGETS if estimate.interval(target.name)]
        print_table(
            "Timeline, with 90% intervals",
            ["From", *(f"{target.title}, {target.unit}" for target in targets)],
            ([_clock(part.start_s), *(_cell(part, target) for target in targets)] for part in estimate.timeline),
        )


def format_value(value: float, target: Target) -> str:
    """No more digits than the model can tell."""
    if target == VOLUME:
        return f"{float(f'{value:.2g}'):,.10g}"
    return f"{value:.2f}" if target.is_logarithmic else f"{value:z.1f}"


def _title(target: Target) -> str:
    return target.title.replace(RT60.title, " ") if target in BAND_RT60.values() else target.title


def _bounds(interval: Interval, target: Target) -> str:
    return f"{format_value(interval.low, target)} to {format_value(interval.high, target)}"


def _cell(part: Quantities, target: Target) -> str:
    interval = part.interval(target.name)
    return f"{format_value(interval.value, target)}\n{_bounds(interval, target)}" if interval else "-"


def _clock(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _plain(value: Any) -> Any:
    """Rounded, and without a message or a timeline where there is none."""
    if isinstance(value, dict):
        return {k: _plain(item) for k, item in value.items() if item is not None or k not in ("message", "timeline")}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return round(value, 4) if isinstance(value, float) else value
