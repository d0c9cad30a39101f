"""The quantities that a model can learn. Each states its unit, its scale and where its labels come from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from roomacoustics.errors import require

Sound = Literal["speech", "music", "noise"]
SOUNDS: tuple[Sound, ...] = get_args(Sound)
"""A clip holds one of these. `noise` means noise alone."""
ACTIVITY_FRAME_S = 0.04
"""Training clips say for each frame of this length whether someone is talking."""


@dataclass(frozen=True)
class Target:
    """One quantity. `centre`, `spread` and `typical_error` are on its scale: in log10, or else in its unit.

    Args:
        name: Its key in JSON, tables and configs.
        title: Its name for people.
        unit: Its unit, which may be empty.
        is_logarithmic: Whether its errors are factors, as of a volume, and not differences, as of a level in dB.
        source: Where a label comes from. It is measured from the `response` or from one `band` of it, read from
            a column of the `manifest`, or chosen when the `clip` is mixed.
        limits: A range, in its unit, that holds its labels. A column has none until training has seen its labels.
        centre: Its typical value.
        spread: How far rooms typically lie from that.
        typical_error: The error to expect of a network that cannot tell its own.
    """

    name: str
    title: str
    unit: str
    is_logarithmic: bool
    source: Literal["response", "band", "manifest", "clip"]
    limits: tuple[float, float] | None = None
    centre: float = 0.0
    spread: float = 1.0
    typical_error: float = 0.5

    def __post_init__(self) -> None:
        # JSON gives a list, with which a stored target would be neither hashable nor equal to its original.
        object.__setattr__(self, "limits", self.limits and tuple(self.limits))

    def with_unit(self, text: str) -> str:
        """Add the unit to a heading, as in `Mean error (dB)`."""
        return f"{text} ({self.unit})" if self.unit else text


def _decay_time(name: str, title: str) -> Target:
    return Target(name, title, "s", True, "response", (0.03, 30.0), -0.18, 0.35, 0.12)


def _level(name: str, title: str, limits: tuple[float, float], centre: float, spread: float) -> Target:
    return Target(name, title, "dB", False, "response", limits, centre, spread, 3.0)


def in_band(target: Target, band_hz: int) -> Target:
    """Give the same quantity in one octave, with a name such as `edt_500_s`."""
    quantity, _, unit = target.name.partition("_")
    name = f"{quantity}_{band_hz}_{unit}".rstrip("_")
    return replace(target, name=name, title=f"{target.title} at {band_hz} Hz", source="band")


VOLUME = Target("volume_m3", "Volume", "m³", True, "manifest", (1.0, 1_000_000.0), 2.5, 0.8, 0.5)
RT60 = _decay_time("rt60_s", "RT60")
C50 = _level("c50_db", "C50", (-20.0, 60.0), 8.0, 7.0)
C80 = _level("c80_db", "C80", (-20.0, 80.0), 12.0, 8.0)
DRR = _level("drr_db", "DRR", (-30.0, 30.0), 1.0, 6.0)
STI = Target("sti", "STI", "", False, "response", (0.0, 1.0), 0.76, 0.13, 0.04)
SNR = replace(_level("snr_db", "SNR", (-30.0, 110.0), 15.0, 12.0), source="clip")
BAND_PARAMETERS = (
    _decay_time("edt_s", "EDT"),
    _decay_time("t20_s", "T20"),
    _decay_time("t30_s", "T30"),
    C50,
    C80,
    Target("d50", "D50", "", False, "response", (0.0, 1.0), 0.75, 0.2, 0.08),
    Target("ts_s", "Centre time", "s", True, "response", (0.0003, 3.0), -1.5, 0.45, 0.15),
)
"""ISO 3382 gives these for each band. As single numbers they are means of the 500 Hz and 1 kHz octaves."""
BAND_RT60 = {hz: replace(in_band(RT60, hz), source="response") for hz in (125, 250, 500, 1000, 2000, 4000)}
BAND_MEANS = {
    f"band_mean_{target.name}": replace(target, name=f"band_mean_{target.name}", title=f"Band-mean {target.title}")
    for target in (RT60, C50, C80, DRR)
}
"""Callens and Cernak's quantities are means over the octaves from 125 Hz to 4 kHz."""
BAND_TARGETS = {in_band(target, hz): (target.name, hz) for target in BAND_PARAMETERS for hz in (63, *BAND_RT60)}
"""Each has the name of its parameter and the centre of its octave."""

TARGETS = {target.name: target for target in (VOLUME, RT60, C50, C80, DRR, STI, SNR, *BAND_RT60.values())}
"""Every result of `estimate` has a place for these."""
WITHOUT_A_ROOM = {target.name: target.limits[1] for target in (C50, C80, DRR, STI) if target.limits}
"""These would be infinite, or perfect, for a dry voice. They stand at their upper limits then."""
ALL_TARGETS = TARGETS | BAND_MEANS | {target.name: target for target in (*BAND_PARAMETERS, *BAND_TARGETS)}

_COLUMN_UNITS = {"m2": "m²", "m3": "m³", "db": "dB", "hz": "Hz", "c": "°C", "deg": "°", "percent": "%"}
_COLUMN_UNITS |= {unit: unit for unit in ("m", "cm", "mm", "s", "ms")}
# Results and tables have keys of these names already.
_RESERVED_NAMES = re.compile(
    r"architecture|chain|channels?|checkpoint.*|clips?|clip_s|clips_seen|cost|data_recipe|end_s|file|format_version"
    r"|loss|message|noise|others|path|predictions.*|recordings|response|rooms?|seconds|sound|speaker|split|start_s"
    r"|condition|fold|folds|mixed_snr_db|name|seeds|reasons|speech_share|status|targets|timeline|tracks?|version"
)


def find_targets(names: Iterable[str | Target]) -> list[Target]:
    """Look each name up. One that is not known is taken for a column of rirs.csv."""
    require(not isinstance(names, str), f"targets is a list of names, such as ['{names}']")
    targets = [each if isinstance(each, Target) else ALL_TARGETS.get(each) or _column_target(each) for each in names]
    require(targets, "model.targets is empty; name one or more, such as [rt60_s]")
    require(len({each.name for each in targets}) == len(targets), "model.targets names a target twice")
    return targets


def describe_known_targets() -> str:
    single = ", ".join(name for name, each in ALL_TARGETS.items() if " at " not in each.title)
    return f"{single}, and octave bands such as rt60_125_s or edt_1000_s"


def _column_target(name: str) -> Target:
    require(
        re.fullmatch(r"[^\W\d]\w*", name),
        f"the target '{name}' must be written in letters, digits and underscores, such as distance_m",
    )
    require(not _RESERVED_NAMES.fullmatch(name), f"results use the name '{name}' already; rename that column")
    *words, ending = name.split("_")
    unit = _COLUMN_UNITS.get(ending.lower(), "") if words else ""
    title = " ".join(words if unit else [*words, ending]).capitalize()
    return Target(name, title, unit, is_logarithmic=False, source="manifest")
