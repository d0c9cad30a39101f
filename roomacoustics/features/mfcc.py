"""Mel-frequency cepstral coefficients: the front end of Callens and Cernak."""

import torch
from torch import Tensor, nn
from torchaudio.functional import create_dct, melscale_fbanks

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.features.spectra import normalise, power_spectra

COEFFICIENTS = 40
_WINDOW, _FFT, _HOP = 400, 512, 160
_MEL_BANDS = 64
_POWER_FLOOR = 1e-6


class MFCC(nn.Module):
    """Waveforms at 16 kHz, (batch, samples), to (batch, 40, frames) in float32 at any gain: 25 ms every 10 ms."""

    window: Tensor
    mel_weights: Tensor
    cosines: Tensor

    def __init__(self) -> None:
        super().__init__()
        margin = (_FFT - _WINDOW) // 2
        self.register_buffer("window", nn.functional.pad(torch.hann_window(_WINDOW), (margin, margin)), False)
        weights = melscale_fbanks(_FFT // 2 + 1, 0, SAMPLE_RATE_HZ / 2, _MEL_BANDS, SAMPLE_RATE_HZ)
        self.register_buffer("mel_weights", weights, False)
        self.register_buffer("cosines", create_dct(COEFFICIENTS, _MEL_BANDS, "ortho"), False)

    def forward(self, audio: Tensor) -> Tensor:
        with torch.autocast(audio.device.type, enabled=False):
            power = power_spectra(normalise(audio.float()), self.window, _HOP) @ self.mel_weights
            return ((power + _POWER_FLOOR).log() @ self.cosines).mT
