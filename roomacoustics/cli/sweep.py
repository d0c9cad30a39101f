"""Train and test a config along some axes, and report the scores against data rate, latency and parameters."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from roomacoustics.cli.common.arguments import read_arguments
from roomacoustics.cli.common.options import OptionParser
from roomacoustics.errors import require
from roomacoustics.reports.runs.report import PAGE
from roomacoustics.studies.sweep.design import FOLD, SEED, Design, read_design
from roomacoustics.studies.sweep.findings import Findings
from roomacoustics.studies.sweep.planning import SweepPlan, blaming
from roomacoustics.studies.sweep.report import TABLE, write_report
from roomacoustics.studies.sweep.running import run_trial
from roomacoustics.studies.sweep.trials import list_trials
from roomacoustics.support.console import print_table, print_wide_table, say
from roomacoustics.training.config.reading import Config, Setting, find_config


def run(arguments: Sequence[str]) -> int:
    options, overrides = _parse(arguments)
    config, *overlays = map(find_config, options.config)
    path = config.path
    with blaming(path):
        design = _read_design(config, options, overrides)
        plan = SweepPlan(design, path.parent, overlays, overrides, options.ckpt_path)
        candidates = plan.candidates()
    name = path.stem + (f"-{plan.checkpoint_hash[:8]}" if options.ckpt_path else "")
    folder, group = Path(plan.base.trainer.default_root_dir, name), plan.base.config.wandb.group or name
    planned = list_trials(candidates, design.repeats, folder / "trials")
    trials = planned[: options.max_trials]
    index, shards = options.shard
    own = list(enumerate(trials, 1))[index % shards :: shards]
    if options.dry_run:
        rows = [[trial.title, str(number), "done" if trial.is_done() else "to run"] for number, trial in own]
        print_table(f"{name}: {len(own)} trials", ["Trial", "Number", "State"], rows)
        return 0

    say(f"{folder}: {sum(trial.is_done() for _, trial in own)} of {len(own)} trials are done already")
    is_trained, score = bool(options.ckpt_path), plan.scores[0]
    successes = [run_trial(trial, f"{number}/{len(trials)}", group, is_trained, score) for number, trial in own]
    with FileLock(folder / "lock"):
        findings = Findings(planned, plan.scores, design.tolerance)
        tables = write_report(folder, name, plan.summary, findings, design)
    for title, columns, rows in tables:
        print_wide_table(title, columns, ([cell.replace(" ± ", "\n± ") for cell in row] for row in rows))
    table = f", and its table is {folder / TABLE}" if findings.candidates else ""
    say(f"The report is {folder / PAGE}{table}")
    return int(not all(successes))


def _parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[Setting]]:
    epilog = "Other options, such as --data.root and --trainer.max_epochs, go to `fit`."
    parser = OptionParser("roomacoustics sweep", description=__doc__, epilog=epilog, allow_abbrev=False)
    parser.add_argument(
        "-c", "--config", action="append", required=True, help="a sweep such as sweep_rooms.yaml, then any overlays"
    )
    parser.add_argument("--ckpt_path", help="score this run, room model folder or shipped model along the signal axes")
    parser.add_argument("--axes", nargs="+", metavar="AXIS", help="only these")
    parser.add_argument("--seeds", nargs="+", type=int, metavar="N", help="in place of the file's")
    parser.add_argument("--folds", nargs="+", type=int, metavar="N", help="in place of the file's")
    parser.add_argument("--tolerance", type=float, help="in place of the file's")
    parser.add_argument("--max_trials", "--max-trials", type=int, metavar="N", help="only the first so many")
    parser.add_argument("--shard", type=_shard, default=(0, 1), metavar="I/N", help="every Nth trial, from the Ith")
    parser.add_argument("--dry_run", "--dry-run", action="store_true", help="check and list the trials")
    options, flags = parser.parse_known_args(arguments)
    require(options.max_trials is None or options.max_trials > 0, "--max_trials must be 1 or more")
    require(not options.ckpt_path or not (options.seeds or options.folds), "a trained model has its own seed and fold")
    return options, read_arguments(flags)[0]


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) <= int(count) > 0):
        raise argparse.ArgumentTypeError(f"'{text}' is not a shard such as 0/4")
    return int(index), int(count)


def _read_design(config: Config, options: argparse.Namespace, overrides: Sequence[Setting]) -> Design:
    given = {key: value for key in ("seeds", "folds", "tolerance") if (value := getattr(options, key)) is not None}
    design = read_design(config.content | given)
    for axis in options.axes or []:
        require(axis in design.axes, f"it has no axis '{axis}', only {', '.join(design.axes)}")
    axes = {axis: design.axes[axis] for axis in options.axes or design.axes}
    design = replace(design, axes=axes)
    if options.ckpt_path:
        design = design.for_trained_model()
        if left_out := [axis for axis in axes if axis not in design.axes]:
            say(f"Leaving out the axes that need training: {', '.join(left_out)}")
    set_elsewhere = {*design.settings, *(setting.key for setting in overrides)}
    set_elsewhere.update(key for point in design.points() for key in point.overrides)
    for key, option in ((SEED, "seeds"), (FOLD, "folds")):
        require(
            key not in set_elsewhere & design.repeats[0].keys(), f"its {option} would override {key}; use --{option}"
        )
    return design
