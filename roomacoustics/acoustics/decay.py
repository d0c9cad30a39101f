"""The energy decay of one band of an impulse response, with its noise floor taken out.

This follows Lundeby et al. (1995): find where the decay meets the noise, cut the response there, and
put back the energy that the decay would have had beyond the cut.
"""

import functools
from dataclasses import dataclass

import numpy as np

MAX_NONLINEARITY = 0.075
"""A curve that strays further from a line has no one reverberation time. Most rooms are under 0.03."""

ENVELOPE_BLOCK_S = 0.01
_BLOCKS_PER_10_DB = 5
_FLAT_STEEPNESS, _EASING_STEEPNESS = 0.25, 0.65  # As shares of the slope so far.
_STRAIGHT_NONLINEARITY = 0.001
_TINY_ENERGY = 1e-30


@dataclass(frozen=True)
class Line:
    """A level that falls steadily with time."""

    start_db: float
    slope_db_per_s: float
    unexplained_share: float
    """1 - r² of the fit: ISO 3382-2's non-linearity."""

    def level_db(self, time_s: float) -> float:
        return self.start_db + self.slope_db_per_s * time_s

    def time_s(self, level_db: float) -> float:
        return (level_db - self.start_db) / self.slope_db_per_s

    def duration_s(self, drop_db: float) -> float:
        return -drop_db / self.slope_db_per_s

    @property
    def time_constant_s(self) -> float:
        return self.duration_s(10 / np.log(10))


@dataclass(frozen=True)
class Decay:
    """Schroeder's backward integral, from the onset to where the decay meets the noise."""

    remaining: np.ndarray
    """The energy that is still to come at each sample."""
    range_db: float
    """From the loudest 10 ms down to the noise floor."""
    late_line: Line
    """What stands in for the decay beyond the curve's end."""
    envelope_db: np.ndarray
    """The level of each `ENVELOPE_BLOCK_S`, noise and all, from the loudest."""
    sample_rate_hz: int

    @functools.cached_property
    def curve_db(self) -> np.ndarray:
        """The decay curve, which starts at 0 dB."""
        return _db(self.remaining / self.remaining[0])

    def fit(self, top_db: float, bottom_db: float) -> Line | None:
        """The least-squares line through a part of the curve, unless the curve ends before it does."""
        first, last = np.searchsorted(-self.curve_db, [-top_db, -bottom_db])
        if last == len(self.curve_db):
            return None
        return _fit_line(np.arange(first, last) / self.sample_rate_hz, self.curve_db[first:last])

    def share_after(self, time_s: float) -> float | None:
        """The share of the energy that is still to come, unless the curve has ended by then."""
        sample = round(time_s * self.sample_rate_hz)
        return float(self.remaining[sample] / self.remaining[0]) if sample < len(self.remaining) else None

    @property
    def centre_time_s(self) -> float:
        """The energy's centre of gravity, which equals the area under the curve."""
        shares = self.remaining / self.remaining[0]
        return float(shares[1:].sum() / self.sample_rate_hz + shares[-1] * self.late_line.time_constant_s)


def length_before_fade(energy: np.ndarray, sample_rate_hz: int) -> int:
    """How many samples precede a fade-out of the noise floor, which would pass for a far lower floor.

    A fade shows as a decay that levels off and then falls again. Give the broadband energy from the onset.
    """
    block_s = max(ENVELOPE_BLOCK_S, len(energy) / sample_rate_hz / 400)
    times_s, levels_db = (values[2:] for values in envelope(energy, sample_rate_hz, block_s))
    early = _fit_between(times_s, levels_db, np.inf, levels_db.max() - 20) if len(levels_db) >= 10 else None
    if early is None:
        return len(energy)
    width = max(round(early.duration_s(7) / block_s), len(levels_db) // 16, 3)
    if len(levels_db) < 3 * width:
        return len(energy)
    smooth_db = np.convolve(levels_db, np.ones(width) / width, "valid")
    slopes_db_per_s = (smooth_db[width:] - smooth_db[:-width]) / (width * block_s)
    levels_after_db = smooth_db[width:]
    # A steep start may be the direct sound alone, so a slope is set against the mean slope so far too.
    mean_slopes_db_per_s = (smooth_db[:-width] - smooth_db[0]) / times_s[: len(slopes_db_per_s)]
    steepness = slopes_db_per_s / np.minimum(np.maximum(mean_slopes_db_per_s, early.slope_db_per_s), -1e-9)
    steepness[levels_after_db > smooth_db[0] - 25] = np.inf
    end_db = levels_db[-max(width // 4, 2) :].mean()
    if (is_flat := steepness < _FLAT_STEEPNESS).any():
        floor_db = levels_after_db[is_flat.argmax()]
        if end_db < floor_db - 3:
            return round(times_s[np.flatnonzero(smooth_db > floor_db - 1)[-1] + width // 2] * sample_rate_hz)
    elif steepness.min() < _EASING_STEEPNESS and _begins_straight(times_s, smooth_db):
        # A fade that begins as the decay meets the noise leaves no flat stretch: the fall eases, then plunges.
        # Only a decay that began straight counts, since one that sags from the start eases by itself.
        easiest = steepness.argmin()
        easiest_s = times_s[easiest + width + width // 2]
        if end_db < levels_after_db[easiest] + slopes_db_per_s[easiest] * (times_s[-1] - easiest_s) - 6:
            return round(times_s[easiest + width] * sample_rate_hz)
    return len(energy)


def _begins_straight(times_s: np.ndarray, smooth_db: np.ndarray) -> bool:
    line = _fit_between(times_s, smooth_db, np.inf, smooth_db.max() - 22)
    return line is not None and line.unexplained_share < _STRAIGHT_NONLINEARITY


def analyse_decay(energy: np.ndarray, sample_rate_hz: int) -> Decay | None:
    """The decay of squared samples that begin at the onset, or None if they do not decay."""
    meeting = _meet_noise(energy, sample_rate_hz)
    if meeting is None:
        return None
    late_line, noise_db = meeting
    end = int(np.clip(late_line.time_s(noise_db) * sample_rate_hz, 1, len(energy)))
    level_at_end = 10 ** (late_line.level_db(end / sample_rate_hz) / 10)
    beyond_end = level_at_end * late_line.time_constant_s * sample_rate_hz
    # Where a floor follows, its share of the energy before the cut is known and comes off (Chu, 1978). A
    # response that just stops has none.
    has_floor = late_line.time_s(noise_db - 10) * sample_rate_hz < 0.9 * len(energy)
    backwards = energy[:end][::-1] - has_floor * 10 ** (noise_db / 10)
    remaining = np.cumsum(backwards)
    if has_floor:
        remaining = np.maximum.accumulate(np.maximum(remaining, 0))
    remaining = remaining[::-1] + beyond_end
    levels_db = envelope(energy, sample_rate_hz, ENVELOPE_BLOCK_S)[1]
    peak_db = float(levels_db.max())
    return Decay(remaining, peak_db - noise_db, late_line, levels_db - peak_db, sample_rate_hz)


def _meet_noise(energy: np.ndarray, sample_rate_hz: int) -> tuple[Line, float] | None:
    """The line of the late decay and the level of the noise, each refined from the other."""
    last_tenth = int(0.9 * len(energy))
    noise_db = float(_db(energy[last_tenth:].mean()))
    line = _fit_between(*envelope(energy, sample_rate_hz, 3 * ENVELOPE_BLOCK_S), np.inf, noise_db + 10)
    line = line or _fit_between(*envelope(energy, sample_rate_hz, ENVELOPE_BLOCK_S / 2), np.inf, noise_db + 10)
    if line is None:
        return None
    for _ in range(4):
        noise_start = int(np.clip(line.time_s(noise_db - 10) * sample_rate_hz, 0, last_tenth))
        noise_db = float(_db(energy[noise_start:].mean()))
        blocks = envelope(energy, sample_rate_hz, line.duration_s(10) / _BLOCKS_PER_10_DB)
        line = _fit_between(*blocks, noise_db + 27, noise_db + 7) or line
    return line, noise_db


def envelope(energy: np.ndarray, sample_rate_hz: int, block_s: float) -> tuple[np.ndarray, np.ndarray]:
    """The centre time and mean level of consecutive blocks."""
    block = int(np.clip(block_s * sample_rate_hz, 1, len(energy)))
    count = len(energy) // block
    levels_db = _db(energy[: count * block].reshape(count, block).mean(axis=1))
    return (np.arange(count) + 0.5) * block / sample_rate_hz, levels_db


def _fit_between(times_s: np.ndarray, levels_db: np.ndarray, top_db: float, bottom_db: float) -> Line | None:
    """Fit the stretch after the peak in which the envelope first falls from one level to the other."""
    peak = int(levels_db.argmax())
    lowest_yet_db = np.minimum.accumulate(levels_db[peak:])
    first, last = peak + np.searchsorted(-lowest_yet_db, [-top_db, -bottom_db])
    return _fit_line(times_s[first:last], levels_db[first:last])


def _fit_line(times_s: np.ndarray, levels_db: np.ndarray) -> Line | None:
    if len(times_s) < 3:
        return None
    mean_s, mean_db = times_s.sum() / len(times_s), levels_db.sum() / len(times_s)
    offsets_s, offsets_db = times_s - mean_s, levels_db - mean_db
    covariance = offsets_s @ offsets_db
    slope = float(covariance / (offsets_s @ offsets_s))
    if not slope < -1e-6:
        return None
    return Line(float(mean_db - slope * mean_s), slope, float(1 - slope * covariance / (offsets_db @ offsets_db)))


def _db(energy: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(energy, _TINY_ENERGY))
