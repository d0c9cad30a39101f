"""One trial of a sweep: `fit`, `validate` and `test`, in a process of its own, which alone dies if memory runs out."""

import functools
import multiprocessing
import os
import signal
import sys
import threading
import traceback

from filelock import FileLock

from roomacoustics.cli import fit
from roomacoustics.cli.lightning import TrainingCLI
from roomacoustics.cli.scoring import SPLIT_OF_COMMAND, score
from roomacoustics.errors import Interrupted, UserError
from roomacoustics.studies.sweep.design import as_flags
from roomacoustics.studies.sweep.trials import LOG, OUTCOME, Outcome, Trial
from roomacoustics.training import runs
from roomacoustics.training.cost import measure_compute_s

_STOP_TIMEOUT_S = 30


def run_trial(trial: Trial, group: str, is_trained: bool) -> Outcome:
    (trial.folder / OUTCOME).unlink(missing_ok=True)
    # A fork server spares every trial the seconds that importing torch takes.
    context = multiprocessing.get_context("spawn" if sys.platform != "linux" else "forkserver")
    context.set_forkserver_preload([__name__])
    process = context.Process(target=_in_own_process, args=(trial, group, is_trained))  # type: ignore[attr-defined]
    process.start()
    try:
        process.join()
    finally:
        process.terminate()
        process.join(_STOP_TIMEOUT_S)
    if not (outcome := trial.outcome()):
        hint = ", perhaps for lack of memory" * (process.exitcode == -9)
        trial.record(outcome := Outcome(f"its process ended with status {process.exitcode}{hint}"))
    return outcome


def _in_own_process(trial: Trial, group: str, is_trained: bool) -> None:
    sys.stdout = sys.stderr = log = (trial.folder / LOG).open("a", buffering=1, encoding="utf-8")
    # This also catches what libraries print. On Windows it would break the streams that point at the console.
    if sys.platform != "win32":
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        with FileLock(trial.folder / "running"):  # A killed sweep's trial may still be saving.
            trial.record(_train_and_score(trial, group, is_trained))
    except Interrupted as error:
        sys.exit(error.exit_status)
    except Exception as error:
        traceback.print_exc()
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        trial.record(Outcome(" ".join(cause.split())))


def _stop_with_parent() -> None:
    """A killed sweep must leave nothing training."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _train_and_score(trial: Trial, group: str, is_trained: bool) -> Outcome:
    place = as_flags({"trainer.default_root_dir": str(trial.folder), "wandb.group": group})
    if not is_trained:
        resume = ["--ckpt_path=last"] if any(trial.folder.glob(f"*/{runs.LAST.as_posix()}")) else []
        fit.run([*trial.setting.arguments, *as_flags(trial.repeat), *place, *resume])
    scores = {}
    for command, split in SPLIT_OF_COMMAND.items():
        cli = TrainingCLI(command, [*trial.setting.scoring_arguments, *place])
        report = score(cli)
        assert report
        scores[split] = {name: _look_up(report.metrics, name) for name in cli.model.score_names}
    assert report
    cost = {
        **report.metrics["cost"],
        "compute_s": measure_compute_s(cli.model, cli.datamodule.datasets[split].clip_samples),
    }
    return Outcome(None, scores, cost, is_simulated=report.metrics.get("rooms") == "simulated")


def _look_up(metrics: dict, name: str) -> float | None:
    """None for a target that no clip has a label for."""
    return functools.reduce(lambda scores, key: scores and scores[key], name.split("."), metrics)  # type: ignore[return-value]
