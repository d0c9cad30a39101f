"""The quantities that models estimate: each one's name, unit and default range."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    name: str
    title: str
    unit: str
    default_range: tuple[float, float]


VOLUME = Target("volume_m3", "Volume", "m³", (1.0, 1_000_000.0))
RT60 = Target("rt60_s", "RT60", "s", (0.03, 30.0))

TARGETS = {target.name: target for target in (VOLUME, RT60)}
