"""The layout of a run's folder, and finding runs and their checkpoints."""

import re
import time
from pathlib import Path

from roomacoustics.errors import UserError
from roomacoustics.evaluation.scorings import CHECKPOINTS, CONFIG
from roomacoustics.support.files import new_folder

DEFAULT_ROOT = "runs"
BEST = Path(CHECKPOINTS, "best.ckpt")
LAST = Path(CHECKPOINTS, "last.ckpt")
_LONGEST_ENDING = 50


def new_run(root: Path, name: str) -> Path:
    """Make a run's folder. Its name ends in the letters and digits of a name that may be any text."""
    ending = re.sub(r"[^\w.-]+", "_", name).strip("_.")[:_LONGEST_ENDING]
    return new_folder(root, f"{time.strftime('%Y%m%d-%H%M%S')}-{ending}")


def is_run(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and (folder / LAST.parent).is_dir()


def run_of(checkpoint: Path) -> Path | None:
    """Give the run folder that holds a checkpoint, unless it has been copied out of it."""
    run = checkpoint.absolute().parent.parent
    return run if checkpoint.absolute().parent.name == LAST.parent.name and is_run(run) else None


def checkpoint_in(folder: Path, wants_last: bool = False) -> Path:
    """Give the best or the last checkpoint of a run, or of the newest run in a folder.

    A run that stopped before its first validation has no best one, so it gives its last.
    """
    run = folder if is_run(folder) else _newest_run(folder)
    return run / BEST if (run / BEST).is_file() and not wants_last else run / LAST


def _newest_run(root: Path) -> Path:
    """Give the run that trained most recently."""
    checkpoints = [*root.glob(f"*/{LAST.as_posix()}"), *root.glob(f"*/{BEST.as_posix()}")]
    if not checkpoints:
        raise UserError(
            f"{root}: no trained run here; run `roomacoustics fit` first, or name another run or checkpoint"
        )
    return max(checkpoints, key=lambda path: (path.stat().st_mtime_ns, path)).parent.parent
