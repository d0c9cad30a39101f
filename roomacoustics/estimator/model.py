"""A network with its calibration, which pools the sums of a recording's windows into intervals."""

import math
from typing import Any

import torch
from torch import Tensor

from roomacoustics.audio.windows import Windowing
from roomacoustics.errors import require
from roomacoustics.estimator.calibration import Calibration
from roomacoustics.estimator.columns import Columns
from roomacoustics.estimator.statistics import Sums, read_windows
from roomacoustics.networks.room import to_units
from roomacoustics.networks.streaming import Read, StreamingModel, Summary
from roomacoustics.targets import C50, C80, RT60, SNR, STI, VOLUME, WITHOUT_A_ROOM

_NORMAL_HALF_WIDTH = 1.645  # This many standard deviations each way hold 90% of a normal distribution.
_TAIL_PROBABILITY = 0.05  # A 90% interval may leave this much out on each side.
_TINY = 1e-30


class CalibratedModel(StreamingModel):
    """The estimator as a `StreamingModel`. Any other network that gives a `Prediction` is pooled in the same way.

    Args:
        network: A `RoomNetwork`, or a `GraphNetwork` that runs an exported graph.
        calibration: The constants that were fitted for that network.
        windowing: Its windows are as long as the clips that the network trained on.
        calibrated_on: The kind of rooms that the calibration was fitted on.
    """

    def __init__(self, network: Any, calibration: Calibration, windowing: Windowing, calibrated_on: str) -> None:
        super().__init__()
        self.network, self.calibration = network, calibration
        self.targets, self.windowing, self.calibrated_on = network.targets, windowing, calibrated_on
        self._columns = columns = Columns(self.targets)
        require(calibration.half_widths.keys() >= set(columns.names), "its calibration lacks one of its targets")
        has_both = VOLUME in columns and RT60 in columns
        require(has_both or not calibration.volume_blend, "it blends volume with an RT60 that it does not estimate")
        has_readers = has_both and getattr(network, "mode_readers", None)
        require(has_readers or not calibration.mode_readers_share, "it has no mode readers")
        self.eval()

    def read(self, windows: Tensor, shares: Tensor) -> Read:
        return read_windows(self.network, self.calibration, self.windowing, windows, shares)

    def summarise(self, state: Tensor) -> Summary:
        sums = Sums.unpack(state, len(self.targets))
        centre, width = self.pool_on_scale(state)
        half_widths = [self.calibration.half_widths[name] for name in self._columns.names]
        low = centre - width * centre.new_tensor([each.below for each in half_widths])
        high = centre + width * centre.new_tensor([each.above for each in half_widths])
        dry = sums.dry_windows / sums.source_windows.clamp_min(_TINY)
        # Noise may hide a room or the lack of one. While the voice may be dry, an interval reaches a dry voice's value.
        dry_values = centre.new_tensor([WITHOUT_A_ROOM.get(target.name, -math.inf) for target in self.targets])
        high = torch.where(dry > _TAIL_PROBABILITY, torch.maximum(high, dry_values), high)
        ceilings = centre.new_tensor([1 if target.name == STI.name else math.inf for target in self.targets])
        has_source = (sums.sure_windows > 0) | (sums.source_windows > sums.windows / 2)
        is_faint = (dry > self.calibration.max_dry_probability) & (self._columns.needs_room(centre) > 0)
        estimates = (to_units(self._in_order(each), self.targets).minimum(ceilings) for each in (centre, low, high))
        value, low, high = (each.where(has_source & ~is_faint, torch.nan) for each in estimates)
        return Summary(value, low, high, has_source, sums.speech_s * (1 if self.network.tells_presence else torch.nan))

    def pool_on_scale(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Give each target's estimate and half the width of its interval, on the target's scale."""
        centre, width = self._pool_windows(state)
        calibration, columns = self.calibration, self._columns
        if not (share := calibration.mode_readers_share):
            return centre, width
        rt60, ripple = columns.get(RT60, centre), Sums.unpack(state, len(self.targets)).ripple
        readings = self.network.mode_readers(ripple, rt60, columns.get(RT60, width) / _NORMAL_HALF_WIDTH)
        read_volume, spread = (each.mean(1, keepdim=True) for each in readings)
        volume = share * read_volume + (1 - share) * columns.get(VOLUME, centre)
        if calibration.volume_blend:
            volume = calibration.volume_blend.apply(rt60, volume)
        # The readers know when they have no speech, so music needs no multiple of its own.
        read_width = calibration.half_widths[VOLUME.name].speech * spread
        half_width = share * read_width + (1 - share) * columns.get(VOLUME, width)
        return columns.replace(VOLUME, volume, centre), columns.replace(VOLUME, half_width, width)

    def _pool_windows(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Give the windows' mean, weighted by their confidence, and half the width of its interval."""
        sums, columns = Sums.unpack(state, len(self.targets)), self._columns
        centre = sums.centres / sums.weights
        typical = (sums.half_widths / sums.weights).square()
        windows = sums.weights.square() / sums.squared_weights
        independent_windows = 1 + (windows - 1) * self.windowing.hop_samples / self.windowing.window_samples
        # Windows that disagree by more than chance, as in a walk through several rooms, widen the interval.
        scatter = _NORMAL_HALF_WIDTH**2 * (sums.squared_centres / sums.weights - centre.square())
        excess = (scatter - typical).clamp_min(0)
        if SNR in columns:  # SNR truly varies with time, and its whole value is that of the summed powers.
            ratio = sums.source_power.clamp_min(_TINY) / sums.noise_power.clamp_min(_TINY)
            centre, excess = columns.replace(SNR, 10 * ratio.log10(), centre), columns.replace(SNR, 0, excess)
        share = centre.new_tensor([self.calibration.half_widths[name].irreducible_share for name in columns.names])
        return centre, (typical * (share + (1 - share) / independent_windows) + excess).sqrt()

    def _in_order(self, values: Tensor) -> Tensor:
        """Keep C80 from lying under C50, as it could when windows that disagree are pooled."""
        columns = self._columns
        if not (C50 in columns and C80 in columns):
            return values
        return columns.replace(C80, columns.get(C80, values).maximum(columns.get(C50, values)), values)
