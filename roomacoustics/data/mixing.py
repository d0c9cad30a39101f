"""Convolving and mixing a batch of clips, in float32. Under a trainer this runs on the training device."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from roomacoustics.data.activity import FRAME, frame_powers, powers_after, powers_in_turns, snr_db
from roomacoustics.data.effects.capture import Capture
from roomacoustics.data.effects.chain import Chain
from roomacoustics.data.effects.masking import Masking
from roomacoustics.data.effects.spec_augment import spec_augment
from roomacoustics.targets import SNR

# Noise that all but stops during the turns would be deafening elsewhere if it were raised to their SNR. So it is raised
# only as if this share of its power were left, and its clip gets the SNR that results.
_LEAST_NOISE_IN_TURNS = 0.03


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
    is_dry: Tensor | None = None
    """Whether each clip's source was in no room at all."""
    talking: Tensor | None = None
    """Whether someone talks in each frame, as (batch, frames)."""
    powers: Tensor | None = None
    """The power of the source and of the noise in each frame, as (batch, 2, frames)."""
    volume_spreads: Tensor | None = None
    """Each volume label's own uncertainty, (batch,), as log10 of a factor. Only a typical volume has any."""
    sounding: Tensor | None = None
    """The frames whose turns the SNR is taken over: those with talk or music, or all if it is that of whole clips."""

    def shortened(self, samples: int) -> "Clips":
        """Return each clip's first samples, with their own SNR. It is NaN where no turn has begun by then."""
        talking, powers, sounding = (
            None if each is None else each[..., : samples // FRAME]
            for each in (self.talking, self.powers, self.sounding)
        )
        labels = dict(self.labels)
        if SNR.name in labels and powers is not None:
            labels[SNR.name] = snr_db(powers, sounding).where(labels[SNR.name].isfinite(), torch.nan)
        audio = self.audio[:, :samples]
        return self._replace(audio=audio, labels=labels, talking=talking, powers=powers, sounding=sounding)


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
    is_dry: Tensor
    talking: Tensor
    captures: list[Capture | None]
    deformed: tuple[Tensor, Tensor] | None = None
    """The rows that get SpecAugment, and each one's `Deformation`."""
    through_chain: Callable[[Tensor], Tensor] = Chain().apply
    volume_spreads: Tensor | None = None
    sounding: Tensor | None = None
    maskings: Sequence[tuple[int, Masking]] = ()
    """The rows that pass through a mask before their capture effects, which they all have."""
    kept_samples: Tensor | None = None
    """Each clip is cut to so many samples, and padded with zeros."""


@torch.no_grad()
def mix(batch: Ingredients | Clips) -> Clips:
    """Bring the reverberant speech to an RMS of 1, add noise at each clip's SNR, and apply the capture effects."""
    if isinstance(batch, Clips):
        return batch
    spectrum = torch.fft.rfft(batch.speech).mul_(torch.fft.rfft(batch.response))
    # The clip is the end of the loop, so that the loop's seam falls just before it.
    wet = torch.fft.irfft(spectrum, batch.speech.shape[1])[:, -batch.noise.shape[1] :]
    wet_rms, noise_rms = _rms(wet), _rms(batch.noise)
    source = wet.div_(wet_rms)
    powers = torch.stack([frame_powers(source), frame_powers(batch.noise) / noise_rms.square()], 1)
    noise_gains = 10 ** (-batch.snr_db[:, None] / 20)
    # A blocking copy would hold Python back until the GPU had finished the step before.
    is_changed = torch.tensor([bool(capture) for capture in batch.captures]).to(source.device, non_blocking=True)
    if batch.sounding is not None:
        source_power, noise_power = powers_in_turns(powers, batch.sounding).unbind(1)
        noise_gains *= (source_power / noise_power.clamp_min(_LEAST_NOISE_IN_TURNS)).nan_to_num(1).sqrt()[:, None]
        is_changed |= noise_power.nan_to_num(0) < _LEAST_NOISE_IN_TURNS
    powers[:, 1] *= noise_gains.square()
    noise = batch.noise * (noise_gains / noise_rms)
    audio = source + noise
    if batch.deformed:
        rows, deformations = batch.deformed
        audio[rows] = spec_augment(audio[rows], deformations.float())
    for row, masking in batch.maskings:
        early = masking.early_part(batch.speech[row].cpu().numpy(), batch.response[row].cpu().numpy())
        early = early[-audio.shape[1] :] / wet_rms[row].item()
        audio[row] = torch.from_numpy(masking.apply(source[row].cpu().numpy(), noise[row].cpu().numpy(), early))
    for row, capture in enumerate(batch.captures):
        if capture:
            audio[row] = capture.apply(audio[row])
            powers[row] = powers_after(source[row], noise[row], audio[row])
    audio, talking, sounding = batch.through_chain(audio), batch.talking, batch.sounding
    if batch.kept_samples is not None:
        is_kept = torch.arange(audio.shape[1], device=audio.device) < batch.kept_samples[:, None]
        kept_frames = is_kept[:, FRAME - 1 :: FRAME]
        audio, powers, talking = audio * is_kept, powers * kept_frames[:, None], talking & kept_frames
        sounding = None if sounding is None else sounding & kept_frames
        is_changed |= ~is_kept[:, -1]
    labels = dict(batch.labels)
    if SNR.name in labels:
        is_changed &= labels[SNR.name].isfinite()  # A clip without this label keeps its NaN.
        labels[SNR.name] = snr_db(powers, sounding).where(is_changed, labels[SNR.name])
    about = (batch.numbers, batch.sounds, batch.rooms, batch.is_dry, talking, powers, batch.volume_spreads)
    sounding = torch.ones_like(powers[:, 0], dtype=torch.bool) if sounding is None else sounding
    return Clips(audio, labels, *about, sounding)


def _rms(signals: Tensor) -> Tensor:
    return (torch.linalg.vector_norm(signals, dim=1, keepdim=True) / signals.shape[1] ** 0.5).clamp_min(1e-12)
