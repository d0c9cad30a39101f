"""Finding where an impulse response begins, and removing what is not the room's."""

import itertools

import numpy as np

_ONSET_SHARE = 0.1  # ISO 3382-1 starts a response 20 dB under its peak.
_BLOCK_S = 0.001
_MAX_SPIKE_BLOCKS = 6
_ROOM_BLOCKS = 20
_SILENT_SHARE = 0.01  # Silence is 20 dB under both the spike and the room.
# A room answers its direct sound within a few milliseconds. A spike that is louder than all the rest could be the
# direct sound in a very large space, so it needs a longer silence after it.
_SILENCE_BLOCKS, _SILENCE_AFTER_PEAK_BLOCKS = 5, 80


def without_offset(response: np.ndarray) -> np.ndarray:
    """Subtract a constant offset. It is read from the tail, since a response's own mean need not be zero."""
    return response - np.median(response[len(response) // 2 :])


def find_onset(response: np.ndarray, sample_rate_hz: int = 16_000) -> int:
    """Return the first sample within 20 dB of the peak, passing over any spikes before the direct sound."""
    start = end_of_spikes(response, sample_rate_hz)
    return start + first_loud_sample(response[start:])


def first_loud_sample(response: np.ndarray) -> int:
    """Return the first sample within 20 dB of the peak."""
    magnitude = np.abs(response)
    return int(np.argmax(magnitude >= _ONSET_SHARE * magnitude.max()))


def end_of_spikes(response: np.ndarray, sample_rate_hz: int) -> int:
    """Return a sample in the silence between stray spikes and the direct sound, or 0 if there are no spikes.

    A click or electrical crosstalk is brief, and silence follows it. A true direct sound, however weak, is followed
    by the loudspeaker's ringing and by reflections.
    """
    block = max(round(_BLOCK_S * sample_rate_hz), 1)
    blocks = response[: len(response) // block * block].reshape(-1, block)
    energies = np.einsum("ij,ij->i", blocks, blocks)
    if len(energies) < _ROOM_BLOCKS:
        return 0
    # The room's sound is the loudest stretch. The root keeps a lone spike from outweighing it.
    room = int(np.convolve(energies**0.25, np.ones(_ROOM_BLOCKS), "valid").argmax())
    room += int(energies[room : room + _ROOM_BLOCKS].argmax())
    peaks = np.abs(blocks[: room + 1]).max(axis=1)
    silent_energy = _SILENT_SHARE * energies[room : room + _ROOM_BLOCKS].mean()
    sounding = np.flatnonzero((energies[: room + 1] > silent_energy) | (peaks >= _ONSET_SHARE * peaks[room]))
    start = 0
    for before, after in itertools.pairwise(sounding[: _MAX_SPIKE_BLOCKS + 1].tolist()):
        needed = _SILENCE_AFTER_PEAK_BLOCKS if peaks.argmax() <= before else _SILENCE_BLOCKS
        if (
            after - before > needed
            and np.median(energies[before + 1 : after]) < _SILENT_SHARE * peaks[: before + 1].max() ** 2
        ):
            start = (before + after) // 2 * block
    return start
