"""The three networks of Callens and Cernak, from waveform to RT60, C50, C80 and DRR."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from roomacoustics.features.representation import Representation, RepresentationSettings
from roomacoustics.networks.beliefs import Beliefs, plain_beliefs, to_scale
from roomacoustics.targets import C50, C80, DRR, RT60

Variant = Literal["baseline", "crnn1", "crnn2"]
MFCC = RepresentationSettings("mfcc", frame_ms=25, shift_ms=10, bands=64, coefficients=40)
# Typical values and spreads, in s and dB.
_CENTRES, _SCALES = (0.8, 7.0, 11.0, 0.0), (0.6, 6.0, 7.0, 6.0)


@dataclass(frozen=True)
class _Layout:
    kernel: int
    convolutions: tuple[tuple[int, tuple[int, int]], ...]
    """Filters, and pooling as (coefficient, time)."""
    recurrent_width: int | None
    dense_widths: tuple[int, ...]
    activation: type[nn.Module]


_WIDE = ((256, (5, 8)), (256, (8, 2)))
_LAYOUTS = {
    "baseline": _Layout(5, _WIDE, None, (64,), nn.ReLU),
    "crnn1": _Layout(5, _WIDE, 64, (64,), nn.ReLU),
    "crnn2": _Layout(3, ((64, (2, 4)), (128, (2, 2)), (128, (2, 2)), (128, (5, 2))), 32, (128, 64), nn.ELU),
}


class ClarityModel(nn.Module):
    """Waveforms at 16 kHz, (batch, samples), to `Beliefs`. `values` gives the same in s and dB."""

    takes_any_length = tells_sounds = False
    centres: Tensor
    scales: Tensor

    def __init__(self, variant: Variant = "crnn2", dropout: float = 0.1) -> None:
        super().__init__()
        layout = _LAYOUTS[variant]
        self.targets = [RT60.name, C50.name, C80.name, DRR.name]
        self.front_end = Representation(MFCC)
        self.standardise = nn.BatchNorm1d(MFCC.coefficients, affine=False)
        self.convolutions, width = nn.Sequential(), 1
        for filters, pooling in layout.convolutions:
            convolution = nn.Conv2d(width, filters, layout.kernel, padding=layout.kernel // 2)
            # Pooling comes first, which spares the rest most of its work.
            layers = [convolution, nn.MaxPool2d(pooling), nn.BatchNorm2d(filters), layout.activation()]
            self.convolutions.extend([*layers, nn.Dropout(dropout)])
            width = filters
        self.convolutions.to(memory_format=torch.channels_last)
        self.recurrent = None
        if layout.recurrent_width:
            self.recurrent, width = nn.GRU(width, layout.recurrent_width, 2, batch_first=True), layout.recurrent_width
        self.dense = nn.Sequential()
        for outputs in layout.dense_widths:
            self.dense.extend([nn.Linear(width, outputs), layout.activation()])
            width = outputs
        self.dense.append(nn.Linear(width, len(self.targets)))
        self.register_buffer("centres", torch.tensor(_CENTRES))
        self.register_buffer("scales", torch.tensor(_SCALES))

    def forward(self, audio: Tensor) -> Beliefs:
        return plain_beliefs(to_scale(self.values(audio), self.targets), self.targets)

    def values(self, audio: Tensor) -> Tensor:
        values = self.centres + self.scales * self.outputs(audio)
        return torch.cat([values[:, :1].clamp_min(RT60.default_range[0]), values[:, 1:]], 1)

    def outputs(self, audio: Tensor) -> Tensor:
        """About each target's typical value, in units of its spread."""
        steps = self.convolutions(self.standardise(self.front_end(audio))[:, None])[:, :, 0].mT
        with torch.autocast(audio.device.type, enabled=False):
            return self.dense(self.recurrent(steps.float())[0][:, -1] if self.recurrent else steps.float().mean(1))
