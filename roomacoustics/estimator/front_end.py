"""The base of the estimators' front ends, and the features that they give."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from roomacoustics.estimator.cues import (
    LONG_WINDOW,
    POWER_FLOOR,
    SHORT_WINDOW,
    constant,
)
from roomacoustics.features.spectra import frame_spectra, normalise

HOP = 160
_CLIPS_IN_CACHE = 2


class Features(NamedTuple):
    maps: Tensor
    """What happens in each band at each moment, as (batch, maps, bands, frames)."""
    profile: Tensor
    """Each band's mean level and noise floor, as (batch, maps, bands, 1)."""
    whole: Tensor
    """What describes the whole clip, such as its reflections, as (batch, features)."""


class FrontEnd(nn.Module):
    """Maps 16 kHz waveforms of 0.3 s or more, (batch, samples), to `Features` in float32, whatever their gain."""

    def __init__(self) -> None:
        super().__init__()
        self.long_window, self.short_window = (constant(torch.hann_window(n)) for n in (LONG_WINDOW, SHORT_WINDOW))

    def features(self, audio: Tensor) -> Features:
        """Give the features of waveforms that have no offset and an RMS of 1."""
        raise NotImplementedError

    def forward(self, audio: Tensor) -> Features:
        with torch.autocast(audio.device.type, enabled=False):
            if not audio.is_cpu or torch.compiler.is_exporting():
                return self.features(normalise(audio.float()))
            # A CPU is twice as fast when the spectra stay in its cache.
            parts = [self.features(normalise(clips.float())) for clips in audio.split(_CLIPS_IN_CACHE)]
            return Features(*map(torch.cat, zip(*parts, strict=True)))

    def short_spectra(self, audio: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Give the real parts, the imaginary parts and the power of spectra of 8 ms, every 10 ms."""
        real, imaginary = (each.mT for each in frame_spectra(audio, self.short_window, HOP))
        return real, imaginary, real * real + imaginary * imaginary + POWER_FLOOR
