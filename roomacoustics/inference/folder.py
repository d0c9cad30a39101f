"""Model folders: `model.safetensors` and `config.json`. Loading one runs no code that it names."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from roomacoustics import __version__
from roomacoustics.errors import UserError, require
from roomacoustics.files import write_bytes, write_json
from roomacoustics.inference.calibration import Calibration, Reach, VolumeBlend
from roomacoustics.inference.model import RoomModel
from roomacoustics.networks.estimator import EstimatorModel
from roomacoustics.targets import TARGETS

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent.parent / "bundled"
CONFIG, WEIGHTS, GRAPH = "config.json", "model.safetensors", "model.onnx"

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


def read_folder(name: str | os.PathLike[str]) -> tuple[RoomModel, Description]:
    folder = BUNDLED if name == "bundled" else Path(name)
    if missing := [file for file in (CONFIG, WEIGHTS) if not (folder / file).is_file()]:
        cause = f"it has no {missing[0]}" if folder.is_dir() else "it is a file" if folder.exists() else "it is missing"
        raise UserError(f"{folder}: not a model folder, as {cause}; `roomacoustics export` makes one from a run")
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        require(
            config["format_version"] == FORMAT_VERSION,
            f"it has format {config['format_version']}, and this version reads {FORMAT_VERSION}; upgrade roomacoustics",
        )
        description = Description(**{key: config[key] for key in Description.__annotations__})
        require(description.architecture in SETTINGS, f"its architecture is not one of {', '.join(SETTINGS)}")
        require(1 <= description.window_s <= 60, "its window_s is not from 1 to 60")
        weights = safetensors.torch.load((folder / WEIGHTS).read_bytes())
        require(all(weight.isfinite().all() for weight in weights.values()), "its weights are not finite")
        network = build_network(description.architecture, description.settings, weights)
        model = RoomModel(network, _calibration(config["calibration"], network.targets), description.window_s)
    except UserError as error:
        raise UserError(f"{folder}: cannot be loaded, as {error}") from error
    except (KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error).splitlines()[0].rstrip(":")
        raise UserError(f"{folder}: {CONFIG} or {WEIGHTS} is damaged ({cause}); export it again") from error
    return model, description


def write_folder(folder: Path, model: RoomModel, description: Description) -> None:
    weights = {name: weight.cpu().contiguous() for name, weight in model.network.state_dict().items()}
    write_bytes(folder / WEIGHTS, safetensors.torch.save(weights))
    config = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "targets": {name: "log10" if TARGETS[name].is_logarithmic else "dB" for name in model.targets},
        "calibration": asdict(model.calibration),
        **asdict(description),
    }
    write_json(folder / CONFIG, config, indent=1)


def _calibration(stored: Mapping[str, Any], targets: list[str]) -> Calibration:
    reaches = {target: Reach(**stored["reaches"][target]) for target in targets}
    require(not stored["volume_blend"] or len(targets) > 1, "it blends volume with an RT60 that it does not estimate")
    blend = VolumeBlend(**stored["volume_blend"]) if stored["volume_blend"] else None
    return Calibration(stored["rooms"], float(stored["min_swing"]), reaches, blend)
