"""Scoring a degraded recording against its reference, at any length, rate and delay, in bounded memory."""

from dataclasses import dataclass

import torch

from roomacoustics.audio import Recording
from roomacoustics.errors import AudioError
from roomacoustics.studies.quality import EXCERPT_SAMPLES, RATE_HZ
from roomacoustics.studies.quality.alignment import MIN_S, align, follow
from roomacoustics.studies.quality.features import energy
from roomacoustics.studies.quality.network import QualityNetwork, matching_gain
from roomacoustics.studies.quality.signals import Reader, open_reader


@dataclass(frozen=True)
class Assessment:
    mos: float
    seconds: float
    """The length of the part of the two recordings that was scored."""
    delay_s: float
    """The time by which the degraded recording lags behind the reference at its start."""
    notes: list[str]


def assess_recordings(
    network: QualityNetwork, reference: Recording, degraded: Recording, channel: int | None = None
) -> Assessment:
    """Score one channel of both recordings or, by default, the mean of their channels."""
    result = assess(network, open_reader(reference, channel), open_reader(degraded, channel))
    result.notes.extend(recording.damage for recording in (reference, degraded) if recording.damage)
    return result


@torch.inference_mode()
def assess(network: QualityNetwork, reference: Reader, degraded: Reader) -> Assessment:
    delay = align(reference, degraded)
    samples, summed, energies = 0, torch.zeros(1), torch.zeros(2, 1, dtype=torch.float64)
    while (length := _next_window(reference, degraded, is_first=not samples)) >= MIN_S * RATE_HZ:
        powers = [network.front_end(torch.from_numpy(each.take(length))[None]) for each in (reference, degraded)]
        # Levels are matched over all the audio so far. Matching a silent window alone would scale its noise away.
        energies += torch.stack([energy(each) for each in powers])
        summed = summed + length * network.summarise(powers[0], powers[1], matching_gain(*energies).float())
        samples += length
    if not samples:
        raise AudioError(f"{reference.name} and {degraded.name} have less than {MIN_S} s in common", "too_short")
    notes = []
    if reference.taken - samples + len(reference.peek(RATE_HZ)) >= RATE_HZ:
        notes.append(f"only {samples / RATE_HZ:.1f} s of {reference.name} are in {degraded.name}, and were scored")
    return Assessment(float(network.score(summed / samples)), samples / RATE_HZ, delay / RATE_HZ, notes)


def _next_window(reference: Reader, degraded: Reader, is_first: bool) -> int:
    """Align the next window and return its length. The last one takes in a remainder that is too short to score."""
    most = EXCERPT_SAMPLES + 2 * MIN_S * RATE_HZ

    def available() -> int:
        return min(len(reference.peek(most)), len(degraded.peek(most)))

    if not is_first or available() == most:
        follow(reference, degraded)
    return EXCERPT_SAMPLES if available() == most else available()
