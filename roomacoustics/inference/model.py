"""A trained network with its calibration: windows in, pooled estimates and intervals out."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.features.swing import swing
from roomacoustics.inference.calibration import Calibration
from roomacoustics.networks.beliefs import to_units

_MAX_NOISE_PROBABILITY = 0.05  # So low because training clips are so seldom noise.
_NORMAL_REACH = 1.645  # Standard deviations that hold 90%.


class Readings(NamedTuple):
    """(..., windows, targets), on the scale of `Beliefs`."""

    centres: Tensor
    reaches: Tensor
    """Half the width of the window's own interval."""
    counts: Tensor
    """(..., windows, 1): 1 for a window of speech or music, less for one that mostly repeats another, 0 for others."""


class Pooled(NamedTuple):
    """(..., targets), each in its own unit. All are NaN where no window counts."""

    value: Tensor
    low: Tensor
    high: Tensor


class RoomModel(nn.Module):
    """Recordings at 16 kHz, (batch, samples), of 1 s or more, to `Pooled`.

    Args:
        network: Maps waveforms to `Beliefs`, and has `targets` and `takes_any_length`.
        calibration: Fitted for that network.
        window_s: The length of the clips that it trained on. Windows overlap by half.
    """

    def __init__(self, network: Any, calibration: Calibration, window_s: float) -> None:
        super().__init__()
        self.network = network
        self.targets: list[str] = network.targets
        self.calibration = calibration
        self.hop_samples = round(window_s * SAMPLE_RATE_HZ / 2)
        self.window_samples = 2 * self.hop_samples
        self.eval()

    def forward(self, waveform: Tensor) -> Pooled:
        return self.pool(self.read(waveform))

    def read(self, waveform: Tensor) -> Readings:
        """Each window of whole recordings. The last window ends with the recording."""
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
        centres, reaches, counts = (values.reshape(batch, count, -1) for values in self._read_windows(windows))
        doubt = (torch.full_like(counts, heard) / torch.full_like(counts, length)).sqrt()
        return Readings(centres, reaches * doubt, counts * (1 - (due - starts) / self.hop_samples)[:, None])

    def pool(self, readings: Readings) -> Pooled:
        centre, reach = self.pool_on_scale(readings)
        return Pooled(*(to_units(values, self.targets) for values in (centre, centre - reach, centre + reach)))

    def pool_on_scale(self, readings: Readings) -> tuple[Tensor, Tensor]:
        """The windows' mean, weighted by their confidence, and its reach."""
        weights = readings.counts / readings.reaches.square()
        weights = weights / weights.sum(-2, keepdim=True)
        centre = (weights * readings.centres).sum(-2)
        typical = (weights * readings.reaches).sum(-2).square()
        lasting = self._constants("lasting_share").to(centre)
        independent_windows = (1 + 1 / weights.square().sum(-2)) / 2
        # Windows that disagree by more than chance, as in a walk through several rooms, widen the interval.
        scatter = _NORMAL_REACH**2 * (weights * (readings.centres - centre[..., None, :]).square()).sum(-2)
        excess = (scatter - typical).clamp_min(0)
        return centre, (typical * (lasting + (1 - lasting) / independent_windows) + excess).sqrt()

    def _read_windows(self, windows: Tensor) -> Readings:
        centres, spreads, sound_logits = self.network(windows)
        if blend := self.calibration.volume_blend:
            volumes = blend.offset + blend.rt60_weight * centres[:, 1:2] + blend.network_weight * centres[:, :1]
            centres = torch.cat([volumes, centres[:, 1:]], 1)
            spreads = torch.cat([torch.full_like(volumes, blend.spread), spreads[:, 1:]], 1)
        reaches = torch.stack([self._constants("speech"), self._constants("music")]).to(centres)
        is_noise = sound_logits.softmax(1)[:, 2] > _MAX_NOISE_PROBABILITY
        counts = ~is_noise & (swing(windows) > self.calibration.min_swing)
        return Readings(centres, spreads * (sound_logits[:, :2].softmax(1) @ reaches), counts[:, None].to(centres))

    def _constants(self, name: str) -> Tensor:
        return torch.tensor([getattr(self.calibration.reaches[target], name) for target in self.targets])
