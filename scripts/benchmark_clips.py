"""Count the clips mixed and featurised per core-second, against SciPy's convolution and the `gammatone` package."""

import numpy as np
import scipy.signal
import torch
from gammatone.fftweight import fft_gtgram
from measuring import core_seconds, parser_for, report
from threadpoolctl import threadpool_limits

from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.mixing import mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.features.gammatone import Gammatone
from roomacoustics.memory import keep_freed_memory

BATCH_SIZE = 16


def baseline_features(speech: np.ndarray, response: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Mix and featurise one clip with SciPy and `gammatone`.

    This baseline neither cuts the audio nor computes the phase rows, both of which the product's time includes.
    """
    wet = scipy.signal.fftconvolve(speech, response)[: len(noise)]
    clip = wet / wet.std() + noise / noise.std() * 10 ** (-snr_db / 20)
    return np.log(fft_gtgram(clip, SAMPLE_RATE_HZ, window_time=0.004, hop_time=0.002, channels=20, f_min=50) + 1e-7)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--clips", type=int, default=96)
    arguments = parser.parse_args()
    data = RoomDataModule(arguments.root, seed=0)
    data.setup("fit")
    dataset, front_end, numbers = data.datasets["train"], Gammatone(), range(arguments.clips)
    cut = dataset.batch(numbers)
    responses = [dataset.planner[number].response.stored.samples() for number in numbers]
    clips = list(zip(cut.speech.numpy(), responses, cut.noise.numpy(), cut.snr_db.tolist(), strict=True))

    def baseline() -> None:
        for clip in clips:
            baseline_features(*clip)

    def product() -> None:
        for start in numbers[::BATCH_SIZE]:
            front_end(mix(dataset.batch(numbers[start : start + BATCH_SIZE])).audio)

    keep_freed_memory()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        seconds = core_seconds({"baseline": baseline, "product": product}, rounds=7)
    rates = {f"{name}_clips_per_core_s": arguments.clips / value for name, value in seconds.items()}
    report({**rates, "ratio": seconds["baseline"] / seconds["product"]}, arguments.json)


if __name__ == "__main__":
    main()
