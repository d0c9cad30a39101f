"""Running a model on NumPy arrays: through its ONNX graphs, without torch, if it has them, and otherwise in torch."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from roomacoustics.audio.windows import Windowing
from roomacoustics.errors import UserError
from roomacoustics.inference.config import (
    POOL_GRAPH,
    READ_GRAPH,
    FolderConfig,
    folder_digest,
    reading_config,
)
from roomacoustics.inference.old_formats import upgrade_read
from roomacoustics.inference.sessions import Function, open_graph
from roomacoustics.inference.shipped import ModelName, locate_folder
from roomacoustics.support.settings import build
from roomacoustics.support.threads import count_cores
from roomacoustics.targets import Target

if TYPE_CHECKING:
    from roomacoustics.networks.streaming import StreamingModel

_WINDOWS_PER_BATCH_ON_CPU, _WINDOWS_PER_BATCH_ON_GPU = 8, 128


@dataclass(frozen=True)
class Runtime:
    """A `StreamingModel` that is ready to run on arrays. Several threads may use it at once."""

    targets: list[Target]
    windowing: Windowing
    calibrated_on: str
    read: Function
    """Turns windows and their shares into the fields of a `Read`."""
    summarise: Function
    """Turns states into the fields of a `Summary`."""
    windows_per_batch: int = 1
    threads: int = 1
    """This many batches of one recording are read at a time."""


def open_model(folder: ModelName = None, device: str = "cpu", threads: int | None = None) -> Runtime:
    """Make a model folder ready to run.

    Args:
        folder: A folder that `roomacoustics export` wrote, or a shipped model's name. By default the bundled model.
        device: `cpu`, or a device of torch such as `cuda`.
        threads: How many cores one recording may use. By default it is all of them.
    """
    path = locate_folder(folder)
    with reading_config(path, "room") as stored:
        config = build(FolderConfig, stored)
    if device == "cpu" and (runtime := _through_graphs(path, config, threads or count_cores())):
        return runtime
    if not importlib.util.find_spec("torch"):
        cause = f"the device {device} needs torch" if device != "cpu" else f"{path} has no current ONNX graphs"
        raise UserError(f"{cause}; install the full roomacoustics, or export the model with --onnx and use the CPU")
    from roomacoustics.inference.folder import load_model

    return in_torch(load_model(folder), device)


def in_torch(model: "StreamingModel", device: str | None = None) -> Runtime:
    """Run a loaded model through torch, on a device or wherever it is."""
    import torch

    try:
        model = model.to(device) if device else model
    except (AssertionError, RuntimeError) as error:  # A build of torch without CUDA raises the first.
        raise UserError(f"torch cannot use the device {device} ({str(error).splitlines()[0]})") from error
    place = next(model.buffers(), torch.empty(0)).device

    def on_arrays(method: Callable[..., Any]) -> Function:
        def call(*arrays: np.ndarray) -> Sequence[np.ndarray]:
            with torch.inference_mode(), torch.autocast(place.type, enabled=False):
                return [each.cpu().numpy() for each in method(*(torch.from_numpy(array).to(place) for array in arrays))]

        return call

    batch = _WINDOWS_PER_BATCH_ON_CPU if place.type == "cpu" else _WINDOWS_PER_BATCH_ON_GPU
    read, summarise = on_arrays(model.read), on_arrays(model.summarise)
    return Runtime(model.targets, model.windowing, model.calibrated_on, read, summarise, batch)


def _through_graphs(folder: Path, config: FolderConfig, threads: int) -> Runtime | None:
    """Run a folder's graphs, unless they are absent or its config or weights have been changed since their export."""
    if not (folder / READ_GRAPH).is_file() or not importlib.util.find_spec("onnxruntime"):
        return None
    digest = folder_digest(folder)
    read, summarise = (open_graph(folder / name, digest) for name in (READ_GRAPH, POOL_GRAPH))
    if not (read and summarise):
        return None
    return Runtime(
        config.targets, config.windowing, config.calibrated_on, upgrade_read(read), summarise, threads=threads
    )
