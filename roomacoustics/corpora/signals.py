"""Reading a manifest entry's audio as training hears it: one channel, at 16 kHz and near full scale."""

from collections.abc import Callable

import numpy as np

from roomacoustics.audio import MAX_RECORDING_S, SAMPLE_RATE_HZ, Audio, Recording, resample
from roomacoustics.audio.choosing import response_channel, strongest_talker
from roomacoustics.audio.samples import pick_channel
from roomacoustics.console import say
from roomacoustics.corpora.manifest import Entry
from roomacoustics.errors import AudioError

_SHORTEST_RECORDING_S = 0.1


def read_response(entry: Entry) -> np.ndarray:
    """Read the entry's channel or, if it names none, the first that holds a response."""
    return resample(*read_original_response(entry))


def read_original_response(entry: Entry) -> tuple[np.ndarray, int]:
    """Read the channel that `read_response` reads, but at the file's own sample rate, and return that rate too."""
    return _read(entry, response_channel, Recording.response)


def read_recording(entry: Entry) -> np.ndarray:
    """Read the entry's channel or, if it names none, the strongest that holds a talker or music."""
    signal = resample(*_read(entry, strongest_talker, lambda recording: recording.whole(MAX_RECORDING_S)))
    if len(signal) < _SHORTEST_RECORDING_S * SAMPLE_RATE_HZ:
        raise AudioError(f"{entry.path} is shorter than {_SHORTEST_RECORDING_S} s")
    return signal - signal.mean()  # An offset would count as signal in the SNR.


def _read(
    entry: Entry, choose_channel: Callable[[Audio], int], read: Callable[[Recording], Audio]
) -> tuple[np.ndarray, int]:
    recording = Recording(entry.path)
    audio = read(recording)
    if recording.damage:
        say(recording.damage)
    signal = pick_channel(entry.path, audio.channels, choose_channel(audio) if entry.channel is None else entry.channel)
    if not np.ptp(signal):
        raise AudioError(f"{entry.path} is silent", "silent")
    return signal / np.abs(signal).max(), audio.sample_rate_hz
