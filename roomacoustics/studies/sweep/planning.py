"""Turning a sweep's design into `fit`'s settings. Each point is built as a job, so that none is refused later."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from roomacoustics.errors import UsageError, UserError, require
from roomacoustics.evaluation.repeats import MACHINE_KEYS
from roomacoustics.inference.config import WEIGHTS
from roomacoustics.inference.shipped import locate_folder
from roomacoustics.studies.sweep.design import CONFIG, Design, Point
from roomacoustics.studies.sweep.trials import Candidate
from roomacoustics.support.files import digest, hash_file
from roomacoustics.training.config.cli import Command
from roomacoustics.training.config.job import Job
from roomacoustics.training.config.reading import Config, Setting, as_settings, find_config, last_value
from roomacoustics.training.runs import DEFAULT_ROOT

# Stored trials were named before these existed, so each counts only when it differs from this default.
_LATER_DEFAULTS = {
    **dict.fromkeys(["echo_share", "masked_share", "nsnet2_share", "hard_noise_share", "padded_share"], 0),
    **dict.fromkeys(["typical_volumes", "snr_while_talking"], False),
    **{"longest_pause": 0.75, "small_collection_weight": 1, "scored_condition": "plain"},
}


class SweepPlan:
    """The distinct settings that a sweep's points come to.

    Args:
        design: The sweep.
        folder: The folder of its file, where its configs may lie too.
        overlays: Further configs, which apply after the sweep's base.
        overrides: Settings that apply after every config.
        checkpoint: A trained model to score, in place of training.
    """

    def __init__(
        self,
        design: Design,
        folder: Path,
        overlays: Sequence[Config],
        overrides: Sequence[Setting],
        checkpoint: str | None,
    ) -> None:
        self.design, self.folder, self.overlays, self.overrides = design, folder, overlays, overrides
        self.command: Command = "validate" if checkpoint else "fit"
        # Without these, the trials would land in the folder and the W&B group of the checkpoint's own run.
        start = {"trainer.default_root_dir": DEFAULT_ROOT, "wandb.group": None, "ckpt_path": checkpoint}
        self.start = as_settings(start) if checkpoint else []
        self.base = base = self._build(self._settings(Point()))
        self.checkpoint_hash = _hash_weights(base)
        if base.checkpoint:
            # The path is fixed now, because a newer run may have appeared by the time that a trial starts.
            self.start[-1] = Setting("ckpt_path", str(base.checkpoint.absolute()))
        # A trained model may lack some of the scores that the sweep file lists. Those are left out.
        asked = design.scores or base.model.score_names[:1]
        self.scores = [name for name in asked if name in base.model.score_names or not checkpoint] or asked
        for repeat in filter(None, design.repeats):
            self._build([*self._settings(Point()), *as_settings(repeat)]).datamodule.check_sources()

    @property
    def summary(self) -> str:
        start = [str(self.base.origin.path)] if self.start and self.base.origin else self.design.base
        flags = [setting.flag for setting in (*as_settings(self.design.settings), *self.overrides)]
        given = " ".join([*start, *(overlay.path.name for overlay in self.overlays), *flags])
        return f"The base is {given}, through {self.base.datamodule.chain}."

    def candidates(self) -> list[Candidate]:
        found: dict[str, Candidate] = {}
        for point in self.design.points():
            with blaming(point.title):
                candidate = self._candidate(point)
            found.setdefault(candidate.identity, candidate).points.append(point)
        return list(found.values())

    def _candidate(self, point: Point) -> Candidate:
        job = self._build(settings := self._settings(point))
        names, data = job.model.score_names, job.datamodule
        require(self.scores[0] in names, f"its model has no score '{self.scores[0]}', only {', '.join(names)}")
        for name in self.scores:
            require(name in names + self.base.model.score_names, f"no score '{name}', only {', '.join(names)}")
        weights = self.checkpoint_hash if self.start else _hash_weights(job)
        identity = digest([_decisive_settings(job.plain_config()), data.check_sources(), weights])
        return Candidate([], settings, identity, data.clip_s, data.chain.bit_rate)

    def _settings(self, point: Point) -> list[Setting]:
        """List a point's settings, of which each overrides those before it."""
        keys = dict(point.overrides)
        settings = [*self.start, *(each for name in self.design.base for each in self._find(name).settings)]
        settings += as_settings({"trainer.devices": 1, **self.design.settings})
        settings += [each for overlay in self.overlays for each in overlay.settings]
        for own in (self._find(name).settings for name in keys.pop(CONFIG, [])):
            # A config that names its model must not inherit the settings of the base's.
            if last_value(own, "model.class_path"):
                settings = [each for each in settings if each.section != "model"]
            settings += own
        return [*settings, *self.overrides, *as_settings(keys)]

    def _find(self, name: str) -> Config:
        is_beside = (self.folder / name).is_file() and not Path(name).is_file()
        return find_config(str(self.folder / name) if is_beside else name)

    def _build(self, settings: Sequence[Setting]) -> Job:
        job = Job(self.command, settings)
        require(job.trainer.world_size == 1, "a trial takes one device; spread the trials with --shard")
        require(job.has_our_data, "a sweep needs one of our data modules, or a subclass")
        if not self.start:
            require(not job.checkpoint, "a trial cannot resume from ckpt_path; start it with init_from")
            require(job.trainer.checkpoint_callbacks, "a trial is scored from its checkpoint, so it must save one")
        return job


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Put the name of a file or a point before any complaint."""
    try:
        yield
    except UserError as error:
        raise (UsageError if isinstance(error, UsageError) else UserError)(f"{culprit}: {error}") from error


def _hash_weights(job: Job) -> str:
    if not job.origin:
        return ""
    return hash_file(locate_folder(job.origin.path) / WEIGHTS if job.origin.is_folder else job.origin.path)


def _decisive_settings(config: dict[str, Any]) -> object:
    """Give the part of a config that a trial's scores depend on, in a form that stays the same between versions."""
    # A sweep may go on with other values of these. A trial takes one device, and data and weights count by content.
    for key in (*MACHINE_KEYS, "trainer.devices", "init_from"):
        section, _, name = key.rpartition(".")
        (config[section].get("init_args", config[section]) if section else config).pop(name, None)
    # Compiling changes no score either. Stored trials were named when only the paper's models had that setting.
    model = config["model"]["init_args"]
    model["compile"] = False if "joint" in model else None
    return _without_idle(config)


def _without_idle(settings: object) -> object:
    """Drop the keys at null or at a later default, so that an option which a later version adds repeats no trial."""
    if not isinstance(settings, dict):
        return settings
    given = sorted((key, value) for key, value in settings.items() if value not in (None, _LATER_DEFAULTS.get(key)))
    return {key: _without_idle(value) for key, value in given}
