"""Turning a recording of a sweep into the room's impulse response (Farina, 2000).

Dividing by the sweep's spectrum leaves one response, or take, for each time that the sweep was played. The
loudspeaker's harmonics land before each take, where they are cut off.
"""

import math
from typing import NamedTuple

import numpy as np

from roomacoustics.acoustics.bands import OCTAVES
from roomacoustics.acoustics.decay import analyse_decay, envelope
from roomacoustics.acoustics.fourier import fast_length, quick_rfft
from roomacoustics.acoustics.onset import find_onset
from roomacoustics.acoustics.sweep import Sweep

_WEAKEST_TAKE = 0.1  # This is a share of the highest peak.
_LEAD_S, _MAX_RISE_S, _MIN_TAIL_S = 0.01, 0.2, 0.2
_NEEDED_HZ = np.array([100, 8000])
_CHECKED_BANDS = [OCTAVES[hz] for hz in (250, 500, 1000, 2000, 4000, 8000)]
_CLEAR_PEAK_DB, _ARRIVAL_DB = 13, 9
_MAX_STEP_S, _MAX_SCATTER_S = 0.008, 0.02
_MIN_LIKENESS = 0.9
_MAX_DRIFT = 1e-3


class SweepFault(Exception):
    """A recording gives no response. The message continues a sentence that begins with the recording's name."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class Deconvolved(NamedTuple):
    responses: list[np.ndarray]
    """There is one response for each position of the loudspeaker and microphone, averaged over its repeats."""
    repeats: int


class _Take(NamedTuple):
    start: float
    """The sample of the deconvolved recording at which the take begins."""
    signal: np.ndarray


def deconvolve(recorded: np.ndarray, sample_rate_hz: int, sweep: Sweep) -> Deconvolved:
    """Return the responses in a recording that holds a sweep once or more, at any delay and level.

    Raises:
        SweepFault: If the recording does not hold the whole of this sweep, or noise hides it.
    """
    # With this much silence in front, a sweep that began before the recording did still leaves its peak.
    lead = round(sweep.seconds * sample_rate_hz)
    divided = _divide(np.pad(recorded - recorded.mean(), (lead, 0)), sample_rate_hz, sweep)
    if not _arrives_at_once(divided[max(np.abs(divided).argmax() - lead, 0) :][: 2 * lead], sample_rate_hz):
        if _is_steady(recorded, sample_rate_hz):
            raise SweepFault("too_noisy", "holds little but noise; play the sweep well above it")
        remedy = "give the very file that was played, or play it louder if other sounds drowned it"
        raise SweepFault("wrong_excitation", f"does not match the excitation; {remedy}")
    takes = _whole_takes(divided, sample_rate_hz, sweep)
    if not takes:
        raise SweepFault("cut_short", "holds only part of the sweep; record from before it until the room is quiet")
    length = _useful_length(max((take.signal for take in takes), key=len), sample_rate_hz)
    responses, repeats = [], 0
    for group in _by_position([_Take(start, signal[:length]) for start, signal in takes]):
        # A take that ends early would cut the others short.
        if signals := [signal for _, signal in group if len(signal) >= 0.8 * length]:
            mean = np.mean([signal[: min(map(len, signals))] for signal in signals], axis=0)
            responses.append(_without_drift(mean, _drift(group, sample_rate_hz, sweep), sample_rate_hz, sweep))
            repeats += len(signals)
    return Deconvolved(responses, repeats)


def _divide(recorded: np.ndarray, sample_rate_hz: int, sweep: Sweep) -> np.ndarray:
    """Divide a recording's spectrum by the sweep's. Transforms of equal duration share their bins at any two rates."""
    seconds = fast_length(math.ceil(len(recorded) / sample_rate_hz + sweep.seconds))
    heard = quick_rfft((recorded / np.abs(recorded).max()).astype(np.float32), seconds * sample_rate_hz)
    played = quick_rfft(sweep.signal.astype(np.float32), seconds * sweep.sample_rate_hz)[: len(heard)]
    # Beyond the sweep's ends, dividing by its true power would only amplify noise.
    nearby_powers = np.lib.stride_tricks.sliding_window_view(np.pad(sweep.powers, 2), 5).max(axis=1)
    floor = np.interp(np.arange(len(played)) / seconds, sweep.frequencies_hz, nearby_powers / 4)
    spectrum = heard[: len(played)] * played.conj() / np.maximum(np.abs(played) ** 2, floor, dtype=np.float32)
    return np.fft.irfft(spectrum, seconds * sample_rate_hz)[: len(recorded)].astype(np.float64)


def _arrives_at_once(around_peak: np.ndarray, sample_rate_hz: int) -> bool:
    """Tell whether the octaves arrive together. Divided by another sweep, they arrive one after another."""
    arrivals_s = [
        times_s[np.argmax(levels_db > levels_db.max() - _ARRIVAL_DB)]
        for times_s, levels_db in _octave_levels(around_peak, sample_rate_hz, 0.005)
        if levels_db.max() > np.percentile(levels_db, 75) + _CLEAR_PEAK_DB
    ]
    # Far from the loudspeaker, the octaves swell at slightly different times, but in no order.
    steps_s = np.diff(arrivals_s)
    return bool(
        steps_s.size and abs(np.median(steps_s)) <= _MAX_STEP_S and np.median(np.abs(steps_s)) <= _MAX_SCATTER_S
    )


def _is_steady(recorded: np.ndarray, sample_rate_hz: int) -> bool:
    """Tell whether a recording is steady noise, from which no other sound stands out in any octave."""
    octaves = _octave_levels(recorded, sample_rate_hz, 0.1)
    return all(levels_db.max() < np.percentile(levels_db, 10) + _CLEAR_PEAK_DB for _, levels_db in octaves)


def _octave_levels(signal: np.ndarray, sample_rate_hz: int, block_s: float) -> list[tuple[np.ndarray, np.ndarray]]:
    bands = [band for band in _CHECKED_BANDS if band.fits(sample_rate_hz)]
    return [envelope(band.filter(signal, sample_rate_hz) ** 2, sample_rate_hz, block_s) for band in bands]


def _whole_takes(divided: np.ndarray, sample_rate_hz: int, sweep: Sweep) -> list[_Take]:
    """Return each take whose sweep was recorded whole, from just before its onset to where it stops being valid."""
    duration, shortest = round(sweep.seconds * sample_rate_hz), round(_MIN_TAIL_S * sample_rate_hz)
    first, last = np.sort(sweep.time_s(_NEEDED_HZ) * sample_rate_hz).astype(int).tolist()
    # The highest peak may be a reflection. The second harmonic comes a tenth of the sweep's length before it.
    rise = min(round(_MAX_RISE_S * sample_rate_hz), duration // 20)
    peaks = _peaks(divided, round(0.9 * duration))
    # The next sweep's harmonics end a take, and so does the end of the recording, for the highest octave first.
    ends = [min(peak - duration // 2, len(divided) - last) for peak in peaks[1:]] + [len(divided) - last]
    takes = []
    for peak, end in zip(peaks, ends, strict=True):
        if peak + first >= duration and end - peak >= shortest:
            earliest = max(peak - rise, 0)
            onset = earliest + find_onset(divided[earliest : peak + shortest], sample_rate_hz)
            start = max(onset - round(_LEAD_S * sample_rate_hz), 0)
            takes.append(_Take(start, divided[start:end]))
    return takes


def _peaks(signal: np.ndarray, distance: int) -> list[int]:
    """Return the strong peaks that have no higher one within a distance, in order of time."""
    magnitude, peaks = np.abs(signal), []
    weakest = _WEAKEST_TAKE * magnitude.max()
    # In a noisy recording, the peaks of the noise would pass for further takes.
    weakest = min(max(weakest, 20 * np.median(magnitude[::97])), magnitude.max())
    while magnitude[peak := int(magnitude.argmax())] >= weakest:
        peaks.append(peak)
        magnitude[max(peak - distance, 0) : peak + distance] = -1
    return sorted(peaks)


def _useful_length(take: np.ndarray, sample_rate_hz: int) -> int:
    """Return a length that holds the slowest octave's decay, and enough of the noise after it to tell its level."""
    bands = [OCTAVES[hz] for hz in (125, 250, 500, 1000)]
    decays = [analyse_decay(band.filter(take, sample_rate_hz) ** 2, sample_rate_hz) for band in bands]
    longest = max((len(decay.remaining) for decay in decays if decay), default=len(take))
    return min(round(1.5 * longest + _MIN_TAIL_S * sample_rate_hz), len(take))


def _by_position(takes: list[_Take]) -> list[list[_Take]]:
    """Group and align the takes that share a waveform. The others come from another loudspeaker or place."""
    groups: list[list[_Take]] = []
    for take in takes:
        for group in groups:
            aligned = _aligned(take, group[0].signal)
            if np.corrcoef(aligned.signal, group[0].signal[: len(aligned.signal)])[0, 1] > _MIN_LIKENESS:
                group.append(aligned)
                break
        else:
            groups.append([take])
    return groups


def _aligned(take: _Take, reference: np.ndarray) -> _Take:
    """Shift a take onto another, to a small fraction of a sample."""
    length = fast_length(len(take.signal) + len(reference))
    spectrum, radians = np.fft.rfft(take.signal, length), 2 * np.pi * np.fft.rfftfreq(length)
    cross = spectrum * np.fft.rfft(reference, length).conj()
    lag = float((np.fft.irfft(cross).argmax() + len(reference)) % length - len(reference))
    # The rest of the lag is the slope of the phase that remains.
    weights = np.abs(cross) * radians
    lag -= weights @ np.angle(cross * np.exp(1j * radians * lag)) / (weights @ radians)
    shifted = np.fft.irfft(spectrum * np.exp(1j * radians * lag))
    return _Take(take.start + lag, shifted[: min(len(take.signal), len(reference))])


def _drift(takes: list[_Take], sample_rate_hz: int, sweep: Sweep) -> float:
    """Return the share by which the recorder's clock outruns the player's, as far as the repeats' spacing tells."""
    if sweep.period_s is None or len(takes) < 2:
        return 0
    drift = (takes[1].start - takes[0].start) / sample_rate_hz / sweep.period_s - 1
    return drift if abs(drift) < _MAX_DRIFT else 0


def _without_drift(response: np.ndarray, drift: float, sample_rate_hz: int, sweep: Sweep) -> np.ndarray:
    """Undo the smear of a clock's drift, which delays each frequency in proportion to when the sweep passes it."""
    length = fast_length(2 * len(response))
    frequencies_hz = np.fft.rfftfreq(length, 1 / sample_rate_hz)
    delays_s = drift * (sweep.time_s(frequencies_hz) - sweep.seconds)
    return np.fft.irfft(np.fft.rfft(response, length) * np.exp(2j * np.pi * frequencies_hz * delays_s))[: len(response)]
