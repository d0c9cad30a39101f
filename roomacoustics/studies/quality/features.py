"""Gammatone spectrograms of a pair, and where they differ. Nothing here is learnt, and all is differentiable."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roomacoustics.features.gammatone_bands import NEGLIGIBLE_WEIGHT, band_gains
from roomacoustics.features.spectra import squared_spectrum
from roomacoustics.studies.quality import RATE_HZ

BANDS = 32
MAPS = 4
_WINDOW, _HOP = 3840, 960
_LOWEST_HZ = 50
_FRAMES_AT_ONCE = 64  # This many frames fit in a core's cache.
# The scale and the constants are ViSQOL's: a level is 10 log10 of an amplitude, with a floor at -45.
_POWER_FLOOR = 1e-9
_LEVEL_CONSTANT, _STRUCTURE_CONSTANT = 1e-4, 4.5e-4
_NEIGHBOUR_WEIGHTS = (0.1064, 0.7872, 0.1064)
_TINY = 1e-8


class BandPowers(nn.Module):
    """A front end that maps 48 kHz waveforms, (batch, samples), to powers, (batch, 33, frames).

    The first 32 rows are the Gammatone bands' powers, and the last is the power of the whole spectrum.
    """

    window: Tensor
    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        gains = band_gains(RATE_HZ, _WINDOW, BANDS, _LOWEST_HZ, RATE_HZ / 2) ** 2
        weights = torch.cat([gains.where(gains > NEGLIGIBLE_WEIGHT, 0), torch.ones_like(gains[:1])])
        self.register_buffer("window", torch.hann_window(_WINDOW, periodic=False), False)
        self.register_buffer("weights", (2 * weights / _WINDOW**2).T.float().contiguous(), False)

    def forward(self, audio: Tensor) -> Tensor:
        parts = audio.float().unfold(1, _WINDOW, _HOP).split(_FRAMES_AT_ONCE, 1)
        return torch.cat([squared_spectrum(frames * self.window) @ self.weights for frames in parts], 1).mT


def energy(powers: Tensor) -> Tensor:
    return powers[:, -1].sum(1)


def difference_maps(reference: Tensor, degraded: Tensor, gain: Tensor) -> Tensor:
    """Return four maps, (batch, 4, bands, frames): both spectrograms, their difference and their local unlikeness.

    `gain` brings the degraded powers to the reference's level. The unlikeness is 0 where the two agree.
    """
    powers = torch.stack([reference, degraded * gain[:, None, None]], 1)[:, :, :BANDS]
    levels = 5 * powers.clamp_min(_POWER_FLOOR).log10()
    first, second = levels.unbind(1)
    unlikeness = _unlikeness(levels - levels.amin((1, 2, 3), keepdim=True))
    return torch.stack([(first + 25) / 10, (second + 25) / 10, (second - first).tanh(), unlikeness], 1)


def _unlikeness(levels: Tensor) -> Tensor:
    """Return 1 minus the structural similarity, in mean and in shape, of each point's 3 x 3 neighbourhood."""
    padded, (bands, frames) = functional.pad(levels, (1, 1, 1, 1), "replicate"), levels.shape[2:]
    # Moments are taken about each point's own level, because moments about zero would cancel in float32.
    shift, square, product = (torch.zeros_like(each) for each in (levels, levels, levels[:, 0]))
    for row, row_weight in enumerate(_NEIGHBOUR_WEIGHTS):
        for column, column_weight in enumerate(_NEIGHBOUR_WEIGHTS):
            steps = padded[:, :, row : row + bands, column : column + frames] - levels
            weighed = row_weight * column_weight * steps
            shift, square = shift + weighed, square.addcmul(weighed, steps)
            product = product.addcmul(weighed[:, 0], steps[:, 1])
    means, deviations = levels + shift, (square - shift.square() + _TINY).sqrt()
    covariance = product - shift[:, 0] * shift[:, 1] + _TINY
    in_mean = (2 * means[:, 0] * means[:, 1] + _LEVEL_CONSTANT) / (means.square().sum(1) + _LEVEL_CONSTANT)
    in_shape = (covariance + _STRUCTURE_CONSTANT) / (deviations[:, 0] * deviations[:, 1] + _STRUCTURE_CONSTANT)
    return (1 - in_mean * in_shape).clamp_min(0)
