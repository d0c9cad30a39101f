"""Train and test a config along some axes, and report the scores against data rate, latency and parameters."""

import argparse
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from roomacoustics.cli.configs import resolve_configs
from roomacoustics.cli.lightning import TrainingCLI
from roomacoustics.cli.options import OptionParser
from roomacoustics.cli.trial import run_trial
from roomacoustics.console import print_table, say
from roomacoustics.errors import UsageError, UserError, require
from roomacoustics.files import digest, hash_file
from roomacoustics.reports.report import PAGE
from roomacoustics.studies.sweep.design import FOLD, SEED, Design, Point, as_flags, read_design
from roomacoustics.studies.sweep.findings import Findings
from roomacoustics.studies.sweep.report import TABLE, write_report
from roomacoustics.studies.sweep.trials import LOG, Setting, Trial, list_trials
from roomacoustics.training.runs import DEFAULT_ROOT

# Settings that change no score, so that a sweep may go on with others.
_MACHINE_KEYS = {
    "data": ("root", "workers"),
    "trainer": ("accelerator", "default_root_dir", "devices", "enable_progress_bar", "logger"),
}


def run(arguments: Sequence[str]) -> int:
    options, flags = _parse(arguments)
    path = resolve_configs(["--config", options.config[0]])[1][0]
    with _blaming(path):
        design = _read_design(path, options, flags)
        planner = _Planner(design, flags, options.ckpt_path)
        settings, scores = planner.settings(), planner.scores()
    name = path.stem + (f"-{planner.checkpoint_hash[:8]}" if options.ckpt_path else "")
    folder = planner.root / name
    trials = list_trials(settings, design.repeats, folder / "trials")[: options.max_trials]
    index, shards = options.shard
    own = list(enumerate(trials, 1))[index % shards :: shards]
    if options.dry_run:
        rows = [[trial.title, str(number), "done" if trial.is_done() else "to run"] for number, trial in own]
        print_table(f"{name}: {len(own)} trials", ["Trial", "Number", "State"], rows)
        return 0

    say(f"{folder}: {sum(trial.is_done() for _, trial in own)} of {len(own)} trials are done already")
    failures = [
        _advance(trial, f"{number}/{len(trials)}", planner.group or name, options, scores[0]) for number, trial in own
    ]
    with FileLock(folder / "lock"):
        findings = Findings(trials, scores, design.tolerance)
        tables = write_report(folder, name, findings, {axis: list(values) for axis, values in design.axes.items()})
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
    parser.add_argument("--ckpt_path", help="score this checkpoint or run along the signal axes, without training")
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


def _read_design(path: Path, options: argparse.Namespace, flags: Sequence[str]) -> Design:
    given = {key: value for key in ("seeds", "folds", "tolerance") if (value := getattr(options, key)) is not None}
    design = read_design(yaml.safe_load(path.read_bytes()) | given)
    for axis in options.axes or []:
        require(axis in design.axes, f"it has no axis '{axis}', only {', '.join(design.axes)}")
    base = [
        str(path.parent / name) if (path.parent / name).is_file() and not Path(name).is_file() else name
        for name in design.base
    ]
    axes = {axis: design.axes[axis] for axis in options.axes or design.axes}
    design = replace(design, base=[*base, *options.config[1:]], axes=axes)
    if options.ckpt_path:
        design = replace(design.for_trained_model(), base=options.config[1:])
        if left_out := [axis for axis in axes if axis not in design.axes]:
            say(f"Leaving out the axes that need training: {', '.join(left_out)}")
    set_elsewhere = {*design.settings, *(flag.partition("=")[0].removeprefix("--") for flag in flags)}
    set_elsewhere.update(key for point in design.points() for key in point.overrides)
    for key, option in ((SEED, "seeds"), (FOLD, "folds")):
        require(
            key not in set_elsewhere & design.repeats[0].keys(), f"its {option} would override {key}; use --{option}"
        )
    return design


class _Planner:
    """Puts each setting through `fit`'s own parser and constructors, so that none can be refused later."""

    def __init__(self, design: Design, flags: Sequence[str], checkpoint: str | None) -> None:
        self.design, self.flags = design, flags
        self.command = "validate" if checkpoint else "fit"
        # A checkpoint would bring the place and the group of its own run.
        own_place = [f"--trainer.default_root_dir={DEFAULT_ROOT}", "--wandb.group=null"]
        self.start = [*own_place, f"--ckpt_path={checkpoint}"] if checkpoint else []
        base = self._build(self._arguments(Point()))
        self.checkpoint_hash = hash_file(base.checkpoint) if base.checkpoint else ""
        if base.checkpoint:
            self.start[-1] = f"--ckpt_path={base.checkpoint.absolute()}"  # The newest run may be another by then.
        self.root, self.group = Path(base.trainer.default_root_dir), base.config.wandb.group
        self.score_names: list[str] = base.model.score_names
        for repeat in filter(None, design.repeats):
            self._build([*self._arguments(Point()), *as_flags(repeat)]).datamodule.check_manifests()

    def settings(self) -> list[Setting]:
        settings: dict[str, Setting] = {}
        for point in self.design.points():
            with _blaming(point.title):
                setting = self._setting(point)
            settings.setdefault(setting.identity, setting).points.append(point)
        return list(settings.values())

    def scores(self) -> list[str]:
        """A trained model need not give all that the sweep's own would."""
        asked = self.design.scores or self.score_names[:1]
        scores = [name for name in asked if name in self.score_names or not self.start] or asked
        for name in scores:
            require(name in self.score_names, f"its model has no score '{name}', only {', '.join(self.score_names)}")
        return scores

    def _setting(self, point: Point) -> Setting:
        cli = self._build(arguments := self._arguments(point))
        config, data = cli.plain_config(), cli.datamodule
        scoring = [f"--{key}={json.dumps(config[key])}" for key in ("trainer", "wandb")]
        scoring += as_flags({"data.workers": data.workers})
        decisive = {key: value for key, value in config.items() if key != "wandb"}
        for section, keys in _MACHINE_KEYS.items():
            decisive[section] = {key: value for key, value in config[section].items() if key not in keys}
        # Without the keys at null, so that an option which a later version adds repeats no trial.
        identity = digest([_without_nulls(decisive), data.check_manifests(), self.checkpoint_hash])
        return Setting([], arguments, arguments if self.start else scoring, identity, data.clip_s, data.chain.bit_rate)

    def _arguments(self, point: Point) -> list[str]:
        """In rising order: configs, the file's settings, the command line and the axes."""
        overrides = dict(point.overrides)
        configs = [*self.design.base, *([overrides.pop("config")] if "config" in overrides else [])]
        fixed = [*(f"--config={config}" for config in configs), "--trainer.devices=1", *as_flags(self.design.settings)]
        return [*self.start, *fixed, *self.flags, *as_flags(overrides)]

    def _build(self, arguments: Sequence[str]) -> TrainingCLI:
        cli = TrainingCLI(self.command, arguments)
        require(cli.trainer.world_size == 1, "a trial takes one device; spread the trials with --shard")
        require(self.start or not cli.checkpoint, "a trial cannot resume from ckpt_path; start it with init_from")
        return cli


def _without_nulls(settings: object) -> object:
    if not isinstance(settings, dict):
        return settings
    return {key: _without_nulls(value) for key, value in sorted(settings.items()) if value is not None}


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


@contextmanager
def _blaming(culprit: object) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise (UsageError if isinstance(error, UsageError) else UserError)(f"{culprit}: {error}") from error
