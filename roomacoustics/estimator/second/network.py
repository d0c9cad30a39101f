"""The second estimator's network: convolutions within bands, then over time, then a weighted mean of the frames."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from roomacoustics.estimator.cues import BANDS
from roomacoustics.estimator.front_end import Features
from roomacoustics.estimator.layers import Conv, Residual, TimeEncoder, conv_layer, require_sizes
from roomacoustics.estimator.network import SpreadNetwork
from roomacoustics.estimator.second.front_end import ReverberationFeatures
from roomacoustics.targets import BAND_RT60, C50, C80, DRR, RT60, VOLUME, Target

_BANDS_PER_PATCH = 4


class EstimatorNetwork(SpreadNetwork):
    """`Estimator` explains the settings."""

    default_targets = tuple(target.name for target in (VOLUME, RT60, C50, C80, DRR, *BAND_RT60.values()))

    def __init__(
        self,
        channels: int = 48,
        hidden: int = 160,
        blocks: int = 4,
        textures: bool = False,
        tells_presence: bool = False,
        mode_readers: int = 0,
        targets: Sequence[str | Target] | None = None,
    ) -> None:
        front_end = ReverberationFeatures(textures)
        body = _Encoder(channels, hidden, blocks, front_end.maps, front_end.whole_features)
        super().__init__(front_end, body, tells_presence, mode_readers, targets)


class _Encoder(TimeEncoder):
    """Maps `Features` of any length to an embedding, and to a state for every 80 ms."""

    def __init__(self, channels: int, hidden: int, blocks: int, maps: int, whole_features: int) -> None:
        super().__init__()
        require_sizes(channels, hidden, blocks)
        patch = (1, _BANDS_PER_PATCH)
        rows = BANDS // _BANDS_PER_PATCH
        self.patches = Conv(maps, channels, (4, _BANDS_PER_PATCH), (2, _BANDS_PER_PATCH), bias=False)
        self.profile = Conv(2, channels, patch, patch, bias=False)
        self.band_positions = nn.Parameter(torch.zeros(1, channels, 1, rows))
        self.within_bands = nn.Sequential(
            nn.ReLU(inplace=True),
            *conv_layer(channels, 3 * channels // 2, (4, 2), (2, 2)),
            Residual(3 * channels // 2, (3, 3), dilation=1),
            *conv_layer(3 * channels // 2, 2 * channels, (4, 1), (2, 1)),
            Residual(2 * channels, (3, 1), dilation=2),
        )
        self.across_bands = nn.Sequential(*conv_layer(2 * channels * rows // 2, hidden, (1, 1), (1, 1)))
        self.add_last_stage(hidden, blocks, whole_features)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        maps = self.patches(features.maps.contiguous(memory_format=torch.channels_last))
        maps = self.within_bands(maps + (self.profile(features.profile) + self.band_positions.mT).to(maps.dtype))
        # The weights are rearranged to suit the maps. That costs less than the reverse, and nothing in a graph.
        weight = self.across_bands[0].get_parameter("weight").unflatten(1, (maps.shape[2], -1))[..., 0].transpose(1, 2)
        steps = self.across_bands[1:](nn.functional.conv2d(maps, weight))
        return self.last_stage(steps, self.echoes(features.whole))
