"""What the three networks of Wang et al. share: the front end before them, and the head after them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.errors import require
from roomacoustics.features.gammatone import Gammatone, GammatoneSettings
from roomacoustics.networks.room import FloatLinear, RoomNetwork
from roomacoustics.targets import RT60, VOLUME, Target

VOLUME_RANGE_M3, RT60_RANGE_S = (1.0, 1_000_000.0), (0.03, 30.0)
_NOMINAL_CLIP_S = 4


class PaperNetwork(RoomNetwork):
    """A front end, a body that a subclass gives to `attach`, and one linear output for each target.

    As in the paper, every target's range is mapped onto that of the log10 volume. `PaperModule` explains the
    settings. `front_end` maps waveforms to (batch, rows, frames), and takes the place of the Gammatone features.
    """

    def __init__(
        self,
        targets: Sequence[str | Target] | None = None,
        joint: bool = True,
        features: GammatoneSettings = GammatoneSettings(),
        volume_range_m3: tuple[float, float] = VOLUME_RANGE_M3,
        rt60_range_s: tuple[float, float] = RT60_RANGE_S,
        front_end: nn.Module | None = None,
    ) -> None:
        self.ranges = {VOLUME.name: volume_range_m3, RT60.name: rt60_range_s}
        for low, high in self.ranges.values():
            require(0 < low < high < math.inf, "a model's range must be two positive numbers, the lower first")
        self.log_volume_centre, self.log_volume_span = _centre_and_span(*map(math.log10, volume_range_m3))
        super().__init__([VOLUME] if targets is None and not joint else targets)
        self.front_end = Gammatone(features) if front_end is None else front_end
        with torch.no_grad():
            block = self.front_end.eval()(torch.ones(1, _NOMINAL_CLIP_S * SAMPLE_RATE_HZ))
        self.feature_shape: tuple[int, int] = tuple(block.shape[1:])
        """The rows and frames of a clip of 4 s, which a body is built for."""
        self.train()

    def attach(self, body: Any, bounded: bool = False) -> None:
        """Use a body that maps feature blocks of `min_frames` or more to embeddings of `width`.

        With `bounded`, a sigmoid keeps each estimate within its target's range.
        """
        self.body, self.is_bounded = body, bounded
        self.head = FloatLinear(body.width, len(self.targets))
        # The outputs start near the middle of the range, whatever the size of the embedding's values.
        nn.init.normal_(self.head.weight, std=0.1 / math.sqrt(body.width))
        nn.init.zeros_(self.head.bias)

    def outputs(self, audio: Tensor) -> Tensor:
        raw = self.head(self.body(self._features(audio)))
        return self.log_volume_span * (raw.sigmoid() - 0.5) if self.is_bounded else raw

    def standard_for(self, target: Target) -> Target:
        if (limits := self.ranges.get(target.name, target.limits)) is None:
            return target
        centre, span = _centre_and_span(*(map(math.log10, limits) if target.is_logarithmic else limits))
        return replace(target, centre=centre, spread=span / self.log_volume_span)

    def _features(self, audio: Tensor) -> Tensor:
        """Give the feature block, padded if the clip is too short for the body."""
        if isinstance(self.front_end, Gammatone):
            return self.front_end.at_least(self.body.min_frames, audio)
        block = self.front_end(audio)
        shortfall = self.body.min_frames - block.shape[2]
        return functional.pad(block, (0, shortfall)) if shortfall > 0 else block


def _centre_and_span(low: float, high: float) -> tuple[float, float]:
    return (low + high) / 2, high - low
