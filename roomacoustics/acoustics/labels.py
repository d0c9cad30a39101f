"""The single-number quantities of an impulse response. A doubtful one is None, never a guess."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.signal

from roomacoustics.acoustics.decay import Decay, analyse_decay, length_before_fade

MID_BANDS_HZ = (500, 1000)
T30_MIN_RANGE_DB = 45
T20_MIN_RANGE_DB = 35
_DIRECT_S = 0.0025
_SHORTEST_RESPONSE_S = 0.05
_SHORTEST_RT60_S = 0.05  # Anything shorter is the ringing of the octave filter.
_MAX_BAND_RATIO = 2.2  # Neighbouring octaves that differ by more point to a hum or a failed fit.


@dataclass(frozen=True)
class Labels:
    rt60_s: float | None = None
    c50_db: float | None = None
    c80_db: float | None = None
    drr_db: float | None = None


def measure_labels(response: np.ndarray, sample_rate_hz: int) -> Labels:
    """Measure one channel of an impulse response. docs/labels.md defines each quantity."""
    response = np.trim_zeros(np.asarray(response, dtype=np.float64), "b")
    if not response.size:
        return Labels()
    response = response / np.abs(response).max()
    onset = find_onset(response)
    if len(response) - onset < _SHORTEST_RESPONSE_S * sample_rate_hz:
        return Labels()
    response = response[: onset + length_before_fade(response[onset:] ** 2, sample_rate_hz)]
    decays = []
    for centre_hz in MID_BANDS_HZ:
        band = scipy.signal.sosfilt(_octave_filter(centre_hz, sample_rate_hz), response)
        decay = analyse_decay(band[onset:] ** 2, sample_rate_hz)
        if decay is None or decay.range_db < T20_MIN_RANGE_DB:
            return Labels()
        decays.append(decay)
    return Labels(
        rt60_s=_agreed_rt60_s([_reverberation_time_s(decay) for decay in decays]),
        c50_db=_mean_of_all(decay.clarity_db(0.05) for decay in decays),
        c80_db=_mean_of_all(decay.clarity_db(0.08) for decay in decays),
        drr_db=_direct_to_reverberant_db(response, onset, decays, sample_rate_hz),
    )


def find_onset(response: np.ndarray) -> int:
    """The first sample within 20 dB of the peak."""
    magnitude = np.abs(response)
    return int(np.argmax(magnitude >= 0.1 * magnitude.max()))


@functools.cache
def _octave_filter(centre_hz: float, sample_rate_hz: int) -> np.ndarray:
    edges_hz = [centre_hz / np.sqrt(2), centre_hz * np.sqrt(2)]
    return scipy.signal.butter(3, edges_hz, "bandpass", fs=sample_rate_hz, output="sos")


def _reverberation_time_s(decay: Decay) -> float | None:
    return decay.reverberation_time_s(30 if decay.range_db >= T30_MIN_RANGE_DB else 20)


def _agreed_rt60_s(bands_s: list[float | None]) -> float | None:
    known_s = [time_s for time_s in bands_s if time_s is not None and time_s >= _SHORTEST_RT60_S]
    if len(known_s) < len(bands_s) or max(known_s) > _MAX_BAND_RATIO * min(known_s):
        return None
    return float(np.mean(known_s))


def _direct_to_reverberant_db(
    response: np.ndarray, onset: int, decays: list[Decay], sample_rate_hz: int
) -> float | None:
    peak = int(np.abs(response).argmax())
    reach = round(_DIRECT_S * sample_rate_hz)
    noise_start = onset + max(len(decay.curve_db) for decay in decays)
    direct = np.sum(response[max(peak - reach, 0) : peak + reach + 1] ** 2)
    reverberant = np.sum(response[peak + reach + 1 : noise_start] ** 2)
    if peak - onset > reach or not reverberant:
        return None
    return float(10 * np.log10(direct / reverberant))


def _mean_of_all(values: Iterable[float | None]) -> float | None:
    bands = list(values)
    return None if None in bands else float(np.array(bands).mean())
