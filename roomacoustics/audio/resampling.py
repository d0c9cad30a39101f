"""Changing the sample rate of a whole signal, or of a stream."""

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from roomacoustics.audio.samples import SAMPLE_RATE_HZ, Audio


def resample(signal: np.ndarray, from_hz: int, to_hz: int = SAMPLE_RATE_HZ) -> np.ndarray:
    """Resample the last axis with a long filter, as training data needs. This imports torch unless the rates agree."""
    if from_hz == to_hz:
        return signal
    import torch
    import torchaudio

    # The kernel grows with both terms of the ratio, to gigabytes for an odd rate such as 44,101 Hz.
    ratio = Fraction(to_hz, from_hz).limit_denominator(1000)
    return torchaudio.functional.resample(
        torch.from_numpy(np.ascontiguousarray(signal)),
        ratio.denominator,
        ratio.numerator,
        lowpass_filter_width=32,
        rolloff=0.95,
        resampling_method="sinc_interp_kaiser",
    ).numpy()


def resample_stream(blocks: Iterable[Audio], to_hz: int = SAMPLE_RATE_HZ) -> Iterator[np.ndarray]:
    """Resample blocks of one channel with FFmpeg, leaving no seams between them."""
    import av

    for rate_hz, alike in itertools.groupby(blocks, lambda block: block.sample_rate_hz):
        resampler = av.AudioResampler("flt", "mono", to_hz)
        for block in alike:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block.channels), "flt", "mono")
            frame.rate = rate_hz
            yield from (part.to_ndarray()[0] for part in resampler.resample(frame))
        yield from (part.to_ndarray()[0] for part in resampler.resample(None) if part)
