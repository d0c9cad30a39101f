"""Print the tables of a model's card. Each row is one run of `roomacoustics test`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import roomacoustics
from benchmarks.accuracy import RATE_HZ
from roomacoustics.data.effects.suppressors import missing_install
from roomacoustics.data.sources import corpus_sources
from roomacoustics.reports.markup import Table, as_markdown, format_number
from roomacoustics.support.console import say
from roomacoustics.support.threads import count_cores, in_threads
from roomacoustics.targets import C50, DRR, RT60, SNR, TARGETS, VOLUME, Target

COLUMNS = (VOLUME, RT60, C50, DRR, SNR)
PIECE_S = 6
PLAIN = "Speech, 4 s"
# Each row has its `--data.*` settings, beside those that `score` always gives.
ROWS: dict[str, dict[str, Any]] = {
    PLAIN: {"clips_per_room": 32},
    **{f"{seconds} s": {"clip_s": seconds} for seconds in (1, 10, 30)},
    **{f"{snr_db} dB SNR": {"snrs_db": [snr_db]} for snr_db in (0, 30)},
    "Everyday rooms, 30 s": {"scored_condition": "everyday", "clip_s": 30},
    "4 s of talk in 20 s": {"scored_condition": "pauses", "clip_s": 20},
    "A distinct echo": {"scored_condition": "echo"},
    "A close microphone": {"scored_condition": "close"},
    "Music": {"scored_sound": "music"},
    "Telephone band": {"scored_condition": "telephone"},
    "Clipped 12 dB under the peak": {"scored_condition": "clipped"},
    "AAC, 32 kbit/s": {"scored_condition": "aac"},
    "Opus, 12 kbit/s": {"scored_condition": "opus"},
    "Spectral subtraction": {"scored_condition": "denoised"},
    "A gate": {"scored_condition": "gated"},
    "A compressor": {"scored_condition": "compressed"},
    "WebRTC": {"scored_condition": "webrtc"},
    "RNNoise": {"scored_condition": "rnnoise", "clips_per_room": 2},
    "NSNet2": {"scored_condition": "nsnet2", "clips_per_room": 2},
    "DTLN": {"scored_condition": "dtln", "clips_per_room": 2},
}


def score(options: argparse.Namespace, row: str) -> dict[str, Any]:
    """Return the metrics.json of one row."""
    settings = {"noises": ["white", "recorded"], "scored_lengths_s": [], "clips_per_room": 8} | ROWS[row]
    settings[f"{options.split}_clips_per_room"] = settings.pop("clips_per_room")
    with tempfile.TemporaryDirectory() as runs:
        command = [sys.executable, "-m", "roomacoustics", "test" if options.split == "test" else "validate", "--json"]
        command += [f"--ckpt_path={options.model}", f"--data.root={options.root}", "--wandb.mode=disabled"]
        command += [f"--trainer.default_root_dir={runs}", *(f"--data.{key}={each}" for key, each in settings.items())]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    if done.returncode:
        sys.exit(done.stderr.splitlines()[-1])
    say(f"Scored: {row}")
    return json.loads(done.stdout)


def error_of(scores: dict[str, Any], target: Target) -> Any:
    return scores["mean_mult" if target.is_logarithmic else "mae"]


def share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.0%}"


def by_target(metrics: dict[str, Any]) -> Table:
    rows = []
    for target in TARGETS.values():
        if scores := metrics.get(target.name):
            interval = " to ".join(map(format_number, error_of(scores["ci95"], target) or [None]))
            errors = [format_number(error_of(each, target)) for each in (scores, scores["constant"])]
            about_intervals = [share(scores.get("coverage")), format_number(scores.get("interval_width"))]
            rows.append([target.title, str(scores["rooms"]), errors[0], interval, errors[1], *about_intervals])
    return Table(PLAIN, ["", "Rooms", "Error", "95% interval", "Constant guess", "Covered", "Width"], rows)


def by_condition(scored: dict[str, dict[str, Any]]) -> Table:
    def cell(scores: dict[str, Any] | None, target: Target) -> str:
        return f"{format_number(error_of(scores, target))} ({share(scores.get('coverage'))})" if scores else ""

    rows = []
    for name, metrics in scored.items():
        rt60 = metrics.get(RT60.name) or {}
        about_rt60 = [share(rt60.get("answered")), format_number(10 ** rt60["bias"] if rt60 else None)]
        rows.append([name, *(cell(metrics.get(target.name), target) for target in COLUMNS), *about_rt60])
    return Table("By condition", ["", *(target.title for target in COLUMNS), "Given an RT60", "Its bias"], rows)


def refusals(options: argparse.Namespace) -> Table:
    """Count the pieces of dry speech, and of noise, that are wrongly given a volume or an RT60."""

    def pieces(recordings: list[Any]) -> Iterator[np.ndarray]:
        for samples in (each.samples() for each in recordings):
            yield from np.split(samples, range(PIECE_S * RATE_HZ, len(samples), PIECE_S * RATE_HZ))[:-1] or [samples]

    sources, rows = corpus_sources(options.root, [options.split])[options.split], []
    dry = [recording for speaker in sources.dry_speakers for recording in sources.speakers[speaker]]
    for name, recordings in {"Dry speech": dry, "Noise": sources.noises}.items():
        results = list(roomacoustics.estimate_many(pieces(recordings), RATE_HZ, model=options.model))
        rows.append([name, str(len(results)), str(sum(bool(each.volume_m3 or each.rt60_s) for each in results))])
    return Table("Without a room", ["", "Pieces", "Given a room"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True, help="a corpus folder")
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--split", choices=["val", "test"], default="val")
    parser.add_argument("--only", default="", help="the rows whose name has this text")
    options = parser.parse_args()
    names = []
    for name in (name for name in ROWS if options.only in name):
        if command := missing_install(ROWS[name].get("scored_condition", "")):
            say(f"{name} is left out; it needs {command}")
        else:
            names.append(name)
    scored = dict(zip(names, in_threads(lambda name, _: score(options, name), names, count_cores()), strict=True))
    first = [by_target(scored[PLAIN])] if PLAIN in scored else []
    print(as_markdown([*first, by_condition(scored), refusals(options)]))


if __name__ == "__main__":
    main()
