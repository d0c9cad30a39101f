"""What every room model gives for a clip, and the scale that it gives it on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from roomacoustics.targets import TARGETS


class Beliefs(NamedTuple):
    """One row per clip. Volumes and times are in log10, and levels in dB."""

    centres: Tensor
    spreads: Tensor
    """The absolute error to expect."""
    sound_logits: Tensor
    """For each of `SOUNDS`."""


def to_scale(values: Tensor, targets: Sequence[str]) -> Tensor:
    """From m³, s and dB to the scale of `Beliefs`. The last axis has the targets."""
    columns = zip(values.unbind(-1), targets, strict=True)
    return torch.stack([column.log10() if TARGETS[name].is_logarithmic else column for column, name in columns], -1)


def to_units(values: Tensor, targets: Sequence[str]) -> Tensor:
    columns = zip(values.unbind(-1), targets, strict=True)
    return torch.stack([10**column if TARGETS[name].is_logarithmic else column for column, name in columns], -1)
