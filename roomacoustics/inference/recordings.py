"""Recordings of any length, rate and channel count, block by block, down to one channel at the models' rate."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
import numpy as np

from roomacoustics.audio import SAMPLE_RATE_HZ, Audio, block_samples, coded_blocks, require_file, require_finite
from roomacoustics.errors import AudioError

_MAX_DAMAGED_SHARE = 0.02
_ALWAYS_FORGIVEN_PACKETS = 2  # A cut end, or the join of two files.
_LEVEL_FRAME_S = 0.032
_SPEECH_BAND_HZ = (200, 4000)
_MIN_LEVEL_FRAMES = 12
_SWITCH_DB = 3


class RecordingFile:
    """An audio or video file's blocks. A few damaged packets are passed over, and counted."""

    def __init__(self, path: Path, on_progress: Callable[[float], None] | None = None) -> None:
        self.path = path
        self.on_progress = on_progress
        self.damaged_packets = 0

    def __iter__(self) -> Iterator[Audio]:
        if self.path.is_dir():
            raise AudioError(f"{self.path} holds no audio or video files", "missing")
        is_empty, self.damaged_packets = True, 0
        require_file(self.path)
        for block in coded_blocks(self.path, None, self._frames, self.on_progress):
            require_finite(self.path, block.channels)
            is_empty = False
            yield block
        if is_empty:
            raise AudioError(f"{self.path} is empty", "empty")

    def _frames(self, container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
        whole, failure = 0, None
        for packet in container.demux(audio=0):
            try:
                yield from packet.decode()
                whole += bool(packet.size)
            except av.InvalidDataError as error:
                self.damaged_packets, failure = self.damaged_packets + 1, error
        if failure and (not whole or self.damaged_packets > _ALWAYS_FORGIVEN_PACKETS + _MAX_DAMAGED_SHARE * whole):
            raise failure


def in_blocks(audio: Audio) -> Iterator[Audio]:
    """As a file would give them, with the peak at full scale."""
    peak = max(float(audio.channels.max()), -float(audio.channels.min())) or 1.0
    length = block_samples(len(audio.channels), audio.sample_rate_hz)
    for start in range(0, audio.channels.shape[1], length):
        block = audio.channels[:, start : start + length].astype(np.float64) / peak
        yield Audio(block.astype(np.float32), audio.sample_rate_hz)


def mono_stream(blocks: Iterable[Audio]) -> Iterator[np.ndarray]:
    """One channel at the models' rate, with no seams between the blocks."""
    return resampled(_one_channel(blocks), SAMPLE_RATE_HZ)


def resampled(blocks: Iterable[Audio], to_hz: int) -> Iterator[np.ndarray]:
    """Blocks of one channel each."""
    for rate_hz, alike in itertools.groupby(blocks, lambda block: block.sample_rate_hz):
        resampler = av.AudioResampler("flt", "mono", to_hz)
        for block in alike:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block.channels), "flt", "mono")
            frame.rate = rate_hz
            yield from (part.to_ndarray()[0] for part in resampler.resample(frame))
        yield from (part.to_ndarray()[0] for part in resampler.resample(None) if part)


def _one_channel(blocks: Iterable[Audio]) -> Iterator[Audio]:
    """The channel in which sound stands out most, without its offset.

    A mean of channels can cancel itself, and makes a room sound drier than any one microphone hears it. The
    loudest channel may be a dead one's hiss or hum.
    """
    chosen, offsets = 0, None
    for channels, rate_hz in blocks:
        if offsets is None or len(offsets) != len(channels):
            chosen, offsets = 0, channels.mean(axis=1, dtype=np.float64).astype(np.float32)
        if len(channels) > 1:
            ranges_db = [_level_range_db(signal, rate_hz) for signal in channels]
            if max(ranges_db) > ranges_db[chosen] + _SWITCH_DB:
                chosen = int(np.argmax(ranges_db))
        yield Audio((channels[chosen] - offsets[chosen])[None], rate_hz)


def _level_range_db(signal: np.ndarray, rate_hz: int) -> float:
    """How far the speech band's loud moments lie above its quiet ones. A click is too brief to count."""
    length = 2 ** round(np.log2(_LEVEL_FRAME_S * rate_hz))
    frames = signal[: len(signal) // length * length].reshape(-1, length)[::2].astype(np.float64)
    if len(frames) < _MIN_LEVEL_FRAMES:
        return 0
    power = np.abs(np.fft.rfft((frames - frames.mean(1, keepdims=True)) * np.hanning(length))) ** 2
    low, high = (round(edge_hz * length / rate_hz) for edge_hz in _SPEECH_BAND_HZ)
    quiet, loud = np.percentile(power[:, low:high].sum(1), [20, 96])
    # Or what a rumble leaks into the band would count.
    floor = 1e-3 * np.percentile(power.sum(1), 96) + 1e-300
    return float(10 * np.log10((loud + floor) / (quiet + floor)))
