"""Model folders: `model.safetensors` and `config.json`. Loading one runs no code that it names."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from roomacoustics import __version__
from roomacoustics.errors import UserError, require
from roomacoustics.files import write_bytes, write_json

FORMAT_VERSION = 1
CONFIG, WEIGHTS = "config.json", "model.safetensors"


def write_model(folder: Path, network: nn.Module, config: Mapping[str, Any]) -> None:
    """`config` names its `architecture`."""
    weights = {name: weight.cpu().contiguous() for name, weight in network.state_dict().items()}
    write_bytes(folder / WEIGHTS, safetensors.torch.save(weights))
    write_json(folder / CONFIG, {"format_version": FORMAT_VERSION, "version": __version__, **config}, indent=1)


@contextmanager
def reading_model(folder: Path, architectures: Collection[str]) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """Gives the config and the weights. Whatever goes wrong in building a model from them is put in one line."""
    if missing := [file for file in (CONFIG, WEIGHTS) if not (folder / file).is_file()]:
        cause = f"it has no {missing[0]}" if folder.is_dir() else "it is a file" if folder.exists() else "it is missing"
        raise UserError(f"{folder}: not a model folder, as {cause}; `roomacoustics export` makes one from a run")
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        require(
            config["format_version"] == FORMAT_VERSION,
            f"it has format {config['format_version']}, and this version reads {FORMAT_VERSION}; upgrade roomacoustics",
        )
        require(
            config["architecture"] in architectures,
            f"its architecture is not one of {', '.join(architectures)}, but {config['architecture']}",
        )
        weights = safetensors.torch.load((folder / WEIGHTS).read_bytes())
        require(all(weight.isfinite().all() for weight in weights.values()), "its weights are not finite")
        yield config, weights
    except UserError as error:
        raise UserError(f"{folder}: cannot be loaded, as {error}") from error
    except (KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error).splitlines()[0].rstrip(":")
        raise UserError(f"{folder}: {CONFIG} or {WEIGHTS} is damaged ({cause}); export it again") from error
