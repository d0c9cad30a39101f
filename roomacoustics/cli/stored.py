"""Which checkpoint a command means, and the settings that it brings, so that `--ckpt_path` alone is enough."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from roomacoustics.cli.configs import Config
from roomacoustics.cli.tasks import ARCHITECTURES
from roomacoustics.errors import UserError
from roomacoustics.inference.folder import is_model_folder
from roomacoustics.training import checkpoints, runs

# Settings of the recipe. Those of the machine (devices, workers) and those that can name a class stay behind.
_RECIPE_TRAINER_KEYS = (
    "accumulate_grad_batches",
    "check_val_every_n_epoch",
    "deterministic",
    "gradient_clip_algorithm",
    "gradient_clip_val",
    "limit_train_batches",
    "limit_val_batches",
    "log_every_n_steps",
    "max_epochs",
    "max_steps",
    "max_time",
    "min_epochs",
    "min_steps",
    "overfit_batches",
    "precision",
    "val_check_interval",
)
_TEXT_KEYS = {
    "backbone",
    "deterministic",
    "gradient_clip_algorithm",
    "group",
    "kind",
    "manifest",
    "max_time",
    "mode",
    "noises",
    "precision",
    "project",
    "root",
    "schedule",
    "scored_sound",
    "val_check_interval",
    "variant",
}


def find_checkpoint(arguments: Sequence[str], configs: Sequence[Config], resuming: bool) -> Path | None:
    """Or a model folder. Needed before the real parse, since the checkpoint supplies its defaults."""
    peek = argparse.ArgumentParser("roomacoustics", add_help=False, allow_abbrev=False)
    peek.add_argument("--ckpt_path")
    peek.add_argument("--trainer.default_root_dir", dest="root", default=runs.DEFAULT_ROOT)
    for config in configs:
        settings, folder = config.settings, config.path.parent
        trainer = settings["trainer"] if isinstance(settings.get("trainer"), dict) else {}
        # Scoring with a run's own config means that run.
        own_run = folder if not resuming and runs.is_run(folder) else None
        found = {"ckpt_path": settings.get("ckpt_path") or own_run, "root": trainer.get("default_root_dir")}
        peek.set_defaults(**{key: str(value) for key, value in found.items() if value})
    given, _ = peek.parse_known_args(arguments)
    if resuming and given.ckpt_path in (None, "null"):
        return None
    folder = Path(given.root if given.ckpt_path in (None, "null", "best", "last") else given.ckpt_path)
    if folder != Path(given.root) and (not folder.is_dir() or is_model_folder(folder)):
        return folder
    run = folder if runs.is_run(folder) else runs.newest_run(folder)
    wants_last = given.ckpt_path == "last" or (resuming and given.ckpt_path != "best")
    return run / runs.LAST if wants_last else runs.best_checkpoint(run)


def stored_settings(path: Path, resuming: bool) -> dict[str, Any]:
    """A partial config. It names no class but one of `ARCHITECTURES`, so parsing it imports nothing."""
    checkpoint = checkpoints.read_checkpoint(path)
    header = checkpoint[checkpoints.KEY]
    config = header.get("config", {})
    settings = {key: config[key] for key in ("seed_everything", "data", "checkpoints") if key in config}
    settings["data"] = {**settings.get("data", {}), "workers": None}
    # Someone else's checkpoint must not send results to their team, or switch on uploads of audio.
    settings["wandb"] = {key: value for key, value in config.get("wandb", {}).items() if _is_safe(key, value)}
    if resuming:
        trainer = config.get("trainer", {})
        settings["trainer"] = {key: trainer[key] for key in _RECIPE_TRAINER_KEYS if key in trainer}
    _refuse_classes(path, settings)
    if model := model_settings(path, header["architecture"], checkpoint["hyper_parameters"]):
        settings["model"] = model
    if run := runs.run_of(path):
        settings.setdefault("trainer", {})["default_root_dir"] = str(run.parent)
    return settings


def model_settings(source: object, architecture: str, init_args: Mapping[str, Any]) -> dict[str, Any] | None:
    """A config's `model` section. None for a class of the user's own, which their config must name."""
    _refuse_classes(source, init_args)
    if module := ARCHITECTURES.get(architecture):
        return {"class_path": f"{module.__module__}.{module.__name__}", "init_args": dict(init_args)}
    return None


def _refuse_classes(source: object, settings: Mapping[str, Any]) -> None:
    if _may_name_a_class(settings):
        raise UserError(f"{source}: its settings may name code to run, so it is not loaded")


def _is_safe(key: str, value: Any) -> bool:
    return key in ("project", "group") or (key == "mode" and value in ("offline", "disabled"))


def _may_name_a_class(value: Any, key: str = "") -> bool:
    """The parser takes any text in the place of a group of settings for a class or a file to load."""
    if isinstance(value, Mapping):
        return any(_may_name_a_class(item, name) for name, item in value.items())
    if isinstance(value, list | tuple):
        return any(_may_name_a_class(item, key) for item in value)
    return isinstance(value, str) and (key not in _TEXT_KEYS or "class_path" in value)
