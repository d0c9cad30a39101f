"""What `validate` and `test` share."""

import json
from collections.abc import Sequence

import numpy as np

from roomacoustics.cli.lightning import RoomCLI
from roomacoustics.console import say
from roomacoustics.errors import UserError
from roomacoustics.files import write_text
from roomacoustics.reports.figures import draw_figures
from roomacoustics.reports.page import render_page
from roomacoustics.reports.results import Results, write_results
from roomacoustics.reports.terminal import print_results
from roomacoustics.training.cost import measure_cost
from roomacoustics.training.evaluation import collect_results
from roomacoustics.training.tracking import log_figures


def score(command: str, split: str, arguments: Sequence[str]) -> int:
    cli = RoomCLI(command, arguments)
    if cli.trainer.is_global_zero:
        say(f"Scoring {cli.checkpoint}")
    with cli.running():
        getattr(cli.trainer, command)(cli.model, datamodule=cli.datamodule, ckpt_path=cli.checkpoint, verbose=False)
        if not cli.trainer.is_global_zero:
            return 0
        if cli.model.scored is None:
            raise UserError(f"no clips were scored; raise --trainer.limit_{split}_batches")
        if not np.isfinite(cli.model.scored.estimates).all():
            raise UserError(f"{cli.checkpoint}: its estimates are not finite; its training has diverged")
        results = collect_results(
            cli.model.scored,
            cli.model.scored_by_length,
            cli.datamodule,
            split,
            architecture=type(cli.model).__name__,
            checkpoint=str(cli.checkpoint),
            clips_seen=cli.datamodule.clips_seen,
            cost=measure_cost(cli.model, cli.datamodule.datasets[split].clip_samples),
        )
        _write_report(results, cli)
    if cli.config.json:
        print(json.dumps(results.metrics))
    else:
        print_results(results)
    say(f"The report is {cli.recorder.folder / 'report.html'}")
    return 0


def _write_report(results: Results, cli: RoomCLI) -> None:
    folder = cli.recorder.folder
    figures = {target.name: draw_figures(results, target) for target in results.targets}
    write_results(folder, results)
    write_text(folder / "report.html", render_page(results, figures))
    if cli.recorder.wandb:
        split = results.metrics["split"]
        named = {f"{split}/{t}/{name}": figure for t, drawn in figures.items() for name, figure in drawn.items()}
        log_figures(cli.recorder.wandb, named)
