"""The two files of every model folder, `model.safetensors` and `config.json`. Loading runs no code that they name."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from roomacoustics import __version__
from roomacoustics.errors import UserError, require
from roomacoustics.files import write_bytes, write_json
from roomacoustics.inference import format_1

FORMAT_VERSION = 2
CONFIG, WEIGHTS = "config.json", "model.safetensors"


def write_model(folder: Path, weights: Mapping[str, Tensor], config: Mapping[str, Any]) -> None:
    """Write the weights, and a config that must name their `architecture`."""
    # Each is copied, because safetensors refuses layers that share their weights.
    weights = {name: weight.cpu().contiguous().clone() for name, weight in weights.items()}
    write_bytes(folder / WEIGHTS, safetensors.torch.save(weights))
    write_json(folder / CONFIG, {"format_version": FORMAT_VERSION, "version": __version__, **config}, indent=1)


@contextmanager
def reading_model(folder: Path, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """Give the config and the weights in today's format, and put any fault in building a model from them in one line.

    `kind` is `Classifier`, `Quality` or `room`.
    """
    if missing := [file for file in (CONFIG, WEIGHTS) if not (folder / file).is_file()]:
        cause = f"it has no {missing[0]}" if folder.is_dir() else "it is a file" if folder.exists() else "it is missing"
        raise UserError(f"{folder}: not a model folder, as {cause}; `roomacoustics export` makes one from a run")
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        version, architecture = config["format_version"], config["architecture"]
        require(
            version in (1, FORMAT_VERSION),
            f"it has format {version}, and this version reads up to {FORMAT_VERSION}; upgrade roomacoustics",
        )
        found = architecture if architecture in ("Classifier", "Quality") else "room"
        require(found == kind, f"it holds {architecture}, which is no {kind.lower()} model")
        weights = safetensors.torch.load((folder / WEIGHTS).read_bytes())
        require(all(weight.isfinite().all() for weight in weights.values()), "its weights are not finite")
        if version == 1:
            config, weights = format_1.upgrade_config(config), format_1.upgrade_weights(weights)
        yield config, weights
    except UserError as error:
        raise UserError(f"{folder}: cannot be loaded, as {error}") from error
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error).splitlines()[0].rstrip(":")
        raise UserError(f"{folder}: {CONFIG} or {WEIGHTS} is damaged ({cause}); export it again") from error
