"""`roomacoustics.estimate`: a room's parameters from a recording of speech or music in it."""

import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike

from roomacoustics.audio import SAMPLE_RATE_HZ, Audio, from_array
from roomacoustics.errors import require
from roomacoustics.inference.folder import load_model
from roomacoustics.inference.listening import MIN_RECORDING_S, Heard, listen
from roomacoustics.inference.model import Readings, RoomModel
from roomacoustics.inference.recordings import RecordingFile, in_blocks
from roomacoustics.inference.results import Estimate, Interval, Stretch
from roomacoustics.targets import BAND_RT60

__all__ = ["Estimate", "Interval", "Stretch", "estimate", "load_model"]

_bundled_model = functools.cache(load_model)


def estimate(
    recording: str | os.PathLike[str] | ArrayLike,
    sample_rate: int | None = None,
    *,
    model: RoomModel | str | os.PathLike[str] | None = None,
    timeline_s: float | None = None,
) -> Estimate:
    """Estimate the room that a recording was made in.

    Args:
        recording: An audio or video file, or an array of one or two dimensions whose longer axis is time.
        sample_rate: An array's rate in Hz.
        model: A model folder, or what `load_model` made of one. By default the bundled model.
        timeline_s: Also estimate each stretch of this many seconds by itself.

    Returns:
        An estimate whose status is `ok`, or `too_short`, `silent` or `no_source` with no values.

    Raises:
        AudioError: If the input cannot be read or is past a limit.
    """
    if not isinstance(model, RoomModel):
        model = _bundled_model() if model is None else load_model(model)
    if isinstance(recording, str | os.PathLike):
        require(sample_rate is None, "a file has its own sample rate; leave sample_rate out")
        return estimate_blocks(os.fspath(recording), RecordingFile(Path(recording)), model, timeline_s)
    return estimate_blocks(None, in_blocks(from_array(recording, sample_rate)), model, timeline_s)


def estimate_blocks(file: str | None, blocks: Iterable[Audio], model: RoomModel, timeline_s: float | None) -> Estimate:
    window_s = model.window_samples / SAMPLE_RATE_HZ
    require(
        timeline_s is None or window_s <= timeline_s < math.inf, f"a timeline's step must be {window_s:g} s or more"
    )
    name = file or "the array"
    heard = listen(model, blocks)
    about: dict[str, Any] = {"file": file, "seconds": heard.seconds}
    if not heard.sound_s:
        return Estimate(**about, status="silent", message=f"{name} is silent")
    if heard.sound_s < MIN_RECORDING_S:
        message = (
            f"{name} has {math.floor(100 * heard.sound_s) / 100:g} s of sound; record {MIN_RECORDING_S:g} s or more"
        )
        return Estimate(**about, status="too_short", message=message)
    if isinstance(blocks, RecordingFile) and blocks.damaged_packets:
        about["message"] = f"{name} is damaged in {blocks.damaged_packets} of its packets, which were left out"
    timeline = tuple(_stretches(model, heard, timeline_s)) if timeline_s else None
    return Estimate(timeline=timeline, **about | _quantities(model, heard.readings, name))


def _stretches(model: RoomModel, heard: Heard, step_s: float) -> Iterator[Stretch]:
    """Each pools the windows that lie within it or, if none does, those centred in it."""
    starts_s, centres_s, ends_s = heard.times_s
    count = max(round(heard.seconds / step_s), 1)  # The last takes in a short remainder.
    for start_s, end_s in itertools.pairwise([*(float(number * step_s) for number in range(count)), heard.seconds]):
        first, last = starts_s.searchsorted(start_s), ends_s.searchsorted(end_s)
        if first >= last:
            first, last = centres_s.searchsorted([start_s, end_s])
        within = Readings(*(values[first:last] for values in heard.readings))
        yield Stretch(start_s=start_s, end_s=end_s, **_quantities(model, within, "this stretch"))


def _quantities(model: RoomModel, readings: Readings, name: str) -> dict[str, Any]:
    if not readings.counts.any():
        message = f"{name} holds no speech or music that stands out from noise, hum or silence"
        return {"status": "no_source", "message": message}
    rows = torch.stack(model.pool(readings), 1).tolist()
    intervals = {target: Interval(*row) for target, row in zip(model.targets, rows, strict=True)}
    bands = {str(hz): intervals.pop(target.name) for hz, target in BAND_RT60.items() if target.name in intervals}
    return {"status": "ok", **intervals, "rt60_bands_s": bands or None}
