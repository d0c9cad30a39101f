"""Telling which runs repeat one setting with other seeds or folds, and so make one row of a comparison."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import yaml

from roomacoustics.errors import UserError, require
from roomacoustics.evaluation.pooling import by_fold, pool
from roomacoustics.evaluation.results import Results
from roomacoustics.evaluation.scorings import CONFIG, find_scoring

MACHINE_KEYS = (
    *("name", "wandb", "data.root", "data.workers"),
    *("trainer.accelerator", "trainer.default_root_dir", "trainer.enable_progress_bar", "trainer.logger"),
)
"""These keys of a config say what a run is called, where it took place and how it was watched. They change no score."""
_REPEAT_KEYS = ("seed_everything", "data.seed", "data.fold")


class Run(NamedTuple):
    folder: Path
    results: Results
    setting: str
    """This is the same for runs whose configs differ only in their seed, their fold and where they ran."""
    repeat: str
    """Its seed and fold."""


Repeats = dict[str, Run]


def read_settings(paths: Sequence[Path], split: str, may_pool: bool = True) -> list[Repeats]:
    """Read the runs at these absolute paths, and group them by setting.

    Each is named by the part of its path that the others do not share.
    """
    common = Path(os.path.commonpath([path.parent for path in paths]))
    groups: dict[str, Repeats] = defaultdict(dict)
    for path in paths:
        name, run = path.relative_to(common).as_posix(), _read_run(path, split)
        groups[run.setting if may_pool else name][name] = run
    settings = []
    for runs in groups.values():
        firsts: dict[str, str] = {}
        twins = [(first, name) for name, run in runs.items() if (first := firsts.setdefault(run.repeat, name)) != name]
        if twins and len(by_fold(_results(runs))) > 1:
            raise UserError(f"{' and '.join(twins[0])} have the same config, fold and seed; leave one of them out")
        # Two runs with one config and seed must differ in something else, such as their corpus, so they stay apart.
        settings += [{name: run} for name, run in runs.items()] if twins else [runs]
    return settings


def named_rows(settings: Sequence[Repeats], names: Sequence[str] | None) -> dict[str, Results]:
    """Return each setting's results under its name. By default that is its first run's `--name`, or else its folder."""
    if names is None:
        own = [next(iter(runs.values())).results.metrics.get("name") for runs in settings]
        pairs = zip(own, settings, strict=True)
        names = [name if name and own.count(name) == 1 else next(iter(runs)) for name, runs in pairs]
    require(len(names) == len(settings), f"--names has {len(names)} for {len(settings)} rows; part them by spaces")
    require(len(set(names)) == len(names), "two rows have the same name; give each its own with --names")
    return dict(map(_pooled, names, settings))


def _pooled(name: str, runs: Repeats) -> tuple[str, Results]:
    """Return a setting's results, and its name with the numbers of its folds and seeds."""
    if len(runs) == 1:
        return name, next(iter(runs.values())).results
    results = pool(_results(runs))
    counts = {"folds": len(runs) // results.seeds, "seeds": results.seeds}
    require(
        counts["folds"] == 1 or results.metrics["split"] == "test",
        "one fold's validation rooms are another's test rooms, so they are not pooled; to choose among "
        "settings, drop --split and give --choose",
    )
    return f"{name} ({', '.join(f'{count} {noun}' for noun, count in counts.items() if count > 1)})", results


def chosen_on_validation(settings: Sequence[Repeats], target: str) -> tuple[Results, dict[int | None, str]]:
    """Take for each fold the setting with the least error on that fold's own validation rooms, and pool their tests.

    Returns:
        The pooled results, and the first run of each fold's choice.
    """
    candidates = defaultdict(list)
    for runs in settings:
        for fold, seeds in by_fold(_results(runs)).items():
            if all(target in each.metrics and not each.is_of_another_tool for each in seeds.values()):
                error = sum(_validation_error(runs[name], target) for name in seeds) / len(seeds)
                candidates[fold].append((error, seeds))
    known = {each.name for runs in settings for run in runs.values() for each in run.results.targets}
    require(candidates, f"--choose: no trained run estimates {target}; the targets are {', '.join(sorted(known))}")
    best = {fold: min(candidates[fold], key=lambda each: each[0])[1] for fold in sorted(candidates, key=str)}
    results = pool({name: each for seeds in best.values() for name, each in seeds.items()}, only=target)
    metrics = results.metrics | {"architecture": "Each fold's best", "cost": {}}
    return Results(metrics, results.predictions), {fold: next(iter(seeds)) for fold, seeds in best.items()}


def _results(runs: Repeats) -> dict[str, Results]:
    return {name: run.results for name, run in runs.items()}


def _validation_error(run: Run, target: str) -> float:
    metrics, tested = find_scoring(run.folder, "val")[1].metrics, run.results.metrics
    if any(metrics.get(key) != tested.get(key) for key in ("clips_seen", "fold", "folds")):
        raise UserError(f"{run.folder}: `validate` and `test` scored different checkpoints or folds; run both alike")
    if not metrics.get(target):
        raise UserError(f"{run.folder}: no validation room has a label for {target}; choose by another target")
    return metrics[target]["mae"]


def _read_run(path: Path, split: str) -> Run:
    scoring, results = find_scoring(path, split)
    folder, metrics = scoring.resolve().parent, results.metrics
    config, checkpoint = _read_config(folder / CONFIG), metrics.get("checkpoint", "")
    setting = {k: value for k, value in config.items() if k not in MACHINE_KEYS + _REPEAT_KEYS and value is not None}
    # A model folder's scoring has no config of a training run, and so is known by its path.
    model = [metrics["architecture"], PureWindowsPath(checkpoint).name if config else checkpoint]
    repeat = [*map(config.get, _REPEAT_KEYS), metrics.get("fold")]
    return Run(folder, results, *(json.dumps(each, sort_keys=True, default=str) for each in ([model, setting], repeat)))


def _read_config(path: Path) -> dict[str, Any]:
    """Read a run's config, with the keys of its data and trainer dotted. It is empty if the run has none."""
    try:
        config = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError):
        return {}
    if not isinstance(config, dict):
        return {}
    for section in ("data", "trainer"):
        if isinstance(values := config.pop(section, None), Mapping):
            values = {**values, **values.get("init_args", {}), "init_args": None}
            config |= {f"{section}.{key}": value for key, value in values.items()}
    return config
