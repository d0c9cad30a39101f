"""Which clips of the training stream each process takes."""

from collections.abc import Callable, Iterator
from typing import Any

from torch.utils.data import DistributedSampler


class StreamSampler(DistributedSampler):
    """An epoch of the endless training stream, from wherever training has got to.

    Each step takes the next `processes * batch_size` clips, so any number of processes sees the clips that
    one would, and a resumed run goes on with the clip that it would have seen next. It is a
    `DistributedSampler` so that Lightning does not wrap it in another.
    """

    def __init__(self, clips: Any, batch_size: int, processes: int, rank: int, clips_seen: Callable[[], int]) -> None:
        super().__init__(clips, processes, rank, shuffle=False)
        self.batch_size = batch_size
        self.steps = max(len(clips) // (processes * batch_size), 1)
        self.clips_seen = clips_seen

    def __len__(self) -> int:
        return self.steps * self.batch_size

    def __iter__(self) -> Iterator[int]:
        first, stride = self.clips_seen() + self.rank * self.batch_size, self.num_replicas * self.batch_size
        return (first + step * stride + row for step in range(self.steps) for row in range(self.batch_size))
