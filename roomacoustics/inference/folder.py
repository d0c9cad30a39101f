"""Reading the folder of a room model into torch."""

import importlib.util
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from roomacoustics.errors import UserError, require
from roomacoustics.estimator.calibration import Calibration
from roomacoustics.estimator.model import CalibratedModel
from roomacoustics.inference.config import NETWORK_GRAPH, FolderConfig
from roomacoustics.inference.sessions import open_session
from roomacoustics.inference.shipped import ModelName, locate_folder
from roomacoustics.inference.store import reading_model
from roomacoustics.networks.registry import network_class
from roomacoustics.networks.room import Prediction
from roomacoustics.support.settings import build
from roomacoustics.support.threads import count_cores
from roomacoustics.targets import Target


class GraphNetwork(nn.Module):
    """A network from waveforms to a `Prediction` that runs an exported graph, since its own code is not at hand."""

    def __init__(self, graph: bytes, targets: Sequence[Target]) -> None:
        super().__init__()
        require_packages("a network of your own", "onnxruntime")
        self.graph, self.targets, self.session = graph, list(targets), open_session(graph, count_cores())
        self.takes_any_length = not isinstance(self.session.get_inputs()[0].shape[1], int)
        self.tells_presence = len(self.session.get_outputs()) > Prediction._fields.index("speech_shares")

    def forward(self, audio: Tensor) -> Prediction:
        outputs = self.session.run(None, {"waveform": audio.detach().cpu().float().numpy()})
        return Prediction(*(torch.from_numpy(output).to(audio.device) for output in outputs))


def load_model(folder: ModelName = None) -> CalibratedModel:
    """Load a folder that `roomacoustics export` wrote, or a shipped model. By default it is the bundled one."""
    with reading_model(locate_folder(folder), "room") as (stored, weights):
        config = build(FolderConfig, stored)
        if network_class(config.architecture):
            return build_model(config, build_network(config, weights))
        graph = locate_folder(folder) / NETWORK_GRAPH
        require(graph.is_file(), f"{config.architecture} is not one of ours, and {NETWORK_GRAPH} is missing")
        return build_model(config, GraphNetwork(graph.read_bytes(), config.targets))


def build_model(config: FolderConfig, network: nn.Module) -> CalibratedModel:
    return CalibratedModel(network, build(Calibration, config.calibration), config.windowing, config.calibrated_on)


def build_network(config: FolderConfig, weights: Mapping[str, Tensor]) -> nn.Module:
    with torch.random.fork_rng([]):  # Its first weights must not use up the caller's random numbers.
        network = build(network_class(config.architecture), {**config.settings, "targets": config.targets})
    network.load_state_dict(weights)
    return network.requires_grad_(False)


def read_folder(folder: ModelName) -> tuple[FolderConfig, dict[str, Tensor]]:
    with reading_model(locate_folder(folder), "room") as (config, weights):
        return build(FolderConfig, config), weights


def require_packages(purpose: str, *names: str) -> None:
    if missing := [name for name in names if not importlib.util.find_spec(name)]:
        raise UserError(f"{purpose} needs {' and '.join(missing)}; pip install {' '.join(missing)}")
