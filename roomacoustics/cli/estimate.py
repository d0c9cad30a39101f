"""Estimate the room from recordings of speech or music, each value with a 90% interval."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from roomacoustics.audio import RECORDING_SUFFIXES, find_files, stream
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
    plotter, rows, has_failed = Plotter(options.plot), [CSV_COLUMNS], False
    if options.csv is True:
        sys.stdout.write(csv_text(rows, newline="\n"))
    for estimate in _estimates(options.paths, model, options.step):
        if options.json:
            print(json.dumps(json_object(estimate), allow_nan=False), flush=True)
        elif options.csv is True:
            print(csv_text(csv_rows(estimate), newline="\n"), end="", flush=True)
        elif estimate.status == "ok":
            print_estimate(estimate)
        if isinstance(options.csv, Path):
            rows += csv_rows(estimate)
        if estimate.status != "ok":
            has_failed = True
            say(f"error: {estimate.message}")
        elif options.plot:
            from roomacoustics.reports.estimate_figure import draw_estimate  # Here, because matplotlib is slow.

            plotter.save(draw_estimate(estimate), f"{Path(str(estimate.file)).stem}-estimate")
    if isinstance(options.csv, Path):
        write_bytes(options.csv, csv_text(rows).encode("utf-8-sig", "backslashreplace"))
        say(f"Wrote {options.csv}")
    return int(has_failed)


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
        options.paths.insert(0, options.csv)
        options.csv = True
    settle_plot_option(parser, options, RECORDING_SUFFIXES)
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
    files = [file for path in paths for file in (path.is_dir() and [*find_files(path, RECORDING_SUFFIXES)]) or [path]]
    with progress_bar("Estimating") as show:
        for done, file in enumerate(files):
            yield _estimate(file, model, step_s, lambda share, done=done: show((done + share) / len(files)))  # type: ignore[misc]
            show((done + 1) / len(files))


def _estimate(file: Path, model: "RoomModel", step_s: float | None, show: Callable[[float], None]) -> Estimate:
    from roomacoustics.estimation import estimate_blocks

    if file.is_dir():
        return Estimate(file=str(file), status="missing", message=f"{file} holds no audio or video files")
    try:
        return estimate_blocks(str(file), stream(file, show), model, step_s)
    except AudioError as error:
        return Estimate(file=str(file), status=error.code, message=str(error))
