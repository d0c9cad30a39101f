"""What `validate` and `test` share."""

import json
from dataclasses import asdict

import numpy as np

from roomacoustics import __version__
from roomacoustics.cli.lightning import TrainingCLI
from roomacoustics.console import print_table, say
from roomacoustics.data.chain import Chain
from roomacoustics.errors import UserError
from roomacoustics.reports.report import METRICS_FORMAT_VERSION, PAGE, Report
from roomacoustics.training.cost import measure_cost
from roomacoustics.training.tracking import log_figures

SPLIT_OF_COMMAND = {"validate": "val", "test": "test"}


def score(cli: TrainingCLI) -> Report | None:
    """Score, write and print. Only the first process gets the report."""
    split, data = SPLIT_OF_COMMAND[cli.command], cli.datamodule
    if cli.trainer.is_global_zero:
        say(f"Scoring {cli.source}")
    with cli.running():
        getattr(cli.trainer, cli.command)(cli.model, datamodule=data, ckpt_path=cli.checkpoint, verbose=False)
        if not cli.trainer.is_global_zero:
            return None
        if cli.model.scored is None:
            raise UserError(f"no clips were scored; raise --trainer.limit_{split}_batches")
        if not np.isfinite(cli.model.scored.estimates).all():
            raise UserError(f"{cli.source}: its estimates are not finite; its training has diverged")
        about = {
            "format_version": METRICS_FORMAT_VERSION,
            "version": __version__,
            "split": split,
            "clip_s": data.clip_s,
            "chain": None if data.chain == Chain() else asdict(data.chain),
            "architecture": type(cli.model).__name__,
            "checkpoint": str(cli.source),
            "clips_seen": cli.start.description.clips_seen if cli.start else data.clips_seen,
            "cost": measure_cost(cli.model, data.datasets[split].clip_samples),
        }
        report = cli.model.report(cli.model.scored, about)
        report.write(cli.recorder.folder)
        if cli.recorder.wandb:
            log_figures(cli.recorder.wandb, {f"{split}/{name}": figure for name, figure in report.figures.items()})
    if cli.config.json:
        print(json.dumps(report.metrics))
    else:
        for table in report.tables:
            print_table(*table)
    say(f"The report is {cli.recorder.folder / PAGE}")
    return report
