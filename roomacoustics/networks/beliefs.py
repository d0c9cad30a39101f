"""What every room model gives for a clip, and the scale that it gives it on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from roomacoustics.targets import ALL_TARGETS, RT60, VOLUME

_USUAL_SPREADS = {VOLUME.name: 0.5, RT60.name: 0.12}
_USUAL_SPREAD_DB = 3.0
_SURELY_SPEECH = (0.0, -30.0, -30.0)


class Beliefs(NamedTuple):
    """One row per clip. Volumes and times are in log10, and levels in dB."""

    centres: Tensor
    spreads: Tensor
    """The absolute error to expect."""
    sound_logits: Tensor
    """For each of `SOUNDS`."""


def plain_beliefs(centres: Tensor, targets: Sequence[str]) -> Beliefs:
    """For a network that tells neither its own error nor what it hears."""
    spreads = torch.tensor([_USUAL_SPREADS.get(target, _USUAL_SPREAD_DB) for target in targets]).to(centres)
    return Beliefs(centres, spreads.expand_as(centres), centres[:, :1] * 0 + torch.tensor(_SURELY_SPEECH).to(centres))


def to_scale(values: Tensor, targets: Sequence[str]) -> Tensor:
    """From m³, s and dB to the scale of `Beliefs`. The last axis has the targets."""
    columns = zip(values.unbind(-1), targets, strict=True)
    return torch.stack([column.log10() if ALL_TARGETS[name].is_logarithmic else column for column, name in columns], -1)


def to_units(values: Tensor, targets: Sequence[str]) -> Tensor:
    columns = zip(values.unbind(-1), targets, strict=True)
    return torch.stack([10**column if ALL_TARGETS[name].is_logarithmic else column for column, name in columns], -1)
