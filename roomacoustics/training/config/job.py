"""Building a model, a data module and a trainer from a command's configuration."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar

from roomacoustics.data.stream import StreamDataModule
from roomacoustics.errors import Interrupted, require
from roomacoustics.inference.folder import read_folder
from roomacoustics.networks.registry import is_ours
from roomacoustics.support.memory import keep_freed_memory
from roomacoustics.support.settings import to_plain
from roomacoustics.training import runs
from roomacoustics.training.callbacks import VALIDATION_LOSS, LossWatch, ReportValidations, SeedEachStep
from roomacoustics.training.config.cli import Configuration, as_usage_errors
from roomacoustics.training.config.origin import OPTIMISATION_KEYS, Origin
from roomacoustics.training.config.reading import dotted
from roomacoustics.training.hardware import best_precision
from roomacoustics.training.room import RoomModule
from roomacoustics.training.runs.checkpoints import AtomicCheckpointIO
from roomacoustics.training.runs.recorder import Recorder
from roomacoustics.training.runs.saving import KeepBestAndLast
from roomacoustics.training.runs.tracking import Tracking
from roomacoustics.training.task import TaskModule


class Job(Configuration):
    """The `model`, `datamodule` and `trainer` of one command. The functions of `training.commands` run it."""

    default_model = None
    model: TaskModule

    def instantiate_classes(self) -> None:
        self.config_init = self.parser.instantiate(self.config)
        self.model, self.datamodule = self.config_init.model, self.config_init.get("data") or self.classes["data"]()
        self.has_our_data = isinstance(self.datamodule, StreamDataModule)
        if self.has_our_data and self.config.get("data.root"):
            # A checkpoint must find its data from any working folder.
            self.config.data.root = str(Path(self.config.data.root).expanduser().absolute())
        self._hand_over_optimisation()
        if self.origin and self.origin.is_folder:
            self._start_from_folder(self.origin.path)
        elif self.origin:
            self._require_same_classes(self.origin)
        self.trainer = self.instantiate_trainer()

    @property
    def name(self) -> str | None:
        """What tables call the model: the `--name` that was given or, if a model folder is scored, that folder's."""
        is_folder = self.origin and self.origin.is_folder and not self.is_fit
        return self.config.name or (self.origin.path.resolve().name if self.origin and is_folder else None)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self.config_init.trainer
        precision = given.precision or best_precision(given.accelerator, training=self.is_fit)
        require(
            str(precision) in ("32", "32-true", "16", "16-mixed", "bf16", "bf16-mixed"),
            "trainer.precision must be 32-true, bf16-mixed or 16-mixed, since the features need float32",
        )
        require(given.accumulate_grad_batches > 0, "trainer.accumulate_grad_batches must be 1 or more")
        configs = [setting.config.stem for setting in self.settings if setting.config]
        name = self.name or (configs[0] if configs else type(self.model).__name__.lower())
        is_tracked = given.logger is not False and self.command != "predict"
        tracking = self.config_init.wandb if is_tracked else Tracking(mode="disabled")
        config = self.plain_config()
        self.recorder = Recorder(config, tracking, name, self._run_to_continue(config))
        callbacks = [self.recorder, *_as_list(given.callbacks)]
        if self.is_fit:
            self._require_known_monitor(has_own_callbacks=bool(given.callbacks))
            watch = LossWatch()
            callbacks += [SeedEachStep(), watch, ReportValidations()]
            if given.enable_checkpointing is not False and not given.fast_dev_run:
                callbacks.append(KeepBestAndLast(self.config_init.checkpoints, watch))
        elif self.command == "predict" or not self.has_our_data:
            kwargs |= {"devices": 1, "num_nodes": 1}  # Only numbered clips can be gathered from several processes.
        wants_bar = given.enable_progress_bar is not False and sys.stderr.isatty()
        return super().instantiate_trainer(
            callbacks=callbacks,
            logger=False if isinstance(given.logger, bool | None) else given.logger,
            enable_checkpointing=any(isinstance(callback, Checkpoint) for callback in callbacks),
            enable_progress_bar=wants_bar or any(isinstance(callback, ProgressBar) for callback in callbacks),
            plugins=[AtomicCheckpointIO(), *_as_list(given.plugins)],
            precision=precision,
            **kwargs,
        )

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Keep Lightning's progress off stdout, report a signal in one line, and close the W&B run."""
        failed = True
        if self.trainer.strategy.root_device.type == "cpu":
            keep_freed_memory()
        try:
            with contextlib.redirect_stdout(sys.stderr), as_usage_errors():
                yield
            failed = False
        except SystemExit as error:
            # Lightning exits with 0 after SIGTERM, which a scheduler would take for a finished run.
            number = signal.SIGTERM if self.trainer.received_sigterm else signal.SIGINT
            remedy = "; `roomacoustics fit --ckpt_path last` resumes from the last checkpoint" if self.is_fit else ""
            raise Interrupted(f"stopped by {number.name}{remedy}", number) from error
        finally:
            self.recorder.finish(failed)

    def _hand_over_optimisation(self) -> None:
        """Give the model `--optimizer` and `--lr_scheduler`, and refuse a setting that would then have no effect."""
        model = self.model
        model.make_optimizer, model.make_scheduler = (self.config_init[key] for key in OPTIMISATION_KEYS)
        if model.make_optimizer or model.make_scheduler:
            require(
                type(model).configure_optimizers is TaskModule.configure_optimizers,
                f"{type(model).__name__} has its own configure_optimizers, so drop --optimizer and --lr_scheduler",
            )
        typed = {setting.key for setting in self.settings if not setting.config}
        for name, instead in (("learning_rate", "lr"), ("weight_decay", "weight_decay")):
            is_ignored = model.make_optimizer and f"model.{name}" in typed
            require(not is_ignored, f"--model.{name} has no effect beside --optimizer; give --optimizer.{instead}")
        require(not (model.make_optimizer and "model.muon" in typed), "give either --model.muon or --optimizer")

    def _require_same_classes(self, origin: Origin) -> None:
        """Refuse other objects, optimisers or schedulers than a checkpoint's. Loading its weights would not notice."""
        values = dotted(self.plain_config())
        for key, described in origin.objects.items():
            is_kept = values.get(key) == described
            require(is_kept, f"{key} was trained as {described}; give the run's config.yaml as --config")
        for key in OPTIMISATION_KEYS if self.is_fit else ():
            is_kept = values[key] == origin.values.get(key)
            require(is_kept, f"--{key} differs from the checkpoint's; `export` it and start anew with --init_from")

    def _start_from_folder(self, folder: Path) -> None:
        assert isinstance(self.model, RoomModule)
        stored, weights = read_folder(folder)
        self.model.require_settings(stored.settings, self.model.settings_outside_folder, folder)
        if not self.is_fit:
            names = [target.name for target in stored.targets]
            require(self.model.output_names == names, f"{folder} estimates {names}; drop model.targets")
            self.model.clips_seen = stored.clips_seen
        self.model.start_from(stored, weights)

    def _require_known_monitor(self, has_own_callbacks: bool) -> None:
        """Refuse a mistyped monitor now and not after an epoch, unless the user's own code might log it."""
        logged = [VALIDATION_LOSS, *(f"val/{name.replace('.', '/')}" for name in self.model.score_names)]
        monitor = self.config.checkpoints.monitor
        if monitor and is_ours(type(self.model)) and not has_own_callbacks:
            require(monitor in logged, f"checkpoints.monitor is '{monitor}', but must be one of {', '.join(logged)}")

    def _run_to_continue(self, config: dict[str, Any]) -> Path | None:
        """Give the checkpoint's run folder if this job may write there. Otherwise it starts a new one."""
        run = runs.run_of(self.checkpoint) if self.checkpoint else None
        if not run or run.parent.resolve() != Path(self.config.trainer.default_root_dir or "").resolve():
            return None
        assert self.origin
        # Training overwrites the folder's checkpoints, so it must go on from the last, with comparable scores.
        now, before = dotted(config), dotted(to_plain(self.parser.get_defaults().as_dict())) | self.origin.values
        names = getattr(self.datamodule, "validation_settings", config["data"].get("init_args", config["data"]))
        keys = ["checkpoints.monitor", "checkpoints.mode", *(f"data.{name}" for name in names if name != "workers")]
        goes_on = self.origin.path.name == runs.LAST.name and all(now.get(key) == before.get(key) for key in keys)
        return run if goes_on or not self.is_fit else None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
