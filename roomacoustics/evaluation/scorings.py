"""Reading the scores that `test` or `validate` wrote for a run, and refusing those that the run has outgrown."""

import csv
import json
import pickle
import zipfile
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from roomacoustics.errors import UserError
from roomacoustics.evaluation.results import METRICS, METRICS_FORMAT_VERSION, PREDICTIONS, Results, with_mixed_snr
from roomacoustics.support.console import say
from roomacoustics.support.files import unescape_cell
from roomacoustics.targets import Target

CONFIG, CHECKPOINTS = "config.yaml", "checkpoints"
"""A run's folder holds these, beside a folder for each scoring."""
_COMMAND_OF_SPLIT = {"val": "validate", "test": "test"}
_TEXT_COLUMNS = ("rooms", "room", "response", "speaker", "noise", "path")


def find_scoring(path: Path, split: str) -> tuple[Path, Results]:
    """Return a scoring's folder and results. For a run, or a folder with one run, it is the newest for that split."""
    if not path.is_dir():
        raise UserError(
            f"{path}: {'is a file' if path.exists() else 'no such folder'}; give the folder of a scored run"
        )
    scoring = path if (path / METRICS).is_file() else _newest_scoring(path, split)
    results = _read_results(scoring)
    if _is_outdated(scoring, results):
        if scoring != path:
            raise UserError(
                f"{scoring.parent}: was trained further after it was scored; run `roomacoustics "
                f"{_COMMAND_OF_SPLIT[split]} --ckpt_path` on it again, or name {scoring} for the old scores"
            )
        say(f"{scoring}: these scores are from before its run was trained further.")
    return scoring, results


def is_other_tool_without(run: Path, split: str) -> bool:
    """Tell whether a run holds another tool's scores, but not for this split. Such a run cannot be scored again."""
    if any(run.glob(f"{split}*/{METRICS}")):
        return False
    return any(_read_results(file.parent).is_of_another_tool for file in run.glob(f"*/{METRICS}"))


def _newest_scoring(path: Path, split: str) -> Path:
    found = list(path.glob(f"{split}*/{METRICS}")) or list(path.glob(f"*/{split}*/{METRICS}"))
    is_grid = not found and any(path.glob(f"*/*/{split}*/{METRICS}"))
    if is_grid or len({file.parent.parent for file in found}) > 1:
        raise UserError(f"{path}: holds several runs; name each of their folders")
    if not found:
        command = _COMMAND_OF_SPLIT[split]
        raise UserError(f"{path}: has no {split} scores; run `roomacoustics {command} --ckpt_path` on it first")
    return max(found, key=lambda file: file.stat().st_mtime_ns).parent


def _read_results(folder: Path) -> Results:
    """Read a scoring's metrics.json and predictions.csv, and check that the two belong together."""
    try:
        metrics = json.loads((folder / METRICS).read_bytes())
        if metrics["format_version"] != METRICS_FORMAT_VERSION:
            raise UserError(f"{folder / METRICS}: has format {metrics['format_version']}; upgrade roomacoustics")
        if "rooms" not in metrics:
            raise UserError(f"{folder}: holds no scores of rooms; `roomacoustics sweep` sets other models side by side")
        with (folder / PREDICTIONS).open(newline="", encoding="utf-8") as file:
            rows = [{column: _parsed(column, cell) for column, cell in row.items()} for row in csv.DictReader(file)]
        results = Results(metrics, [with_mixed_snr(row) for row in rows])
        if not all(_scores_follow_from_predictions(results, target) for target in results.targets):
            raise UserError(f"{folder}: its {METRICS} and {PREDICTIONS} are not of one scoring; score the run again")
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        raise UserError(
            f"{folder}: {METRICS} or {PREDICTIONS} is not as it was written ({error}); score the run again"
        ) from error
    return results


def _parsed(column: str, cell: str) -> str | float | None:
    return unescape_cell(cell) if column in _TEXT_COLUMNS else float(cell) if cell else None


def _scores_follow_from_predictions(results: Results, target: Target) -> bool:
    """Tell whether the predictions give the stated number of clips and the stated errors, within their rounding."""
    labelled, scores = results.labelled(target), results.metrics[target.name]
    if len(errors := labelled.errors()) != scores["clips"]:
        return False
    rounding = 2e-6 * (1 if target.is_logarithmic else np.abs([labelled.labels, labelled.estimates]).max())
    stated, actual = [scores["mae"], scores["mse"] ** 0.5], [errors.mean(), np.mean(errors**2) ** 0.5]
    return np.allclose(stated, actual, rtol=1e-6, atol=rounding)


def _is_outdated(scoring: Path, results: Results) -> bool:
    """Tell whether further training has replaced the scored checkpoint. Its header decides that, not its date."""
    name = PureWindowsPath(results.metrics.get("checkpoint", "")).name  # This reads either kind of separator.
    try:
        with zipfile.ZipFile(scoring.resolve().parent / CHECKPOINTS / name) as archive:
            pickled = archive.open(next(each for each in archive.namelist() if each.endswith("/data.pkl")))
            return _PlainData(pickled).load()["roomacoustics"]["clips_seen"] != results.metrics["clips_seen"]
    except (OSError, StopIteration, KeyError, zipfile.BadZipFile, pickle.UnpicklingError):
        return False  # The checkpoint is gone, or does not say how far it was trained.


class _PlainData(pickle.Unpickler):
    """A reader of a checkpoint that skips its tensors and runs no code. Importing torch would take seconds."""

    class _Skipped(dict):
        def __init__(self, *_: Any) -> None: ...

    def find_class(self, module: str, name: str) -> type:
        return self._Skipped

    def persistent_load(self, pid: Any) -> None: ...
