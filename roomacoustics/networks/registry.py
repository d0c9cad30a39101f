"""The one registry, which tells the network that an architecture's name means.

A room architecture is registered by where it lies. `CRNN` means `CRNNNetwork` in networks/crnn.py and `CRNN` in
training/architectures.py. Only the estimators have a folder of their own. Nothing is imported until it is asked for,
and nothing outside this package ever is.
"""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

_ESTIMATORS = {"Estimator": "estimator.second.network", "ThirdEstimator": "estimator.third.network"}


def network_class(architecture: str) -> Any:
    """Give the class of a room architecture's network, or None if the package has no such architecture."""
    if architecture in _ESTIMATORS:
        return _find(_ESTIMATORS[architecture], f"{architecture}Network")
    if architecture.lower() not in {each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)])}:
        return None
    return _find(f"networks.{architecture.lower()}", f"{architecture}Network")


def is_ours(cls: type) -> bool:
    """Tell whether a class is this package's own, and not a user's."""
    return cls.__module__.partition(".")[0] == "roomacoustics"


def stored_name(cls: type) -> str:
    """Name a class in a checkpoint or a model folder. A user's class gets its module too, and is never looked up."""
    return cls.__name__ if is_ours(cls) else f"{cls.__module__}.{cls.__name__}"


def is_named(cls: type, name: str) -> bool:
    """Tell whether a stored name means this class, which may have moved from a notebook into a file since."""
    module, _, own_name = name.rpartition(".")
    # A name with a module is a user's class, even if it is called like one of ours.
    return own_name == cls.__name__ and not (module and is_ours(cls))


def _find(place: str, name: str) -> Any:
    return getattr(importlib.import_module(f"roomacoustics.{place}"), name, None)
