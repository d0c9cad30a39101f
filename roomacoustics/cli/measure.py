"""Measure the ISO 3382 parameters of impulse responses."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from roomacoustics.acoustics.bands import OCTAVES, THIRD_OCTAVES
from roomacoustics.acoustics.parameters import ResponseAnalysis
from roomacoustics.audio import Recording
from roomacoustics.audio.finding import expand_folders
from roomacoustics.cli.batch import Answer, OnProgress, run_batch
from roomacoustics.cli.options import OptionParser
from roomacoustics.cli.plotting import add_plot_option, settle_plot_option
from roomacoustics.errors import AudioError
from roomacoustics.files import rounded
from roomacoustics.measurement import Measurement, measure_recording
from roomacoustics.reports.sources import name_source
from roomacoustics.reports.terminal import print_measurement


def run(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    files = expand_folders(options.paths, responses=True)
    return run_batch("Measuring", files, partial(_answer, options), _refuse, options.json)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = OptionParser("roomacoustics measure", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="a file, or a folder to search")
    parser.add_argument(
        "--channel", type=_channel, help="from 0, `mean` of the signals, or `all` (by default the first live one)"
    )
    parser.add_number("--track", "the audio track", "the file's default track, if it holds a response")
    parser.add_argument("--third-octave", action="store_true", help="third-octave bands in place of octaves")
    parser.add_argument("--json", action="store_true", help="print one JSON object per response")
    add_plot_option(parser, "the decay curves")
    options = parser.parse_with_paths(arguments)
    settle_plot_option(parser, options, arguments, responses=True)
    return options


def _channel(text: str) -> int | str:
    if text not in ("mean", "all") and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 0, `mean` or `all`")
    return int(text) if text.isdecimal() else text


def _answer(options: argparse.Namespace, file: Path, _: OnProgress) -> Iterator[Answer]:
    recording = Recording(file, track=options.track)
    for measurement, analysis in measure_recording(recording, options.channel, options.third_octave):
        fields = rounded(asdict(measurement))
        if analysis is None:
            yield Answer(fields)
            continue
        title = name_source(file, fields, f"{measurement.sample_rate_hz} Hz")
        draw = partial(_draw, options, measurement, analysis, title) if options.plot else None
        yield Answer(fields, partial(print_measurement, measurement, title), draw)


def _refuse(file: Path, error: AudioError) -> Answer:
    return Answer(asdict(Measurement(str(file), error.code, str(error))))


def _draw(options: argparse.Namespace, measurement: Measurement, analysis: ResponseAnalysis, title: str) -> None:
    from roomacoustics.reports.decay_figure import draw_decays  # Importing matplotlib is slow.

    bands = THIRD_OCTAVES if options.third_octave else OCTAVES
    ending = f"{measurement.channel}-decay" if options.channel else "decay"
    options.plot.save(draw_decays(title, analysis, list(bands.values())), Path(str(measurement.file)).stem, ending)
