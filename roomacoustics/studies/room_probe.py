"""A room model on the sweeps' own network, so that rooms have the same axes as the other tasks."""

from typing import Any

import torch
from torch import Tensor, nn

from roomacoustics.data.mixing import Clips
from roomacoustics.networks.beliefs import to_scale, to_units
from roomacoustics.studies.module import SoundModule
from roomacoustics.targets import C50, DRR, RT60, VOLUME
from roomacoustics.training.base import RoomModule
from roomacoustics.training.losses import masked_mse

# Typical values and spreads, in log10 or dB. Volume's is widened, or its large errors would drown the rest.
_TYPICAL = {RT60.name: (-0.15, 0.3), VOLUME.name: (2.5, 1.5), C50.name: (6.0, 7.0), DRR.name: (0.0, 7.0)}


class RoomProbe(SoundModule, RoomModule):
    """RT60, volume, C50 and DRR. It is for sweeps, and cannot be exported."""

    centres: Tensor
    scales: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.targets = list(_TYPICAL)
        self.head = nn.Linear(self.network.width, len(self.targets))
        for name, values in zip(("centres", "scales"), zip(*_TYPICAL.values(), strict=True), strict=True):
            self.register_buffer(name, torch.tensor(values))

    def forward(self, audio: Tensor) -> Tensor:
        return to_units(self.centres + self.scales * self._outputs(audio), self.targets)

    def training_step(self, batch: Clips) -> Tensor:
        return masked_mse(self._outputs(batch.audio), self._standardised(batch.labels))

    def scored_loss(self, estimates: Tensor, labels: Tensor) -> Tensor:
        return masked_mse(self._standardised(estimates), self._standardised(labels))

    def _outputs(self, audio: Tensor) -> Tensor:
        embedding = self.network(audio)
        with torch.autocast(audio.device.type, enabled=False):
            return self.head(embedding)

    def _standardised(self, values: Tensor) -> Tensor:
        return (to_scale(values, self.targets) - self.centres) / self.scales
