"""Telling an impulse response from speech, music, noise or a sweep that was never deconvolved."""

import numpy as np

from roomacoustics.acoustics.bands import OCTAVES
from roomacoustics.acoustics.decay import envelope
from roomacoustics.acoustics.parameters import find_onset


def why_not_a_response(signal: np.ndarray, sample_rate_hz: int) -> str | None:
    """None for a sound that starts once and then dies away. The signal must not be silent."""
    signal = np.trim_zeros(np.asarray(signal, dtype=np.float64), "b")
    signal = signal - np.median(signal)
    energy = signal[find_onset(signal) :] ** 2
    if not energy.any():
        return None
    if _swells(envelope(energy, sample_rate_hz, 0.04)[1]) >= 2:
        return "it swells again and again, as speech or music does"
    spent = np.cumsum(energy) / energy.sum()
    half_s, nearly_all_s = np.searchsorted(spent, [0.5, 0.99]) / sample_rate_hz
    # An exponential decay spends half its energy in 0.15 of that time, and a steady sound in 0.5.
    if half_s > max(0.33 * nearly_all_s, 0.08):
        return "it keeps its level, as noise, a sweep or speech does"
    if _rises_in_pitch(signal, sample_rate_hz):
        return "its frequencies arrive one after another, as a sweep's do"
    return None


def _rises_in_pitch(signal: np.ndarray, sample_rate_hz: int) -> bool:
    """Whether the octaves arrive from low to high. In a real response, only the low ones can be late."""
    arrivals_s = []
    for band in OCTAVES.values():
        if band.nominal_hz >= 125 and band.fits(sample_rate_hz):
            times_s, levels_db = envelope(band.filter(signal, sample_rate_hz) ** 2, sample_rate_hz, 0.02)
            if levels_db.max() > np.median(levels_db) + 15:
                arrivals_s.append(times_s[np.argmax(levels_db > levels_db.max() - 10)])
    return bool(np.sum(np.diff(arrivals_s) > 0.03) >= 3 and arrivals_s[-1] - arrivals_s[0] > 0.2)


def _swells(levels_db: np.ndarray) -> int:
    """How often the level climbs 6 dB out of a dip to within 18 dB of its peak."""
    count, dip_db, top_db, loud_db = 0, np.inf, -np.inf, levels_db.max() - 18
    for level_db in levels_db:
        if level_db > max(dip_db + 6, loud_db):
            count, dip_db, top_db = count + 1, np.inf, level_db
        top_db = max(top_db, level_db)
        if level_db < top_db - 6:
            dip_db = min(dip_db, level_db)
    return count
