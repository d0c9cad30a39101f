"""The `--plot` option that `measure` and `estimate` share."""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from roomacoustics.audio import find_files
from roomacoustics.console import say
from roomacoustics.errors import UserError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_STEM_CHARACTERS = 160


def add_plot_option(parser: argparse.ArgumentParser, subject: str) -> None:
    parser.add_argument(
        "--plot",
        nargs="?",
        type=Path,
        const=True,
        metavar="WHERE",
        help=f"draw {subject}, into a .png, .svg or .pdf file or a folder (by default the working one)",
    )


def settle_plot_option(
    parser: argparse.ArgumentParser, options: argparse.Namespace, arguments: Sequence[str], inputs: frozenset[str]
) -> None:
    """Leave `options.plot` a place to draw into, and `options.paths` not empty. `inputs` are their suffixes."""
    where = options.plot
    before = itertools.takewhile(lambda argument: not argument.startswith("--p"), arguments)
    is_destination = set(map(Path, before)) & set(options.paths) or (where == Path() and options.paths)
    if where is True:
        options.plot = Path()
    # In `--plot hall.wav` and `--plot rooms/`, the path is an input. In `hall.wav --plot rooms/` it is not.
    elif where and (where.suffix.lower() in inputs or (not is_destination and any(find_files(where, inputs)))):
        options.paths.insert(0, where)
        options.plot = Path()
    if not options.paths:
        parser.error("give at least one file or folder")


class Plotter:
    """Saves a command's figures so that none replaces another."""

    def __init__(self, where: Path) -> None:
        self.where = where
        self.taken: set[Path] = set()

    def save(self, figure: "Figure", source: Path, ending: str) -> bool:
        """Whether it could be written. In a folder, it is named after the file that it shows."""
        from roomacoustics.reports.images import IMAGE_SUFFIXES, save_figure

        name = f"{source.stem[:_MAX_STEM_CHARACTERS]}-{ending}.png"
        path = self.where if self.where.suffix.lower() in IMAGE_SUFFIXES else self.where / name
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        path = next(candidate for candidate in itertools.chain([path], numbered) if candidate not in self.taken)
        self.taken.add(path)
        try:
            save_figure(figure, path)
        except (OSError, UserError) as error:
            say(f"error: {source} is not drawn: {error}")
            return False
        say(f"Drew {path}")
        return True
