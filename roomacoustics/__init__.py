"""Estimate a room's volume and reverberation time from a few seconds of noisy speech."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roomacoustics.measurement import Measurement, measure

__version__ = "0.1.0"
__all__ = ["Measurement", "measure"]


def __getattr__(name: str) -> Any:
    # On first use, so that `roomacoustics --help` does not wait for SciPy.
    if name in __all__:
        return getattr(importlib.import_module("roomacoustics.measurement"), name)
    raise AttributeError(f"module 'roomacoustics' has no attribute '{name}'")
