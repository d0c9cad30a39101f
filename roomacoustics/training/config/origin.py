"""The checkpoint or model folder that a job starts from, and the settings that it brings.

Nothing that is stored is ever imported. A class of the user's own is only compared by name with the one that
they give, and a stored value reaches the parser only if it is plain data for its setting.
"""

import pkgutil
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lightning import Trainer

from roomacoustics.errors import UserError, require
from roomacoustics.inference.config import is_model_folder
from roomacoustics.inference.folder import read_folder
from roomacoustics.inference.shipped import SHIPPED, shipped_hint
from roomacoustics.support.settings import is_data, names_an_object, setting_types
from roomacoustics.training import runs
from roomacoustics.training.config.reading import Setting, dotted, last_value
from roomacoustics.training.runs import checkpoints
from roomacoustics.training.runs.saving import Checkpointing
from roomacoustics.training.runs.tracking import Tracking

OPTIMISATION_KEYS = ("optimizer", "lr_scheduler")
_TORCHS_OWN = re.compile(r"torch\.optim\.(lr_scheduler\.)?[A-Z]\w*|lightning\.pytorch\.cli\.ReduceLROnPlateau")
# Someone else's checkpoint must not send results to their team, or switch on uploads of audio.
_TRACKING_KEYS = ("wandb.project", "wandb.group", "wandb.name", "wandb.tags")
# A resumed run keeps these parts of its recipe. Settings of the machine, and those that name a class, stay behind.
_RECIPE_TRAINER_KEYS = (
    *("max_epochs", "max_steps", "max_time", "min_epochs", "min_steps"),
    *("accumulate_grad_batches", "gradient_clip_algorithm", "gradient_clip_val", "precision", "deterministic"),
    *("check_val_every_n_epoch", "val_check_interval", "log_every_n_steps"),
    *("limit_train_batches", "limit_val_batches", "overfit_batches"),
)


@dataclass(frozen=True)
class Origin:
    """A checkpoint, or the folder of a room model."""

    path: Path
    is_folder: bool
    architecture: str
    values: dict[str, Any] = field(repr=False)
    """The settings that it brings, under their dotted keys."""
    data_class: str | None = None
    objects: dict[str, Any] = field(default_factory=dict)
    """The model's settings that were objects, as the run's config described them. They are only ever compared."""

    @property
    def shown_path(self) -> str:
        """Its path, with "./" before a user's own folder that would otherwise pass for a shipped model."""
        return f"./{self.path}" if str(self.path) in SHIPPED and self.path.exists() else str(self.path)

    def safe_settings(
        self, classes: Mapping[str, type], known: Sequence[str], given: Sequence[Setting]
    ) -> list[Setting]:
        """List those of its settings whose keys are `known` for these classes of `model` and `data`.

        One that is not plain data is refused, unless the user has `given` its key anew.
        """
        classes = {**classes, "trainer": Trainer, "checkpoints": Checkpointing, "wandb": Tracking}
        hints = {"name": str} | {
            f"{section}.{name}": hint for section, cls in classes.items() for name, hint in setting_types(cls).items()
        }
        safe = []
        for key, value in self.values.items():
            if key not in known or names_an_object(value):  # The user has to give an object again.
                continue
            if _is_safe(key, value, hints.get(key, object)):
                safe.append(Setting(key, value, self.path))
            elif not any(f"{each.key}.".startswith(f"{key}.") for each in given):
                raise UserError(
                    f"{self.path}: its {key} may name code to run, so it is not loaded; if the run is yours, give "
                    f"--{key} again, or its config.yaml as --config"
                )
        return safe


def find_origin(settings: Sequence[Setting], is_fit: bool) -> Origin | None:
    """Find what `ckpt_path` or `init_from` means. Without either, a job that does not train takes the newest run."""
    name, start = last_value(settings, "ckpt_path"), last_value(settings, "init_from")
    if is_fit and name is None:
        return None if start is None else _folder_origin(str(start))
    if name is None:
        _refuse_misplaced_model(settings)
    # A run's config.yaml selects that run for scoring.
    own_runs = [each.config.parent for each in settings if each.config and runs.is_run(each.config.parent)]
    if own_runs and name is None:
        name = own_runs[-1]
    root = last_value(settings, "trainer.default_root_dir") or runs.DEFAULT_ROOT
    # A `Path` would drop the "./" that tells a folder from a shipped model.
    typed = str(root if name in (None, "best", "last") else name)
    if is_model_folder(typed):
        require(not is_fit, f"{typed}: a model folder cannot be resumed; give it as --init_from")
        return _folder_origin(typed)
    path = Path(typed)
    try:
        if path.is_dir() or name in (None, "best", "last"):
            path = runs.checkpoint_in(path, wants_last=name == "last" or (is_fit and name != "best"))
        return _checkpoint_origin(path, is_fit)
    except UserError as error:
        raise UserError(f"{error}{'' if is_fit else shipped_hint(Path(typed))}") from error


def _refuse_misplaced_model(settings: Sequence[Setting]) -> None:
    """Refuse the flags by which `fit` and `estimate` take a trained model, since the newest run would be used."""
    for each in settings:
        names_model = each.key == "init_from" or (each.key == "model.class_path" and each.text in SHIPPED)
        require(each.config or not names_model, f"give a trained model as --ckpt_path {each.text}")


def _folder_origin(name: str) -> Origin:
    stored, _ = read_folder(name)
    model = {**stored.settings, "targets": [target.name for target in stored.targets]}
    return Origin(
        Path(name), True, stored.architecture, dotted({"model": model, "data": {"clip_s": stored.windowing.window_s}})
    )


def _checkpoint_origin(path: Path, is_fit: bool) -> Origin:
    checkpoint = checkpoints.read_checkpoint(path)
    header = checkpoint[checkpoints.KEY]
    # A checkpoint from a plain Trainer has no config, but it has the data module's settings.
    config = {"data": header["data"]["settings"], **header.get("config", {})}
    stored = dotted({**config, "model": checkpoint["hyper_parameters"]})
    values = {key: value for key, value in stored.items() if _is_brought(key, value, is_fit)}
    if run := runs.run_of(path):
        values["trainer.default_root_dir"] = str(run.parent)
    described = dotted({"model": config.get("model", {})})
    objects = {key: each for key, each in described.items() if names_an_object(values.get(key))}
    return Origin(path, False, str(header["architecture"]), values, header["data"]["class_name"], objects)


def _is_brought(key: str, value: Any, is_fit: bool) -> bool:
    """Tell whether a checkpoint's setting applies to a job that starts from it."""
    section, _, name = key.partition(".")
    if section == "wandb":
        return key in _TRACKING_KEYS or (name == "mode" and value in ("offline", "disabled"))
    if key in OPTIMISATION_KEYS or (section == "trainer" and name in _RECIPE_TRAINER_KEYS):
        return is_fit
    return section in ("name", "seed_everything", "model", "data", "checkpoints") and key != "data.workers"


def _is_safe(key: str, value: Any, hint: Any) -> bool:
    if key not in OPTIMISATION_KEYS or value is None:
        return is_data(value, hint)
    # torch's own optimisers and schedulers are a fixed set that is imported already.
    if not isinstance(value, Mapping) or not _TORCHS_OWN.fullmatch(str(value.get("class_path"))):
        return False
    hints = setting_types(pkgutil.resolve_name(value["class_path"]))
    return all(is_data(each, hints.get(name, object)) for name, each in value.get("init_args", {}).items())
