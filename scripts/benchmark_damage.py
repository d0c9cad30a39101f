"""Damage measured responses, and count how often `measure` is still right, gives no value, or is wrong.

A value is wrong if RT60 is more than 15% or C50 more than 1.5 dB from that of the undamaged response.
"""

import functools
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.signal
from measuring import parser_for, report

from roomacoustics.acoustics.onset import find_onset
from roomacoustics.acoustics.parameters import Labels, ResponseAnalysis
from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.corpora.manifest import RESPONSES, SPLITS, read_entries
from roomacoustics.corpora.signals import read_response

Damaged = tuple[np.ndarray, int]

# Each shape gives the gain for a ramp that runs from 1 to 0.
FADES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "no": np.ones_like,
    "linear": lambda ramp: ramp,
    "squared": np.square,
    "cosine": lambda ramp: np.sin(np.pi / 2 * ramp) ** 2,
    "quarter_cosine": lambda ramp: np.sin(np.pi / 2 * ramp),
    "exponential": lambda ramp: 10 ** (3 * (ramp - 1)),
}


def cut(response: np.ndarray, rt60_s: float, rng: np.random.Generator, fade: str) -> Damaged:
    """Cut at a third to a half of the RT60, fade the last 10% to 100%, and sometimes append silence."""
    kept = response[: find_onset(response) + round(rng.uniform(1 / 3, 1 / 2) * rt60_s * SAMPLE_RATE_HZ)].copy()
    faded = round(rng.uniform(0.1, 1) * len(kept))
    kept[-faded:] *= FADES[fade](np.linspace(1, 0, faded))
    return stored(np.pad(kept, (0, rng.choice([0, SAMPLE_RATE_HZ // 2]))), rng), SAMPLE_RATE_HZ


def hard_limit(signal: np.ndarray) -> np.ndarray:
    return np.clip(signal, -1, 1)


def hard_limit_and_high_pass(signal: np.ndarray) -> np.ndarray:
    """Clip, and then filter at 20 Hz as a recorder does to remove an offset."""
    return scipy.signal.lfilter(*scipy.signal.butter(1, 20, "highpass", fs=SAMPLE_RATE_HZ), hard_limit(signal))


def clip(
    response: np.ndarray,
    _: float,
    rng: np.random.Generator,
    limit: Callable[[np.ndarray], np.ndarray] = hard_limit,
    at_hz: int = SAMPLE_RATE_HZ,
    stored_at_hz: int = SAMPLE_RATE_HZ,
) -> Damaged:
    """Overdrive by 6 to 20 dB at one sample rate, and store the result at another and up to 20 dB lower."""
    response = scipy.signal.resample_poly(response, at_hz, SAMPLE_RATE_HZ)
    clipped = limit(response / np.abs(response).max() * 10 ** (rng.uniform(6, 20) / 20))
    resampled = scipy.signal.resample_poly(clipped, stored_at_hz, at_hz)
    return stored(resampled * 10 ** (-rng.uniform(0, 20) / 20), rng), stored_at_hz


def add_spike(response: np.ndarray, _: float, rng: np.random.Generator, over_peak_db: tuple[float, float]) -> Damaged:
    """Add one sample, at a level in the given range, 10 to 200 ms before the onset."""
    spiked = np.pad(response, (SAMPLE_RATE_HZ // 4, 0))
    lead = round(0.01 * 20 ** rng.random() * SAMPLE_RATE_HZ)
    spiked[find_onset(spiked) - lead] += np.abs(response).max() * 10 ** (rng.uniform(*over_peak_db) / 20)
    return stored(spiked, rng), SAMPLE_RATE_HZ


def stored(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep the signal as it is, round it to 16 bits, or round it with dither."""
    dither = rng.triangular(-1, 0, 1, len(signal))
    return [signal, np.round(signal * 32767) / 32767, np.round(signal * 32767 + dither) / 32767][rng.integers(3)]


DAMAGES: dict[str, Callable[[np.ndarray, float, np.random.Generator], Damaged]] = {
    **{f"cut_with_{fade}_fade": functools.partial(cut, fade=fade) for fade in FADES},
    "clipped_at_16_khz": clip,
    "clipped_at_48_khz": functools.partial(clip, at_hz=48_000, stored_at_hz=48_000),
    "clipped_then_44_khz": functools.partial(clip, at_hz=48_000, stored_at_hz=44_100),
    "clipped_then_16_khz": functools.partial(clip, at_hz=48_000, stored_at_hz=16_000),
    "clipped_then_high_passed": functools.partial(clip, limit=hard_limit_and_high_pass),
    "softly_clipped": functools.partial(clip, limit=np.tanh),
    "spike": functools.partial(add_spike, over_peak_db=(-18, 0)),
    "loud_spike": functools.partial(add_spike, over_peak_db=(0, 12)),
}


def outcomes(whole: Labels, found: Labels) -> dict[str, bool]:
    has_rt60, has_c50 = found.rt60_s is not None, found.c50_db is not None
    rt60_is_right = has_rt60 and abs(found.rt60_s / whole.rt60_s - 1) <= 0.15
    c50_is_right = has_c50 and abs(found.c50_db - whole.c50_db) <= 1.5
    is_wrong = has_rt60 != rt60_is_right or has_c50 != c50_is_right
    return {"wrong": is_wrong, "rt60_right": rt60_is_right, "c50_right": c50_is_right}


def main() -> None:
    parser = parser_for(__doc__, corpus=False)
    parser.add_argument("--root", type=Path, required=True, help="a corpus folder")
    parser.add_argument("--splits", nargs="+", choices=SPLITS, default=["val", "test"])
    parser.add_argument("--damages", nargs="+", choices=DAMAGES, default=list(DAMAGES))
    parser.add_argument("--draws", type=int, default=4, help="how often each response gets each damage")
    arguments = parser.parse_args()
    rng, trials = np.random.default_rng(0), 0
    counts: Counter[str] = Counter()
    for entry in read_entries(arguments.root, RESPONSES):
        if entry.split not in arguments.splits:
            continue
        response = read_response(entry).astype(float)
        whole = ResponseAnalysis(response, SAMPLE_RATE_HZ).labels()
        if whole.rt60_s is None or whole.c50_db is None:
            continue
        trials += arguments.draws
        for damage in arguments.damages * arguments.draws:
            found = ResponseAnalysis(*DAMAGES[damage](response, whole.rt60_s, rng)).labels()
            counts.update({f"{damage}_{name}": int(holds) for name, holds in outcomes(whole, found).items()})
    report({"trials": trials} | {name: count / trials for name, count in counts.items()}, arguments.json)


if __name__ == "__main__":
    main()
