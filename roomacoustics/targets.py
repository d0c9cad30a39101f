"""The quantities that models estimate: each one's name, unit and default range."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

Sound = Literal["speech", "music", "noise"]
SOUNDS: tuple[Sound, ...] = get_args(Sound)
"""What a clip can be of. `noise` is noise alone."""


@dataclass(frozen=True)
class Target:
    name: str
    title: str
    unit: str
    default_range: tuple[float, float]

    @property
    def is_logarithmic(self) -> bool:
        """Whether its errors are factors. Those of a level in dB are differences."""
        return self.unit != "dB"


VOLUME = Target("volume_m3", "Volume", "m³", (1.0, 1_000_000.0))
RT60 = Target("rt60_s", "RT60", "s", (0.03, 30.0))
C50 = Target("c50_db", "C50", "dB", (-20.0, 60.0))
C80 = Target("c80_db", "C80", "dB", (-20.0, 80.0))
DRR = Target("drr_db", "DRR", "dB", (-30.0, 30.0))
BAND_RT60 = {
    band_hz: Target(f"rt60_{band_hz}_s", f"RT60 at {band_hz} Hz", "s", RT60.default_range)
    for band_hz in (125, 250, 500, 1000, 2000, 4000)
}

TARGETS = {target.name: target for target in (VOLUME, RT60, C50, C80, DRR, *BAND_RT60.values())}
"""The project's own definitions. The bundled model gives them all, in this order."""

BAND_MEANS = {
    f"band_mean_{target.name}": replace(target, name=f"band_mean_{target.name}", title=f"Band-mean {target.title}")
    for target in (RT60, C50, C80, DRR)
}
"""Those of Callens and Cernak: each is a mean over the octaves from 125 Hz to 4 kHz."""
ALL_TARGETS = TARGETS | BAND_MEANS
