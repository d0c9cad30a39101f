"""Cutting a recording into the clips that a classifier hears."""

from collections.abc import Iterable, Iterator

import numpy as np


def window_starts(samples: int, clip: int, hop: int) -> list[int]:
    """Return the sample at which each clip of a recording starts.

    The last clip ends with the recording. A recording shorter than a clip lies in the middle of its only clip.
    """
    return [*range(0, samples - clip, hop), samples - clip] if samples >= clip else [(samples - clip) // 2]


def cut(signal: np.ndarray, start: int, length: int) -> np.ndarray:
    """Return `length` samples from `start` in float32, with silence wherever they reach beyond the signal."""
    clip, part = np.zeros(length, np.float32), signal[max(start, 0) : max(start + length, 0)]
    clip[max(-start, 0) :][: len(part)] = part
    return clip


def stream_windows(blocks: Iterable[np.ndarray], clip: int, hop: int) -> Iterator[np.ndarray]:
    """Yield the clips that `window_starts` places, without ever holding the whole signal in memory."""
    held, start = np.empty(0, np.float32), 0
    for block in blocks:
        held = np.concatenate([held, block])
        while start + clip < len(held):
            yield held[start : start + clip]
            start += hop
        spent = max(len(held) - clip, 0)
        held, start = held[spent:], start - spent
    yield cut(held, window_starts(len(held), clip, hop)[-1], clip)
