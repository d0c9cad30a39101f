"""A model as an ONNX graph, with its windowing, pooling and calibration inside."""

import importlib.util
import logging
import warnings

import torch

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.errors import UserError
from roomacoustics.inference.model import Pooled, RoomModel


def require_exporter() -> None:
    if not importlib.util.find_spec("onnxscript"):
        raise UserError("--onnx needs onnx and onnxscript; pip install onnx onnxscript")


def graph_bytes(model: RoomModel) -> bytes:
    """`waveform`, (batch, samples), to `value`, `low` and `high`, each (batch, targets)."""
    # The exporter logs each optional package that it lacks, and warns of torch's own deprecations.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model,
            (torch.ones(2, 2 * model.window_samples + SAMPLE_RATE_HZ),),
            input_names=["waveform"],
            output_names=Pooled._fields,
            dynamic_shapes=({0: "batch", 1: "samples"},),
            verbose=False,
        )
    assert program
    program.model.metadata_props.update(targets=",".join(model.targets), sample_rate_hz=str(SAMPLE_RATE_HZ))
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the exporting machine's paths.
    return program.model_proto.SerializeToString()
