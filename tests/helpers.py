import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

RATE = 16_000
PROJECT = Path(__file__).parent.parent
SHARED = PROJECT.parent / "shared"
COMMAND = [sys.executable, "-m", "roomacoustics"]

# Flags that make any config finish in seconds.
SMALL = [
    *("--data.batch_size", "2", "--data.clips_per_epoch", "4"),
    *("--data.val_clips_per_room", "1", "--data.test_clips_per_room", "1"),
    *("--data.simulation.rooms", "6", "--data.simulation.held_out_rooms", "3"),
    *("--trainer.max_epochs", "1", "--trainer.accelerator", "cpu"),
]


def small_fit(corpus, *more):
    return ["fit", "--config", "quickstart.yaml", "--data.root", str(corpus), *SMALL, *map(str, more)]


def decaying_noise(rng, rt60_s, rate=RATE, length_in_rt60s=1.5):
    times_s = np.arange(int(length_in_rt60s * rt60_s * rate)) / rate
    return rng.standard_normal(len(times_s)) * 10 ** (-3 * times_s / rt60_s)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def replace_in(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def only(paths):
    (path,) = paths
    return path


def load(checkpoint):
    return torch.load(checkpoint, weights_only=True)


def run_process(command, folder, timeout_s=300, **environment):
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout_s,
    )
    assert done.returncode == 0, done.stderr
    return done
