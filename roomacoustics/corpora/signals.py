"""A manifest entry's audio as training hears it: one channel, at 16 kHz and near full scale."""

import numpy as np

from roomacoustics.audio import MAX_RECORDING_S, MAX_RESPONSE_S, SAMPLE_RATE_HZ, decode, pick_channel, resample
from roomacoustics.corpora.manifest import Entry
from roomacoustics.errors import AudioError

_SHORTEST_RECORDING_S = 0.1


def read_response(entry: Entry) -> np.ndarray:
    return _read(entry, entry.channel or 0, MAX_RESPONSE_S)


def read_recording(entry: Entry) -> np.ndarray:
    """By default the strongest channel, since a mean of channels can cancel itself."""
    signal = _read(entry, entry.channel, MAX_RECORDING_S)
    if len(signal) < _SHORTEST_RECORDING_S * SAMPLE_RATE_HZ:
        raise AudioError(f"{entry.path} is shorter than {_SHORTEST_RECORDING_S} s")
    return signal - signal.mean()  # An offset would count as signal in the SNR.


def _read(entry: Entry, channel: int | None, max_s: float) -> np.ndarray:
    channels, rate_hz = decode(entry.path, max_s)
    signal = pick_channel(entry.path, channels, int(channels.var(axis=1).argmax()) if channel is None else channel)
    if not np.ptp(signal):
        raise AudioError(f"{entry.path} is silent", "silent")
    return resample(signal / np.abs(signal).max(), rate_hz)
