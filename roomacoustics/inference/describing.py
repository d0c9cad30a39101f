"""Turning a model's state into the fields of a result, or into the reason why there are none."""

import math
from typing import Any

import numpy as np

from roomacoustics.audio.windows import MIN_RECORDING_S
from roomacoustics.inference.results import BAND_KEYS, Interval
from roomacoustics.inference.runtime import Runtime
from roomacoustics.inference.stream import Heard
from roomacoustics.targets import TARGETS

_TOO_FAINT = (
    "the reverberation is too faint to tell; record from farther away with noise suppression off, "
    "or ask for segments if only a part is dry"
)


def describe_recording(model: Runtime, heard: Heard, name: str) -> dict[str, Any]:
    if not heard.sound_s:
        return {"status": "silent", "message": f"{name} is silent"}
    if heard.sound_s < MIN_RECORDING_S:
        shown_s = math.floor(100 * heard.sound_s) / 100
        message = f"{name} has {shown_s:g} s of sound; record {MIN_RECORDING_S:g} s or more"
        return {"status": "too_short", "message": message}
    return describe_state(model, heard.state, heard.seconds, name)


def describe_state(model: Runtime, state: np.ndarray | None, seconds: float, name: str) -> dict[str, Any]:
    message = f"{name} holds no speech or music that stands out from noise, hum or silence"
    no_source = {"status": "no_source", "message": message}
    if state is None:
        return no_source
    *bounds, [has_source], [speech_s] = (each[0].tolist() for each in model.summarise(state[None].astype(np.float32)))
    if not has_source:
        return no_source
    rows = dict(zip((target.name for target in model.targets), zip(*bounds, strict=True), strict=True))
    intervals = {name: Interval(*row) for name, row in rows.items() if not math.isnan(row[0])}
    reasons = {"rt60_bands_s" if name in BAND_KEYS else name: _TOO_FAINT for name in rows if name not in intervals}
    bands = {hz: intervals.pop(name) for name, hz in BAND_KEYS.items() if name in intervals}
    others = {name: intervals.pop(name) for name in [*intervals] if name not in TARGETS}
    about = {"speech_share": None if math.isnan(speech_s) else min(speech_s / seconds, 1.0), "reasons": reasons}
    return {"status": "ok", **intervals, "rt60_bands_s": bands or None, "others": others, **about}
