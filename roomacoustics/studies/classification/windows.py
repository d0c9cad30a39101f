"""Cutting a recording into the clips that a classifier hears."""

from collections.abc import Iterable, Iterator

import numpy as np


def window_starts(samples: int, clip: int, hop: int) -> list[int]:
    """The last clip ends with the recording. One that is too short lies in the middle of its only clip."""
    return [*range(0, samples - clip, hop), samples - clip] if samples >= clip else [(samples - clip) // 2]


def cut(signal: np.ndarray, start: int, length: int) -> np.ndarray:
    """In float32, with silence where it reaches beyond the signal."""
    clip, part = np.zeros(length, np.float32), signal[max(start, 0) : max(start + length, 0)]
    clip[max(-start, 0) :][: len(part)] = part
    return clip


def stream_windows(blocks: Iterable[np.ndarray], clip: int, hop: int) -> Iterator[np.ndarray]:
    """The clips of `window_starts`, from a signal that is never held whole."""
    held, start = np.empty(0, np.float32), 0
    for block in blocks:
        held = np.concatenate([held, block])
        while start + clip < len(held):
            yield held[start : start + clip]
            start += hop
        spent = max(len(held) - clip, 0)
        held, start = held[spent:], start - spent
    yield cut(held, window_starts(len(held), clip, hop)[-1], clip)
