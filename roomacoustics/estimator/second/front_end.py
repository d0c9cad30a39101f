"""The second estimator's front end: band levels at two time scales, and the reflections in the fine spectrum."""

import torch
from torch import Tensor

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
from roomacoustics.estimator.front_end import HOP, Features, FrontEnd
from roomacoustics.features.spectra import fine_spectra, power_spectra

_FRAMES_PER_FLOOR = 8


class ReverberationFeatures(FrontEnd):
    """Gives each band's level about its mean, in windows of 32 ms and of 8 ms, every 10 ms.

    Args:
        textures: Also give how clear each band's harmonics and pulses are, which reverberation and noise both blur, and
            how the power is shared among a few wide bands.
    """

    def __init__(self, textures: bool = False) -> None:
        super().__init__()
        self.textures, self.maps = textures, 4 if textures else 2
        self.whole_features = Reflections.features + (Balance.features if textures else 0)
        self.long_bands, self.short_bands = BandLevels(_FRAMES_PER_FLOOR), constant(mel_bands(SHORT_WINDOW, BANDS))
        self.reflections, self.pulses, self.balance = Reflections(), Pulses(BANDS), Balance(_FRAMES_PER_FLOOR)

    def features(self, audio: Tensor) -> Features:
        margin = (LONG_WINDOW - SHORT_WINDOW) // 2
        long_power = power_spectra(audio, self.long_window, HOP).mT + POWER_FLOOR
        real, imaginary, short_power = self.short_spectra(audio[:, margin:-margin])
        levels, harmonics, profile = self.long_bands(long_power)
        short_levels = (self.short_bands @ short_power).log10()
        maps = [levels, short_levels - short_levels.mean(2, keepdim=True)]
        whole = self.reflections(fine_spectra(audio) + POWER_FLOOR)
        if self.textures:
            maps += [harmonics, self.pulses(real, imaginary, short_power)]
            whole = torch.cat([whole, self.balance(long_power)], 1)
        return Features(torch.stack(maps, 1), profile, whole)
