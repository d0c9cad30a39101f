"""`roomacoustics.estimate`: a room's parameters from a recording of speech or music in it."""

import functools
import itertools
import math
import os
from collections.abc import Iterator
from typing import Any

import torch
from numpy.typing import ArrayLike

from roomacoustics.audio import SAMPLE_RATE_HZ, Recording
from roomacoustics.errors import require
from roomacoustics.inference.folder import load_model
from roomacoustics.inference.listening import MIN_RECORDING_S, Heard, listen
from roomacoustics.inference.model import CalibratedModel, Readings
from roomacoustics.inference.results import Estimate, Interval, Stretch
from roomacoustics.targets import BAND_RT60, TARGETS

__all__ = ["Estimate", "Interval", "Stretch", "estimate", "load_model"]

_bundled_model = functools.cache(load_model)


def estimate(
    recording: str | os.PathLike[str] | ArrayLike,
    sample_rate: int | None = None,
    *,
    model: CalibratedModel | str | os.PathLike[str] | None = None,
    timeline_s: float | None = None,
    channel: int | None = None,
    track: int | None = None,
) -> Estimate:
    """Estimate the room that a recording was made in.

    Args:
        recording: An audio or video file, or an array or tensor of one or two dimensions whose longer axis is time.
        sample_rate: An array's rate in Hz.
        model: A model folder, or what `load_model` made of one. By default the bundled model.
        timeline_s: Also estimate each stretch of this many seconds by itself.
        channel: The channel to hear, counted from 0. By default it is the one that holds the talker in the room.
        track: The audio track to hear, counted from 0. By default it is the file's default one, if that has a talker.

    Returns:
        An estimate whose status is `ok`, or `too_short`, `silent` or `no_source` with no values.

    Raises:
        AudioError: If the input cannot be read or is past a limit.
    """
    if not isinstance(model, CalibratedModel):
        model = _bundled_model() if model is None else load_model(model)
    return estimate_recording(Recording(recording, sample_rate, track=track), model, timeline_s, channel)


def estimate_recording(
    recording: Recording, model: CalibratedModel, timeline_s: float | None = None, channel: int | None = None
) -> Estimate:
    """Do what `estimate` does, for a recording that is already open and a model that is already loaded."""
    window_s = model.window_samples / SAMPLE_RATE_HZ
    require(
        timeline_s is None or window_s <= timeline_s < math.inf, f"a timeline's step must be {window_s:g} s or more"
    )
    heard, name = recording.hear(functools.partial(listen, model), channel), recording.name
    about = {"file": recording.file, "seconds": heard.seconds, **recording.origin}
    if not heard.sound_s:
        return Estimate(**about, status="silent", message=f"{name} is silent")
    if heard.sound_s < MIN_RECORDING_S:
        message = (
            f"{name} has {math.floor(100 * heard.sound_s) / 100:g} s of sound; record {MIN_RECORDING_S:g} s or more"
        )
        return Estimate(**about, status="too_short", message=message)
    about["message"] = recording.damage
    timeline = tuple(_stretches(model, heard, timeline_s)) if timeline_s else None
    return Estimate(timeline=timeline, **about | _quantities(model, heard.readings, name))


def _stretches(model: CalibratedModel, heard: Heard, step_s: float) -> Iterator[Stretch]:
    """Pool for each step the windows that lie within it or, if none does, those that are centred in it."""
    starts_s, centres_s, ends_s = heard.times_s
    count = max(round(heard.seconds / step_s), 1)  # The last takes in a short remainder.
    for start_s, end_s in itertools.pairwise([*(float(number * step_s) for number in range(count)), heard.seconds]):
        first, last = starts_s.searchsorted(start_s), ends_s.searchsorted(end_s)
        if first >= last:
            first, last = centres_s.searchsorted([start_s, end_s])
        within = Readings(*(values[first:last] for values in heard.readings))
        yield Stretch(start_s=start_s, end_s=end_s, **_quantities(model, within, "this stretch"))


def _quantities(model: CalibratedModel, readings: Readings, name: str) -> dict[str, Any]:
    if not readings.counts.any():
        message = f"{name} holds no speech or music that stands out from noise, hum or silence"
        return {"status": "no_source", "message": message}
    rows = torch.stack(model.pool(readings), 1).tolist()
    intervals = {target.name: Interval(*row) for target, row in zip(model.targets, rows, strict=True)}
    bands = {str(hz): intervals.pop(target.name) for hz, target in BAND_RT60.items() if target.name in intervals}
    others = {name: intervals.pop(name) for name in [*intervals] if name not in TARGETS}
    return {"status": "ok", **intervals, "rt60_bands_s": bands or None, "others": others}
