"""Converting what older formats of model folders stored. Checkpoints of format 1 convert their weights here too."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from roomacoustics.support.settings import to_plain
from roomacoustics.targets import ALL_TARGETS

if TYPE_CHECKING:
    from torch import Tensor

_RENAMED_WEIGHTS = {
    r"^network\.": "body.",
    r"^head\.linear\.": "head.",
    r"^standardise\.": "norm.",
    r"^typical_centres$": "centres",
    r"^typical_spreads$": "scales",
}


def upgrade_weights(weights: Mapping[str, "Tensor"]) -> dict[str, "Tensor"]:
    upgraded = {}
    for name, weight in weights.items():
        for old, new in _RENAMED_WEIGHTS.items():
            name = re.sub(old, new, name)
        upgraded[name] = weight
    if "head.log_low" in upgraded:
        # The paper's networks stored each target's range, with the volume's first.
        low, span = upgraded.pop("head.log_low"), upgraded.pop("head.log_span")
        upgraded |= {"centres": low + span / 2, "scales": span / span[0]}
    return upgraded


def upgrade_config(config: dict[str, Any]) -> dict[str, Any]:
    """Bring a room model's config.json from any format to today's."""
    if config["format_version"] < 2:
        targets = to_plain([ALL_TARGETS[name] for name in config["targets"]])
        config = config | {"targets": targets, "calibration": _renamed(config["calibration"], reaches="half_widths")}
    if config["format_version"] < 3:
        calibration = _renamed(config["calibration"], min_swing="min_level_change")
        calibration["half_widths"] = {
            name: _renamed(width, lasting_share="irreducible_share")
            for name, width in calibration["half_widths"].items()
        }
        windowing = {"window_s": config["window_s"], "overlaps": calibration.pop("overlaps_windows", True)}
        config = config | {"windowing": windowing, "calibrated_on": calibration.pop("rooms")}
        config["calibration"] = calibration
    if config["format_version"] < 4:
        share = float(config["calibration"].get("reads_modes", False))
        config = config | {"calibration": config["calibration"] | {"mode_readers_share": share}}
    return config


def upgrade_read(read: Callable[..., Sequence[np.ndarray]]) -> Callable[..., Sequence[np.ndarray]]:
    """Let a read.onnx of format 2, which gives only the sums, say that it cannot tell when someone talks."""
    return lambda windows, shares: [*read(windows, shares), shares * np.nan][:2]


def _renamed(stored: Mapping[str, Any], **new_names: str) -> dict[str, Any]:
    return {new_names.get(name, name): value for name, value in stored.items()}
