"""Clap in a corpus's rooms, record it through what phones do to sound, and score `measure` and `report`."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.signal

import roomacoustics
from roomacoustics.audio import SAMPLE_RATE_HZ as RATE
from roomacoustics.audio.encoding import decode_bytes, encode
from roomacoustics.corpora.manifest import NOISE, RESPONSES, SPEECH, SPLITS, read_entries
from roomacoustics.corpora.signals import read_recording, read_response
from roomacoustics.data.effects import processing, suppressors

LIMITS_S = {"conference": 0.6, "open-office": 0.5}
STEADY_NOISES = ("steady_hvac_hum", "machine")
PEAK = 0.5
rng = np.random.default_rng(0)


def between(low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def gain(level_db: float) -> float:
    return 10 ** (level_db / 20)


def noise_db(take: np.ndarray) -> float:
    return 20 * np.log10(take[: RATE // 2].std())


def ffmpeg(take: np.ndarray, name: str, **options: float) -> np.ndarray:
    return processing.ffmpeg_filter(take, name, options)


# The last two makes had no part in the design.
MAKES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "clean": lambda x: x,
    "AAC": lambda x: decode_bytes(encode(x, RATE, "aac", "mp4", 48_000), RATE, "mp4")[0],
    "alimiter": lambda x: ffmpeg(x, "alimiter", level_in=between(2, 16) / PEAK, limit=0.9, release=between(30, 400)),
    "acompressor": lambda x: ffmpeg(
        x, "acompressor", threshold=between(0.005, 0.06), ratio=between(2, 10), attack=5, release=between(50, 600)
    ),
    "compressor": lambda x: processing.compress(x, -between(26, 48), between(2, 8), between(5, 80)),
    "dynaudnorm": lambda x: ffmpeg(x, "dynaudnorm", f=round(between(30, 500)), g=5, m=between(4, 30)),
    "WebRTC": lambda x: suppressors.webrtc(x, int(rng.integers(1, 5)), controls_gain=False),
    "WebRTC with gain": lambda x: suppressors.webrtc(x, int(rng.integers(5)), controls_gain=True),
    "RNNoise": suppressors.rnnoise,
    "afftdn": lambda x: ffmpeg(x, "afftdn", nr=between(10, 30), nf=max(noise_db(x) + between(1, 15), -80)),
    "subtraction": lambda x: processing.subtract_noise(x, 512, 0.2, between(1, 3), 1, 1, -between(10, 30), (1, 1)),
    "gate": lambda x: processing.gate(x, noise_db(x) + between(6, 20), -between(12, 120), 5, between(10, 100), 20),
    "anlmdn": lambda x: ffmpeg(x, "anlmdn", s=max(gain(noise_db(x)) * between(1, 30), 1e-5)),
    "speechnorm": lambda x: ffmpeg(x, "speechnorm", e=between(3, 25), r=between(1e-4, 1e-2), f=between(1e-3, 1e-2)),
    "agate": lambda x: ffmpeg(
        x, "agate", threshold=gain(noise_db(x) + between(8, 22)), ratio=between(2, 8), release=between(40, 300)
    ),
}


def clap(length_s: float) -> np.ndarray:
    """Return a burst of a few milliseconds with its own tone and strength, and the pause after it."""
    times_s, tone_hz = np.arange(round(length_s * RATE)) / RATE, between(800, 2000)
    hands = scipy.signal.butter(1, [tone_hz / 2, tone_hz * 2], "bandpass", fs=RATE)
    burst = scipy.signal.lfilter(*hands, rng.standard_normal(len(times_s)) * np.exp(-times_s / between(0.001, 0.006)))
    return burst / np.linalg.norm(burst) * between(0.45, 1)


def record(sounds: list[np.ndarray], response: np.ndarray, hums: list[np.ndarray]) -> np.ndarray:
    """Play sounds in turn. White, dull or recorded noise lies 40 to 60 dB under the loudest 10 ms."""
    dry = np.concatenate([np.zeros(RATE), *sounds])
    heard = scipy.signal.fftconvolve(dry, response)[: len(dry)]
    white = rng.standard_normal(len(dry))
    noises = [white, scipy.signal.lfilter([1], [1, -0.9], white), np.resize(hums[rng.integers(len(hums))], len(dry))]
    noise, loudest = noises[rng.integers(3)], np.sqrt(np.convolve(heard**2, np.ones(160) / 160).max())
    heard += noise / noise.std() * loudest * gain(-between(40, 60))
    return (PEAK * heard / np.abs(heard).max()).astype(np.float32)


def score(take: np.ndarray, truth_s: float) -> list[float]:
    """Return a take's cell for each column of the table.

    They tell whether it gives an RT60, whether that is 25% off, whether the interval holds the truth, how far the
    interval reaches above the value, and the share of verdicts that are wrong.
    """
    take = np.round(take / max(np.abs(take).max(), 1) * 2**15) / 2**15
    found = roomacoustics.measure(take, RATE)
    if found.rt60_s is None:
        return [0, 0, np.nan, np.nan, 0]
    judgements = {limit_s: roomacoustics.judge(found, use) for use, limit_s in LIMITS_S.items()}
    wrong = [each.verdict == ("meets" if truth_s > limit_s else "fails") for limit_s, each in judgements.items()]
    interval = judgements[0.6].rt60_s
    assert interval
    is_off = abs(found.rt60_s / truth_s - 1) > 0.25
    is_held = interval.low <= truth_s <= interval.high
    return [1, is_off, is_held, interval.high / interval.value - 1, sum(wrong) / len(wrong)]


def print_row(title: str, scores: list[list[float]]) -> None:
    given, off, held, _, wrong = np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan)
    reach = np.median([row[3] for row in scores if row[0]] or np.nan)
    print(f"{title:18}", *(f"{share:11.1%}" for share in (given, off, held, reach, wrong)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True, help="a corpus folder")
    parser.add_argument("--split", choices=SPLITS, default="test")
    options = parser.parse_args()
    responses, noises, talks = (
        [entry for entry in read_entries(options.root, manifest) if entry.split == options.split]
        for manifest in (RESPONSES, NOISE, SPEECH)
    )
    hums = [read_recording(entry) for entry in noises if entry.row and entry.row["kind"] in STEADY_NOISES]
    rooms = [
        (each, rt60_s) for each in map(read_response, responses) if (rt60_s := roomacoustics.measure(each, RATE).rt60_s)
    ]

    def claps(rt60_s: float) -> list[np.ndarray]:
        return [clap(max(1.5, 1.2 * rt60_s) + rng.uniform(0, 0.8)) for _ in range(3)]

    def words(length_s: float) -> np.ndarray:
        talk = read_recording(talks[rng.integers(len(talks))])
        said = talk[rng.integers(len(talk) // 2) :][: round(length_s * RATE)]
        return np.pad(said / np.abs(said).max() * between(0.02, 0.2), (0, RATE))

    print(
        f"{len(rooms)} responses".ljust(18), *(f"{name:>11}" for name in ("given", "25% off", "held", "reach", "wrong"))
    )
    scores = {}
    for name, make in MAKES.items():
        scores[name] = [score(make(record(claps(rt60_s), room, hums)), rt60_s) for room, rt60_s in rooms]
        print_row(name, scores[name])
    print_row("all processed", [row for name in list(MAKES)[2:] for row in scores[name]])
    print_row(
        "words, then claps", [score(record([words(2), *claps(rt60_s)], room, hums), rt60_s) for room, rt60_s in rooms]
    )
    alone = [
        roomacoustics.measure(record([words(between(0.3, 3)) for _ in range(4)], room, hums), RATE) for room, _ in rooms
    ]
    print(f"Speech alone passed for claps in {sum(each.signal == 'claps' for each in alone)} of {len(rooms)}")


if __name__ == "__main__":
    main()
