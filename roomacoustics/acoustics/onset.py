"""Finding where an impulse response begins, and removing what is not the room's."""

import itertools

import numpy as np

_ONSET_SHARE = 0.1  # ISO 3382-1 starts a response 20 dB under its peak.
_BLOCK_S = 0.001
_MAX_SPIKE_BLOCKS = 6
_ROOM_BLOCKS = 20
_SILENT_SHARE, _DEEPLY_SILENT_SHARE = 0.01, 0.002  # These are 20 and 27 dB.
# A room answers its direct sound within a few milliseconds. A spike that is louder than all the rest could be the
# direct sound in a very large space, so it needs a longer silence after it, and a far longer one if it rings.
_SILENCE_BLOCKS, _SILENCE_AFTER_BARE_PEAK_BLOCKS, _SILENCE_AFTER_PEAK_BLOCKS = 5, 8, 80
_TINY_DIRECT_SHARE = 0.05  # A direct sound this weak is far from its source, where reflections follow it closely.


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
    block = _block(sample_rate_hz)
    start = _end_of_bare_peak(response, block)
    return start + _end_of_brief_sounds(response[start:], block)


def may_be_direct_sound(passed_over: np.ndarray, rest: np.ndarray, sample_rate_hz: int) -> bool:
    """Return whether what was passed over as a spike could as well be the direct sound, with a long gap after it."""
    if not passed_over.size or np.abs(passed_over).max() <= np.abs(rest).max():
        return False
    block, peak = _block(sample_rate_hz), int(np.abs(passed_over).argmax())
    onset = first_loud_sample(rest)
    is_far_ahead = len(passed_over) - peak + onset > _SILENCE_AFTER_PEAK_BLOCKS * block
    if _is_bare(passed_over, peak, block) and (is_far_ahead or _has_clear_direct_sound(rest[onset:], block)):
        return False
    return bool(np.sum(passed_over[max(peak - block, 0) : peak + block] ** 2) > _TINY_DIRECT_SHARE * (rest @ rest))


def _end_of_bare_peak(response: np.ndarray, block: int) -> int:
    """Return a sample in the silence after the peak if the peak looks like a stray spike, and otherwise 0."""
    peak = int(np.abs(response).argmax())
    start = peak + block
    if len(response) - start < _ROOM_BLOCKS * block or not _is_bare(response, peak, block):
        return 0
    onset = start + first_loud_sample(response[start:])
    gap, room = response[start:onset], response[onset:][: _ROOM_BLOCKS * block]
    is_long = onset - peak >= _SILENCE_AFTER_BARE_PEAK_BLOCKS * block
    if not is_long or np.median(gap**2) >= _DEEPLY_SILENT_SHARE * np.mean(room**2):
        return 0
    # A simulated direct sound is bare too, but a reflection as bare as itself or a much weaker tail follows it.
    # Its tail is noise that is switched on at once, whereas a measured sound takes a moment to rise.
    arrival = onset + int(np.abs(room[: block // 2 + 1]).argmax())
    is_switched_on = (
        np.median(gap[-block // 2 :] ** 2) < 1e-4 * np.mean(room**2) and np.abs(room).max() < 5 * room.std()
    )
    weak_tail = abs(response[peak]) / (2.5 if is_switched_on else 5)
    is_simulated = _is_bare(response, arrival, block) or np.abs(room).max() < weak_tail
    return 0 if is_simulated and not _has_clear_direct_sound(response[onset:], block) else (start + onset) // 2


def _is_bare(signal: np.ndarray, peak: int, block: int) -> bool:
    """Return whether a peak stands alone. Resampling ripples both its sides, but a loudspeaker rings only after it."""
    near = block // 4 + 1
    before, after = signal[: max(peak - near + 1, 0)][-block:], signal[peak + near :][:block]
    return bool(after @ after < min(2 * before @ before + 0.001 * signal[peak] ** 2, 0.1 * signal[peak] ** 2))


def _has_clear_direct_sound(response: np.ndarray, block: int) -> bool:
    """Return whether the first 3 ms of a response stand far above all the rest."""
    return bool(np.abs(response[: 3 * block]).max() > 3 * np.abs(response[3 * block :]).max(initial=0))


def _block(sample_rate_hz: int) -> int:
    return max(round(_BLOCK_S * sample_rate_hz), 1)


def _end_of_brief_sounds(response: np.ndarray, block: int) -> int:
    """Return a sample in the silence after the last brief sound that precedes the room's, or 0 if there is none."""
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
