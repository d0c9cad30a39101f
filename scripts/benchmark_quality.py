"""Time the quality model beside visqol-python, on the same pairs and one core, once both are loaded.

Then attack those pairs, and see whether ViSQOL itself rises too.
"""

import argparse
import os
import statistics
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import torch
from visqol.numba_accel import has_numba

from roomacoustics.audio import Recording, decode
from roomacoustics.memory import keep_freed_memory
from roomacoustics.studies.quality.assessment import assess, assess_recordings
from roomacoustics.studies.quality.attack import Attack
from roomacoustics.studies.quality.labelling import visqol_mos
from roomacoustics.studies.quality.manifest import read_pairs
from roomacoustics.studies.quality.network import load_quality_model
from roomacoustics.studies.quality.signals import Reader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True, help="a folder that `roomacoustics data pairs` wrote")
    parser.add_argument("--pairs", type=int, default=10)
    options = parser.parse_args()
    keep_freed_memory()
    network, pairs = load_quality_model(), [pair for pair in read_pairs(options.root) if pair.degraded.split == "val"]
    jobs = {
        f"visqol-python {'with' if has_numba() else 'without'} numba": lambda _, signals: visqol_mos(*signals),
        "roomacoustics, aligning too": lambda paths, signals: assess(network, *(Reader("", [s].copy) for s in signals)),
        "roomacoustics, decoding and aligning too": lambda paths, _: assess_recordings(network, *map(Recording, paths)),
    }
    times_s: dict[str, list[float]] = {name: [] for name in jobs}
    rises, attack = [], Attack()
    for pair in pairs[:: max(len(pairs) // (options.pairs + 1), 1)][: options.pairs + 1]:
        paths = (pair.reference.path, pair.degraded.path)
        signals = [decode(path, 9).channels.mean(0) for path in paths]
        for name, job in jobs.items():
            started_s = time.process_time()
            job(paths, signals)
            times_s[name].append(time.process_time() - started_s)
        reference, degraded = (torch.from_numpy(signal)[None] for signal in signals)
        attacked = attack.apply(network, network.front_end(reference), degraded, attack.scored_steps)
        own_rise = float(network(reference, attacked) - network(reference, degraded))
        rises.append((own_rise, visqol_mos(signals[0], attacked[0].numpy()) - pair.mos))
    # The first pair is left out, because it only warms up.
    medians_s = {name: statistics.median(own[1:]) for name, own in times_s.items()}
    for name, median_s in medians_s.items():
        print(f"{name}: {1000 * median_s:.1f} ms a pair, {next(iter(medians_s.values())) / median_s:.0f}x")
    own, theirs = map(statistics.fmean, zip(*rises, strict=True))
    print(f"Mean rise of {len(rises)} attacked pairs: {own:.3f} by the model, {theirs:.3f} by ViSQOL")


if __name__ == "__main__":
    main()
