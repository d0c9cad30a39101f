"""The weights that turn a spectrum into Gammatone bands.

They stand apart from the front end, so that their other users need not wait for `nnAudio.features` to be imported.
"""

import torch
from nnAudio.librosa_functions import get_gammatone
from torch import Tensor

NEGLIGIBLE_WEIGHT = 1e-14  # Smaller weights would make subnormal products, which are slow.


def band_power_weights(rate_hz: int, fft_samples: int, bands: int, min_hz: float, max_hz: float) -> Tensor:
    """Return the weights, (bands, bins), that turn a power spectrum into each band's power.

    A band's weights sum to 1, because a narrow band between two bins would otherwise read far too low.
    """
    weights = band_gains(rate_hz, fft_samples, bands, min_hz, max_hz) ** 2
    weights /= weights.sum(1, keepdim=True)
    return weights.where(weights >= NEGLIGIBLE_WEIGHT, 0).float()


def band_gains(rate_hz: int, fft_samples: int, bands: int, min_hz: float, max_hz: float) -> Tensor:
    """Return each band's gain at each FFT bin, as (bands, bins). The gain is 1 at the band's centre frequency."""
    if not bands:
        return torch.zeros(0, fft_samples // 2 + 1, dtype=torch.float64)
    return torch.tensor(get_gammatone(rate_hz, fft_samples, bands, min_hz, max_hz) * fft_samples, dtype=torch.float64)
