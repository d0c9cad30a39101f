"""The network that predicts ViSQOL's score, its model folder, and its use as a loss. It needs no Lightning."""

import os
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from roomacoustics.errors import require
from roomacoustics.inference.store import reading_model
from roomacoustics.studies.quality import RATE_HZ
from roomacoustics.studies.quality.features import BANDS, MAPS, BandPowers, difference_maps, energy

ARCHITECTURE = "Quality"
BUNDLED = Path(__file__).parent / "bundled"
BEST_MOS = 4.732
"""The score that ViSQOL gives an identical pair."""
_POOLED_FRAMES = 4
_STEP_CHANNELS, _WIDTH, _HEAD_WIDTH = 4, 32, 128
_TYPICAL_UNLIKENESS, _SLIGHT_UNLIKENESS = 0.1, 1e-3


class QualityNetwork(nn.Module):
    """A network that maps a reference and a degraded waveform to a mean opinion score (MOS).

    Both are (batch, samples), aligned, at 48 kHz with full scale at 1, and 0.2 s long or more.
    """

    def __init__(
        self, channels: int = 16, attention: bool = True, excitation: bool = True, dropout: float = 0.3
    ) -> None:
        super().__init__()
        require(channels >= 4 and 0 <= dropout < 1, "model.channels must be 4 or more, and dropout from 0 to under 1")
        self.front_end = BandPowers()
        self.convolutions = nn.Sequential()
        for inputs in (MAPS, channels):
            # The stride is along time alone, because the harm of a distortion depends on which band it is in.
            self.convolutions.extend([nn.Conv2d(inputs, channels, 3, (1, 2), 1), nn.GELU()])
            self.convolutions.append(SqueezeAndExcitation(channels) if excitation else nn.Identity())
        self.convolutions.append(nn.Conv2d(channels, _STEP_CHANNELS, 1))
        self.to_steps = nn.Linear(_STEP_CHANNELS * BANDS, _WIDTH)
        self.attention = nn.MultiheadAttention(_WIDTH, 2, batch_first=True) if attention else None
        self.dropout = nn.Dropout(dropout)
        hidden = [nn.Linear(_WIDTH + BANDS, _HEAD_WIDTH), nn.GELU(), nn.Linear(_HEAD_WIDTH, _HEAD_WIDTH), nn.GELU()]
        self.head = nn.Sequential(*hidden, nn.Linear(_HEAD_WIDTH, 1))

    def forward(self, reference: Tensor, degraded: Tensor) -> Tensor:
        if reference.shape != degraded.shape or reference.ndim != 2 or reference.shape[1] < RATE_HZ // 5:
            shapes = f"{tuple(reference.shape)} and {tuple(degraded.shape)}"
            raise ValueError(f"both signals must be (batch, samples), alike and of 0.2 s or more, not {shapes}")
        with torch.autocast(reference.device.type, enabled=False):
            return self.from_powers(self.front_end(reference), self.front_end(degraded))

    def from_powers(self, reference: Tensor, degraded: Tensor) -> Tensor:
        with torch.autocast(reference.device.type, enabled=False):
            return self.score(self.summarise(reference, degraded, matching_gain(energy(reference), energy(degraded))))

    def summarise(self, reference: Tensor, degraded: Tensor, gain: Tensor) -> Tensor:
        """Summarise a pair by means over time, so that the summaries of a long recording's windows can be averaged."""
        maps = difference_maps(reference, degraded, gain)
        steps = self.convolutions(functional.avg_pool2d(maps, (1, _POOLED_FRAMES), ceil_mode=True))
        steps = self.to_steps(steps.flatten(1, 2).mT)
        if self.attention:
            steps = steps + self.attention(steps, steps, steps, need_weights=False)[0]
        return torch.cat([steps.mean(1), maps[:, -1].mean(2)], 1)

    def score(self, summary: Tensor) -> Tensor:
        learnt, unlikeness = summary.split([_WIDTH, BANDS], 1)
        scaled = (unlikeness / _TYPICAL_UNLIKENESS).log1p()
        loss = self.head(torch.cat([self.dropout(learnt), scaled], 1))[:, 0].sigmoid()
        # The last factor keeps anything from scoring above an identical pair.
        return BEST_MOS - (BEST_MOS - 1) * loss * (unlikeness.mean(1) / _SLIGHT_UNLIKENESS).tanh()


class SqueezeAndExcitation(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gates = nn.Sequential(nn.Linear(channels, channels // 2), nn.GELU(), nn.Linear(channels // 2, channels))

    def forward(self, maps: Tensor) -> Tensor:
        return maps * 2 * self.gates(maps.mean((2, 3))).sigmoid()[:, :, None, None]


class QualityLoss(nn.Module):
    """A loss that is the batch's mean shortfall from the best MOS.

    Call it as `loss(reference, degraded)`. Its own weights are frozen.
    """

    def __init__(self, model: str | os.PathLike[str] = "bundled") -> None:
        super().__init__()
        self.network = load_quality_model(model)

    def train(self, mode: bool = True) -> "QualityLoss":
        return super().train(False)

    def forward(self, reference: Tensor, degraded: Tensor) -> Tensor:
        return BEST_MOS - self.network(reference, degraded).mean()


def matching_gain(reference_energy: Tensor, degraded_energy: Tensor) -> Tensor:
    """Return the power gain that brings the degraded signal to the reference's level.

    It is limited to 40 dB either way, because noise against a silent reference would otherwise be scaled away.
    """
    return ((reference_energy + 1e-15) / (degraded_energy + 1e-15)).clamp(1e-4, 1e4)


def load_quality_model(folder: str | os.PathLike[str] = "bundled") -> QualityNetwork:
    with reading_model(BUNDLED if folder == "bundled" else Path(folder), ARCHITECTURE) as (config, weights):
        with torch.random.fork_rng([]):  # Initialising the network must not use up the caller's random numbers.
            network = QualityNetwork(**config["settings"])
        network.load_state_dict(weights)
    return network.eval().requires_grad_(False)
