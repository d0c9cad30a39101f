"""The conditions that validation and test clips can be put under, such as a distinct echo or a noise gate."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from roomacoustics.data.augmentation import close_rooms
from roomacoustics.data.effects import processing, suppressors
from roomacoustics.data.effects.capture import Capture, draw_span
from roomacoustics.data.plan import Plan, with_distinct_echo
from roomacoustics.data.sources import VOLUME_SPREAD, Room

Condition = Literal[
    "plain", "everyday", "close", "pauses", "echo", "telephone", "clipped", "aac", "opus",
    "denoised", "gated", "compressed", "webrtc", "rnnoise", "nsnet2", "dtln",
]  # fmt: skip
_PAUSE_SHARE = 0.8
_FLAT = (0.0,) * 8


def _through(processor: processing.Processor) -> Capture:
    return Capture(processors=(processor,))


_CAPTURES: dict[str, Callable[[np.random.Generator], Capture]] = {
    "telephone": lambda _: Capture(_FLAT, low_hz=300, high_hz=3400),
    "clipped": lambda _: Capture(clip_share=0.25),
    "aac": lambda _: _through(processing.aac),
    "opus": lambda _: Capture(opus=(12_000, "audio")),
    "denoised": lambda rng: _through(processing.draw_suppressor(rng)),
    "gated": lambda rng: _through(processing.draw_gate(rng)),
    "compressed": lambda rng: _through(processing.draw_compressor(rng)),
    "webrtc": lambda _: _through(functools.partial(suppressors.webrtc, level=3, controls_gain=True)),
    "rnnoise": lambda _: _through(suppressors.rnnoise),
    "nsnet2": lambda _: _through(suppressors.nsnet2),
    "dtln": lambda _: _through(suppressors.dtln),
}


def rooms_under(condition: Condition, rooms: list[Room]) -> list[Room]:
    """Return the rooms that are scored under a condition, with the responses and the labels that it gives them."""
    if condition == "everyday":
        typical = (room.with_typical_volume() for room in rooms)
        return [room for room in typical if room.responses[0].labels.get(VOLUME_SPREAD)]
    if condition == "close":
        return [Room(room.name, [each.responses[0] for each in close_rooms([room])]) for room in rooms]
    return rooms


def plan_under(condition: Condition, plan: Plan) -> Plan:
    """Change one clip's plan. Its room, talker and noise stay those of the plain clip."""
    rng = plan.rng.spawn(1)[0]
    if condition == "pauses":
        return replace(plan, pause=draw_span(rng, _PAUSE_SHARE, _PAUSE_SHARE))
    if condition == "echo":
        return with_distinct_echo(plan, rng)
    return replace(plan, capture=_CAPTURES[condition](rng)) if condition in _CAPTURES else plan
