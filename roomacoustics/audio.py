"""Decoding and resampling."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from roomacoustics.errors import UserError

SAMPLE_RATE_HZ = 16_000
"""The rate at which models hear."""

MAX_RESPONSE_S = 120
MAX_RECORDING_S = 4 * 3600


def decode(path: Path, max_s: float) -> tuple[np.ndarray, int]:
    """A file's samples as float32 (channels, samples), and their rate in Hz."""
    import av  # Here, so that prepared banks train where PyAV is not installed.

    blocks, duration_s, rate_hz = [], 0.0, 0
    try:
        # An open file, because FFmpeg would read a name such as "a:b.wav" as a protocol. With no
        # protocol allowed, a playlist cannot send it to other files or hosts.
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            if not container.streams.audio:
                raise UserError(f"{path} holds no audio")
            to_float = av.AudioResampler(format="flt")
            for frame in container.decode(audio=0):
                rate_hz = frame.sample_rate
                duration_s += frame.samples / rate_hz
                if duration_s > max_s:
                    raise UserError(f"{path} is longer than the limit of {max_s:g} s")
                for block in to_float.resample(frame):
                    blocks.append(block.to_ndarray().reshape(block.samples, -1))
    except (av.FFmpegError, OSError, ValueError) as error:
        raise UserError(f"{path} is corrupt or not audio ({getattr(error, 'strerror', error)})") from error
    if not blocks:
        raise UserError(f"{path} is empty")
    samples = np.concatenate(blocks).T
    if not np.isfinite(samples).all():
        raise UserError(f"{path} has non-finite samples (NaN or infinity)")
    return samples, rate_hz


def resample(signal: np.ndarray, from_hz: int, to_hz: int = SAMPLE_RATE_HZ) -> np.ndarray:
    if from_hz == to_hz:
        return signal
    import torch  # Here, because it takes seconds and much audio is at the right rate already.
    import torchaudio

    # The kernel grows with both terms of the ratio: gigabytes for an odd rate such as 44,101 Hz.
    ratio = Fraction(to_hz, from_hz).limit_denominator(1000)
    return torchaudio.functional.resample(
        torch.from_numpy(np.ascontiguousarray(signal)),
        ratio.denominator,
        ratio.numerator,
        lowpass_filter_width=32,
        rolloff=0.95,
        resampling_method="sinc_interp_kaiser",
    ).numpy()
