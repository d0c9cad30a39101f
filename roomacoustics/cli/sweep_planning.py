"""From a sweep's design to `fit`'s arguments. Each setting meets `fit`'s own parser, so that none is refused later."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from roomacoustics.cli.configs import Config, find_config
from roomacoustics.cli.lightning import TrainingCLI
from roomacoustics.errors import UsageError, UserError, require
from roomacoustics.files import digest, hash_file
from roomacoustics.inference.folder import locate_folder
from roomacoustics.inference.store import WEIGHTS
from roomacoustics.studies.sweep.design import CONFIG, Design, Point, as_flags
from roomacoustics.studies.sweep.trials import Setting
from roomacoustics.training.runs import DEFAULT_ROOT

# Settings that change no score, so that a sweep may go on with others. Data and weights count by their content.
_MACHINE_KEYS = {
    "data": ("root", "workers"),
    "trainer": ("accelerator", "default_root_dir", "devices", "enable_progress_bar", "logger"),
}


class Planner:
    """
    Args:
        design: The sweep.
        folder: That of its file, where its configs may lie too.
        overlays: The command line's further configs.
        flags: Its options for `fit`.
        checkpoint: A trained model to score, in place of training.
    """

    def __init__(
        self, design: Design, folder: Path, overlays: Sequence[str], flags: Sequence[str], checkpoint: str | None
    ) -> None:
        self.design, self.folder, self.overlays, self.flags = design, folder, overlays, flags
        self.command = "validate" if checkpoint else "fit"
        # A checkpoint would bring the place and the group of its own run.
        own_place = [f"--trainer.default_root_dir={DEFAULT_ROOT}", "--wandb.group=null"]
        self.start = [*own_place, f"--ckpt_path={checkpoint}"] if checkpoint else []
        self.base = base = self._build(self._arguments(Point()))
        self.checkpoint_hash = _hash_weights(base)
        if base.checkpoint:
            self.start[-1] = f"--ckpt_path={base.checkpoint.absolute()}"  # The newest run may be another by then.
        # A trained model need not give all that the sweep's own would.
        asked = design.scores or base.model.score_names[:1]
        self.scores = [name for name in asked if name in base.model.score_names or not checkpoint] or asked
        for repeat in filter(None, design.repeats):
            self._build([*self._arguments(Point()), *as_flags(repeat)]).datamodule.check_sources()

    @property
    def summary(self) -> str:
        start = [str(self.base.source)] if self.base.source else self.design.base
        given = " ".join([*start, *as_flags(self.design.settings), *self.overlays, *self.flags])
        return f"The base is {given}, through {self.base.datamodule.chain}."

    def settings(self) -> list[Setting]:
        settings: dict[str, Setting] = {}
        for point in self.design.points():
            with blaming(point.title):
                setting = self._setting(point)
            settings.setdefault(setting.identity, setting).points.append(point)
        return list(settings.values())

    def _setting(self, point: Point) -> Setting:
        cli = self._build(arguments := self._arguments(point))
        names = cli.model.score_names
        require(self.scores[0] in names, f"its model has no score '{self.scores[0]}', only {', '.join(names)}")
        for name in self.scores:
            require(name in names + self.base.model.score_names, f"no score '{name}', only {', '.join(names)}")
        config, data = cli.plain_config(), cli.datamodule
        scoring = as_flags({key: config[key] for key in ("trainer", "wandb")})
        scoring += as_flags({f"data.{key}": config["data"][key] for key in _MACHINE_KEYS["data"]})
        decisive = {key: value for key, value in config.items() if key not in ("wandb", "init_from")}
        for section, keys in _MACHINE_KEYS.items():
            decisive[section] = {key: value for key, value in config[section].items() if key not in keys}
        weights = self.checkpoint_hash if self.start else _hash_weights(cli)
        # Without the keys at null, so that an option which a later version adds repeats no trial.
        identity = digest([_without_nulls(decisive), data.check_sources(), weights])
        return Setting([], arguments, arguments if self.start else scoring, identity, data.clip_s, data.chain.bit_rate)

    def _arguments(self, point: Point) -> list[str]:
        """Each overrides those before it."""
        keys = dict(point.overrides)
        own = [self._find(name) for name in keys.pop(CONFIG, [])]
        return [
            *self.start,
            *(f"--config={self._find(name).path}" for name in self.design.base),
            *as_flags({"trainer.devices": 1, **self.design.settings}),
            *(f"--config={name}" for name in self.overlays),
            *(argument for config in own for argument in (*_fresh_model(config), f"--config={config.path}")),
            *self.flags,
            *as_flags(keys),
        ]

    def _find(self, name: str) -> Config:
        is_beside = (self.folder / name).is_file() and not Path(name).is_file()
        return find_config(str(self.folder / name) if is_beside else name)

    def _build(self, arguments: Sequence[str]) -> TrainingCLI:
        cli = TrainingCLI(self.command, arguments)
        require(cli.trainer.world_size == 1, "a trial takes one device; spread the trials with --shard")
        if not self.start:
            require(not cli.checkpoint, "a trial cannot resume from ckpt_path; start it with init_from")
            require(cli.trainer.checkpoint_callbacks, "a trial is scored from its checkpoint, so it must save one")
        return cli


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise (UsageError if isinstance(error, UsageError) else UserError)(f"{culprit}: {error}") from error


def _hash_weights(cli: TrainingCLI) -> str:
    path = locate_folder(cli.start.folder) / WEIGHTS if cli.start else cli.checkpoint
    return hash_file(path) if path else ""


def _fresh_model(config: Config) -> list[str]:
    """A config that names its model must not inherit the settings of the base's."""
    model = config.settings.get("model")
    if not isinstance(model, dict) or "class_path" not in model:
        return []
    return as_flags({"model": {"class_path": model["class_path"], "prior_init_args": "discard"}})


def _without_nulls(settings: object) -> object:
    if not isinstance(settings, dict):
        return settings
    return {key: _without_nulls(value) for key, value in sorted(settings.items()) if value is not None}
