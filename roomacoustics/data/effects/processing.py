"""What phones, calls and editors do to speech: noise suppression, gates, compression and gain control.

There are several makes of each, since a model learns the marks of any single one. Each processor takes a clip at
16 kHz whose RMS is `LEVEL_DB`, and returns as many samples, without its own delay.
"""

import functools
from collections.abc import Callable

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.audio.encoding import decode_bytes, encode

Processor = Callable[[np.ndarray], np.ndarray]

LEVEL_DB = -26
BLOCK = SAMPLE_RATE_HZ // 100
_GATE_STEP = SAMPLE_RATE_HZ // 1000
_FILTER_DELAYS = {"afftdn": 400}
_AAC_DELAY = 1024


def draw_processors(rng: np.random.Generator) -> tuple[Processor, ...]:
    """Draw a suppressor, a gate or a compressor, or at times several in the order that a voice would pass them."""
    is_used = rng.random(3) < 0.12
    is_used[rng.choice(3, p=[0.42, 0.28, 0.3])] = True
    kinds = (draw_suppressor, draw_gate, draw_compressor)
    return tuple(draw(rng) for draw, used in zip(kinds, is_used, strict=True) if used)


def draw_suppressor(rng: np.random.Generator) -> Processor:
    if rng.random() < 0.2:
        options = {"nr": rng.uniform(8, 35), "nf": rng.uniform(-55, -25), "tn": float(rng.integers(2))}
        return _ffmpeg("afftdn", **options)
    return functools.partial(
        subtract_noise,
        window=int(rng.choice([256, 320, 512, 512, 640, 1024])),
        quiet_share=rng.uniform(0.08, 0.35),
        excess=10 ** rng.uniform(-0.5, 0.55),
        exponent=float(rng.choice([0.5, 1, 1])),
        root=float(rng.choice([0.5, 0.5, 1])),
        floor_db=rng.uniform(-36, -8),
        smoothing=(1, 1) if rng.random() < 0.55 else (int(rng.integers(1, 5)), int(rng.integers(1, 8))),
    )


def draw_gate(rng: np.random.Generator) -> Processor:
    threshold_db, floor_db = LEVEL_DB - rng.uniform(5, 26), rng.choice([-120, rng.uniform(-50, -12)])
    if rng.random() < 0.4:
        times_ms = {"attack": 10 ** rng.uniform(0, 1.5), "release": 10 ** rng.uniform(1.4, 2.6)}
        levels = {"threshold": 10 ** (threshold_db / 20), "range": 10 ** (floor_db / 20)}
        return _ffmpeg("agate", ratio=10 ** rng.uniform(0.3, 1.5), **levels, **times_ms)
    return functools.partial(
        gate,
        threshold_db=threshold_db,
        floor_db=floor_db,
        detector_ms=rng.uniform(2, 15),
        hold_ms=10 ** rng.uniform(1, 2.4),
        fade_ms=10 ** rng.uniform(0.6, 1.8),
    )


def draw_compressor(rng: np.random.Generator) -> Processor:
    threshold_db, ratio, kind = LEVEL_DB - rng.uniform(0, 24), 10 ** rng.uniform(0.2, 0.9), rng.random()
    if kind < 0.45:
        return functools.partial(
            compress, threshold_db=threshold_db, ratio=ratio, detector_ms=10 ** rng.uniform(0.8, 2)
        )
    if kind < 0.75:
        times_ms = {"attack": 10 ** rng.uniform(0, 1.7), "release": 10 ** rng.uniform(1.4, 2.7)}
        threshold = 10 ** (threshold_db / 20)
        return _ffmpeg("acompressor", threshold=threshold, ratio=ratio, **times_ms)
    if kind < 0.88:
        return _ffmpeg("dynaudnorm", f=int(rng.integers(20, 300)), g=int(rng.choice([3, 5, 9])), m=50)
    return _ffmpeg("speechnorm", e=rng.uniform(6, 50), r=10 ** rng.uniform(-3.5, -2))


def _ffmpeg(name: str, **options: float) -> Processor:
    return functools.partial(ffmpeg_filter, name=name, options=options)


def subtract_noise(
    clip: np.ndarray,
    window: int,
    quiet_share: float,
    excess: float,
    exponent: float,
    root: float,
    floor_db: float,
    smoothing: tuple[int, int],
) -> np.ndarray:
    """Suppress steady noise with the gain (1 - (noise / power) ** exponent) ** (root / exponent).

    This family holds the subtraction of power and of magnitude, and Wiener's filter. The noise is `excess` times the
    level that each bin's `quiet_share` of frames suggests, and the gains are smoothed over so many frames and bins.
    """
    spectra = to_spectra(clip, window)
    power = spectra.real**2 + spectra.imag**2 + np.float32(1e-18)
    rank = int(quiet_share * len(power))
    # The power of noise has an exponential distribution, which gives its mean from any quantile.
    noise = np.partition(power, rank, axis=0)[rank] * np.float32(excess / -np.log1p(-quiet_share))
    gains = np.maximum(1 - (noise / power) ** exponent, 0) ** (root / exponent)
    gains = np.maximum(scipy.ndimage.uniform_filter(gains, smoothing), np.float32(10 ** (floor_db / 20)))
    return from_spectra(spectra * gains)[: len(clip)]


def to_spectra(clip: np.ndarray, window: int) -> np.ndarray:
    """Return the spectra of frames that overlap by half, as (frames, bins)."""
    hop = window // 2
    padded = np.pad(clip, (hop, hop + -len(clip) % hop))
    return scipy.fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, window)[::hop] * _taper(window))


def from_spectra(spectra: np.ndarray) -> np.ndarray:
    """Undo `to_spectra`. The clip comes back padded to a whole number of frames."""
    hop = spectra.shape[1] - 1
    frames = scipy.fft.irfft(spectra) * _taper(2 * hop)
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()


@functools.cache
def _taper(window: int) -> np.ndarray:
    return np.sqrt(scipy.signal.get_window("hann", window)).astype(np.float32)


def gate(
    clip: np.ndarray, threshold_db: float, floor_db: float, detector_ms: float, hold_ms: float, fade_ms: float
) -> np.ndarray:
    """Turn a clip down to `floor_db` wherever its level has stayed under the threshold for `hold_ms`."""
    is_loud = _levels_db(clip, detector_ms) > threshold_db
    is_open = np.convolve(is_loud, np.ones(round(hold_ms)))[: len(is_loud)] > 0
    return _with_gains(clip, _smoothed(np.where(is_open, 1, 10 ** (floor_db / 20)), fade_ms))


def compress(clip: np.ndarray, threshold_db: float, ratio: float, detector_ms: float) -> np.ndarray:
    """Let each `ratio` decibels above the threshold come out as one."""
    over_db = np.maximum(_levels_db(clip, detector_ms) - threshold_db, 0)
    return _with_gains(clip, 10 ** (over_db * (1 / ratio - 1) / 20))


def ffmpeg_filter(clip: np.ndarray, name: str, options: dict[str, float]) -> np.ndarray:
    """Pass a clip through one of FFmpeg's audio filters."""
    import av.filter

    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE_HZ, format="flt", layout="mono")
    chosen = graph.add(name, ":".join(f"{key}={value:g}" for key, value in options.items()))
    graph.link_nodes(source, chosen, graph.add("aformat", "flt"), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(with_lead_in(clip, 0.5)[None], "flt", "mono")
    frame.rate, frame.pts = SAMPLE_RATE_HZ, 0
    graph.push(frame)
    graph.push(None)
    parts = []
    while True:
        try:
            parts.append(graph.pull().to_ndarray()[0])
        except EOFError:
            return without_lead_in(np.concatenate(parts), len(clip), 0.5, _FILTER_DELAYS.get(name, 0))


def aac(clip: np.ndarray) -> np.ndarray:
    """Pass a clip through AAC at 32 kbit/s."""
    coded = encode(with_lead_in(clip, 0.25), SAMPLE_RATE_HZ, "aac", "adts", 32_000)
    return without_lead_in(decode_bytes(coded, SAMPLE_RATE_HZ, "aac")[0], len(clip), 0.25, _AAC_DELAY)


def with_lead_in(clip: np.ndarray, lead_s: float) -> np.ndarray:
    """Play a clip's end before it, so that a processor has settled, and fill whole blocks after it for the delay."""
    return np.pad(clip, (round(lead_s * SAMPLE_RATE_HZ), 3 * BLOCK + -len(clip) % BLOCK), "wrap")


def without_lead_in(output: np.ndarray, samples: int, lead_s: float, delay: int) -> np.ndarray:
    return output[round(lead_s * SAMPLE_RATE_HZ) + delay :][:samples]


def _levels_db(clip: np.ndarray, detector_ms: float) -> np.ndarray:
    """Return the level that a detector shows in each millisecond."""
    powers = np.add.reduceat(clip**2, np.arange(0, len(clip), _GATE_STEP)) / _GATE_STEP
    return 10 * np.log10(_smoothed(powers, detector_ms) + 1e-18)


def _smoothed(values: np.ndarray, time_constant_ms: float) -> np.ndarray:
    kept = np.exp(-1 / time_constant_ms)
    return scipy.signal.lfilter([1 - kept], [1, -kept], values, zi=[kept * values[0]])[0]


def _with_gains(clip: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return clip * np.interp(np.arange(len(clip)) / _GATE_STEP, np.arange(len(gains)) + 0.5, gains).astype(np.float32)
