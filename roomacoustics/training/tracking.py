"""Weights & Biases: online for a user who has logged in, and offline otherwise."""

import netrc
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import numpy as np
from lightning.pytorch.loggers import WandbLogger
from matplotlib.figure import Figure

from roomacoustics.audio import wav_bytes
from roomacoustics.console import say
from roomacoustics.errors import require
from roomacoustics.files import write_bytes


@dataclass(frozen=True)
class Tracking:
    """Weights & Biases.

    Args:
        mode: `auto` follows WANDB_MODE, else is online if you have logged in and offline if not.
        project: The W&B project.
        entity: The W&B team or user; by default yours.
        group: The W&B group; by default the run folder's name, which joins a run's training and tests.
        audio_clips: Upload this many training clips to listen to. No audio leaves the machine otherwise.
        timeout_s: How long to wait for the server before going on offline.
    """

    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = "roomacoustics"
    entity: str | None = None
    group: str | None = None
    audio_clips: int = 0
    timeout_s: float = 30.0

    def __post_init__(self) -> None:
        require(self.audio_clips >= 0 and self.timeout_s > 0, "wandb.audio_clips and timeout_s must be positive")
        require(not set(self.project) & set("/\\#?%:"), "wandb.project must not hold any of / \\ # ? % :")


def start_tracking(tracking: Tracking, run: Path, job: str, config: Mapping[str, Any]) -> WandbLogger | None:
    """Start a W&B run whose files lie in the run folder. It never prompts."""
    mode = choose_mode(tracking)
    if mode == "disabled":
        return None
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb  # Here, so that training works without it when it is disabled.

    def start(mode: Any) -> WandbLogger:
        settings = wandb.Settings(
            init_timeout=tracking.timeout_s, console="off", quiet=True, disable_git=True, save_code=False
        )
        experiment = wandb.init(
            mode=mode,
            dir=run,
            project=tracking.project,
            entity=tracking.entity,
            group=tracking.group or run.name,
            name=run.name if job == "fit" else f"{run.name}-{job}",
            job_type=job,
            config=dict(config),
            settings=settings,
        )
        experiment.define_metric("*", step_metric="trainer/global_step")
        return WandbLogger(experiment=experiment, save_dir=run)

    if mode == "online":
        try:
            return start("online")
        except wandb.Error as error:
            say(f"Weights & Biases cannot be reached ({str(error).splitlines()[0]}), so this run is offline.")
            wandb.teardown()
    return start("offline")


def choose_mode(tracking: Tracking) -> str:
    mode = os.environ.get("WANDB_MODE", "auto") if tracking.mode == "auto" else tracking.mode
    if mode in ("disabled", "offline", "dryrun"):
        return "disabled" if mode == "disabled" else "offline"
    if _is_logged_in():
        return "online"
    if mode != "auto":
        say("You have not run `wandb login`, so this run is offline.")
    return "offline"


def log_figures(logger: WandbLogger, figures: Mapping[str, Figure]) -> None:
    import wandb

    logger.experiment.log({name: wandb.Image(figure) for name, figure in figures.items()})


def log_audio(logger: WandbLogger, clips: Mapping[str, np.ndarray]) -> None:
    import wandb

    uploads = []
    for number, (caption, audio) in enumerate(clips.items()):
        path = Path(logger.experiment.dir).parent / f"clip_{number}.wav"
        write_bytes(path, wav_bytes(audio))
        uploads.append(wandb.Audio(str(path), caption=caption))
    logger.experiment.log({"train/clips": uploads})


def _is_logged_in() -> bool:
    """Looks where `wandb login` leaves its key. The client's own check would prompt or call the server."""
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    host = urlsplit(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    for path in (os.environ.get("NETRC"), Path.home() / ".netrc", Path.home() / "_netrc"):
        if path and Path(path).is_file():
            try:
                return host in netrc.netrc(path).hosts
            except (netrc.NetrcParseError, OSError):
                return False
    return False
