"""Convolving and mixing a batch of clips, in float32. Under a trainer this runs on the training device."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from roomacoustics.data.capture import Capture
from roomacoustics.data.chain import Chain
from roomacoustics.data.spec_augment import spec_augment


class Clips(NamedTuple):
    """A batch of finished clips."""

    audio: Tensor
    """The waveforms at 16 kHz, as (batch, samples)."""
    labels: dict[str, Tensor]
    """Each target's labels, (batch,), in its own unit. A missing label is NaN."""
    numbers: Tensor
    """Each clip's number in its split."""
    sounds: Tensor
    """The kind of sound in each clip, as an index into `SOUNDS`."""
    rooms: list[str]


class Ingredients(NamedTuple):
    """A batch before mixing. A field that `Clips` also has means the same here.

    `speech` is one period of a loop, a little longer than the clip, and `response` is wrapped round to the
    same length. Their circular convolution is exactly what a room sounds like once that loop has played for
    ever: it rings from the clip's first sample, no tail is cut, and every room costs the same short FFT.
    """

    speech: Tensor
    response: Tensor
    noise: Tensor
    snr_db: Tensor
    labels: dict[str, Tensor]
    numbers: Tensor
    sounds: Tensor
    rooms: list[str]
    captures: list[Capture | None]
    deformed: tuple[Tensor, Tensor] | None = None
    """The rows that get SpecAugment, and each one's `Deformation`."""
    through_chain: Callable[[Tensor], Tensor] = Chain().apply


@torch.no_grad()
def mix(batch: Ingredients) -> Clips:
    """Bring the reverberant speech to an RMS of 1, add noise at each clip's SNR, and apply the capture effects."""
    spectrum = torch.fft.rfft(batch.speech).mul_(torch.fft.rfft(batch.response))
    # The clip is the end of the loop, so that the loop's seam falls just before it.
    wet = torch.fft.irfft(spectrum, batch.speech.shape[1])[:, -batch.noise.shape[1] :]
    noise_gain = 10 ** (-batch.snr_db[:, None] / 20) / _rms(batch.noise)
    audio = (wet / _rms(wet)).addcmul_(batch.noise, noise_gain)
    if batch.deformed:
        rows, deformations = batch.deformed
        audio[rows] = spec_augment(audio[rows], deformations.float())
    for row, capture in enumerate(batch.captures):
        if capture:
            audio[row] = capture.apply(audio[row])
    return Clips(batch.through_chain(audio), batch.labels, batch.numbers, batch.sounds, batch.rooms)


def _rms(signals: Tensor) -> Tensor:
    return (torch.linalg.vector_norm(signals, dim=1, keepdim=True) / signals.shape[1] ** 0.5).clamp_min(1e-12)
