"""The `--plot` option that `measure` and `estimate` share."""

import argparse
import itertools
from pathlib import Path
from typing import TYPE_CHECKING

from roomacoustics.audio import find_files
from roomacoustics.console import say

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def add_plot_option(parser: argparse.ArgumentParser, subject: str) -> None:
    parser.add_argument(
        "--plot",
        nargs="?",
        type=Path,
        const=True,
        metavar="WHERE",
        help=f"draw {subject}, into a .png, .svg or .pdf file or a folder (by default the working one)",
    )


def settle_plot_option(parser: argparse.ArgumentParser, options: argparse.Namespace, inputs: frozenset[str]) -> None:
    """Leave `options.plot` a place to draw into, and `options.paths` not empty. `inputs` are their suffixes."""
    where = options.plot
    if where is True:
        options.plot = Path()
    # In `--plot hall.wav` and `--plot rooms/`, the path is an input.
    elif where and (where != Path() or not options.paths):  # noqa: SIM102
        if where.suffix.lower() in inputs or any(find_files(where, inputs)):
            options.paths.insert(0, where)
            options.plot = Path()
    if not options.paths:
        parser.error("give at least one file or folder")


class Plotter:
    """Saves a command's figures so that none replaces another."""

    def __init__(self, where: Path) -> None:
        self.where = where
        self.taken: set[Path] = set()

    def save(self, figure: "Figure", name: str) -> None:
        """`name` is for when `where` is a folder."""
        from roomacoustics.reports.images import IMAGE_SUFFIXES, save_figure

        path = self.where if self.where.suffix.lower() in IMAGE_SUFFIXES else self.where / f"{name}.png"
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        path = next(candidate for candidate in itertools.chain([path], numbered) if candidate not in self.taken)
        self.taken.add(path)
        save_figure(figure, path)
        say(f"Drew {path}")
