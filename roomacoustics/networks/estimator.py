"""The bundled model, from waveform to estimates and how far off each may be."""

import torch
from torch import Tensor, nn

from roomacoustics.features.reverberation import ReverberationFeatures
from roomacoustics.networks.beliefs import Beliefs
from roomacoustics.networks.listener import ListeningNetwork
from roomacoustics.targets import SOUNDS, TARGETS

# Each target's typical value and spread, in log10 or dB.
_TYPICAL = {"volume_m3": (2.5, 0.8), "c50_db": (8.0, 7.0), "c80_db": (12.0, 8.0), "drr_db": (1.0, 6.0)}
_TYPICAL_RT60 = (-0.18, 0.35)


class EstimatorModel(nn.Module):
    """Waveforms at 16 kHz, (batch, samples), to `Beliefs` with a column for each of `TARGETS`."""

    takes_any_length = tells_sounds = True
    typical_centres: Tensor
    typical_spreads: Tensor

    def __init__(self, channels: int = 48, hidden: int = 160, blocks: int = 4) -> None:
        super().__init__()
        self.targets = list(TARGETS)
        self.front_end = ReverberationFeatures()
        self.network = ListeningNetwork(channels, hidden, blocks)
        self.head = nn.Linear(self.network.width, 2 * len(TARGETS) + len(SOUNDS))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        centres, spreads = zip(*(_TYPICAL.get(name, _TYPICAL_RT60) for name in TARGETS), strict=True)
        self.register_buffer("typical_centres", torch.tensor(centres))
        self.register_buffer("typical_spreads", torch.tensor(spreads))

    def forward(self, audio: Tensor) -> Beliefs:
        embedding = self.network(self.front_end(audio))
        with torch.autocast(audio.device.type, enabled=False):
            centres, spreads, sounds = self.head(embedding.float()).split([len(TARGETS)] * 2 + [len(SOUNDS)], 1)
        return Beliefs(
            self.typical_centres + self.typical_spreads * centres,
            self.typical_spreads * (0.02 + nn.functional.softplus(spreads)),
            sounds,
        )
