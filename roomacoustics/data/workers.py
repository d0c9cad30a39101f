"""How many loader processes suit a machine, how they are started, and how they hand over their batches."""

import functools
import gc
import itertools
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.plugins.environments import SLURMEnvironment
from torch import Tensor
from torch.utils.data import get_worker_info

from roomacoustics.support.threads import count_cores

_MAX_FORKED_WORKERS = 8
_BATCHES_AHEAD = 2

if sys.platform != "win32":
    # A forked worker must not collect its parent's garbage. Freeing one of FFmpeg's filter graphs waits for that
    # graph's threads, which the worker lacks, so it would hang for ever.
    os.register_at_fork(after_in_child=gc.freeze)


def worker_options(workers: int | None, trainer: Trainer | None) -> dict[str, Any]:
    """Give a DataLoader's arguments for so many workers, or by default for as many as suit the trainer's device."""
    if workers is None:
        workers = default_workers(trainer) if trainer else 0
    options: dict[str, Any] = {"pin_memory": bool(trainer and trainer.strategy.root_device.type == "cuda")}
    if workers:
        options |= {"num_workers": workers, "persistent_workers": True, "prefetch_factor": _BATCHES_AHEAD}
        # Python 3.14 stopped forking by default, which would make each worker import torch into its own memory.
        options["multiprocessing_context"] = "fork" if sys.platform == "linux" else None
        options["worker_init_fn"] = _ignore_sigterm if trainer else None
    return options


def default_workers(trainer: Trainer) -> int:
    if trainer.strategy.root_device.type == "cpu":
        return 0  # The network needs the cores.
    if sys.platform != "linux":
        return 1  # Workers cannot be forked here, so each takes most of a gigabyte.
    return min(max(_cores_per_process(trainer) - 1, 1), _MAX_FORKED_WORKERS)


def batch_memory(rows: int, widths: tuple[int, ...], may_reuse: bool) -> list[Tensor]:
    """Give an unfilled tensor of (rows, width) for each width.

    Fresh pages cost a worker more than cutting its clips does, so with `may_reuse` it takes turns with a few sets in
    shared memory. A batch must then be mixed before the next one is drawn from the loader, as Lightning does.
    """
    if may_reuse and get_worker_info():
        return next(_shared_in_turn(rows, widths))
    return [torch.empty(rows, each) for each in widths]


@functools.cache
def _shared_in_turn(rows: int, widths: tuple[int, ...]) -> Iterator[list[Tensor]]:
    """One set is in use, while the worker fills the others with the batches that the loader has asked for ahead."""
    sets = ([torch.empty(rows, each).share_memory_() for each in widths] for _ in range(_BATCHES_AHEAD + 1))
    return itertools.cycle(sets)


def _cores_per_process(trainer: Trainer) -> int:
    """SLURM has shared the cores among its tasks already. Other launchers leave all of them to every process."""
    is_slurm_task = isinstance(getattr(trainer.strategy, "cluster_environment", None), SLURMEnvironment)
    if is_slurm_task and (cores := os.environ.get("SLURM_CPUS_PER_TASK")):
        return int(cores)
    return count_cores() // trainer.num_devices


def _ignore_sigterm(worker_id: int) -> None:
    """Keep a worker alive until the trainer has saved, because a scheduler signals every process of a job at once."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
