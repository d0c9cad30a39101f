"""The `config.json` of a model folder, which can be read without torch."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roomacoustics.audio.windows import Windowing
from roomacoustics.errors import UserError, require
from roomacoustics.inference.old_formats import upgrade_config
from roomacoustics.inference.shipped import ModelName, locate_folder, shipped_hint
from roomacoustics.targets import Target

FORMAT_VERSION = 4
CONFIG, WEIGHTS = "config.json", "model.safetensors"
READ_GRAPH, POOL_GRAPH = "read.onnx", "pool.onnx"
MODEL_GRAPH, NETWORK_GRAPH = "model.onnx", "network.onnx"


@dataclass(frozen=True)
class FolderConfig:
    """The content of a room model's config.json."""

    architecture: str
    settings: dict[str, Any]
    """The model's settings, without those that only training uses."""
    targets: list[Target]
    windowing: Windowing
    calibrated_on: str
    """The kind of rooms that its intervals were fitted on, such as `measured` or `simulated`."""
    calibration: dict[str, Any]
    """The model's own constants, which mean nothing to the runtime."""
    clips_seen: int
    trained_on: list[str]
    """The fingerprints of its measured training rooms, so that neither it nor a fine-tuned run is scored on them."""


def is_model_folder(name: ModelName) -> bool:
    return (locate_folder(name) / WEIGHTS).is_file()


def folder_digest(folder: Path) -> str:
    """Hash a folder's config and weights. Line ends do not count, since git may change them."""
    config = (folder / CONFIG).read_bytes().replace(b"\r\n", b"\n")
    return hashlib.sha256(config + (folder / WEIGHTS).read_bytes()).hexdigest()


@contextmanager
def reading_config(folder: Path, kind: str) -> Iterator[dict[str, Any]]:
    """Give the config in today's format, and put any fault in building a model from it in one line.

    `kind` is `Classifier`, `Quality` or `room`. The config's `format_version` stays the one that was stored.
    """
    if missing := [file for file in (CONFIG, WEIGHTS) if not (folder / file).is_file()]:
        cause = f"it has no {missing[0]}" if folder.is_dir() else "it is a file" if folder.exists() else "it is missing"
        hint = shipped_hint(folder) if kind == "room" else ""
        raise UserError(f"{folder}: not a model folder, as {cause}; `roomacoustics export` makes one from a run{hint}")
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        version, architecture = config["format_version"], config["architecture"]
        require(
            version in range(1, FORMAT_VERSION + 1),
            f"it has format {version}, and this version reads up to {FORMAT_VERSION}; upgrade roomacoustics",
        )
        found = architecture if architecture in ("Classifier", "Quality") else "room"
        require(found == kind, f"it holds {architecture}, which is no {kind.lower()} model")
        yield upgrade_config(config) if kind == "room" else config
    except UserError as error:
        raise UserError(f"{folder}: cannot be loaded, as {error}") from error
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error).splitlines()[0].rstrip(":")
        raise UserError(f"{folder}: {CONFIG} or {WEIGHTS} is damaged ({cause}); export it again") from error
