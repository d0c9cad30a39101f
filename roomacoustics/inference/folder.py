"""What the folder of a room model holds."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from roomacoustics.errors import require
from roomacoustics.inference.calibration import Calibration, Reach, VolumeBlend
from roomacoustics.inference.model import RoomModel
from roomacoustics.inference.store import WEIGHTS, reading_model, write_model
from roomacoustics.networks.estimator import EstimatorModel
from roomacoustics.targets import TARGETS

BUNDLED = Path(__file__).parent.parent / "bundled"
GRAPH = "model.onnx"

_PAPER_SETTINGS = ("joint", "features", "volume_range_m3", "rt60_range_s")
SETTINGS = {
    "Estimator": ("channels", "hidden", "blocks"),
    "Clarity": ("variant",),
    "CNN": _PAPER_SETTINGS,
    "CRNN": (*_PAPER_SETTINGS, "hidden"),
    "AST": (*_PAPER_SETTINGS, "backbone", "frequency_stride", "time_stride", "depth"),
}
"""The architectures that a folder may name, and the settings that shape each."""


@dataclass(frozen=True)
class Description:
    architecture: str
    settings: dict[str, Any]
    window_s: float
    clips_seen: int
    trained_on: list[str]
    """The fingerprints of its measured training rooms, so that a fine-tuned run is never scored on them."""


def build_network(architecture: str, settings: Mapping[str, Any], weights: Mapping[str, Tensor]) -> Any:
    with torch.random.fork_rng([]):  # Its first weights must not use up the caller's random numbers.
        if architecture == "Estimator":
            network: nn.Module = EstimatorModel(**settings)
        elif architecture == "Clarity":
            from roomacoustics.networks.clarity import ClarityModel

            network = ClarityModel(**settings)
        else:
            from roomacoustics.networks.paper import PaperModel  # Here, because nnAudio takes a second.

            network = PaperModel(architecture, settings)
    network.load_state_dict(weights)
    return network.requires_grad_(False)


def load_model(folder: str | os.PathLike[str] = "bundled") -> RoomModel:
    """The model in a folder that `roomacoustics export` wrote, or by default the bundled one."""
    return read_folder(folder)[0]


def locate_folder(name: str | os.PathLike[str]) -> Path:
    return BUNDLED if str(name) == "bundled" else Path(name)


def is_model_folder(name: str | os.PathLike[str]) -> bool:
    return (locate_folder(name) / WEIGHTS).is_file()


def read_folder(name: str | os.PathLike[str]) -> tuple[RoomModel, Description]:
    with reading_model(locate_folder(name), SETTINGS) as (config, weights):
        description = Description(**{key: config[key] for key in Description.__annotations__})
        require(1 <= description.window_s <= 60, "its window_s is not from 1 to 60")
        network = build_network(description.architecture, description.settings, weights)
        model = RoomModel(network, _calibration(config["calibration"], network.targets), description.window_s)
    return model, description


def write_folder(folder: Path, model: RoomModel, description: Description) -> None:
    scales = {name: "log10" if TARGETS[name].is_logarithmic else "dB" for name in model.targets}
    write_model(
        folder, model.network, {"targets": scales, "calibration": asdict(model.calibration), **asdict(description)}
    )


def _calibration(stored: Mapping[str, Any], targets: list[str]) -> Calibration:
    reaches = {target: Reach(**stored["reaches"][target]) for target in targets}
    require(not stored["volume_blend"] or len(targets) > 1, "it blends volume with an RT60 that it does not estimate")
    blend = VolumeBlend(**stored["volume_blend"]) if stored["volume_blend"] else None
    return Calibration(stored["rooms"], float(stored["min_swing"]), reaches, blend)
