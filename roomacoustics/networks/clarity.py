"""The three networks of Callens and Cernak, from waveform to RT60, C50, C80 and DRR."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn

from roomacoustics.errors import require
from roomacoustics.features.representation import Representation, RepresentationSettings
from roomacoustics.networks.room import RoomNetwork
from roomacoustics.targets import BAND_MEANS, C50, C80, DRR, RT60, Target

Variant = Literal["baseline", "crnn1", "crnn2"]
MFCC = RepresentationSettings("mfcc", frame_ms=25, shift_ms=10, bands=64, coefficients=40)
# These are each target's typical value and spread, in s or dB. The paper fits RT60 itself, and not its logarithm.
_STANDARDS = {RT60.name: (0.8, 0.6), C50.name: (7.0, 6.0), C80.name: (11.0, 7.0), DRR.name: (0.0, 6.0)}


@dataclass(frozen=True)
class _Layout:
    kernel: int
    convolutions: tuple[tuple[int, tuple[int, int]], ...]
    """Each layer has its filters, and its pooling as (coefficient, time)."""
    recurrent_width: int | None
    dense_widths: tuple[int, ...]
    activation: type[nn.Module]


_WIDE = ((256, (5, 8)), (256, (8, 2)))
_LAYOUTS = {
    "baseline": _Layout(5, _WIDE, None, (64,), nn.ReLU),
    "crnn1": _Layout(5, _WIDE, 64, (64,), nn.ReLU),
    "crnn2": _Layout(3, ((64, (2, 4)), (128, (2, 2)), (128, (2, 2)), (128, (5, 2))), 32, (128, 64), nn.ELU),
}


class ClarityNetwork(RoomNetwork):
    """One of the paper's three networks on MFCCs. The `Clarity` module documents the settings."""

    default_targets = tuple(BAND_MEANS)

    def __init__(
        self, variant: Variant = "crnn2", dropout: float = 0.1, targets: Sequence[str | Target] | None = None
    ) -> None:
        super().__init__(targets)
        require(0 <= dropout < 1, "model.dropout must be from 0 to under 1")
        layout = _LAYOUTS[variant]
        self.front_end = Representation(MFCC)
        self.norm = nn.BatchNorm1d(MFCC.coefficients, affine=False)
        self.convolutions, width = nn.Sequential(), 1
        for filters, pooling in layout.convolutions:
            convolution = nn.Conv2d(width, filters, layout.kernel, padding=layout.kernel // 2)
            # Pooling comes first, which spares the normalisation and the activation most of their work.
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

    def outputs(self, audio: Tensor) -> Tensor:
        steps = self.convolutions(self.norm(self.front_end(audio))[:, None])[:, :, 0].mT
        with torch.autocast(audio.device.type, enabled=False):
            return self.dense(self.recurrent(steps.float())[0][:, -1] if self.recurrent else steps.float().mean(1))

    def standard_for(self, target: Target) -> Target:
        if standard := _STANDARDS.get(target.name.removeprefix("band_mean_")):
            return replace(target, is_logarithmic=False, centre=standard[0], spread=standard[1])
        return target

    def to_units(self, outputs: Tensor) -> Tensor:
        """Convert outputs to their targets' units, and keep times positive, which a linear output need not be."""
        least = [each.limits[0] if each.is_logarithmic and each.limits else -torch.inf for each in self.targets]
        return super().to_units(outputs).maximum(torch.tensor(least, device=outputs.device))
