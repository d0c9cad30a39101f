"""Running a model over a streamed recording, in memory that does not grow with its length."""

import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.inference.model import CalibratedModel, Readings
from roomacoustics.inference.silences import SilenceCutter

MIN_RECORDING_S = 1.0
_WINDOWS_PER_BATCH = 8


class Heard(NamedTuple):
    """What a model made of each window of one recording."""

    seconds: float
    sound_s: float
    """This is the length without the long silences."""
    readings: Readings
    """Each has the shape (windows, targets). There are no windows if the sound is too short."""
    times_s: np.ndarray
    """The three rows hold each window's start, centre and end in the recording."""


@torch.inference_mode()
def listen(model: CalibratedModel, signal: Iterable[np.ndarray]) -> Heard:
    """Give what `model.read` would for the whole signal, less its long silences. It comes in parts, at 16 kHz."""
    hop, window = model.hop_samples, model.window_samples
    # The numbers go into one flat array, since small tensors kept between large ones would fragment the heap.
    numbers, cutter = array.array("f"), SilenceCutter()
    pending, samples = np.empty(0, np.float32), 0

    def read(part: np.ndarray) -> None:
        with torch.autocast("cpu", enabled=False):
            numbers.extend(torch.cat(model.read(torch.from_numpy(part)[None]), -1).flatten().tolist())

    for piece in cutter.cut(signal):
        pending, samples = np.concatenate([pending, piece]), samples + len(piece)
        # A whole window is held back, in case the last one must reach into what came before it.
        while len(pending) >= _WINDOWS_PER_BATCH * hop + window:
            read(pending[: (_WINDOWS_PER_BATCH - 1) * hop + window])
            pending = pending[_WINDOWS_PER_BATCH * hop :]
    if samples >= MIN_RECORDING_S * SAMPLE_RATE_HZ:
        read(pending)
    table = torch.from_numpy(np.array(numbers, np.float32)).reshape(-1, 2 * len(model.targets) + 1)
    ends = np.minimum(np.arange(len(table)) * hop + window, samples)
    starts = np.maximum(ends - window, 0)
    times_s = cutter.times_s(np.stack([starts, (starts + ends) // 2, ends - 1]))
    readings = Readings(*table.split(len(model.targets), 1))
    return Heard(cutter.samples / SAMPLE_RATE_HZ, samples / SAMPLE_RATE_HZ, readings, times_s)
