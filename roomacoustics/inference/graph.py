"""Writing ONNX graphs, and running a network through its graph when its code is not at hand."""

import importlib.util
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.errors import UserError
from roomacoustics.inference.model import CalibratedModel, Pooled
from roomacoustics.networks.room import Prediction
from roomacoustics.targets import Target

_TOLERANCE_IN_TYPICAL_ERRORS = 0.02


class GraphNetwork(nn.Module):
    """A network from waveforms to a `Prediction` that runs the graph that `network_graph` wrote."""

    def __init__(self, graph: bytes, targets: Sequence[Target]) -> None:
        super().__init__()
        require_packages("a network of your own", "onnxruntime")
        import onnxruntime

        self.graph, self.targets = graph, list(targets)
        try:
            self.session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise UserError(f"onnxruntime refuses its graph ({_first_line(error)})") from error
        self.takes_any_length = not isinstance(self.session.get_inputs()[0].shape[1], int)

    def forward(self, audio: Tensor) -> Prediction:
        outputs = self.session.run(None, {"waveform": audio.detach().cpu().float().numpy()})
        return Prediction(*(torch.from_numpy(output).to(audio.device) for output in outputs))


def require_packages(purpose: str, *names: str) -> None:
    if missing := [name for name in names if not importlib.util.find_spec(name)]:
        raise UserError(f"{purpose} needs {' and '.join(missing)}; pip install {' '.join(missing)}")


def model_graph(model: CalibratedModel) -> bytes:
    """Export a model with its windowing, pooling and calibration, from `waveform` to `value`, `low` and `high`."""
    example = torch.ones(2, 2 * model.window_samples + SAMPLE_RATE_HZ)
    return _export(model, example, {0: "batch", 1: "samples"}, Pooled._fields)


def network_graph(model: CalibratedModel) -> bytes:
    """Export a model's network alone, and make sure that the graph gives what the network does."""
    network = model.network
    axes = {0: "batch", 1: "samples"} if network.takes_any_length else {0: "batch"}
    graph = _export(
        network, torch.ones(2, model.window_samples), axes, [f"predicted_{name}" for name in Prediction._fields]
    )
    noise = torch.randn(3, model.window_samples, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        apart = (GraphNetwork(graph, model.targets)(noise).centres - network(noise).centres).abs()
    if not (apart <= _TOLERANCE_IN_TYPICAL_ERRORS * torch.tensor([each.typical_error for each in model.targets])).all():
        raise UserError(
            f"{type(network).__name__}: its ONNX graph gives other values than it does; look for randomness"
        )
    return graph


def _export(module: Any, example: Tensor, axes: dict[int, str], outputs: Sequence[str]) -> bytes:
    # The exporter logs each optional package that it lacks, and warns of torch's own deprecations.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                (example,),
                input_names=["waveform"],
                output_names=outputs,
                dynamic_shapes=(axes,),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UserError(f"torch cannot export the network to ONNX ({_first_line(error.__cause__ or error)})") from error
    assert program
    names = ",".join(target.name for target in module.targets)
    program.model.metadata_props.update(targets=names, sample_rate_hz=str(SAMPLE_RATE_HZ))
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # These are stack traces, with the exporting machine's paths.
    return program.model_proto.SerializeToString()


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
