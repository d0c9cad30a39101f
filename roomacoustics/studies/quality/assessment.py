"""The score of two recordings of any length, rate and delay, in bounded memory."""

from dataclasses import dataclass
from pathlib import Path

import torch

from roomacoustics.errors import AudioError
from roomacoustics.inference.recordings import RecordingFile
from roomacoustics.studies.quality import EXCERPT_SAMPLES, RATE_HZ
from roomacoustics.studies.quality.alignment import MIN_S, align, follow
from roomacoustics.studies.quality.features import energy
from roomacoustics.studies.quality.network import QualityNetwork, matching_gain
from roomacoustics.studies.quality.signals import Reader, mid_channel


@dataclass(frozen=True)
class Assessment:
    mos: float
    seconds: float
    """How much was scored."""
    delay_s: float
    """Of the degraded recording, at its start."""
    notes: list[str]


def assess_files(network: QualityNetwork, reference: Path, degraded: Path) -> Assessment:
    first, second = RecordingFile(reference), RecordingFile(degraded)
    result = assess(
        network, Reader(reference, lambda: mid_channel(first)), Reader(degraded, lambda: mid_channel(second))
    )
    result.notes.extend(
        f"{file.path} has damaged packets, which were left out" for file in (first, second) if file.damaged_packets
    )
    return result


@torch.inference_mode()
def assess(network: QualityNetwork, reference: Reader, degraded: Reader) -> Assessment:
    delay = align(reference, degraded)
    samples, summed, energies = 0, torch.zeros(1), torch.zeros(2, 1, dtype=torch.float64)
    while (length := _next_window(reference, degraded, is_first=not samples)) >= MIN_S * RATE_HZ:
        powers = [network.front_end(torch.from_numpy(each.take(length))[None]) for each in (reference, degraded)]
        # By all that has been heard, or a window of silence would hide the noise in it.
        energies += torch.stack([energy(each) for each in powers])
        summed = summed + length * network.summarise(powers[0], powers[1], matching_gain(*energies).float())
        samples += length
    if not samples:
        raise AudioError(f"{reference.name} and {degraded.name} have less than {MIN_S} s in common", "too_short")
    is_partial = reference.taken - samples + len(reference.peek(RATE_HZ)) >= RATE_HZ
    note = f"only {samples / RATE_HZ:.1f} s of {reference.name} are in {degraded.name}, and were scored"
    return Assessment(float(network.score(summed / samples)), samples / RATE_HZ, delay / RATE_HZ, [note] * is_partial)


def _next_window(reference: Reader, degraded: Reader, is_first: bool) -> int:
    """Its length, once it is aligned. The last one takes in a remainder that is too short to score."""
    most = EXCERPT_SAMPLES + 2 * MIN_S * RATE_HZ

    def available() -> int:
        return min(len(reference.peek(most)), len(degraded.peek(most)))

    if not is_first or available() == most:
        follow(reference, degraded)
    return EXCERPT_SAMPLES if available() == most else available()
