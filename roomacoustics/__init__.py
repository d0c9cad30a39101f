"""Estimate a room's volume, reverberation time, clarity and direct-to-reverberant ratio from speech or music."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roomacoustics.estimation import Estimate, Interval, Stretch, estimate, load_model
    from roomacoustics.measurement import Measurement, measure

__version__ = "0.4.0"
__all__ = ["Estimate", "Interval", "Measurement", "Stretch", "estimate", "load_model", "measure"]


def __getattr__(name: str) -> Any:
    # On first use, so that `roomacoustics --help` waits for neither SciPy nor torch.
    if name in __all__:
        module = "measurement" if name in ("Measurement", "measure") else "estimation"
        return getattr(importlib.import_module(f"roomacoustics.{module}"), name)
    raise AttributeError(f"module 'roomacoustics' has no attribute '{name}'")
