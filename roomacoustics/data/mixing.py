"""The device's half of making a clip: convolution and noise, batched, in float32."""

from typing import NamedTuple

import torch
from torch import Tensor

from roomacoustics.data.clips import Ingredients
from roomacoustics.data.spec_augment import spec_augment


class Clips(NamedTuple):
    audio: Tensor
    labels: Tensor
    numbers: Tensor
    sounds: Tensor


@torch.no_grad()
def mix(batch: Ingredients) -> Clips:
    """Reverberant speech at an RMS of 1, plus noise at the given SNR over the clip, as captured."""
    spectrum = torch.fft.rfft(batch.speech).mul_(torch.fft.rfft(batch.response))
    # The end of the loop, so that its seam falls just before the clip.
    wet = torch.fft.irfft(spectrum, batch.speech.shape[1])[:, -batch.noise.shape[1] :]
    noise_gain = 10 ** (-batch.snr_db[:, None] / 20) / _rms(batch.noise)
    audio = (wet / _rms(wet)).addcmul_(batch.noise, noise_gain)
    if batch.deformed:
        rows, deformations = batch.deformed
        audio[rows] = spec_augment(audio[rows], deformations.float())
    for row, capture in enumerate(batch.captures):
        if capture:
            audio[row] = capture.apply(audio[row])
    return Clips(batch.through_chain(audio), batch.labels, batch.numbers, batch.sounds)


def _rms(signals: Tensor) -> Tensor:
    return (torch.linalg.vector_norm(signals, dim=1, keepdim=True) / signals.shape[1] ** 0.5).clamp_min(1e-12)
