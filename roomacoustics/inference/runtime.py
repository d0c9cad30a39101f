"""Running a model on NumPy arrays: through its ONNX graphs, without torch, if it has them, and otherwise in torch."""

import functools
import hashlib
import importlib.util
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from roomacoustics.errors import UserError
from roomacoustics.inference.calibration import Calibration
from roomacoustics.inference.config import CONFIG, WEIGHTS, FolderConfig, locate_folder, reading_config
from roomacoustics.settings import build
from roomacoustics.targets import Target
from roomacoustics.threads import count_cores

if TYPE_CHECKING:
    from roomacoustics.inference.model import CalibratedModel

READ_GRAPH, INT8_READ_GRAPH, POOL_GRAPH = "read.onnx", "read_int8.onnx", "pool.onnx"
MADE_FROM = "made_from"
"""Under this key, a graph's metadata holds the `folder_digest` of the model that it was exported from."""
_WINDOWS_PER_BATCH_ON_CPU, _WINDOWS_PER_BATCH_ON_GPU = 8, 128
Function = Callable[..., Sequence[np.ndarray]]


@dataclass(frozen=True)
class Runtime:
    """A model that is ready to run. Several threads may use it at once."""

    targets: list[Target]
    calibration: Calibration
    window_s: float
    read: Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]
    """`CalibratedModel.read`, whose one result is the first item."""
    read_in_int8: Function
    """A faster and rougher `read`, for long recordings. Without a usable graph in int8, it does what `read` does."""
    summarise: Callable[[np.ndarray], Sequence[np.ndarray]]
    """`CalibratedModel.summarise`."""
    windows_per_batch: int
    threads: int = 1
    """This many batches of one recording are read at a time."""


def open_model(folder: str | os.PathLike[str] = "bundled", device: str = "cpu", threads: int | None = None) -> Runtime:
    """Make a model folder ready to run.

    Args:
        folder: A folder that `roomacoustics export` wrote, or by default the bundled model.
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


def in_torch(model: "CalibratedModel", device: str | None = None) -> Runtime:
    """Run a loaded model through torch, on a device or wherever it is."""
    import torch

    try:
        model = model.to(device) if device else model
    except (AssertionError, RuntimeError) as error:  # A build of torch without CUDA raises the first.
        raise UserError(f"torch cannot use the device {device} ({str(error).splitlines()[0]})") from error
    place = next(model.buffers(), torch.empty(0)).device

    def on_arrays(method: Callable[..., Any]) -> Function:
        def call(*arrays: np.ndarray) -> Sequence[np.ndarray]:
            with torch.inference_mode(), torch.autocast("cpu", enabled=False):
                results = method(*(torch.from_numpy(array).to(place) for array in arrays))
            return [each.cpu().numpy() for each in ([results] if isinstance(results, torch.Tensor) else results)]

        return call

    batch = _WINDOWS_PER_BATCH_ON_CPU if place.type == "cpu" else _WINDOWS_PER_BATCH_ON_GPU
    read = on_arrays(model.read)
    return Runtime(model.targets, model.calibration, model.window_s, read, read, on_arrays(model.summarise), batch)


def folder_digest(folder: Path) -> str:
    """Hash a folder's config and weights. Line ends do not count, since git may change them."""
    config = (folder / CONFIG).read_bytes().replace(b"\r\n", b"\n")
    return hashlib.sha256(config + (folder / WEIGHTS).read_bytes()).hexdigest()


def open_session(graph: bytes, threads: int = 0) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # onnxruntime would keep a plan for each length of input, which adds up to hundreds of megabytes over a corpus.
    options.enable_mem_pattern = False
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise UserError(f"onnxruntime refuses its graph ({str(error).strip().splitlines()[0]})") from error


def _through_graphs(folder: Path, config: FolderConfig, threads: int) -> Runtime | None:
    """Run a folder's graphs, unless they are absent or its config or weights have been changed since their export."""
    if not (folder / READ_GRAPH).is_file() or not importlib.util.find_spec("onnxruntime"):
        return None
    open_graph = functools.partial(_open_graph, folder, folder_digest(folder))
    read, summarise = open_graph(READ_GRAPH), open_graph(POOL_GRAPH)
    if not (read and summarise):
        return None
    about = (config.targets, config.calibration, config.window_s)
    return Runtime(*about, read, _read_in_int8(open_graph, read), summarise, windows_per_batch=1, threads=threads)


def _open_graph(folder: Path, digest: str, name: str) -> Function | None:
    """Open one of a folder's graphs, if it is there and was made from the model with that digest."""
    if not (folder / name).is_file():
        return None
    # Whole windows are shared among the cores. That is faster than sharing each of a window's small layers.
    with reading_config(folder, "room"):
        session = open_session((folder / name).read_bytes(), threads=1)
    if session.get_modelmeta().custom_metadata_map.get(MADE_FROM) != digest:
        return None
    names = [each.name for each in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))


def _read_in_int8(open_graph: Callable[[str], Function | None], read: Function) -> Function:
    """Open the graph in int8 on first use, so that a short recording does not wait for it."""
    lock = threading.Lock()

    @functools.cache
    def open_once() -> Function:
        with suppress(UserError):  # It only saves time, so a damaged one need not stop a long run.
            return open_graph(INT8_READ_GRAPH) or read
        return read

    def call(*arrays: np.ndarray) -> Sequence[np.ndarray]:
        with lock:
            function = open_once()
        return function(*arrays)

    return call
