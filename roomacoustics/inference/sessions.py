"""Opening a model folder's ONNX graphs as functions of NumPy arrays."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from roomacoustics.errors import UserError
from roomacoustics.inference.config import reading_config

MADE_FROM = "made_from"
"""Under this key, a graph's metadata holds the `folder_digest` of the model that it was exported from."""
Function = Callable[..., Sequence[np.ndarray]]


def open_session(graph: bytes, threads: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # The caller may have imported it before our switch was set.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # onnxruntime would keep a plan for each length of input, which adds up to hundreds of megabytes over a corpus.
    options.enable_mem_pattern = False
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise UserError(f"onnxruntime refuses its graph ({str(error).strip().splitlines()[0]})") from error


def open_graph(path: Path, digest: str) -> Function | None:
    """Open one of a folder's graphs, if it is there and was made from the model with that digest."""
    if not path.is_file():
        return None
    # Whole windows are shared among the cores. That is faster than sharing each of a window's small layers.
    with reading_config(path.parent, "room"):
        session = open_session(path.read_bytes(), threads=1)
    if session.get_modelmeta().custom_metadata_map.get(MADE_FROM) != digest:
        return None
    names = [each.name for each in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))
