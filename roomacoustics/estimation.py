"""`roomacoustics.estimate`: a room's parameters from a recording of speech or music in it."""

import functools
import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from roomacoustics.audio import Recording
from roomacoustics.errors import AudioError, require
from roomacoustics.inference.describing import describe_recording
from roomacoustics.inference.results import Estimate, Interval, Segment, Speaker, Stretch
from roomacoustics.inference.runtime import Runtime, in_torch, open_model
from roomacoustics.inference.segments import describe_turns
from roomacoustics.inference.shipped import ModelName
from roomacoustics.inference.stream import Heard, Reading, Stream
from roomacoustics.inference.timeline import Timeline
from roomacoustics.inference.turns import Turn, as_turns, find_turns

if TYPE_CHECKING:
    from roomacoustics.networks.streaming import StreamingModel

__all__ = ["Estimate", "Interval", "Segment", "Speaker", "Stretch", "estimate", "load_model"]

_bundled_model = functools.cache(open_model)


def load_model(folder: ModelName = None) -> "StreamingModel":
    """Load a folder that `roomacoustics export` wrote, or a shipped model, as a torch module."""
    from roomacoustics.inference import folder as reader  # This imports torch, which `estimate` does without.

    return reader.load_model(folder)


def as_runtime(model: "Runtime | StreamingModel | str | os.PathLike[str] | None") -> Runtime:
    """Make whatever `estimate` takes as its `model` ready to run."""
    if model is None:
        return _bundled_model()
    if isinstance(model, str | os.PathLike):
        return open_model(model)
    remedy = "give a folder that `roomacoustics export` wrote, or what `load_model` or `open_model` made of one"
    require(hasattr(model, "summarise"), f"model cannot be of the type {type(model).__name__}; {remedy}")
    return model if isinstance(model, Runtime) else in_torch(model)


def estimate(
    recording: str | os.PathLike[str] | ArrayLike,
    sample_rate: int | None = None,
    *,
    model: "Runtime | StreamingModel | str | os.PathLike[str] | None" = None,
    timeline_s: float | None = None,
    segments: bool | Iterable[Sequence[Any]] = False,
    channel: int | None = None,
    track: int | None = None,
) -> Estimate:
    """Estimate the room that a recording was made in.

    Args:
        recording: An audio or video file, a pipe, or an array or tensor whose longer axis is time.
        sample_rate: An array's rate in Hz.
        model: A model folder, a shipped model's name such as `cnn`, or what `open_model` or `load_model` made of
            either. By default the bundled model.
        timeline_s: Also estimate each stretch of this many seconds by itself.
        segments: Also estimate each stretch of speech by itself. True finds them. Your own are given as
            `(start_s, end_s)`, or as `(start_s, end_s, speaker)` to get an estimate for each speaker too.
        channel: The channel to hear, counted from 0. By default it is the one that holds the talker in the room.
        track: The audio track to hear, counted from 0. By default it is the file's default one, if that has a talker.

    Returns:
        An estimate whose status is `ok`, or `too_short`, `silent` or `no_source` with no values.

    Raises:
        AudioError: If the input cannot be read or is past a limit.
    """
    turns = segments if isinstance(segments, bool) else as_turns(segments)
    opened = Recording(recording, sample_rate, track=track)
    return estimate_recording(opened, as_runtime(model), timeline_s, channel, segments=turns)


def estimate_recording(
    recording: Recording,
    model: Runtime,
    timeline_s: float | None = None,
    channel: int | None = None,
    on_stretch: Callable[[Stretch], None] | None = None,
    segments: bool | list[Turn] = False,
) -> Estimate:
    """Do what `estimate` does, for a recording that is already open and a model that is ready to run.

    `on_stretch` is called with each stretch of the timeline. For a pipe, that happens as soon as the stretch has ended.
    A file's stretches wait for its end, since the whole file may show that another channel has the talker.
    """
    least_s = model.windowing.window_s
    require(timeline_s is None or least_s <= timeline_s < math.inf, f"a timeline's step must be {least_s:g} s or more")
    if recording.is_pipe and segments is not False:
        raise AudioError(f"{recording.name} is a pipe, and segments need it read twice; save it as a file first")
    hear = functools.partial(_hear, model, timeline_s, on_stretch if recording.is_pipe else None, segments is True)
    heard, stretches, found = recording.hear(hear, channel)
    if on_stretch and not recording.is_pipe:
        for stretch in stretches or ():
            on_stretch(stretch)
    fields: dict[str, Any] = {"message": recording.damage} | describe_recording(model, heard, recording.name)
    if segments is not False and fields["status"] == "ok":
        turns = found if segments is True else segments
        fields["segments"], fields["speakers"] = describe_turns(model, recording.chosen_channel(), heard.seconds, turns)
    return Estimate(file=recording.file, seconds=heard.seconds, timeline=stretches, **recording.origin, **fields)


def _hear(
    model: Runtime,
    timeline_s: float | None,
    on_stretch: Callable[[Stretch], None] | None,
    finds_turns: bool,
    signal: Iterable[np.ndarray],
) -> tuple[Heard, tuple[Stretch, ...] | None, list[Turn]]:
    timeline, readings = Timeline(model, timeline_s, on_stretch) if timeline_s else None, list[Reading]()

    def take(reading: Reading) -> None:
        if timeline:
            timeline.add(reading)
        if finds_turns:
            readings.append(reading)

    stream = Stream(model, take)
    if timeline and on_stretch:
        for part in signal:
            stream.add([part])
            timeline.keep_up_with(stream)
    else:
        stream.add(signal)
    heard = stream.so_far()
    turns = find_turns(readings + stream.unsettled_readings(), heard.seconds) if finds_turns else []
    if not timeline or heard.state is None:
        return heard, None, turns
    timeline.finish(stream)
    return heard, tuple(timeline.stretches), turns
