"""Running a model on NumPy arrays: through its ONNX graphs, without torch, if it has them, and otherwise in torch."""

import hashlib
import importlib.util
import os
from collections.abc import Callable, Sequence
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

READ_GRAPH, POOL_GRAPH = "read.onnx", "pool.onnx"
MADE_FROM = "made_from"
"""Under this key, a graph's metadata holds the `folder_digest` of the model that it was exported from."""
_WINDOWS_PER_BATCH_ON_CPU, _WINDOWS_PER_BATCH_ON_GPU = 8, 128


@dataclass(frozen=True)
class Runtime:
    """A model that is ready to run. Several threads may use it at once."""

    targets: list[Target]
    calibration: Calibration
    window_s: float
    read: Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]
    """`CalibratedModel.read`, whose one result is the first item."""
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
    if device == "cpu" and (sessions := _current_sessions(path)):
        read, summarise = map(_as_function, sessions)
        about = (config.targets, config.calibration, config.window_s)
        return Runtime(*about, read, summarise, windows_per_batch=1, threads=threads or count_cores())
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

    def on_arrays(method: Callable[..., Any]) -> Callable[..., Sequence[np.ndarray]]:
        def call(*arrays: np.ndarray) -> Sequence[np.ndarray]:
            with torch.inference_mode(), torch.autocast("cpu", enabled=False):
                results = method(*(torch.from_numpy(array).to(place) for array in arrays))
            return [each.cpu().numpy() for each in ([results] if isinstance(results, torch.Tensor) else results)]

        return call

    batch = _WINDOWS_PER_BATCH_ON_CPU if place.type == "cpu" else _WINDOWS_PER_BATCH_ON_GPU
    return Runtime(
        model.targets, model.calibration, model.window_s, on_arrays(model.read), on_arrays(model.summarise), batch
    )


def folder_digest(folder: Path) -> str:
    """Hash a folder's config and weights. Line ends do not count, since git may change them."""
    config = (folder / CONFIG).read_bytes().replace(b"\r\n", b"\n")
    return hashlib.sha256(config + (folder / WEIGHTS).read_bytes()).hexdigest()


def open_session(graph: bytes, threads: int = 0) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # In the order in which they were written, most steps find their input still in the cache.
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    options.enable_mem_pattern = False  # It plans anew for each length of input, and keeps every plan.
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise UserError(f"onnxruntime refuses its graph ({str(error).strip().splitlines()[0]})") from error


def _current_sessions(folder: Path) -> list[Any]:
    """Open a folder's graphs, unless they are absent or its config or weights have been changed since their export."""
    paths = [folder / READ_GRAPH, folder / POOL_GRAPH]
    if not all(path.is_file() for path in paths) or not importlib.util.find_spec("onnxruntime"):
        return []
    # Whole windows are shared among the cores. That is faster than sharing each of a window's small layers.
    with reading_config(folder, "room"):
        sessions = [open_session(path.read_bytes(), threads=1) for path in paths]
    made_from = {session.get_modelmeta().custom_metadata_map.get(MADE_FROM) for session in sessions}
    return sessions if made_from == {folder_digest(folder)} else []


def _as_function(session: Any) -> Callable[..., Sequence[np.ndarray]]:
    names = [each.name for each in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))
