"""The constants that turn a network's predictions into estimates with honest intervals."""

import math
from dataclasses import dataclass
from typing import Any

from roomacoustics.errors import require

COVERAGE = 0.9
ENOUGH_ROOMS = 10
LAPLACE_HALF_WIDTH = -math.log(1 - COVERAGE)
"""The interval's half width in spreads, if errors had the Laplace distribution that training assumes."""


@dataclass(frozen=True)
class HalfWidth:
    """Half the width of one target's interval, as a multiple of the network's spread, for speech and for music."""

    speech: float = LAPLACE_HALF_WIDTH
    music: float = 1.5 * LAPLACE_HALF_WIDTH
    irreducible_share: float = 1.0
    """The share of the error's variance that is the room's own, so that no length of recording averages it away."""
    rooms: int = 0
    """The number of rooms that the half width was fitted on."""
    short_exponent: float = 0.0
    """A recording that is k times shorter than a window has its half width multiplied by k to this power."""
    below: float = 1.0
    above: float = 1.0
    """The interval reaches so many half widths under the estimate and over it. Only volume's is lopsided."""

    def __post_init__(self) -> None:
        multiples = (self.speech, self.music, self.below, self.above)
        require(all(0 < each < math.inf for each in multiples), "a half width must be positive")
        require(0 <= self.irreducible_share <= 1, "irreducible_share must be from 0 to 1")
        require(0 <= self.short_exponent <= 2, "short_exponent must be from 0 to 2")


def cautious_half_width(speech: float, music: float | None, rooms: int) -> HalfWidth:
    """Return the measured half widths, but no less than the usual ones if only a few rooms were measured.

    A few rooms can show that the usual interval is too narrow, but not that it is too wide.
    """
    usual = HalfWidth()
    speech = max(speech, usual.speech if rooms < ENOUGH_ROOMS else 0.01)
    return HalfWidth(speech, max(music or speech * usual.music / usual.speech, speech), rooms=rooms)


@dataclass(frozen=True)
class VolumeBlend:
    """The weights that blend the network's volume with its RT60 into a better estimate of volume.

    log10 volume = offset + rt60_weight * log10 RT60 + network_weight * the network's log10 volume.
    """

    offset: float
    rt60_weight: float
    network_weight: float
    spread: float
    """The blend's mean absolute error on rooms left out of the fit. It is volume's spread, unless modes are read."""

    def __post_init__(self) -> None:
        require(all(map(math.isfinite, vars(self).values())) and self.spread > 0, "the volume blend must be finite")

    def apply(self, log_rt60s: Any, log_volumes: Any) -> Any:
        return self.offset + self.rt60_weight * log_rt60s + self.network_weight * log_volumes


@dataclass(frozen=True)
class Calibration:
    min_level_change: float
    """The least `level_change` that a window needs to count. A steadier level means noise or hum."""
    half_widths: dict[str, HalfWidth]
    volume_blend: VolumeBlend | None = None
    mode_readers_share: float = 0.0
    """The mode readers' share in the log volume. The rest is the network's own, and any blend comes after that."""
    max_noise_probability: float = 0.05
    """A window counts as speech or music up to this. It is low because the network seldom expects noise alone."""
    sure_noise_probability: float = 0.05
    """Unless most of a recording's windows count, one of them must be as sure as this."""
    max_dry_probability: float = 0.5
    """Beyond this, the room is too faint to tell its volume and reverberation time."""
    snr_while_talking: bool = False
    """Whether the network learnt the SNR of a clip's turns of talk, so that longer pauses must be left out."""
