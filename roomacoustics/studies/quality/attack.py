"""Adversarial attacks, which are small changes to a degraded signal that raise its score."""

from dataclasses import dataclass

import torch
from torch import Tensor

from roomacoustics.errors import require
from roomacoustics.studies.quality.network import QualityNetwork


@dataclass(frozen=True)
class Attack:
    """The settings of an attack by projected gradient ascent on the waveform.

    Args:
        level_db: The largest change to any sample, relative to the degraded signal's RMS.
        training_share: The share of each training batch that is also shown attacked, with its label unchanged.
        training_steps: The number of gradient steps in an attack during training.
        scored_pairs: The number of pairs that `validate` and `test` attack, to report how far the score rises.
        scored_steps: The number of gradient steps in an attack during `validate` and `test`.
    """

    level_db: float = -60.0
    training_share: float = 0.0
    training_steps: int = 2
    scored_pairs: int = 0
    scored_steps: int = 10

    def __post_init__(self) -> None:
        require(-200 <= self.level_db <= 0, "data.attack.level_db must be from -200 to 0")
        require(0 <= self.training_share <= 1, "data.attack.training_share must be from 0 to 1")
        require(
            min(self.training_steps, self.scored_steps) > 0 and self.scored_pairs >= 0,
            "data.attack's steps must be 1 or more, and scored_pairs 0 or more",
        )

    def apply(self, network: QualityNetwork, reference_powers: Tensor, degraded: Tensor, steps: int) -> Tensor:
        bound = degraded.square().mean(1, keepdim=True).sqrt() * 10 ** (self.level_db / 20)
        change = torch.zeros_like(degraded)
        with torch.enable_grad(), torch.autocast(degraded.device.type, enabled=False):
            for step in range(steps):
                change.requires_grad_()
                mos = network.from_powers(reference_powers, network.front_end(degraded + change))
                (slope,) = torch.autograd.grad(mos.sum(), change)
                # The steps get ever shorter, and add up to about twice the bound.
                length = 4 * bound * (steps - step) / (steps * (steps + 1))
                change = (change.detach() + length * slope.sign()).clamp(-bound, bound)
        return degraded + change
