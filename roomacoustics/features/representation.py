"""The usual time-frequency front ends: the spectrogram, the mel bank, MFCCs and the Gammatone bank."""

import math
import warnings
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torchaudio.functional import create_dct, melscale_fbanks

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.errors import require
from roomacoustics.features.gammatone_bands import band_power_weights
from roomacoustics.features.spectra import normalise, power_spectra

MAX_FRAME_MS = 200
_POWER_FLOOR = 1e-6
_LOWEST_GAMMATONE_HZ = 50


@dataclass(frozen=True)
class RepresentationSettings:
    """The settings of a time-frequency front end.

    Args:
        kind: The kind of feature. MFCCs are the cosine transform of the mel bands' log power, and the others are the
            log power of each FFT bin or band.
        frame_ms: The length of the Hann window. The FFT's length is the next power of two.
        shift_ms: The step between frames.
        bands: The number of mel or Gammatone bands.
        coefficients: The number of MFCCs.
    """

    kind: Literal["spectrogram", "mel", "mfcc", "gammatone"] = "mel"
    frame_ms: float = 25.0
    shift_ms: float = 10.0
    bands: int = 40
    coefficients: int = 20

    def __post_init__(self) -> None:
        require(
            2 <= self.frame_ms <= MAX_FRAME_MS and 1 <= self.shift_ms <= MAX_FRAME_MS,
            f"features.frame_ms must be from 2 to {MAX_FRAME_MS}, and shift_ms from 1 to {MAX_FRAME_MS}",
        )
        require(1 <= self.bands <= 512, "features.bands must be from 1 to 512")
        require(
            self.kind != "mfcc" or 1 <= self.coefficients <= self.bands,
            "features.coefficients must be from 1 to the number of bands",
        )


class Representation(nn.Module):
    """A front end that maps 16 kHz waveforms, (batch, samples), to float32 features, (batch, rows, frames).

    The input's gain makes no difference.
    """

    window: Tensor
    band_weights: Tensor | None
    cosines: Tensor | None

    def __init__(self, settings: RepresentationSettings = RepresentationSettings()) -> None:
        super().__init__()
        frame, self.hop = (round(ms * SAMPLE_RATE_HZ / 1000) for ms in (settings.frame_ms, settings.shift_ms))
        fft = 2 ** math.ceil(math.log2(frame))
        margin = (fft - frame) // 2
        self.rows = {"spectrogram": fft // 2 + 1, "mfcc": settings.coefficients}.get(settings.kind, settings.bands)
        cosines = create_dct(settings.coefficients, settings.bands, "ortho") if settings.kind == "mfcc" else None
        self.register_buffer(
            "window", nn.functional.pad(torch.hann_window(frame), (margin, fft - frame - margin)), False
        )
        self.register_buffer("band_weights", _band_weights(settings, fft), False)
        self.register_buffer("cosines", cosines, False)

    def forward(self, audio: Tensor) -> Tensor:
        with torch.autocast(audio.device.type, enabled=False):
            power = power_spectra(normalise(audio.float()), self.window, self.hop)
            levels = ((power if self.band_weights is None else power @ self.band_weights) + _POWER_FLOOR).log()
            return (levels if self.cosines is None else levels @ self.cosines).mT


def _band_weights(settings: RepresentationSettings, fft: int) -> Tensor | None:
    if settings.kind == "spectrogram":
        return None
    if settings.kind == "gammatone":
        return band_power_weights(SAMPLE_RATE_HZ, fft, settings.bands, _LOWEST_GAMMATONE_HZ, SAMPLE_RATE_HZ / 2).T
    with warnings.catch_warnings(action="ignore"):
        weights = melscale_fbanks(fft // 2 + 1, 0, SAMPLE_RATE_HZ / 2, settings.bands, SAMPLE_RATE_HZ)
    require(weights.any(0).all(), f"frames of {settings.frame_ms:g} ms are too short for {settings.bands} mel bands")
    return weights
