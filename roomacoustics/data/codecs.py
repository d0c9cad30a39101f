"""One channel through FFmpeg's codecs, in memory."""

import io
from typing import Any

import av
import numpy as np


def encode(
    signal: np.ndarray,
    rate_hz: int,
    codec: str,
    container: str,
    bit_rate: int = 0,
    options: dict[str, str] | None = None,
) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        track: Any = output.add_stream(codec, rate_hz, options, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(signal, np.float32)[None], "flt", "mono")
        frame.rate, frame.pts = rate_hz, 0
        output.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


def decode(coded: bytes, rate_hz: int, container: str) -> tuple[np.ndarray, str]:
    """The signal, with whatever delay the codec adds, and the profile that the decoder found."""
    resampler = av.AudioResampler("flt", "mono", rate_hz, 10 * rate_hz)
    with av.open(io.BytesIO(coded), "r", container) as source:
        parts = [part for frame in (*source.decode(audio=0), None) for part in resampler.resample(frame)]
        profile = source.streams.audio[0].codec_context.profile or ""
    return np.concatenate([part.to_ndarray()[0] for part in parts]), profile
