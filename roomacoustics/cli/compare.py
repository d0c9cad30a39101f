"""Compare the scores that `test` wrote for several runs, here and as Markdown, LaTeX and HTML.

Runs that differ only in their seed or fold are pooled into one row.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from roomacoustics.cli.common.options import OptionParser
from roomacoustics.errors import require
from roomacoustics.evaluation.repeats import chosen_on_validation, named_rows, read_settings
from roomacoustics.evaluation.scorings import is_other_tool_without
from roomacoustics.reports.runs.comparison import LATEX, MARKDOWN, PAGE, compare, write_comparison
from roomacoustics.studies.sweep.report import TRIALS
from roomacoustics.support.console import print_wide_table, say
from roomacoustics.support.files import new_folder, require_empty_folder

_CHOSEN = "Chosen on validation"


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
    parser.add_argument("--apart", action="store_true", help="give each run its own row, and pool none")
    parser.add_argument("--choose", metavar="TARGET", help="add a row of each fold's best setting on its validation")
    parser.add_argument("--names", nargs="+", metavar="NAME", help="after the runs: what to call each row")
    parser.add_argument("--label", default="tab", help="how each LaTeX label starts, as in tab:rt60-s")
    options = parser.parse_intermixed_args(arguments)
    require(not options.choose or options.split != "val", "--choose reports test scores; drop --split")
    if options.out:
        require_empty_folder(options.out)
    runs = list(dict.fromkeys(Path(os.path.abspath(path)) for path in options.runs))  # noqa: PTH100 (a link keeps its name)
    # A pattern such as `runs/*` may match a sweep's folder, which is not a run.
    runs = [path for path in runs if not (path / TRIALS).is_file()]
    require(runs, "a sweep has its own report; to compare its trials, name their folders")
    split = options.split or "test"
    # It may also match another tool's scores on the other split.
    if (idle := [run for run in runs if is_other_tool_without(run, split)]) and idle != runs:
        say(f"Passing over {', '.join(run.name for run in idle)}, for lack of {split} scores.")
        runs = [run for run in runs if run not in idle]
    settings = read_settings(runs, split, may_pool=not options.apart)
    rows = named_rows(settings, options.names)
    if options.choose:
        rows[_CHOSEN], choices = chosen_on_validation(settings, options.choose)
        for fold, name in choices.items():
            say(f"{_CHOSEN}{f' for fold {fold}' if fold else ''}: {name}")
    sections = compare(rows)
    for name, results in rows.items():
        scored = results.metrics["split"]
        require(options.split in (None, scored), f"{name}: holds {scored} scores; name its run, or drop --split")
    for title, columns, body in (section.table for section in sections.values()):
        print_wide_table(title, columns, ([cell.replace(" (", "\n(") for cell in cells] for cells in body))

    folder = options.out or new_folder(Path(), "comparison")
    write_comparison(folder, f"Comparison of {len(rows)} runs", sections, options.label)
    say(f"The report is {folder / PAGE}, and its tables are in {folder / MARKDOWN} and {folder / LATEX}")
    return 0
