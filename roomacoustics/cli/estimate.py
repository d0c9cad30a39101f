"""Estimate the room from recordings of speech or music, each value with a 90% interval."""

import argparse
import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from roomacoustics import estimation
from roomacoustics.audio import Recording
from roomacoustics.audio.finding import each_file, is_pipe
from roomacoustics.cli.common.batch import Answer, OnProgress, print_csv, print_json, run_batch
from roomacoustics.cli.common.listing import STANDARD_INPUT, read_list, spooled
from roomacoustics.cli.common.options import OptionParser
from roomacoustics.cli.common.output import Plotter, parse_with_output
from roomacoustics.errors import AudioError, UserError
from roomacoustics.inference.config import CONFIG, WEIGHTS
from roomacoustics.inference.results import Estimate, Stretch
from roomacoustics.inference.runtime import Runtime, open_model
from roomacoustics.inference.shipped import locate_folder
from roomacoustics.many import refusal
from roomacoustics.reports.estimates import rttm
from roomacoustics.reports.estimates.formats import json_object, print_estimate, stretch_line
from roomacoustics.reports.estimates.summary import EstimateSummary
from roomacoustics.reports.estimates.table import EstimateRows, open_estimate_table
from roomacoustics.reports.result_table import ResultTable
from roomacoustics.support.console import say
from roomacoustics.support.files import digest, hash_file
from roomacoustics.support.threads import count_cores
from roomacoustics.targets import Target

_DEFAULT_STEP_S = 10.0


def run(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    table = open_estimate_table(options.csv) if isinstance(options.csv, Path) else None
    model_hash = _hash_model(options.model) if options.csv else ""
    segments = hash_file(options.segments)[:8] if options.turns else "found" if options.segments else None
    rows = EstimateRows(options.model, model_hash, options.track, options.channel, options.step, segments)
    with spooled(_files_to_do(options, rows, table)) as (files, count):
        try:
            return _estimate(options, files, count, rows, table)
        except KeyboardInterrupt:
            if table:
                say("Stopped before the end; give the same command with --resume to go on")
            raise
        finally:
            if table:
                say(table.summary())


def _hash_model(model: str | None) -> str:
    """Hash a model's config and weights, since a new export or release may put another model under the same name."""
    files = [file for name in (CONFIG, WEIGHTS) for file in locate_folder(model).glob(name)]
    return digest(list(map(hash_file, files)))[:8]


def _files_to_do(options: argparse.Namespace, rows: EstimateRows, table: ResultTable | None) -> Iterator[Path]:
    """Yield the recordings of all paths and lists. With `--resume`, those that the table has are left out."""
    given = done = 0
    files = each_file(itertools.chain(options.paths, *map(read_list, options.files_from)))
    for file in rttm.with_distinct_names(files) if options.turns or options.rttm else files:
        given += 1
        if options.resume and table and rows.are_in(table, file) and not _is_new_each_time(file):
            done += 1
        else:
            yield file
    if not given:
        raise UserError("the list holds no paths; give one to a line")
    if done:
        say(f"Passed over {done:,} of {given:,} recordings, which {options.csv} has already")


def _is_new_each_time(file: Path) -> bool:
    return is_pipe(file) or file == Path("/dev/stdin")  # With `< FILE`, standard input is no pipe.


def _estimate(
    options: argparse.Namespace, files: Iterator[Path], count: int, rows: EstimateRows, table: ResultTable | None
) -> int:
    cores = options.jobs or count_cores()
    # Ctrl-C reaches only the main thread, so no other may wait on a pipe.
    at_once = 1 if options.follow or any(map(is_pipe, options.paths)) else max(min(cores, count), 1)
    model = _open_model(options, threads=cores // at_once)
    summary = EstimateSummary(model.targets)

    def answer(file: Path, on_progress: OnProgress) -> Iterator[Answer]:
        recording = Recording(file, track=options.track, on_progress=on_progress)
        on_stretch = partial(show_stretch, recording) if options.follow else None
        segments = rttm.turns_of(file, options.turns, options.has_one_input) if options.turns else options.segments
        yield present(
            estimation.estimate_recording(recording, model, options.step, options.channel, on_stretch, segments)
        )

    def show_stretch(recording: Recording, stretch: Stretch) -> None:
        if options.json:
            print_json({"file": recording.file, **json_object(stretch, model.targets)})
        elif options.csv:
            so_far = Estimate(file=recording.file, status="ok", timeline=(stretch,), **recording.origin)
            print_csv([rows.of(so_far, model.targets)[-1].values()])
        else:
            print(stretch_line(stretch, model.targets), flush=True)

    def refuse(file: Path, error: AudioError) -> Answer:
        return present(refusal(str(file), error))

    def present(estimate: Estimate) -> Answer:
        is_ok = estimate.status == "ok"
        shown = replace(estimate, timeline=None) if options.follow else estimate
        show = partial(print_estimate, shown, model.targets) if is_ok and not table else None
        if options.csv is True:
            show = partial(print_csv, [row.values() for row in rows.of(shown, model.targets)])
        elif options.rttm:
            show = partial(print, rttm.rttm_text(estimate), end="", flush=True)
        draw = partial(_draw, estimate, model.targets, options.plot) if options.plot and is_ok else None
        fields = json_object(shown, model.targets) if options.json else vars(shown)
        return Answer(fields, show, draw, partial(keep, estimate))

    def keep(estimate: Estimate) -> None:
        if table:
            rows.add_to(table, estimate, model.targets)
            summary.add(estimate)

    if options.csv is True:
        print_csv([rows.of(Estimate(file=None, status=""), model.targets)[0].keys()])
    status = run_batch("Estimating", files, count, answer, refuse, options.json, at_once)
    if not (options.json or options.rttm):
        summary.print()
    return status


def _open_model(options: argparse.Namespace, threads: int) -> Runtime:
    """Open the model so that each recording uses that many cores."""
    model = open_model(options.model, options.device, threads)
    if model.calibrated_on == "simulated":
        say(f"{options.model} was calibrated on simulated rooms, so its intervals do not hold in real ones.")
    if torch := sys.modules.get("torch"):  # A model that runs in torch would take every core for each recording.
        torch.set_num_threads(min(threads, torch.get_num_threads()))
    return model


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = OptionParser("roomacoustics estimate", description=__doc__)
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="an audio or video file, a folder, or a pipe such as /dev/stdin",
    )
    parser.add_argument(
        "--files-from",
        action="append",
        type=Path,
        default=[],
        metavar="LIST",
        help="a text file with one path to a line, or - for standard input",
    )
    parser.add_model_option()
    parser.add_jobs_option()
    parser.add_argument("--device", default="cpu", help="where the model runs: cpu, or one of torch's such as cuda")
    parser.add_talker_options()
    parser.add_argument("--resume", action="store_true", help="pass over the recordings that FILE.csv has already")
    parser.add_argument("--timeline", action="store_true", help="also estimate each stretch of a recording by itself")
    parser.add_argument("--step", type=float, metavar="SECONDS", help="the timeline's step (10); implies --timeline")
    parser.add_argument("--follow", action="store_true", help="print each stretch of the timeline as soon as it ends")
    parser.add_argument(
        "--segments",
        nargs="?",
        type=Path,
        const=True,
        default=False,
        metavar="FILE.rttm",
        help="also estimate each stretch of speech or, with a file, each of its turns and each speaker",
    )
    parser.add_argument("--rttm", action="store_true", help="print the segments as RTTM; implies --segments")
    options = parse_with_output(parser, arguments, "the estimates")
    _settle_segments(parser, options)
    if not options.paths and not options.files_from:
        parser.error("give at least one file or folder")
    if STANDARD_INPUT in options.paths:
        options.paths.remove(STANDARD_INPUT)
        options.files_from.append(STANDARD_INPUT)
    if options.resume and not isinstance(options.csv, Path):
        parser.error("--resume goes on with a table; give --csv FILE.csv")
    if options.follow and isinstance(options.csv, Path):
        parser.error("--follow prints its lines as they come; to keep them, give `--csv` alone and redirect the output")
    if (options.timeline or options.follow) and options.step is None:
        options.step = _DEFAULT_STEP_S
    return options


def _settle_segments(parser: OptionParser, options: argparse.Namespace) -> None:
    """Read the user's own turns into `turns`. Any other path that follows `--segments` is an input."""
    if isinstance(options.segments, Path) and options.segments.suffix.lower() != rttm.SUFFIX:
        options.paths.insert(0, options.segments)
        options.segments = True
    if stray := [path for path in options.paths if path.suffix.lower() == rttm.SUFFIX]:
        parser.error(f"to use your own turns, give `--segments {stray[0]}`; to write RTTM, give `--rttm > {stray[0]}`")
    options.segments = options.segments or options.rttm
    if options.segments and (options.timeline or options.follow or options.step is not None):
        parser.error("give either segments or a timeline")
    if options.rttm and (options.json or options.csv is True):
        parser.error("--rttm cannot be printed beside JSON or CSV; give --csv a FILE.csv")
    options.turns = rttm.read_rttm(options.segments) if isinstance(options.segments, Path) else None
    options.has_one_input = len(options.paths) == 1 and not options.files_from and options.paths[0].is_file()


def _draw(estimate: Estimate, targets: Sequence[Target], plotter: Plotter) -> None:
    from roomacoustics.reports.estimates.figure import draw_estimate  # Importing matplotlib is slow.

    plotter.save(draw_estimate(estimate, targets), Path(str(estimate.file)).stem, "estimate")
