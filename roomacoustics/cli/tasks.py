"""The models that a config or a checkpoint may name, and the task of each, which decides its data module."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from roomacoustics.errors import require
from roomacoustics.studies.classification.module import Classifier
from roomacoustics.studies.quality.module import Quality
from roomacoustics.studies.room_probe import RoomProbe
from roomacoustics.training import architectures
from roomacoustics.training.base import RoomModule
from roomacoustics.training.task import TaskModule

ARCHITECTURES: dict[str, type[TaskModule]] = {
    **architectures.ARCHITECTURES,
    "RoomProbe": RoomProbe,
    "Classifier": Classifier,
    "Quality": Quality,
}


def find_task(stored: Mapping[str, Any], arguments: Sequence[str], configs: Sequence[Path]) -> type[TaskModule]:
    """The base class of the model that is named first. Needed before the real parse, to know the `data` settings."""
    peek = argparse.ArgumentParser("roomacoustics", add_help=False, allow_abbrev=False)
    peek.add_argument("--model", "--model.class_path", "--model.help", dest="model", nargs="?")
    models = [stored.get("model")]
    for path in configs:
        config = yaml.safe_load(path.read_bytes())
        require("axes" not in config, f"{path}: is a sweep; run it with `roomacoustics sweep`")
        models.append(config.get("model"))
    names = [model.get("class_path") if isinstance(model, dict) else model for model in models]
    name = next(filter(None, [*names, peek.parse_known_args(arguments)[0].model]), "")
    module = ARCHITECTURES.get(str(name).rpartition(".")[2], RoomModule)
    return RoomModule if issubclass(module, RoomModule) else module
