"""Running a `Job`: training it, scoring it, or writing its predictions."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.errors import UsageError, UserError
from roomacoustics.evaluation.cost import measure_cost
from roomacoustics.evaluation.describing import describe_scoring
from roomacoustics.evaluation.recordings import score_recordings
from roomacoustics.evaluation.results import PREDICTIONS, estimate_column
from roomacoustics.inference.runtime import in_torch, open_model
from roomacoustics.reports.runs.report import Report
from roomacoustics.reports.runs.rooms import room_report
from roomacoustics.support.files import write_csv
from roomacoustics.training.config.cli import Command
from roomacoustics.training.config.job import Job
from roomacoustics.training.export.calibrating import uncalibrated, with_usual_names
from roomacoustics.training.room import RoomModule
from roomacoustics.training.runs.tracking import log_figures

SPLIT_OF_COMMAND: dict[Command, str] = {"validate": "val", "test": "test"}


def fit(job: Job) -> None:
    with job.running():
        job.trainer.fit(job.model, datamodule=job.datamodule, ckpt_path=job.checkpoint)


def score(job: Job) -> Report | None:
    """Score a `validate` or `test` job and write its report. Only the first process gets the report back."""
    split, model = SPLIT_OF_COMMAND[job.command], job.model
    assert job.origin
    if job.origin.is_folder:
        assert isinstance(model, RoomModule)
        model.exported = open_model(job.origin.path, str(job.trainer.strategy.root_device))
    with job.running():
        getattr(job.trainer, job.command)(model, datamodule=job.datamodule, ckpt_path=job.checkpoint, verbose=False)
        if not job.trainer.is_global_zero:
            return None
        if model.scored is None:
            raise UserError(f"no clips were scored; raise --trainer.limit_{split}_batches")
        if not job.origin.is_folder and not np.isfinite(model.scored.estimates).all():
            raise UserError(f"{job.origin.path}: its estimates are not finite; its training has diverged")
        samples = model.data.clip_samples(split)
        about = _about(job, split, model.data.clip_s or samples / SAMPLE_RATE_HZ, samples)
        report = model.report(model.scored, about)
        report.write(job.recorder.folder)
        if job.recorder.wandb:
            log_figures(job.recorder.wandb, {f"{split}/{name}": figure for name, figure in report.figures.items()})
    return report


def score_on_recordings(job: Job, table: Path) -> tuple[Report, Path]:
    """Score a room model on real recordings, and give its report with the folder that it was written to."""
    split, model = SPLIT_OF_COMMAND[job.command], job.model
    assert job.origin
    if not isinstance(model, RoomModule):
        raise UsageError("--recordings is for room models")
    if job.origin.is_folder:
        runtime = open_model(job.origin.path)
    else:
        model.load_checkpoint(job.origin.path)
        runtime = in_torch(uncalibrated(with_usual_names(model.eval().network), job.datamodule))
    about = _about(job, split, None, runtime.windowing.window_samples)
    trained_on = model.training_data.state.get("trained_on", [])
    report = room_report(score_recordings(table, runtime, about, trained_on, has_intervals=job.origin.is_folder))
    folder = job.recorder.new_scoring(job.trainer, split)
    report.write(folder)
    return report, folder


def predict(job: Job) -> Path:
    """Write the model's estimates for each clip of `predict_dataloader`, and give the file's path."""
    with job.running():
        batches: Any = job.trainer.predict(job.model, datamodule=job.datamodule, ckpt_path=job.checkpoint)
        if not batches:
            raise UserError("there were no clips to predict; look at the data module and trainer.limit_predict_batches")
        rows, columns = [], [estimate_column(name) for name in job.model.output_names]
        for number, estimates in enumerate(torch.cat(batches).float().reshape(-1, len(columns)).tolist()):
            cells = {column: float(f"{estimate:.7g}") for column, estimate in zip(columns, estimates, strict=True)}
            rows.append({"clip": number, **job.model.data.describe_test_clip(number), **cells})
        write_csv(job.recorder.folder / PREDICTIONS, rows)
    return job.recorder.folder / PREDICTIONS


def _about(job: Job, split: str, clip_s: float | None, samples: int) -> dict[str, Any]:
    """Give the first entries of metrics.json. The cost is that of so many samples."""
    assert job.origin
    return {
        **describe_scoring(job.datamodule if clip_s else None, split, clip_s),
        "name": job.name,
        "architecture": type(job.model).__name__,
        "checkpoint": job.origin.shown_path,
        "clips_seen": job.model.clips_seen,
        "cost": measure_cost(job.model.network, job.model.example_inputs(samples)),
    }
