"""Power spectra of waveforms, computed with operations that can be exported to ONNX."""

import torch
from torch import Tensor


def normalise(audio: Tensor) -> Tensor:
    """Remove the DC offset of each waveform in (batch, samples), and scale it to an RMS of 1. Silence stays silent."""
    audio = audio - audio.mean(1, keepdim=True)
    # Dividing by the peak first keeps the squares of very quiet audio from underflowing.
    audio = audio / audio.abs().amax(1, keepdim=True).clamp_min(1e-30)
    return audio * audio.square().mean(1, keepdim=True).clamp_min(1e-12).rsqrt()


def power_spectra(audio: Tensor, window: Tensor, hop: int) -> Tensor:
    """Return each frame's power spectrum, as (batch, frames, bins). White noise of unit variance has a power of 1."""
    return squared_spectrum(audio.unfold(1, len(window), hop) * (window * window.square().sum().rsqrt()))


def squared_spectrum(frames: Tensor) -> Tensor:
    parts = torch.view_as_real(torch.fft.rfft(frames)).square()
    return parts[..., 0] + parts[..., 1]
