"""From an embedding to estimates, on the scale that the loss uses."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Head(nn.Module):
    """One linear output per target.

    All outputs share the scale of the first target's logarithm: each other target's log range is mapped
    affinely onto it. With `bounded`, a sigmoid keeps the outputs inside that range.
    """

    log_low: Tensor
    log_span: Tensor

    def __init__(self, width: int, ranges: Sequence[tuple[float, float]], bounded: bool) -> None:
        super().__init__()
        self.bounded = bounded
        self.register_buffer("log_low", torch.tensor([math.log10(low) for low, _ in ranges]))
        self.register_buffer("log_span", torch.tensor([math.log10(high / low) for low, high in ranges]))
        self.linear = nn.Linear(width, len(ranges))
        # Start near the middle of the range, whatever the size of the embedding's values.
        nn.init.normal_(self.linear.weight, std=0.1 / math.sqrt(width))
        nn.init.zeros_(self.linear.bias)

    def forward(self, embedding: Tensor) -> Tensor:
        # bfloat16 would round a volume to steps of 4%.
        with torch.autocast(embedding.device.type, enabled=False):
            raw = self.linear(embedding.float())
        if self.bounded:
            return self.log_low[0] + self.log_span[0] * raw.sigmoid()
        return self.log_low[0] + self.log_span[0] / 2 + raw

    def to_scale(self, values: Tensor) -> Tensor:
        """Values in m³ and s, one column per target, on the outputs' scale."""
        return self.log_low[0] + (values.log10() - self.log_low) / self.log_span * self.log_span[0]

    def to_units(self, outputs: Tensor) -> Tensor:
        return 10 ** (self.log_low + (outputs - self.log_low[0]) / self.log_span[0] * self.log_span)
