"""The models that a config or a checkpoint may name, and the task of each, which decides its data module."""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

from roomacoustics.cli.configs import MODEL_OPTIONS, Config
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


def find_task(stored: Mapping[str, Any], arguments: Sequence[str], configs: Sequence[Config]) -> type[TaskModule]:
    """The base class of the model that is named first. Needed before the real parse, to know the `data` settings."""
    peek = argparse.ArgumentParser("roomacoustics", add_help=False, allow_abbrev=False)
    peek.add_argument(*MODEL_OPTIONS, dest="model", nargs="?")
    for config in configs:
        require("axes" not in config.settings, f"{config.path}: is a sweep; run it with `roomacoustics sweep`")
    names = [(stored.get("model") or {}).get("class_path"), *(config.model_name for config in configs)]
    name = next(filter(None, [*names, peek.parse_known_args(arguments)[0].model]), "")
    module = ARCHITECTURES.get(str(name).rpartition(".")[2], RoomModule)
    return RoomModule if issubclass(module, RoomModule) else module
