"""The callback that gives a command its run folder, its saved config and its loggers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.loggers.logger import DummyLogger

from roomacoustics.support.console import say
from roomacoustics.support.files import new_folder, write_text
from roomacoustics.support.temporary import remove_partial_files
from roomacoustics.training import runs
from roomacoustics.training.runs import checkpoints
from roomacoustics.training.runs.saving import KeepBestAndLast
from roomacoustics.training.runs.tracking import Tracking, log_audio, start_tracking


@dataclass(eq=False)
class Recorder(Callback):
    """A callback that starts the run's folder and loggers.

    It waits until the data and the weights have been accepted, so that bad input leaves nothing behind.

    Args:
        config: The full config, as plain data.
        tracking: The W&B settings.
        name: The ending of a new run folder's name.
        run: The run folder to add to, in place of a new one.
    """

    config: dict[str, Any]
    tracking: Tracking
    name: str
    run: Path | None
    folder: Path = Path()
    """Where this command writes: the run folder, or a new one in it for each scoring."""
    has_started: bool = False
    wandb: WandbLogger | None = None

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._start(trainer, "fit")
        shared_by_all_runs = Path(trainer.default_root_dir, "checkpoints").absolute()
        for saver in trainer.checkpoint_callbacks:
            if isinstance(saver, KeepBestAndLast):
                saver.folder = self.folder
            elif isinstance(saver, ModelCheckpoint) and Path(saver.dirpath or "").absolute() == shared_by_all_runs:
                saver.dirpath = str(self.folder / "more_checkpoints")
        if self.wandb and (clips := module.data.describe_training_clips(range(self.tracking.audio_clips))):
            audio = module.data.training_audio(len(clips)).numpy()
            log_audio(self.wandb, {f"{number}: {description}": audio[number] for number, description in clips.items()})

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.state.fn == "validate":
            self._start(trainer, "val")

    def on_test_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._start(trainer, "test")

    def on_predict_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._start(trainer, "predict")

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint.setdefault(checkpoints.KEY, {})["config"] = self.config

    def finish(self, failed: bool) -> None:
        if self.wandb:
            self.wandb.experiment.finish(exit_code=int(failed))

    def new_scoring(self, trainer: Trainer, job: str) -> Path:
        """Make a new folder in the run's, for one scoring."""
        return new_folder(self._run_folder(trainer), job)

    def _run_folder(self, trainer: Trainer) -> Path:
        self.run = self.run or runs.new_run(Path(trainer.default_root_dir), self.name)
        return self.run

    def _start(self, trainer: Trainer, job: str) -> None:
        loggers: list[Any]
        if trainer.is_global_zero:
            run = self._run_folder(trainer)
            self.folder = run if job == "fit" else self.new_scoring(trainer, job)
            say(f"Writing to {self.folder}")
            remove_partial_files(self.folder / runs.LAST.parent)
            write_text(self.folder / runs.CONFIG, yaml.safe_dump(self.config, sort_keys=False))
            loggers = [CSVLogger(self.folder, "logs", flush_logs_every_n_steps=1)]
            module: Any = trainer.lightning_module
            config = self.config | ({"rooms": module.data.room_kind} if module.data.room_kind else {})
            # A process has one W&B run, so a second logger would log each point to it again.
            self.wandb = next((logger for logger in trainer.loggers if isinstance(logger, WandbLogger)), None)
            if self.wandb:
                self.wandb.log_hyperparams(config)
            else:
                self.wandb = start_tracking(self.tracking, run, job, config)
                loggers.append(self.wandb)
        else:
            # The other processes write nothing, but Lightning takes different paths with and without a logger.
            loggers = [DummyLogger()]
        self.folder = trainer.strategy.broadcast(self.folder)
        self.has_started = True
        trainer.loggers = [*(logger for logger in loggers if logger is not None), *trainer.loggers]
