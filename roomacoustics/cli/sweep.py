"""Train and test a config along some axes, and report the scores against data rate, latency and parameters."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from roomacoustics.cli.configs import Config, find_config
from roomacoustics.cli.options import OptionParser
from roomacoustics.cli.sweep_planning import Planner, blaming
from roomacoustics.cli.trial import run_trial
from roomacoustics.console import print_table, say
from roomacoustics.errors import require
from roomacoustics.reports.report import PAGE
from roomacoustics.studies.sweep.design import FOLD, SEED, Design, read_design
from roomacoustics.studies.sweep.findings import Findings
from roomacoustics.studies.sweep.report import TABLE, write_report
from roomacoustics.studies.sweep.trials import LOG, Trial, list_trials


def run(arguments: Sequence[str]) -> int:
    options, flags = _parse(arguments)
    config = find_config(options.config[0])
    path = config.path
    with blaming(path):
        design = _read_design(config, options, flags)
        planner = Planner(design, path.parent, options.config[1:], flags, options.ckpt_path)
        settings, scores = planner.settings(), planner.scores
    name = path.stem + (f"-{planner.checkpoint_hash[:8]}" if options.ckpt_path else "")
    folder, group = Path(planner.base.trainer.default_root_dir, name), planner.base.config.wandb.group or name
    planned = list_trials(settings, design.repeats, folder / "trials")
    trials = planned[: options.max_trials]
    index, shards = options.shard
    own = list(enumerate(trials, 1))[index % shards :: shards]
    if options.dry_run:
        rows = [[trial.title, str(number), "done" if trial.is_done() else "to run"] for number, trial in own]
        print_table(f"{name}: {len(own)} trials", ["Trial", "Number", "State"], rows)
        return 0

    say(f"{folder}: {sum(trial.is_done() for _, trial in own)} of {len(own)} trials are done already")
    failures = [_advance(trial, f"{number}/{len(trials)}", group, options, scores[0]) for number, trial in own]
    with FileLock(folder / "lock"):
        findings = Findings(planned, scores, design.tolerance)
        tables = write_report(folder, name, planner.summary, findings, design)
    for title, columns, rows in tables:
        print_table(title, columns, ([cell.replace(" ± ", "\n± ") for cell in row] for row in rows))
    say(f"The report is {folder / PAGE}" + f", and its table is {folder / TABLE}" * bool(findings.settings))
    return int(any(failures))


def _parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    epilog = "Other options, such as --data.root and --trainer.max_epochs, go to `fit`."
    parser = OptionParser("roomacoustics sweep", description=__doc__, epilog=epilog, allow_abbrev=False)
    parser.add_argument(
        "-c", "--config", action="append", required=True, help="a sweep such as sweep_rooms.yaml, then any overlays"
    )
    parser.add_argument("--ckpt_path", help="score this run, room model folder or `bundled` along the signal axes")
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
    return options, flags


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) <= int(count) > 0):
        raise argparse.ArgumentTypeError(f"'{text}' is not a shard such as 0/4")
    return int(index), int(count)


def _read_design(config: Config, options: argparse.Namespace, flags: Sequence[str]) -> Design:
    given = {key: value for key in ("seeds", "folds", "tolerance") if (value := getattr(options, key)) is not None}
    design = read_design(config.settings | given)
    for axis in options.axes or []:
        require(axis in design.axes, f"it has no axis '{axis}', only {', '.join(design.axes)}")
    axes = {axis: design.axes[axis] for axis in options.axes or design.axes}
    design = replace(design, axes=axes)
    if options.ckpt_path:
        design = design.for_trained_model()
        if left_out := [axis for axis in axes if axis not in design.axes]:
            say(f"Leaving out the axes that need training: {', '.join(left_out)}")
    set_elsewhere = {*design.settings, *(flag.partition("=")[0].removeprefix("--") for flag in flags)}
    set_elsewhere.update(key for point in design.points() for key in point.overrides)
    for key, option in ((SEED, "seeds"), (FOLD, "folds")):
        require(
            key not in set_elsewhere & design.repeats[0].keys(), f"its {option} would override {key}; use --{option}"
        )
    return design


def _advance(trial: Trial, number: str, group: str, options: argparse.Namespace, score: str) -> bool:
    """Run the trial unless it is done, or another process has it. True if it fails."""
    trial.folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(trial.folder / "lock", blocking=False):
            if trial.is_done():
                return False
            say(f"Trial {number}: {trial.title}")
            outcome = run_trial(trial, group, is_trained=bool(options.ckpt_path))
    except Timeout:
        say(f"Trial {number} is being run by another process")
        return False
    if outcome.failure:
        say(f"error: trial {number} failed: {outcome.failure} ({trial.folder / LOG})")
    elif (value := outcome.scores["val"].get(score)) is not None:
        say(f"  {score} {value:.3f} on validation")
    return bool(outcome.failure)
