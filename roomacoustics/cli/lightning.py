"""LightningCLI, set up for `fit`, `validate` and `test`."""

import argparse
import contextlib
import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import disable_possible_user_warnings
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from roomacoustics.cli.configs import explain, packaged_configs, resolve_configs
from roomacoustics.cli.parsing import ParseError, Parser
from roomacoustics.cli.stored import stored_settings
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import UsageError
from roomacoustics.training import runs
from roomacoustics.training.architectures import ARCHITECTURES
from roomacoustics.training.base import RoomModule
from roomacoustics.training.callbacks import (
    Checkpointing,
    KeepBestAndLast,
    LossWatch,
    ReportValidations,
    SeedEachStep,
)
from roomacoustics.training.checkpoints import AtomicCheckpointIO
from roomacoustics.training.hardware import best_precision, keep_freed_memory
from roomacoustics.training.recording import Recorder
from roomacoustics.training.tracking import Tracking

DEFAULT_ROOT = "runs"
_TRAINER_DEFAULTS = {
    "default_root_dir": DEFAULT_ROOT,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
}


class RoomCLI(LightningCLI):
    """Builds `model`, `datamodule` and `trainer` from, in rising order: the checkpoint, configs and flags.

    LightningCLI's own subcommands let a checkpoint override the flags and import the classes that it names,
    so each command here is a parser of its own and calls the trainer itself.
    """

    model: RoomModule
    datamodule: RoomDataModule

    def __init__(self, command: str, arguments: Sequence[str]) -> None:
        self.command = command
        self.is_fit = command == "fit"
        arguments, self.config_files = resolve_configs(arguments)
        _quieten()
        try:
            super().__init__(
                RoomModule,
                RoomDataModule,
                save_config_callback=None,
                trainer_defaults=_TRAINER_DEFAULTS,
                seed_everything_default=0,
                parser_class=Parser,
                parser_kwargs={
                    "prog": f"roomacoustics {command}",
                    "description": f"Models: {', '.join(ARCHITECTURES)}. Configs: {', '.join(packaged_configs())}.",
                },
                subclass_mode_model=True,
                args=arguments,
                run=False,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
        except ParseError as error:
            raise UsageError(explain(str(error), self.config_files)) from error
        except (MisconfigurationException, ValueError) as error:
            raise UsageError(str(error)) from error

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--checkpoints", type=Checkpointing, default=Checkpointing())
        parser.add_argument("--wandb", type=Tracking, default=Tracking())
        purpose = "resume from (a run folder means its last)" if self.is_fit else "score (by default the best)"
        parser.add_argument("--ckpt_path", type=str | None, help=f"The checkpoint or run folder to {purpose}.")
        if not self.is_fit:
            parser.add_argument("--json", action="store_true", help="Print metrics.json in place of the tables.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.checkpoint = None if {"-h", "--help", "--model.help"} & set(args) else self._find_checkpoint(args)
        if self.checkpoint:
            settings = stored_settings(self.checkpoint, resuming=self.is_fit)
            if run := runs.run_of(self.checkpoint):
                settings.setdefault("trainer", {})["default_root_dir"] = str(run.parent)
            args = ["--config", yaml.safe_dump(settings), *args]
        self.config = parser.parse_args(args)
        if self.config.data.root is not None:
            # So that the checkpoint finds its corpus from any working folder.
            self.config.data.root = str(Path(self.config.data.root).expanduser().absolute())

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self.config_init.trainer
        name = self.config_files[0].stem if self.config_files else type(self.model).__name__.lower()
        tracking = self.config_init.wandb if given.logger is not False else Tracking(mode="disabled")
        self.recorder = Recorder(self.datamodule, self._plain_config(), tracking, name, self._run_to_continue())
        callbacks = [self.recorder, *_as_list(given.callbacks)]
        if self.is_fit:
            watch = LossWatch(self.datamodule)
            callbacks += [SeedEachStep(self.datamodule), watch, ReportValidations(self.datamodule)]
            if given.enable_checkpointing is not False and not given.fast_dev_run:
                callbacks.append(KeepBestAndLast(self.config_init.checkpoints, watch))
        return super().instantiate_trainer(
            callbacks=callbacks,
            logger=False if isinstance(given.logger, bool | None) else given.logger,
            enable_checkpointing=any(isinstance(callback, KeepBestAndLast) for callback in callbacks),
            enable_progress_bar=given.enable_progress_bar is not False and sys.stderr.isatty(),
            plugins=[AtomicCheckpointIO(), *_as_list(given.plugins)],
            precision=given.precision or best_precision(given.accelerator, training=self.is_fit),
            **kwargs,
        )

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Keep Lightning's progress off stdout, and close the W&B run whatever happens."""
        failed = True
        if self.trainer.strategy.root_device.type == "cpu":
            keep_freed_memory()
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
            failed = False
        except MisconfigurationException as error:
            raise UsageError(str(error)) from error
        finally:
            self.recorder.finish(failed)

    def _find_checkpoint(self, arguments: Sequence[str]) -> Path | None:
        """Needed before the real parse, since the checkpoint supplies its defaults."""
        peek = argparse.ArgumentParser(self.parser.prog, add_help=False, allow_abbrev=False)
        peek.add_argument("--ckpt_path")
        peek.add_argument("--trainer.default_root_dir", dest="root", default=DEFAULT_ROOT)
        for config in (yaml.safe_load(path.read_bytes()) for path in self.config_files):
            trainer = config.get("trainer") if isinstance(config.get("trainer"), dict) else {}
            found = {"ckpt_path": config.get("ckpt_path"), "root": trainer.get("default_root_dir")}
            peek.set_defaults(**{key: str(value) for key, value in found.items() if value})
        given, _ = peek.parse_known_args(arguments)
        if given.ckpt_path in (None, "null", "best", "last"):
            if self.is_fit and given.ckpt_path in (None, "null"):
                return None
            run = runs.newest_run(Path(given.root))
        elif not (run := Path(given.ckpt_path)).is_dir():
            return Path(given.ckpt_path)
        wants_last = given.ckpt_path == "last" or (self.is_fit and given.ckpt_path != "best")
        return run / runs.LAST if wants_last else runs.best_checkpoint(run)

    def _run_to_continue(self) -> Path | None:
        """Training goes on in its folder only from the last checkpoint, since it overwrites that."""
        run = runs.run_of(self.checkpoint) if self.checkpoint else None
        if run is None or run.parent.resolve() != Path(self.config.trainer.default_root_dir or "").resolve():
            return None
        return run if not self.is_fit or (self.checkpoint or Path()).name == runs.LAST.name else None

    def _plain_config(self) -> dict[str, Any]:
        config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        return {key: value for key, value in config.items() if key not in ("ckpt_path", "json")}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _quieten() -> None:
    """Lightning's hints and advertisements would bury our own messages."""
    disable_possible_user_warnings()
    warnings.filterwarnings("ignore", "LightningCLI's args parameter")
    warnings.filterwarnings("ignore", ".*isinstance.treespec, LeafSpec")
    warnings.filterwarnings("ignore", "Be aware that when using `ckpt_path`, callbacks")
    for package in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(package).setLevel(logging.WARNING)
