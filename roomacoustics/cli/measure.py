"""Measure the ISO 3382 parameters of impulse responses."""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from roomacoustics.acoustics.bands import OCTAVES, THIRD_OCTAVES
from roomacoustics.acoustics.parameters import ResponseAnalysis
from roomacoustics.audio import MAX_RESPONSE_S, RESPONSE_SUFFIXES, decode, find_files
from roomacoustics.cli.options import OptionParser
from roomacoustics.cli.plotting import Plotter, add_plot_option, settle_plot_option
from roomacoustics.console import say
from roomacoustics.errors import AudioError
from roomacoustics.measurement import Measurement, analyse
from roomacoustics.reports.terminal import print_measurement


def run(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    plotter = Plotter(options.plot)
    has_failed = False
    for path in options.paths:
        for measurement, analysis in _measure_path(path, options):
            if options.json:
                print(json.dumps(_rounded(asdict(measurement)), allow_nan=False), flush=True)
            if analysis is None:
                has_failed = True
                say(f"error: {measurement.message}")
                continue
            if not options.json:
                print_measurement(measurement, _title(measurement))
            if options.plot:
                has_failed |= not _plot(measurement, analysis, options, plotter)
    return int(has_failed)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = OptionParser("roomacoustics measure", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="a file, or a folder to search")
    parser.add_argument(
        "--channel", type=_channel, default=0, help="counted from 0 (the default), `mean` of the signals, or `all`"
    )
    parser.add_argument("--third-octave", action="store_true", help="third-octave bands in place of octaves")
    parser.add_argument("--json", action="store_true", help="print one JSON object per response")
    add_plot_option(parser, "the decay curves")
    options = parser.parse_intermixed_args(arguments)
    settle_plot_option(parser, options, arguments, RESPONSE_SUFFIXES)
    return options


def _channel(text: str) -> int | str:
    if text not in ("mean", "all") and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 0, `mean` or `all`")
    return int(text) if text.isdecimal() else text


def _measure_path(path: Path, options: argparse.Namespace) -> Iterator[tuple[Measurement, ResponseAnalysis | None]]:
    files = list(find_files(path, RESPONSE_SUFFIXES)) if path.is_dir() else [path]
    if not files:
        yield Measurement(str(path), "missing", f"{path} holds no audio files"), None
    for file in files:
        try:
            audio = decode(file, MAX_RESPONSE_S)
            for channel in range(len(audio.channels)) if options.channel == "all" else [options.channel]:
                yield analyse(str(file), audio, channel, options.third_octave)
        except AudioError as error:
            yield Measurement(str(file), error.code, str(error)), None


def _title(measurement: Measurement) -> str:
    channel = "the mean" if measurement.channel == "mean" else f"channel {measurement.channel}"
    which = f", {channel} of {measurement.channels} channels" if measurement.channels != 1 else ""
    return f"{measurement.file} ({measurement.sample_rate_hz} Hz{which})"


def _plot(measurement: Measurement, analysis: ResponseAnalysis, options: argparse.Namespace, plotter: Plotter) -> bool:
    # Here, because matplotlib takes as long to import as a response takes to measure.
    from roomacoustics.reports.decay_figure import draw_decays

    bands = THIRD_OCTAVES if options.third_octave else OCTAVES
    channel = f"{measurement.channel}-" if options.channel != 0 else ""
    figure = draw_decays(_title(measurement), analysis, list(bands.values()))
    return plotter.save(figure, Path(str(measurement.file)), f"{channel}decay")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return round(value, 4) if isinstance(value, float) else value
