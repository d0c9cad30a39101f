"""The third estimator's front end. Each cue is computed no more finely than the network needs it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roomacoustics.estimator.cues import (
    BANDS,
    LONG_WINDOW,
    POWER_FLOOR,
    SHORT_WINDOW,
    Balance,
    BandLevels,
    Pulses,
    Reflections,
    constant,
    mel_bands,
)
from roomacoustics.estimator.front_end import Features, FrontEnd
from roomacoustics.features.spectra import FINE_WINDOW, decimate, power_spectra, running_mean

ROWS = 16
"""The maps have this many rows, each of four mel bands."""
_HOP, _FRAMES_PER_FLOOR = 320, 4
_SHORT_BANDS = 2 * ROWS
_ECHO_DECIMATION = 8
_ECHO_WINDOW = 4096  # At 2 kHz this lasts 2 s, four times as long as the latest echo.
_ECHO_BINS = slice(192, 1920)  # From about 90 to 940 Hz.
_ECHO_SMOOTHING_REACH_BINS = 24
_ECHO_DELAYS = slice(96, 1120)  # From 48 to 560 ms.
_ECHO_RANGES = 16
_ECHO_FRAMES_IN_4_S = 4
_ECHO_EXCESS_OF_ONE_FRAME = 1.1  # This was fitted on 1 to 6 s of speech in the validation rooms.


class DistinctEchoes(nn.Module):
    """Finds a distinct echo as a peak in the cepstrum, and gives the peak and the mean of each range of delays."""

    features = 2 * _ECHO_RANGES + 1

    def __init__(self) -> None:
        super().__init__()
        self.window = constant(torch.hann_window(_ECHO_WINDOW).sqrt())

    def forward(self, audio: Tensor) -> Tensor:
        # The padding gives even the shortest clip a frame, and lets a window's last frame reach its end.
        low = functional.pad(decimate(audio, _ECHO_DECIMATION), (_ECHO_WINDOW // 4, _ECHO_WINDOW * 5 // 8))
        power = power_spectra(low, self.window, _ECHO_WINDOW // 2)
        levels = (power.mean(1)[:, _ECHO_BINS] + POWER_FLOOR).log()
        ripple = levels - running_mean(levels, _ECHO_SMOOTHING_REACH_BINS)
        bins = ripple.shape[1]
        cepstrum = power_spectra(ripple, ripple.new_ones(bins), bins, _ECHO_WINDOW)[:, 0, _ECHO_DELAYS]
        ranges = cepstrum.unflatten(1, (_ECHO_RANGES, -1)) + 1e-3
        peaks, means = ranges.amax(2), ranges.mean(2)
        # In the cepstrum of noise, a range's peak is about five times its mean.
        prominences = 2 * (peaks / means / 5).log()
        # The voice's own ripple averages out over the frames. Unless that is allowed for, a short clip sounds wetter.
        frames = torch.ones_like(power[:, :, :1]).sum(1)
        excess = _ECHO_EXCESS_OF_ONE_FRAME * (frames.rsqrt() - _ECHO_FRAMES_IN_4_S**-0.5)
        return torch.cat([prominences, means.log() / 2 - excess, prominences.amax(1, keepdim=True)], 1)


class ThirdFeatures(FrontEnd):
    """Gives a frame every 20 ms. What is finer in time or in frequency lies side by side in its maps."""

    maps = 2 * BANDS // ROWS + 2 * (_SHORT_BANDS // ROWS + 1)
    profile_maps = 2 * BANDS // ROWS
    whole_features = Reflections.features + Balance.features + DistinctEchoes.features

    def __init__(self) -> None:
        super().__init__()
        self.fine_window = constant(torch.hann_window(FINE_WINDOW).sqrt())
        self.long_bands, self.balance = BandLevels(_FRAMES_PER_FLOOR), Balance(_FRAMES_PER_FLOOR)
        self.short_bands, self.pulses = constant(mel_bands(SHORT_WINDOW, _SHORT_BANDS)), Pulses(ROWS)
        self.reflections, self.echoes = Reflections(), DistinctEchoes()

    def features(self, audio: Tensor) -> Features:
        long_power = power_spectra(audio, self.long_window, _HOP).mT + POWER_FLOOR
        levels, harmonics, profile = self.long_bands(long_power)
        # Each long frame has two short ones, which lie either side of its middle.
        margin, frames = (LONG_WINDOW - SHORT_WINDOW - _HOP // 2) // 2, long_power.shape[2]
        short = self.short_spectra(audio.narrow(1, margin, _HOP * frames))
        short_levels = (self.short_bands @ short[2]).log10()
        in_halves = [short_levels - short_levels.mean(2, keepdim=True), self.pulses(*short)]
        maps = [levels, harmonics, *(each.unflatten(2, (frames, 2)).mT.flatten(1, 2) for each in in_halves)]
        fine_power = power_spectra(audio, self.fine_window, FINE_WINDOW).mT + POWER_FLOOR
        whole = [self.reflections(fine_power), self.balance(long_power), self.echoes(audio)]
        return Features(_in_rows(maps), _in_rows(list(profile.unbind(1))), torch.cat(whole, 1))


def _in_rows(maps: list[Tensor]) -> Tensor:
    """Join tensors of (batch, a multiple of `ROWS`, frames) into one of (batch, maps, ROWS, frames)."""
    return torch.cat([each.unflatten(1, (ROWS, -1)).transpose(1, 2) for each in maps], 1)
