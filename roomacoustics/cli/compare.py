"""Compare the scores that `test` wrote for several runs, as tables here and as Markdown and HTML."""

import os
from collections.abc import Sequence
from pathlib import Path

from roomacoustics.cli.options import OptionParser
from roomacoustics.console import print_table, say
from roomacoustics.errors import require
from roomacoustics.files import new_folder, require_empty_folder
from roomacoustics.reports.comparison import MARKDOWN, PAGE, Comparison
from roomacoustics.studies.sweep.report import TRIALS
from roomacoustics.training.scorings import read_scorings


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
    # A pattern such as `runs/*` may match a sweep's folder, which is not a run.
    runs = [path for path in runs if not (path / TRIALS).is_file()]
    require(runs, "a sweep has its own report; to compare its trials, name their folders")
    comparison = Comparison(read_scorings(runs, options.split or "test"))
    for name, results in comparison.runs.items():
        split = results.metrics["split"]
        require(options.split in (None, split), f"{name}: holds {split} scores; name its run, or drop --split")
    for title, columns, rows in comparison.all_tables():
        print_table(title, columns, ([name, *(cell.replace(" (", "\n(") for cell in cells)] for name, *cells in rows))

    folder = options.out or new_folder(Path(), "comparison")
    comparison.write(folder)
    say(f"The report is {folder / PAGE}, and its tables are in {folder / MARKDOWN}")
    return 0
