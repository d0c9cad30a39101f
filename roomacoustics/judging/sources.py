"""Sorting out which findings count as evidence about a room, and saying what became of each input."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from roomacoustics.inference.results import Estimate
from roomacoustics.judging.examination import LEFT_OUT, Finding, left_out
from roomacoustics.measurement import Measurement, Position
from roomacoustics.targets import BAND_RT60

NO_OCTAVES = "the model gives no RT60 by octave"
_SHORTEST_RECORDING_S = 2
# A copy's values lie this close to its original's, on average. Two positions or two talks in one room differ by more.
# A second take at one position may lie as close, and is no more a new position than a copy is.
_MEASURED_COPY_DB, _ESTIMATED_COPY_DB = 0.3, 0.05
_MAX_COPY_LN_RT60 = 0.03  # Coding moves an RT60 by less than this, and a few more cushions move it by more.
_MAX_COPY_PADDING_S = 0.15  # An encoder adds a little silence.


@dataclass(frozen=True)
class Source:
    """One input, and what became of it."""

    file: str | None
    status: str
    """This is `ok` if it counts. It is `left_out` if it is no evidence, or else a fault's code."""
    message: str | None
    signal: Literal["response", "sweep", "claps", "speech or music"] | None
    rt60_s: float | None

    @property
    def is_faulty(self) -> bool:
        return self.status not in ("ok", LEFT_OUT)

    @classmethod
    def of(cls, finding: Finding) -> "Source":
        if isinstance(finding, Estimate):
            rt60_s = finding.rt60_s.value if finding.rt60_s else None
            # A model that knows the octaves gives either their values or a reason.
            lacks_octaves = finding.status == "ok" and not (finding.rt60_bands_s or "rt60_bands_s" in finding.reasons)
            message = NO_OCTAVES if lacks_octaves else finding.message
            return cls(finding.file, finding.status, message, "speech or music", rt60_s)
        found = finding.measurement
        return cls(found.file, found.status, found.message or found.slopes_note, found.signal, found.rt60_s)


def sifted(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Leave out each finding whose RT60 was refused, that is too brief, or that repeats an earlier one."""
    counted: list[_Fingerprint] = []
    for finding in findings:
        result = finding if isinstance(finding, Estimate) else finding.measurement
        if result.status != "ok":
            yield finding
        elif isinstance(result, Estimate) and "rt60_s" in result.reasons:
            # The estimator's own remedy names a timeline, which a report does not have.
            cause = result.reasons["rt60_s"].partition(";")[0]
            yield left_out(result, f"it gives no RT60: {cause}; record from farther away with noise suppression off")
        elif "rt60_s" in result.reasons:
            # Whatever spoiled the middle octaves casts doubt on the others.
            yield left_out(result, f"it gives no RT60: {result.reasons['rt60_s']}")
        elif isinstance(result, Estimate) and result.seconds and result.seconds < _SHORTEST_RECORDING_S:
            yield left_out(result, "it is too brief to judge a room by; record ten seconds or more")
        else:
            own = _Fingerprint(result)
            if original := next(filter(own.repeats, counted), None):
                why = "" if isinstance(result, Estimate) else ", as a copy or a take at the same position does"
                yield left_out(result, f"it repeats {Path(original.result.file or 'another').name}{why}")
            else:
                counted.append(own)
                yield finding


def without_rt60(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yield the responses that were left out only for lack of an RT60, as if they counted."""
    results = (each.measurement for each in findings if isinstance(each, Position))
    return sifted(Position(replace(each, status="ok", reasons={})) for each in results if "rt60_s" in each.reasons)


def short_names(sources: Sequence[Source]) -> list[str]:
    """Name each source by its file, with as many of its folders as tell it from the others."""
    paths = [Path(source.file or f"recording {number}") for number, source in enumerate(sources, 1)]
    names = [path.name for path in paths]
    if len(set(names)) == len(set(paths)):
        return names
    shared = 0
    while all(path.parts[shared + 1 :] and path.parts[shared] == paths[0].parts[shared] for path in paths):
        shared += 1
    return [Path(*path.parts[shared:]).as_posix() for path in paths]


class _Fingerprint:
    """The values that identify a sound, in whatever format it was saved. Times are compared in decibels too."""

    def __init__(self, result: Measurement | Estimate) -> None:
        self.result = result
        times_s: list[float | None]
        if isinstance(result, Estimate):
            self.seconds, self.tolerance_db = result.seconds or 0, _ESTIMATED_COPY_DB
            self.rt60_s = result.rt60_s.value if result.rt60_s else None
            times_s = [each.value for each in (result.rt60_bands_s or {}).values()]
            levels_db = [each.value if each else None for each in (result.c50_db, result.drr_db, result.snr_db)]
        else:
            self.seconds, self.tolerance_db = 0.0, _MEASURED_COPY_DB
            self.rt60_s = result.rt60_s
            bands = [band for hz in BAND_RT60 if (band := result.bands.get(str(hz)))]
            times_s = [*result.rt60_bands_s.values(), *(band.edt_s for band in bands)]
            levels_db = [band.c50_db for band in bands]
        self.levels_db = [*(time_s and 10 * math.log10(time_s) for time_s in times_s), *levels_db]

    def repeats(self, other: "_Fingerprint") -> bool:
        if not (self.result.file and other.result.file):
            return self.result == other.result
        if type(self.result) is not type(other.result) or abs(self.seconds - other.seconds) > _MAX_COPY_PADDING_S:
            return False
        if self.rt60_s and other.rt60_s and abs(math.log(self.rt60_s / other.rt60_s)) > _MAX_COPY_LN_RT60:
            return False
        pairs = zip(self.levels_db, other.levels_db, strict=False)
        differences_db = [abs(one - two) for one, two in pairs if one is not None and two is not None]
        return bool(differences_db) and statistics.fmean(differences_db) < self.tolerance_db
