"""Power spectra of waveforms, in operations that ONNX has too."""

import torch
from torch import Tensor


def normalise(audio: Tensor) -> Tensor:
    """Each of (batch, samples) without its offset, at an RMS of 1. Silence stays silent."""
    audio = audio - audio.mean(1, keepdim=True)
    # By the peak first: the squares of very quiet audio would underflow.
    audio = audio / audio.abs().amax(1, keepdim=True).clamp_min(1e-30)
    return audio * audio.square().mean(1, keepdim=True).clamp_min(1e-12).rsqrt()


def power_spectra(audio: Tensor, window: Tensor, hop: int) -> Tensor:
    """(batch, frames, bins), at 1 for white noise of unit variance."""
    return squared_spectrum(audio.unfold(1, len(window), hop) * (window * window.square().sum().rsqrt()))


def squared_spectrum(frames: Tensor) -> Tensor:
    parts = torch.view_as_real(torch.fft.rfft(frames)).square()
    return parts[..., 0] + parts[..., 1]
