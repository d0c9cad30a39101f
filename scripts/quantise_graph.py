"""Add to an estimator's folder the graph in int8 by which `estimate` reads long recordings faster."""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx

from roomacoustics.audio import SAMPLE_RATE_HZ, decode
from roomacoustics.audio.finding import find_audio
from roomacoustics.errors import require
from roomacoustics.inference.config import INT8_READ_GRAPH, READ_GRAPH
from roomacoustics.support.files import write_bytes

# isort: split
# This comes after our own package, which switches onnxruntime's telemetry off.
from onnxruntime import quantization

_MAX_CLIP_S = 10
_MIN_CHANNELS = 16


class Clips(quantization.CalibrationDataReader):
    """The clips whose largest activations set the range of each layer."""

    def __init__(self, paths: list[Path]) -> None:
        self._paths = iter(paths)

    def get_next(self) -> dict[str, np.ndarray] | None:
        if (path := next(self._paths, None)) is None:
            return None
        channels, rate_hz = decode(path, _MAX_CLIP_S)
        require(rate_hz == SAMPLE_RATE_HZ, f"{path}: is not at {SAMPLE_RATE_HZ} Hz; give clips from `data render`")
        return {"windows": channels[:1], "shares": np.ones((1, 1), np.float32)}


def layers_to_quantise(graph: onnx.GraphProto) -> list[str]:
    """Name the body's wide convolutions and the ReLUs. The spectra and the first layer need all of their precision."""
    wide = {each.name for each in graph.initializer if len(each.dims) == 4 and each.dims[1] >= _MIN_CHANNELS}
    return [
        node.name for node in graph.node if node.op_type == "Relu" or (node.op_type == "Conv" and node.input[1] in wide)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the folder of an Estimator that was exported with --onnx")
    parser.add_argument(
        "clips", type=Path, help="a few hundred training clips of up to 10 s, from `roomacoustics data render`"
    )
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # onnxruntime advises a step of optimisation that the exporter has taken already.
    if not (source := options.model / READ_GRAPH).is_file():
        parser.error(f"{source} is missing; export the model with --onnx")
    if not (paths := find_audio(options.clips)):
        parser.error(f"{options.clips} holds no clips")
    with tempfile.TemporaryDirectory() as scratch:
        quantization.quantize_static(
            source,
            quantised := Path(scratch, INT8_READ_GRAPH),
            Clips(paths),
            quantization.QuantFormat.QOperator,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=layers_to_quantise(onnx.load(source).graph),
        )
        write_bytes(options.model / INT8_READ_GRAPH, quantised.read_bytes())


if __name__ == "__main__":
    main()
