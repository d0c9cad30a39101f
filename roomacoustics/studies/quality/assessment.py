"""The score of two recordings of any length, rate and delay, in bounded memory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from roomacoustics.errors import AudioError
from roomacoustics.inference.recordings import RecordingFile
from roomacoustics.studies.quality import EXCERPT_SAMPLES, RATE_HZ
from roomacoustics.studies.quality.features import energy
from roomacoustics.studies.quality.network import QualityNetwork, matching_gain
from roomacoustics.studies.quality.signals import MAX_DELAY_S, Reader, find_delay, mid_channel

MIN_S = 1
_HEAD_SAMPLES = 12 * RATE_HZ
_SILENT_RMS = 3e-5
_MIN_LIKENESS = 0.3  # Unrelated excerpts reached 0.16, and Opus at 8 kbit/s no less than 0.8.
_MAX_MISSES = 4
_MENTIONED_S = 1


@dataclass(frozen=True)
class Assessment:
    mos: float
    seconds: float
    """How much was scored."""
    delay_s: float
    """Of the degraded recording."""
    message: str | None


def assess_files(network: QualityNetwork, reference: Path, degraded: Path) -> Assessment:
    first, second = (Reader(mid_channel(RecordingFile(path))) for path in (reference, degraded))
    return assess(network, first, second, (reference, degraded))


@torch.inference_mode()
def assess(network: QualityNetwork, reference: Reader, degraded: Reader, names: tuple[object, object]) -> Assessment:
    delay = _align(reference, degraded, names)
    samples, summed, energies = 0, torch.zeros(1), torch.zeros(2, 1, dtype=torch.float64)
    while (length := _next_window(reference, degraded)) >= MIN_S * RATE_HZ:
        powers = [network.front_end(torch.from_numpy(each.take(length))[None]) for each in (reference, degraded)]
        # By all that has been heard, or a window of silence would hide the noise in it.
        energies += torch.stack([energy(each) for each in powers])
        summed = summed + length * network.summarise(powers[0], powers[1], matching_gain(*energies).float())
        samples += length
    if not samples:
        raise AudioError(f"{names[0]} and {names[1]} have less than {MIN_S} s in common", "too_short")
    has_more = reference.taken - samples + len(reference.peek(_MENTIONED_S * RATE_HZ)) >= _MENTIONED_S * RATE_HZ
    message = (
        f"only {samples / RATE_HZ:.1f} s of {names[0]} were matched in {names[1]} and scored" if has_more else None
    )
    return Assessment(float(network.score(summed / samples)), samples / RATE_HZ, delay / RATE_HZ, message)


def _align(reference: Reader, degraded: Reader, names: tuple[object, object]) -> int:
    """Brings both to the start of what they have in common. A silent or faint opening is passed over."""
    for reader, name in zip((reference, degraded), names, strict=True):
        if len(reader.peek(MIN_S * RATE_HZ)) < MIN_S * RATE_HZ:
            raise AudioError(f"{name} is shorter than {MIN_S} s", "too_short")
    misses, has_sounded = 0, np.zeros(2, bool)
    while misses < _MAX_MISSES:
        heads = [reader.peek(_HEAD_SAMPLES) for reader in (reference, degraded)]
        if min(map(len, heads)) < MIN_S * RATE_HZ:
            break
        has_sounded |= (sounds := [head[::7].std() > _SILENT_RMS for head in heads])
        if all(sounds):
            delay, likeness = find_delay(*heads)
            if likeness >= _MIN_LIKENESS:
                (degraded if delay > 0 else reference).take(abs(delay))
                return delay
            misses += 1
        for reader in (reference, degraded):
            reader.take(EXCERPT_SAMPLES)
    if not has_sounded.all():
        raise AudioError(f"{names[int(has_sounded.argmin())]} is silent, or its channels cancel", "silent")
    cause = f"{names[1]} is not a version of {names[0]}, or starts more than {MAX_DELAY_S} s from it"
    raise AudioError(cause, "unrelated")


def _next_window(*readers: Reader) -> int:
    """The last one takes in a remainder that is too short to score."""
    most = EXCERPT_SAMPLES + MIN_S * RATE_HZ
    available = min(len(reader.peek(most)) for reader in readers)
    return EXCERPT_SAMPLES if available == most else available
