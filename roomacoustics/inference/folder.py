"""Reading the folder of a room model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from roomacoustics.errors import require
from roomacoustics.inference.calibration import Calibration
from roomacoustics.inference.graph import GraphNetwork
from roomacoustics.inference.model import CalibratedModel
from roomacoustics.inference.store import WEIGHTS, reading_model
from roomacoustics.networks.registry import network_class
from roomacoustics.settings import build
from roomacoustics.targets import RT60, VOLUME, Target

BUNDLED = Path(__file__).parent.parent / "bundled"
MODEL_GRAPH, NETWORK_GRAPH = "model.onnx", "network.onnx"


@dataclass(frozen=True)
class FolderConfig:
    """The content of a room model's config.json."""

    architecture: str
    settings: dict[str, Any]
    """The model's settings, without those that only training uses."""
    targets: list[Target]
    calibration: Calibration
    window_s: float
    clips_seen: int
    trained_on: list[str]
    """The fingerprints of its measured training rooms, so that neither it nor a fine-tuned run is scored on them."""

    def __post_init__(self) -> None:
        names = {target.name for target in self.targets}
        require(1 <= self.window_s <= 60, "its window_s is not from 1 to 60")
        require(names <= self.calibration.half_widths.keys(), "its calibration lacks one of its targets")
        require(
            not self.calibration.volume_blend or {VOLUME.name, RT60.name} <= names,
            "it blends volume with an RT60 that it does not estimate",
        )


def load_model(folder: str | os.PathLike[str] = "bundled") -> CalibratedModel:
    """Load the model in a folder that `roomacoustics export` wrote, or by default the bundled one."""
    with reading_model(locate_folder(folder), "room") as (stored, weights):
        config = build(FolderConfig, stored)
        if network_class(config.architecture):
            network = build_network(config, weights)
        else:
            graph = locate_folder(folder) / NETWORK_GRAPH
            require(graph.is_file(), f"{config.architecture} is not one of ours, and {NETWORK_GRAPH} is missing")
            network = GraphNetwork(graph.read_bytes(), config.targets)
        return CalibratedModel(network, config.calibration, config.window_s)


def build_network(config: FolderConfig, weights: Mapping[str, Tensor]) -> nn.Module:
    with torch.random.fork_rng([]):  # Its first weights must not use up the caller's random numbers.
        network = build(network_class(config.architecture), {**config.settings, "targets": config.targets})
    network.load_state_dict(weights)
    return network.requires_grad_(False)


def read_folder(folder: str | os.PathLike[str]) -> tuple[FolderConfig, dict[str, Tensor]]:
    with reading_model(locate_folder(folder), "room") as (config, weights):
        return build(FolderConfig, config), weights


def locate_folder(name: str | os.PathLike[str]) -> Path:
    return BUNDLED if str(name) == "bundled" else Path(name)


def is_model_folder(name: str | os.PathLike[str]) -> bool:
    return (locate_folder(name) / WEIGHTS).is_file()
