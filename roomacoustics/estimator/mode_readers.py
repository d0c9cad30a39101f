"""A small network that tells a room's volume from its RT60 and the ripple that its modes leave in the bass."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roomacoustics.estimator.ripple import BINS, MEANS, mean_levels
from roomacoustics.features.spectra import running_mean
from roomacoustics.targets import RT60, VOLUME

_CHANNELS = 20
_SMOOTHING_REACH_HZ = 12
_ZONES = 4
_CONTEXT = 3
_TYPICAL_SLOPE = 1.4  # Log volume rises about this much faster than log RT60.


class ModeReaders(nn.ModuleList):
    """Several readers that start from different weights. Their mean is steadier than any one of them."""

    def __init__(self, count: int) -> None:
        super().__init__(_ModeReader() for _ in range(count))

    def forward(self, ripple_sums: Tensor, log_rt60s: Tensor, rt60_errors: Tensor) -> tuple[Tensor, Tensor]:
        """Give each reader's log10 volume and its expected error, both as (batch, readers).

        Args:
            ripple_sums: The sum of `ripple_sums` over each recording's windows of speech.
            log_rt60s: The log10 of each recording's estimated RT60, as (batch, 1).
            rt60_errors: The standard deviation of that estimate.
        """
        levels, frames = mean_levels(ripple_sums)
        smooth = running_mean(levels, _SMOOTHING_REACH_HZ)
        shape = (smooth[:, :1] - smooth[:, :1].amax(2, keepdim=True)).clamp_min(-10) / 3 + 0.7
        maps = torch.cat([levels - smooth, 0.7 * (smooth[:, 1:] - smooth[:, :1]), shape], 1)
        # Without speech there is no ripple to read, and RT60 alone is left.
        maps = (maps * frames.clamp_max(1)[..., None])[:, :, None].contiguous(memory_format=torch.channels_last)
        rt60s = log_rt60s - RT60.centre
        context = torch.cat(
            [rt60s / RT60.spread, (10 * rt60_errors).log(), (frames + 1).clamp_max(200).log() / 2 - 1.5], 1
        )
        centres, spreads = torch.stack([reader(maps, context) for reader in self], 2).unbind(1)
        return VOLUME.centre + _TYPICAL_SLOPE * rt60s + centres, 0.05 + functional.softplus(spreads - 1)


class _ModeReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.peaks = nn.Conv2d(2 * MEANS, _CHANNELS, (1, 6), (1, 2), (0, 2))
        self.positions = nn.Parameter(torch.zeros(1, _CHANNELS, 1, BINS // 2))
        self.context = nn.Linear(_CONTEXT, _CHANNELS)
        self.neighbours = nn.Conv2d(_CHANNELS, _CHANNELS, (1, 5), padding=(0, 2))
        self.groups = nn.Conv2d(_CHANNELS, 2 * _CHANNELS, (1, 4), (1, 4))
        self.wider = nn.Conv2d(2 * _CHANNELS, 2 * _CHANNELS, (1, 3), padding=(0, 1))
        self.head = nn.Sequential(nn.Linear(2 * _CHANNELS * _ZONES + _CONTEXT, 64), nn.GELU(), nn.Linear(64, 2))

    def forward(self, maps: Tensor, context: Tensor) -> Tensor:
        maps = (self.peaks(maps) + self.positions + self.context(context)[..., None, None]).relu()
        maps = self.groups(maps + self.neighbours(maps).relu()).relu()
        zones = (maps + self.wider(maps).relu()).unflatten(3, (_ZONES, -1)).mean(4)
        return self.head(torch.cat([zones.flatten(1), context], 1))
