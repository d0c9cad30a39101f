"""`fit --init_from`: a new run that starts from a model folder's weights."""

import argparse
import json
from collections.abc import Sequence
from typing import Any

from roomacoustics.cli.configs import Config
from roomacoustics.cli.stored import model_settings
from roomacoustics.data.stream import StreamDataModule
from roomacoustics.errors import require
from roomacoustics.inference.folder import read_folder
from roomacoustics.training.task import TaskModule


def find_start(arguments: Sequence[str], configs: Sequence[Config]) -> str | None:
    """Needed before the real parse, since the folder supplies the model."""
    peek = argparse.ArgumentParser("roomacoustics", add_help=False, allow_abbrev=False)
    peek.add_argument("--init_from")
    for config in configs:
        peek.set_defaults(init_from=config.settings.get("init_from", peek.get_default("init_from")))
    folder = peek.parse_known_args(arguments)[0].init_from
    return None if folder in (None, "null") else str(folder)


class Start:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.model, self.description = read_folder(folder)

    def settings(self) -> dict[str, Any]:
        """A partial config, which configs and flags then override."""
        model = model_settings(self.folder, self.description.architecture, self.description.settings)
        return {"model": model, "data": {"clip_s": self.description.window_s}}

    def apply(self, module: TaskModule, data: StreamDataModule) -> None:
        architecture = self.description.architecture
        require(
            type(module).__name__ == architecture,
            f"{self.folder} holds {architecture}, but the config names {type(module).__name__}; drop its model",
        )
        for name, stored in self.description.settings.items():
            require(
                json.loads(json.dumps(given := module.hparams[name])) == stored,
                f"model.{name} is {given}, but {self.folder} was trained with {stored}; drop that setting",
            )
        module.start_from(self.model.network.state_dict())
        data.trained_on.update(self.description.trained_on)
