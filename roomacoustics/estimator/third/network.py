"""The third estimator's network. Its bands hear one another, and the whole clip, from the first layers on."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from roomacoustics.estimator.front_end import Features
from roomacoustics.estimator.layers import Conv, Residual, TimeEncoder, conv_layer, require_sizes
from roomacoustics.estimator.network import SpreadNetwork
from roomacoustics.estimator.third.front_end import ROWS, ThirdFeatures
from roomacoustics.targets import TARGETS, Target


class ThirdEstimatorNetwork(SpreadNetwork):
    """`ThirdEstimator` explains the settings."""

    default_targets = tuple(TARGETS)

    def __init__(
        self,
        channels: int = 32,
        hidden: int = 160,
        blocks: int = 4,
        mode_readers: int = 0,
        targets: Sequence[str | Target] | None = None,
    ) -> None:
        super().__init__(ThirdFeatures(), _Encoder(channels, hidden, blocks), True, mode_readers, targets)


class _Encoder(TimeEncoder):
    def __init__(self, channels: int, hidden: int, blocks: int) -> None:
        super().__init__()
        require_sizes(channels, hidden, blocks)
        middle, last, rows = 2 * channels, 3 * channels, ROWS // 2
        self.frames = Conv(ThirdFeatures.maps, channels, (2, 1), bias=False)
        self.profile = Conv(ThirdFeatures.profile_maps, channels, 1, bias=False)
        self.row_positions = nn.Parameter(torch.zeros(1, channels, ROWS, 1))
        self.within_bands = nn.Sequential(
            nn.ReLU(inplace=True),
            *conv_layer(channels, middle, (4, 2), (2, 2)),
            _InContext(middle, dilation=1),
            *conv_layer(middle, last, (4, 1), (2, 1)),
            _InContext(last, dilation=2),
        )
        self.band_means = nn.Linear(last * rows, hidden)
        self.across_bands = nn.Sequential(*conv_layer(last, hidden, (1, rows), (1, 1)))
        self.add_last_stage(hidden, blocks, ThirdFeatures.whole_features)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        maps = self.frames(features.maps.contiguous(memory_format=torch.channels_last))
        maps = self.within_bands(maps + (self.profile(features.profile) + self.row_positions).to(maps.dtype))
        whole = self.echoes(features.whole) + self.band_means(maps.mean(3).flatten(1))
        return self.last_stage(self.across_bands(maps), whole)


class _InContext(nn.Module):
    """A convolution over time that also hears its band's mean over the clip, and the mean of all bands at its moment.

    Those two cost far less than a convolution across bands does.
    """

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.block = Residual(channels, (3, 1), dilation)
        self.of_band = Conv(channels, channels, 1, bias=False)
        self.of_moment = Conv(channels, channels, (3, 1), padding=(1, 0), bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return self.block(maps, self.of_band(maps.mean(3, keepdim=True)) + self.of_moment(maps.mean(2, keepdim=True)))
