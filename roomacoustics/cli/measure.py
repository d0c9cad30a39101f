"""Measure the ISO 3382 parameters of impulse responses."""

import argparse
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from roomacoustics.acoustics.bands import OCTAVES, THIRD_OCTAVES
from roomacoustics.acoustics.parameters import ResponseAnalysis
from roomacoustics.audio import MAX_RESPONSE_S, RESPONSE_SUFFIXES, decode, find_files
from roomacoustics.cli.options import OptionParser
from roomacoustics.console import say
from roomacoustics.errors import AudioError
from roomacoustics.measurement import Measurement, analyse
from roomacoustics.reports.terminal import print_measurement


def run(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    plotted: set[Path] = set()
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
                plotted.add(_plot(measurement, analysis, options, plotted))
    return int(has_failed)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = OptionParser("roomacoustics measure", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="a file, or a folder to search")
    parser.add_argument(
        "--channel", type=_channel, default=0, help="counted from 0 (the default), `mean` of the signals, or `all`"
    )
    parser.add_argument("--third-octave", action="store_true", help="third-octave bands in place of octaves")
    parser.add_argument("--json", action="store_true", help="print one JSON object per response")
    parser.add_argument(
        "--plot",
        nargs="?",
        type=Path,
        const=True,
        metavar="WHERE",
        help="draw the decay curves, into a .png, .svg or .pdf file or a folder (by default the working one)",
    )
    options = parser.parse_intermixed_args(arguments)
    if options.plot is True:
        options.plot = Path()
    # In `--plot hall.wav` and `--plot rooms/`, the path is an input.
    elif options.plot and (options.plot != Path() or not options.paths) and _holds_responses(options.plot):
        options.paths.insert(0, options.plot)
        options.plot = Path()
    if not options.paths:
        parser.error("give at least one file or folder")
    return options


def _holds_responses(path: Path) -> bool:
    return path.suffix.lower() in RESPONSE_SUFFIXES or any(find_files(path, RESPONSE_SUFFIXES))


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


def _plot(measurement: Measurement, analysis: ResponseAnalysis, options: argparse.Namespace, taken: set[Path]) -> Path:
    # Here, because matplotlib takes as long to import as a response takes to measure.
    from roomacoustics.reports.decay_figure import draw_decays
    from roomacoustics.reports.images import IMAGE_SUFFIXES, save_figure

    path = options.plot
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        channel = f"-{measurement.channel}" if options.channel != 0 else ""
        path = path / f"{Path(str(measurement.file)).stem}{channel}-decay.png"
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    path = next(candidate for candidate in itertools.chain([path], numbered) if candidate not in taken)
    bands = THIRD_OCTAVES if options.third_octave else OCTAVES
    save_figure(draw_decays(_title(measurement), analysis, list(bands.values())), path)
    say(f"Drew {path}")
    return path


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return round(value, 4) if isinstance(value, float) else value
