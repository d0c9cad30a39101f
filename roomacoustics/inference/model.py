"""A trained network with its calibration, which reads a recording in windows and pools them into intervals."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.features.swing import swing
from roomacoustics.inference.calibration import Calibration
from roomacoustics.networks.room import to_units
from roomacoustics.targets import RT60, SOUNDS, VOLUME, Target

# The limit is low because few training clips are noise, so the network seldom expects it.
_MAX_NOISE_PROBABILITY = 0.05
_NORMAL_HALF_WIDTH = 1.645  # This many standard deviations each way hold 90% of a normal distribution.


class Readings(NamedTuple):
    """A model's readings of each window, as (..., windows, targets), with each target on its own scale."""

    centres: Tensor
    half_widths: Tensor
    counts: Tensor
    """The weight of each window, as (..., windows, 1).

    It is 1 for speech or music, less for a window that mostly repeats the one before it, and 0 for any other sound.
    """


class Pooled(NamedTuple):
    """Estimates and their intervals, as (..., targets), each in its own unit. All are NaN where no window counts."""

    value: Tensor
    low: Tensor
    high: Tensor


class CalibratedModel(nn.Module):
    """A model that maps 16 kHz recordings of 1 s or more, (batch, samples), to `Pooled` estimates.

    Args:
        network: A `RoomNetwork`, or a `GraphNetwork` that runs an exported graph.
        calibration: The constants that were fitted for that network.
        window_s: The length of the clips that the network trained on. Windows are this long, and overlap by half.
    """

    def __init__(self, network: Any, calibration: Calibration, window_s: float) -> None:
        super().__init__()
        self.network = network
        self.targets: list[Target] = network.targets
        self.calibration = calibration
        self.window_s = window_s
        self.hop_samples = round(window_s * SAMPLE_RATE_HZ / 2)
        self.window_samples = 2 * self.hop_samples
        self.eval()

    def forward(self, waveform: Tensor) -> Pooled:
        return self.pool(self.read(waveform))

    def read(self, waveform: Tensor) -> Readings:
        """Read each window of whole recordings. The last window ends with the recording."""
        batch, samples = waveform.shape
        length = torch.sym_min(samples, self.window_samples)
        count = (samples - length + self.hop_samples - 1) // self.hop_samples + 1
        due = torch.arange(count, device=waveform.device) * self.hop_samples
        starts = due.clamp_max(samples - length)
        # A network that needs a whole window hears a shorter recording on a loop, and is trusted less.
        heard = length if self.network.takes_any_length else self.window_samples
        offsets = torch.arange(heard, device=waveform.device)
        places = (starts[:, None] + offsets % starts.new_full((1,), samples)).flatten()
        windows = waveform.index_select(1, places).reshape(-1, heard)
        centres, widths, counts = (values.reshape(batch, count, -1) for values in self._read_windows(windows))
        doubt = (torch.full_like(counts, heard) / torch.full_like(counts, length)).sqrt()
        return Readings(centres, widths * doubt, counts * (1 - (due - starts) / self.hop_samples)[:, None])

    def pool(self, readings: Readings) -> Pooled:
        centre, width = self.pool_on_scale(readings)
        return Pooled(*(to_units(values, self.targets) for values in (centre, centre - width, centre + width)))

    def pool_on_scale(self, readings: Readings) -> tuple[Tensor, Tensor]:
        """Return the windows' mean, weighted by their confidence, and half the width of its interval."""
        weights = readings.counts / readings.half_widths.square()
        weights = weights / weights.sum(-2, keepdim=True)
        centre = (weights * readings.centres).sum(-2)
        typical = (weights * readings.half_widths).sum(-2).square()
        lasting = self._constants("lasting_share").to(centre)
        independent_windows = (1 + 1 / weights.square().sum(-2)) / 2
        # Windows that disagree by more than chance, as in a walk through several rooms, widen the interval.
        scatter = _NORMAL_HALF_WIDTH**2 * (weights * (readings.centres - centre[..., None, :]).square()).sum(-2)
        excess = (scatter - typical).clamp_min(0)
        return centre, (typical * (lasting + (1 - lasting) / independent_windows) + excess).sqrt()

    def _read_windows(self, windows: Tensor) -> Readings:
        centres, spreads, sound_logits = self.network(windows)
        if self.calibration.volume_blend:
            centres, spreads = self._with_blended_volume(centres, spreads)
        sources = [SOUNDS.index("speech"), SOUNDS.index("music")]
        multiples = torch.stack([self._constants("speech"), self._constants("music")]).to(centres)
        half_widths = spreads * (sound_logits[:, sources].softmax(1) @ multiples)
        is_noise = sound_logits.softmax(1)[:, SOUNDS.index("noise")] > _MAX_NOISE_PROBABILITY
        counts = ~is_noise & (swing(windows) > self.calibration.min_swing)
        return Readings(centres, half_widths, counts[:, None].to(centres))

    def _with_blended_volume(self, centres: Tensor, spreads: Tensor) -> tuple[Tensor, Tensor]:
        blend, names = self.calibration.volume_blend, [target.name for target in self.targets]
        assert blend
        volumes, rt60s = (centres[:, names.index(target.name), None] for target in (VOLUME, RT60))
        is_volume = torch.tensor([name == VOLUME.name for name in names], device=centres.device)
        blended = blend.offset + blend.rt60_weight * rt60s + blend.network_weight * volumes
        return torch.where(is_volume, blended, centres), torch.where(is_volume, blend.spread, spreads)

    def _constants(self, name: str) -> Tensor:
        return torch.tensor([getattr(self.calibration.half_widths[target.name], name) for target in self.targets])
