"""Compare the scores that `test` wrote for several runs, as tables here and as Markdown and HTML."""

import os
from collections.abc import Sequence
from pathlib import Path

from roomacoustics.cli.options import OptionParser
from roomacoustics.console import print_table, say
from roomacoustics.errors import UserError, require
from roomacoustics.files import new_folder, require_empty_folder, write_text
from roomacoustics.reports.comparison import Comparison
from roomacoustics.reports.figures import draw_comparison
from roomacoustics.reports.page import render_page
from roomacoustics.reports.report import METRICS
from roomacoustics.reports.results import read_results
from roomacoustics.studies.sweep.report import TRIALS


def run(arguments: Sequence[str]) -> int:
    parser = OptionParser("roomacoustics compare", description=__doc__)
    parser.add_argument(
        "runs",
        nargs="+",
        type=Path,
        metavar="RUN",
        help="a run folder, or one of its scorings; the first is the reference",
    )
    parser.add_argument("--split", choices=["val", "test"], help="`val` takes what `validate` wrote; by default test")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="a new folder; by default ./comparison")
    options = parser.parse_intermixed_args(arguments)
    if options.out:
        require_empty_folder(options.out)
    runs = list(dict.fromkeys(Path(os.path.abspath(path)) for path in options.runs))  # noqa: PTH100 (a link keeps its name)
    runs = [path for path in runs if not (path / TRIALS).is_file()]  # In `runs/*`, a sweep is no run.
    require(runs, "a sweep has its own report; to compare its trials, name their folders")
    scorings = [_scoring(path, options.split or "test") for path in runs]
    comparison = Comparison(dict(zip(_names(runs), map(read_results, scorings), strict=True)))
    for name, results in comparison.runs.items():
        split = results.metrics["split"]
        require(options.split in (None, split), f"{name}: holds {split} scores; name its run, or drop --split")
    for title, columns, rows in comparison.all_tables():
        print_table(title, columns, ([name, *(cell.replace(" (", "\n(") for cell in cells)] for name, *cells in rows))

    figures = {target.name: draw_comparison(comparison.runs_with(target), target) for target in comparison.targets}
    folder = options.out or new_folder(Path(), "comparison")
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / "comparison.md", comparison.markdown())
    write_text(folder / "comparison.html", render_page("comparison", comparison=comparison, figures=figures))
    say(f"The report is {folder / 'comparison.html'}, and its tables are in {folder / 'comparison.md'}")
    return 0


def _scoring(path: Path, split: str) -> Path:
    """The folder itself or else the newest scoring in it, or in the only run in it."""
    if not path.is_dir():
        raise UserError(f"{path}: {'is a file' if path.exists() else 'no such folder'}; give a run's folder")
    if (path / METRICS).is_file():
        return path
    found = list(path.glob(f"{split}*/{METRICS}")) or list(path.glob(f"*/{split}*/{METRICS}"))
    is_grid = not found and any(path.glob(f"*/*/{split}*/{METRICS}"))
    if is_grid or len({file.parent.parent for file in found}) > 1:
        raise UserError(f"{path}: holds several runs; name each of their folders")
    if not found:
        command = "test" if split == "test" else "validate"
        raise UserError(f"{path}: has no {split} scores; run `roomacoustics {command} --ckpt_path` on it first")
    return max(found, key=lambda file: file.stat().st_mtime_ns).parent


def _names(runs: Sequence[Path]) -> list[str]:
    """Each path from where they part."""
    common = Path(os.path.commonpath([path.parent for path in runs]))
    return [path.relative_to(common).as_posix() for path in runs]
