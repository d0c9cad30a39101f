"""The argument parser of the commands, and the options that several of them share."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from roomacoustics.errors import UsageError
from roomacoustics.inference.shipped import SHIPPED_HELP
from roomacoustics.room_size import read_dimensions_m, read_volume_m3


class OptionParser(argparse.ArgumentParser):
    """An argparse parser whose complaints are one line."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; `{self.prog} --help` lists the options")

    def parse_with_paths(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Parse options and paths in any order. Whatever follows `--` is a path, even if it starts with a dash."""
        end = arguments.index("--") + 1 if "--" in arguments else len(arguments)
        # Before Python 3.12.8, this parser forgets the `--`. A leading "./" disappears again in a `Path`.
        paths = [f"{os.curdir}{os.sep}{path}" if path.startswith("-") else path for path in arguments[end:]]
        return self.parse_intermixed_args([*arguments[:end], *paths])

    def add_number(self, option: str, meaning: str, default: str) -> None:
        """Add an option such as `--channel` or `--track`, which counts from 0."""
        self.add_argument(option, type=number_from_0, metavar="N", help=f"{meaning}, from 0 (by default {default})")

    def add_jobs_option(self) -> None:
        self.add_argument("--jobs", "-j", type=_number_from_1, metavar="N", help="how many cores to use (all of them)")

    def add_talker_options(self) -> None:
        self.add_number("--channel", "the channel to hear", "the one with the talker")
        self.add_number("--track", "the audio track to hear", "the file's default track, if it has a talker")

    def add_model_option(self) -> None:
        self.add_argument("--model", help=f"a folder that `export` wrote, or {SHIPPED_HELP}; by default bundled")

    def add_room_options(self) -> None:
        """Add the options that give a room's size and the sweep that was played in it."""
        self.add_argument("--excitation", type=Path, metavar="FILE", help="the sweep that the inputs are recordings of")
        add_size = self.add_mutually_exclusive_group().add_argument
        volume_names = ("--volume", "--volume_m3", "--volume-m3")
        add_size(*volume_names, type=read_volume_m3, metavar="M3", help="in m³, or with a unit as in 2880ft3")
        add_size("--dimensions", type=read_dimensions_m, metavar="LxWxH", help="such as 6x4.5x2.7 or 20x16x9ft")


def _number_from_1(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1")
    return int(text)


def number_from_0(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 0")
    return int(text)
