"""LightningCLI, set up for `fit`, `validate` and `test`."""

import contextlib
import logging
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import disable_possible_user_warnings
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from roomacoustics.cli.configs import early_model_setting, explain, packaged_configs, resolve_configs
from roomacoustics.cli.fine_tuning import Start, find_start
from roomacoustics.cli.parsing import ParseError, Parser
from roomacoustics.cli.stored import find_checkpoint, stored_settings
from roomacoustics.cli.tasks import ARCHITECTURES, find_task
from roomacoustics.data.chain import Chain
from roomacoustics.data.stream import StreamDataModule
from roomacoustics.errors import Interrupted, UsageError, require
from roomacoustics.inference.folder import is_model_folder
from roomacoustics.memory import keep_freed_memory
from roomacoustics.training import runs
from roomacoustics.training.base import RoomModule
from roomacoustics.training.callbacks import LossWatch, ReportValidations, SeedEachStep
from roomacoustics.training.checkpoints import AtomicCheckpointIO
from roomacoustics.training.hardware import best_precision
from roomacoustics.training.recording import Recorder
from roomacoustics.training.saving import Checkpointing, KeepBestAndLast
from roomacoustics.training.task import TaskModule
from roomacoustics.training.tracking import Tracking

_TRAINER_DEFAULTS = {
    "default_root_dir": runs.DEFAULT_ROOT,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
}


class TrainingCLI(LightningCLI):
    """Builds `model`, `datamodule` and `trainer` from, in rising order: the checkpoint, configs and flags.

    LightningCLI's own subcommands let a checkpoint override the flags and import the classes that it names,
    so each command here is a parser of its own and calls the trainer itself.
    """

    model: TaskModule
    datamodule: StreamDataModule

    def __init__(self, command: str, arguments: Sequence[str]) -> None:
        self.command, self.is_fit = command, command == "fit"
        arguments, self.configs = resolve_configs(arguments)
        _quieten()
        wants_help = {"-h", "--help", "--model.help"} & set(arguments)
        self.source = None if wants_help else find_checkpoint(arguments, self.configs, resuming=self.is_fit)
        """The checkpoint or the model folder that `--ckpt_path` means."""
        folder = str(self.source) if self.source and is_model_folder(self.source) else None
        require(not (folder and self.is_fit), f"{folder}: a model folder cannot be resumed; give it as --init_from")
        self.checkpoint = None if folder else self.source
        if self.is_fit and not self.source and not wants_help:
            folder = find_start(arguments, self.configs)
        self.start = Start(folder) if folder else None
        self.stored = self.start.settings() if self.start else {}
        if self.checkpoint:
            self.stored = stored_settings(self.checkpoint, resuming=self.is_fit)
        task = find_task(self.stored, arguments, self.configs)
        try:
            super().__init__(
                task,
                task.data_class,
                save_config_callback=None,
                trainer_defaults=_TRAINER_DEFAULTS,
                seed_everything_default=0,
                parser_class=Parser,
                parser_kwargs={
                    "prog": f"roomacoustics {command}",
                    "description": f"Models: {', '.join(ARCHITECTURES)}. Configs: {', '.join(packaged_configs())}.",
                },
                subclass_mode_model=True,
                args=["--config", yaml.safe_dump(self.stored)] * bool(self.stored) + arguments,
                run=False,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
        except ParseError as error:
            # Until a room model is named, the parser knows none of its settings.
            is_open = task is RoomModule and not self.stored.get("model")
            if is_open and (early := early_model_setting(arguments, self.configs)):
                raise UsageError(f"{early}: give it after the --config that names the model") from error
            raise UsageError(explain(str(error), self.configs, arguments)) from error
        except (MisconfigurationException, ValueError) as error:
            raise _own_error_within(error) or UsageError(str(error)) from error
        if self.start:
            self.start.apply(self.model, self.datamodule)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--checkpoints", type=Checkpointing, default=Checkpointing())
        parser.add_argument("--wandb", type=Tracking, default=Tracking())
        purpose = (
            "resume from (a run folder means its last)"
            if self.is_fit
            else "score (by default the best), or a model folder"
        )
        parser.add_argument("--ckpt_path", type=str | None, help=f"The checkpoint or run folder to {purpose}.")
        if self.is_fit:
            purpose = "A model folder, or `bundled`, whose weights a new run starts from."
            parser.add_argument("--init_from", type=str | None, help=purpose)
        else:
            parser.add_argument("--json", action="store_true", help="Print metrics.json in place of the tables.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.config = parser.parse_args(args)
        if self.config.data.root is not None:
            # So that the checkpoint finds its corpus from any working folder.
            self.config.data.root = str(Path(self.config.data.root).expanduser().absolute())

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self.config_init.trainer
        precision = given.precision or best_precision(given.accelerator, training=self.is_fit)
        require(
            str(precision) in ("32", "32-true", "16", "16-mixed", "bf16", "bf16-mixed"),
            "trainer.precision must be 32-true, bf16-mixed or 16-mixed, since the features need float32",
        )
        require(given.accumulate_grad_batches > 0, "trainer.accumulate_grad_batches must be 1 or more")
        name = self.configs[0].path.stem if self.configs else type(self.model).__name__.lower()
        tracking = self.config_init.wandb if given.logger is not False else Tracking(mode="disabled")
        config = self.plain_config()
        self.recorder = Recorder(self.datamodule, config, tracking, name, self._run_to_continue(config["data"]))
        callbacks = [self.recorder, *_as_list(given.callbacks)]
        if self.is_fit:
            watch = LossWatch(self.datamodule)
            callbacks += [SeedEachStep(self.datamodule), watch, ReportValidations(self.datamodule)]
            if given.enable_checkpointing is not False and not given.fast_dev_run:
                callbacks.append(KeepBestAndLast(self.config_init.checkpoints, watch))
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
        """Keep Lightning's progress off stdout, put its exits in our terms, and close the W&B run."""
        failed = True
        if self.trainer.strategy.root_device.type == "cpu":
            keep_freed_memory()
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
            failed = False
        except SystemExit as error:
            # Lightning exits with 0 after SIGTERM, which a scheduler would take for a finished run.
            number = signal.SIGTERM if self.trainer.received_sigterm else signal.SIGINT
            remedy = "; `roomacoustics fit --ckpt_path last` resumes from the last checkpoint" * self.is_fit
            raise Interrupted(f"stopped by {number.name}{remedy}", number) from error
        except (MisconfigurationException, ValueError, RuntimeError) as error:
            if isinstance(error, MisconfigurationException) or _is_lightnings_complaint(error):
                raise UsageError(str(error)) from error
            raise
        finally:
            self.recorder.finish(failed)

    def _run_to_continue(self, data: dict[str, Any]) -> Path | None:
        run = runs.run_of(self.checkpoint) if self.checkpoint else None
        if not self.checkpoint or not run:
            return None
        if run.parent.resolve() != Path(self.config.trainer.default_root_dir or "").resolve():
            return None
        if not self.is_fit:
            return run
        # Training overwrites the folder's checkpoints, so it must go on from the last, with comparable losses.
        stored = {"scored_sound": "speech", "chain": asdict(Chain()), **self.stored["data"]}  # Older ones lack these.
        validates_alike = all(data[key] == stored.get(key) for key in self.datamodule.validation_settings)
        return run if self.checkpoint.name == runs.LAST.name and validates_alike else None

    def plain_config(self) -> dict[str, Any]:
        config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        left_out = ("ckpt_path", "json") if self.start else ("ckpt_path", "json", "init_from")
        return {key: value for key, value in config.items() if key not in left_out}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _is_lightnings_complaint(error: Exception) -> bool:
    """Lightning refuses settings with errors of several ordinary kinds, and quotes the setting in backticks."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals.get("__name__", "").startswith("lightning.") and "`" in str(error)


def _own_error_within(error: BaseException | None) -> UsageError | None:
    """The parser wraps whatever a constructor raises."""
    while error and not isinstance(error, UsageError):
        error = error.__cause__ or error.__context__
    return error if isinstance(error, UsageError) else None


def _quieten() -> None:
    """Lightning's hints and advertisements would bury our own messages."""
    disable_possible_user_warnings()
    warnings.filterwarnings("ignore", "LightningCLI's args parameter")
    warnings.filterwarnings("ignore", ".*isinstance.treespec, LeafSpec")
    warnings.filterwarnings("ignore", "Be aware that when using `ckpt_path`, callbacks")
    warnings.filterwarnings("ignore", ".*all_gather", FutureWarning)
    for package in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(package).setLevel(logging.WARNING)
