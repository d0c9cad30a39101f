"""Estimate the room from recordings of speech or music, each value with a 90% interval."""

import argparse
import functools
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from roomacoustics.audio import RECORDING_SUFFIXES, find_recordings
from roomacoustics.cli.options import OptionParser
from roomacoustics.cli.plotting import Plotter, add_plot_option, settle_plot_option
from roomacoustics.console import progress_bar, say
from roomacoustics.errors import AudioError, UserError
from roomacoustics.files import csv_text, write_bytes
from roomacoustics.inference.results import Estimate
from roomacoustics.reports.estimates import CSV_COLUMNS, csv_rows, json_object, print_estimate

if TYPE_CHECKING:
    from roomacoustics.inference.model import RoomModel

_DEFAULT_STEP_S = 10.0


def run(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    from roomacoustics.estimation import load_model  # Here, so that bad usage does not wait for torch.

    model = load_model(options.model)
    if model.calibration.rooms == "simulated":
        say(f"{options.model} was calibrated on simulated rooms, so its intervals do not hold in real ones.")
    plotter, rows, has_failed = Plotter(options.plot) if options.plot else None, [CSV_COLUMNS], False
    if options.csv is True:
        sys.stdout.write(csv_text(rows, newline="\n"))
    try:
        for estimate in _estimates(options.paths, model, options.step):
            if isinstance(options.csv, Path):
                rows += csv_rows(estimate)
            _print(estimate, options)
            has_failed |= estimate.status != "ok" or not (plotter is None or _plot(estimate, plotter))
    finally:  # A batch that is stopped keeps what it has done.
        if rows[1:]:
            write_bytes(options.csv, csv_text(rows).encode("utf-8-sig", "backslashreplace"))
            say(f"Wrote {options.csv}")
    return int(has_failed)


def _print(estimate: Estimate, options: argparse.Namespace) -> None:
    if options.json:
        print(json.dumps(json_object(estimate), allow_nan=False), flush=True)
    elif options.csv is True:
        print(csv_text(csv_rows(estimate), newline="\n"), end="", flush=True)
    elif estimate.status == "ok":
        print_estimate(estimate)
    if estimate.message:
        say(estimate.message if estimate.status == "ok" else f"error: {estimate.message}")


def _plot(estimate: Estimate, plotter: Plotter) -> bool:
    from roomacoustics.reports.estimate_figure import draw_estimate  # Here, because matplotlib is slow.

    return plotter.save(draw_estimate(estimate), Path(str(estimate.file)), "estimate")


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = OptionParser("roomacoustics estimate", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="an audio or video file, or a folder")
    parser.add_argument("--model", default="bundled", metavar="FOLDER", help="a folder that `export` wrote")
    parser.add_argument("--json", action="store_true", help="print one JSON object per recording")
    parser.add_argument(
        "--csv", nargs="?", type=Path, const=True, metavar="FILE.csv", help="print CSV, or write it to a file"
    )
    parser.add_argument("--timeline", action="store_true", help="also estimate each stretch of a recording by itself")
    parser.add_argument("--step", type=float, metavar="SECONDS", help="the timeline's step (10); implies --timeline")
    add_plot_option(parser, "the estimates")
    options = parser.parse_intermixed_args(arguments)
    if isinstance(options.csv, Path) and options.csv.suffix.lower() != ".csv":
        if not options.csv.exists() and options.csv.suffix.lower() not in RECORDING_SUFFIXES:
            parser.error(f"{options.csv} is neither a recording nor a name that ends in .csv")
        options.paths.insert(0, options.csv)
        options.csv = True
    settle_plot_option(parser, options, arguments, RECORDING_SUFFIXES)
    if options.json and options.csv is True:
        parser.error("--json and --csv cannot both be printed; give --csv a FILE.csv")
    if isinstance(options.csv, Path):
        _prepare_table(options.csv)
    if options.timeline and options.step is None:
        options.step = _DEFAULT_STEP_S
    return options


def _prepare_table(path: Path) -> None:
    """In `--csv *`, the shell may well put one of the user's own tables first."""
    if path.exists() and path.stat().st_size:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if file.readline(4096).strip() != ",".join(CSV_COLUMNS):
                raise UserError(f"{path}: exists and is not a table of estimates, so it is kept; give another name")
    path.parent.mkdir(parents=True, exist_ok=True)


def _estimates(paths: Sequence[Path], model: "RoomModel", step_s: float | None) -> Iterator[Estimate]:
    files = find_recordings(paths)
    with progress_bar("Estimating", len(files)) as show:
        for done, file in enumerate(files):
            yield _estimate(file, model, step_s, functools.partial(show, done))
            show(done, 1)


def _estimate(file: Path, model: "RoomModel", step_s: float | None, show: Callable[[float], None]) -> Estimate:
    from roomacoustics.estimation import estimate_blocks
    from roomacoustics.inference.recordings import RecordingFile

    try:
        return estimate_blocks(str(file), RecordingFile(file, show), model, step_s)
    except AudioError as error:
        return Estimate(file=str(file), status=error.code, message=str(error))
