"""Audio as ViSQOL takes it: the mean of the channels at 48 kHz."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from roomacoustics.audio import Audio
from roomacoustics.inference.recordings import resampled
from roomacoustics.studies.quality import RATE_HZ


def mid_channel(blocks: Iterable[Audio]) -> Iterator[np.ndarray]:
    return resampled((Audio(channels.mean(0, keepdims=True), rate_hz) for channels, rate_hz in blocks), RATE_HZ)


class Reader:
    """A recording's blocks, read in pieces of any length. `open_blocks` gives them from the start."""

    held: np.ndarray
    taken: int

    def __init__(self, name: object, open_blocks: Callable[[], Iterable[np.ndarray]]) -> None:
        self.name, self.open_blocks = name, open_blocks
        self._restart()

    def peek(self, samples: int) -> np.ndarray:
        """Fewer only at the end."""
        while len(self.held) < samples and (block := next(self.blocks, None)) is not None:
            self.held = np.concatenate([self.held, block]) if len(self.held) else block
        return self.held[:samples]

    def take(self, samples: int) -> np.ndarray:
        piece = self.peek(samples)
        self.held, self.taken = self.held[len(piece) :], self.taken + len(piece)
        return piece

    def seek(self, sample: int) -> None:
        if sample < self.taken:
            self._restart()
        while len(self.take(min(sample - self.taken, RATE_HZ))):
            pass

    def _restart(self) -> None:
        self.blocks, self.held, self.taken = iter(self.open_blocks()), np.empty(0, np.float32), 0
