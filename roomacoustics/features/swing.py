"""Telling sound that comes and goes, which alone can reveal a room, from steady noise and hum."""

import torch
from torch import Tensor

from roomacoustics.features.spectra import normalise, power_spectra

_WINDOW = 2048  # Long enough to part the harmonics of mains hum, which would otherwise beat.
_BANDS = ((13, 51), (51, 128), (128, 320), (320, 896))
"""Ranges of bins: about 100 to 400 Hz, to 1 kHz, to 2.5 kHz and to 7 kHz."""
_FLOOR = 1e-3  # Or a hum's leakage into empty bins would count.
_CHANGES = 6  # A click, or a machine that starts and stops, makes fewer.
_STEPS_IN_4_S = 60


def swing(audio: Tensor) -> Tensor:
    """For each of (batch, samples): the sixth largest step in its liveliest band's level.

    The unit is the standard deviation of such steps in noise, which is the same whatever the noise's colour.
    """
    power = power_spectra(normalise(audio), torch.hann_window(_WINDOW).to(audio), _WINDOW // 2) + _FLOOR
    whitened = power / power.mean(1, keepdim=True)
    # Under a Hann window, about every second bin is independent.
    levels = torch.stack([whitened[..., low:high].mean(2).log() * (high - low) ** 0.5 / 2 for low, high in _BANDS], 1)
    steps = (levels[..., 1:] - levels[..., :-1]).abs()
    # The sixth largest of fewer steps is smaller.
    return (steps.topk(_CHANGES).values[..., -1] * (_STEPS_IN_4_S / torch.ones_like(steps).sum(2)) ** 0.4).amax(1)
