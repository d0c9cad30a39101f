"""The sentences of a judgement: its verdict, what to do next, and what it assumes."""

from collections.abc import Collection, Iterator, Sequence

from roomacoustics.judging.evidence import Evidence, Value
from roomacoustics.judging.requirement import HIGHEST_BASS_HZ, Check, Requirement, Verdict, name_band, worst
from roomacoustics.judging.sources import NO_OCTAVES, Source, short_names
from roomacoustics.judging.treatment.choices import Treatment

_MOST_NAMED = 8
_GIVE_VOLUME = "Give the room's volume, or its length, width and height"
_FOR_BASS = "where thin panels, foam and carpet do little. Use absorbers that are 10 cm thick or more."
_FOR_BASS_ALONE = "so use absorbers that spare the other octaves, such as thin plywood over a cavity."
_WORSE_IN_BASS = 1.15
_BOOMING = 1.45  # DIN 18041 lets the 125 Hz octave ring this much longer than its target.


def headline(verdict: Verdict, checks: Sequence[Check], requirement: Requirement) -> str:
    """Return the verdict as one sentence."""
    use = requirement.use
    subject = f"{'an' if use.title[0] in 'AEIOU' else 'a'} {use.title[0].lower()}{use.title[1:]}"
    if verdict == "meets":
        return f"The room meets the reverberation target for {subject}."
    if verdict == "cannot_tell":
        return f"We cannot tell whether the room meets the reverberation target for {subject}."
    failed = [check for check in checks if check.verdict == "fails"]
    sides = ([check for check in failed if check.is_too_long == is_long] for is_long in (True, False))
    faults = [_fault(check) for side in sides if (check := worst(side))]
    uneven = "uneven: " if len(faults) > 1 else ""
    return f"The room fails the target for {subject}. Its reverberation is {uneven}{', and '.join(faults)}."


def remedies(checks: Sequence[Check], volume_m3: Value | None, treatments: Sequence[Treatment]) -> Iterator[str]:
    """Yield what would make a failing room meet its target."""
    too_long = [check for check in checks if check.is_too_long]
    if neediest := worst(too_long):
        yield f"Add absorption that works at {_bands(too_long)}."
        if treatments and treatments[0].is_enough:
            yield f"One way to reach the target is {treatments[0].title}."
        elif neediest.absorption_to_add_m2 and volume_m3 and volume_m3.basis == "given":
            area = f"{format_area(neediest.absorption_to_add_m2.value)} m² of perfect absorber at {_bands([neediest])}"
            yield f"Reaching the target takes about {area}."
            if treatments:
                yield "No common treatment is enough for that, alone or in a pair."
        else:
            yield f"{_GIVE_VOLUME}, to learn what to buy."
        if unknown := _unknown_bands(checks):
            yield f"The recordings give no RT60 at {unknown}, so more may be needed there."
    too_short = [check for check in checks if check.verdict == "fails" and not check.is_too_long]
    if _is_bass_at_fault(checks):
        yield f"The fault is worst in the bass, {_FOR_BASS_ALONE if too_short else _FOR_BASS}"
    if too_short:
        yield f"Take away absorption that works at {_bands(too_short)}, or cover it with something hard."


def disagreement(sources: Sequence[Source], odd: Collection[int]) -> Iterator[str]:
    """Yield which sources differ from the rest, given their places in the list, and what to do about it."""
    timed = {
        place: f"{name} ({source.rt60_s:.2f} s)"
        for place, (source, name) in enumerate(zip(sources, short_names(sources), strict=True))
        if source.status == "ok" and source.rt60_s
    }
    differing, rest = ([text for place, text in timed.items() if (place in odd) == is_odd] for is_odd in (True, False))
    if rest[_MOST_NAMED:]:
        rest = [*rest[: _MOST_NAMED - 1], f"{len(rest) - _MOST_NAMED + 1} more"]
    yield f"The recordings disagree: the RT60 of {listed(differing)} differs from that of {listed(rest)}."
    yield "Leave out whatever was not recorded in this room as it is now, or judge each room by itself."


def ways_to_settle(checks: Sequence[Check], requirement: Requirement, sources: Sequence[Source]) -> Iterator[str]:
    """Yield what would settle the checks that neither meet nor fail."""
    volume_m3 = requirement.volume_m3
    if requirement.targets_s is None:
        if volume_m3 and volume_m3.basis == "given":
            yield f"The target holds only for {_range(requirement)}. Check the unit of the size, or change the use."
        else:
            yield f"The target covers {_range(requirement)}, and this room does not sound like one. {_GIVE_VOLUME}."
    unsettled = [check for check in checks if check.verdict == "cannot_tell"]
    if any(check.depends_on_volume for check in unsettled):
        yield f"{_GIVE_VOLUME}, since the target depends on it."
    if unknown := _unknown_bands(checks):
        yield f"The recordings give no RT60 at {unknown}."
        if any(source.status == "clipped" for source in sources):
            yield "The sound was clipped. Turn the recorder down or move it farther away, and record again."
        elif any(source.message == NO_OCTAVES for source in sources):
            yield "This model has not learnt the octaves. Use the bundled model."
        elif all(source.is_faulty for source in sources):
            yield "No file could be used. Mend the fault that is named for each."
        else:
            yield "Measure with a sweep that stands well above the noise, with noise suppression and gain control off."
    if estimated := [check for check in unsettled if check.rt60_s and check.rt60_s.basis == "estimated"]:
        yield f"The estimate at {_bands(estimated)} straddles the limit. Measure the room with a sweep."
    measured = [check for check in unsettled if check.rt60_s and check.rt60_s.basis == "measured"]
    if close := [check for check in measured if not check.depends_on_volume]:
        yield f"At {_bands(close)}, the limit lies within the measurement's uncertainty. Measure at more positions."


def notes(requirement: Requirement, evidence: Evidence) -> Iterator[str]:
    """Yield what the reader must know to trust the verdict."""
    if requirement.volume_m3 and requirement.volume_m3.basis == "estimated":
        yield "The volume was estimated from sound alone and may be several times off, as may all that follows from it."
    if requirement.assumes_range and requirement.targets_s:
        yield f"The target covers {_range(requirement)}. This room is assumed to be one."
    bass_s, middle_s = evidence.rt60_bands_s.get(125), evidence.rt60_s
    limits_bass = any(125 in limit.bands_hz for limit in requirement.use.limits)
    if bass_s and middle_s and bass_s.low > _BOOMING * middle_s.value and not limits_bass:
        yield (
            f"The target leaves out 125 Hz, but the room rings for {bass_s.value:.2f} s there, so voices may boom. "
            f"That is in the bass, {_FOR_BASS}"
        )
    if requirement.use.is_occupied:
        yield "The target holds with the room 80% occupied. If it was recorded empty, people will shorten its RT60."


def format_area(area_m2: float) -> str:
    return f"{area_m2:.1f}" if area_m2 < 9.95 else f"{area_m2:,.0f}"


def _is_bass_at_fault(checks: Sequence[Check]) -> bool:
    """Tell whether an octave of the bass is too long, and lies clearly farther past its limit than all above it."""
    excesses = {
        each.bands_hz: each.rt60_s.value / each.highest_s[1] for each in checks if each.rt60_s and each.is_too_long
    }
    bass, rest = (
        max((excess for hz, excess in excesses.items() if (max(hz) <= HIGHEST_BASS_HZ) == is_bass), default=0)
        for is_bass in (True, False)
    )
    return bass > _WORSE_IN_BASS * rest


def _fault(check: Check) -> str:
    assert check.rt60_s
    where = f"{'on average ' if check.bands_hz[1:] else ''}at {_bands([check])}"
    if check.is_too_long:
        return f"too long {where}, with {check.rt60_s.value:.2f} s against at most {check.highest_s[1]:.2f} s"
    return f"too short {where}, with {check.rt60_s.value:.2f} s against at least {check.lowest_s[0]:.2f} s"


def _range(requirement: Requirement) -> str:
    smallest_m3, largest_m3 = requirement.use.volume_m3
    return f"rooms of {smallest_m3:,} to {largest_m3:,} m³" if smallest_m3 else f"rooms of up to {largest_m3:,} m³"


def _bands(checks: Sequence[Check]) -> str:
    return name_octaves(sorted({hz for check in checks for hz in check.bands_hz}))


def _unknown_bands(checks: Sequence[Check]) -> str | None:
    """Name the octaves that the target needs and the recordings lack. One of them is enough to leave a mean unknown."""
    known_hz = {hz for check in checks if check.rt60_s for hz in check.bands_hz}
    unknown_hz = {hz for check in checks for hz in check.bands_hz} - known_hz
    return name_octaves(sorted(unknown_hz)) if unknown_hz else None


def name_octaves(bands_hz: Sequence[int]) -> str:
    """Name some rising octaves, as in "250 Hz and 1 kHz", or "125 Hz to 1 kHz" if there is no gap."""
    names = list(map(name_band, bands_hz))
    if len(bands_hz) > 2 and bands_hz[-1] == bands_hz[0] * 2 ** (len(bands_hz) - 1):
        return f"{names[0]} to {names[-1]}"
    return listed(names)


def listed(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
