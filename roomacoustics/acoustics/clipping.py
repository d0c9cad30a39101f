"""Recognising a response that was overdriven, whatever its level is now."""

import numpy as np

# A file that was normalised carelessly has a sample or two at its limit, which changes nothing.
_HARMLESS_ENERGY_SHARE = 0.02
_HARMLESS_S = 0.0001
# These are shares of the peak.
_PILE_WIDTH, _PILE_TOPS = 0.08, np.linspace(0.7, 1, 12)
_PILE_DEVIATIONS = 3.5


def is_clipped(response: np.ndarray, sample_rate_hz: int) -> bool:
    """Return whether the peaks of a response were cut off."""
    if not response.any():
        return False
    magnitude = np.abs(response) / np.abs(response).max()
    return _has_flat_top(magnitude, sample_rate_hz) or _piles_up(magnitude)


def _has_flat_top(magnitude: np.ndarray, sample_rate_hz: int) -> bool:
    """Return whether enough samples share the highest level, to within rounding and dither."""
    smallest_step = magnitude.min(where=magnitude > 0, initial=1)
    count = np.count_nonzero(magnitude > 1 - np.clip(2.5 * smallest_step, 4e-5, 1e-3))
    is_harmless = count < _HARMLESS_S * sample_rate_hz and count < _HARMLESS_ENERGY_SHARE * (magnitude @ magnitude)
    return bool(count > 1 and not is_harmless)


def _piles_up(magnitude: np.ndarray) -> bool:
    """Return whether some high level is clearly more common than the one below it.

    Resampling or lossy coding ripples a flat top, but its samples stay near one level. In any decay that was not
    clipped, each level is rarer than the one below.
    """
    loud = np.sort(magnitude[magnitude > _PILE_TOPS[0] - 3 * _PILE_WIDTH])
    top, middle, bottom = (np.searchsorted(loud, _PILE_TOPS - widths * _PILE_WIDTH, "right") for widths in (0, 1, 3))
    # If the three widths were equally common, the top one's count would be binomial with a chance of a third.
    expected = (top - bottom) / 3
    return bool(np.any(top - middle - expected > _PILE_DEVIATIONS * np.sqrt(expected * 2 / 3)))
