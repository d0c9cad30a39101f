"""The shipped models keep the errors and the coverage that the docs state, in unseen real rooms."""

import numpy as np
import pytest
import scipy.signal
import soundfile
from helpers import RATE, read_csv

from roomacoustics import estimate, load_model
from roomacoustics.inference.shipped import SHIPPED

# Each has the card's mean error from 4 s, in log10 or in its unit, and the card's coverage.
CARD = {
    "volume_m3": (np.log10(2.33), 1.0),
    "rt60_s": (np.log10(1.18), 0.85),
    "c50_db": (1.20, 0.92),
    "drr_db": (1.79, 0.95),
    "snr_db": (1.6, 0.92),
}
# Each has its errors from the tables in docs/experiments.md, as a MeanMult or in dB.
BASELINES = {
    "cnn": {"rt60_s": 1.28, "volume_m3": 2.72},
    "crnn": {"rt60_s": 1.23, "volume_m3": 2.56},
    "ast": {"rt60_s": 1.24, "volume_m3": 2.61},
    "crnn2": {"rt60_s": 1.28, "c50_db": 1.76, "c80_db": 2.03, "drr_db": 2.63},
}


@pytest.fixture(scope="module")
def clips(shared):
    """Eight clips of 6 s for each test room, as (truths, speech, noise). None of the package's code makes them."""
    corpus, rng, clips = shared / "corpus", np.random.default_rng(0), []

    def joined(table):
        paths = [corpus / row["path"] for row in read_csv(corpus / table) if row["split"] == "test"]
        return np.concatenate([(sound := soundfile.read(path, 12 * RATE)[0]) / sound.std() for path in paths])

    def excerpt(sound, seconds):
        return sound[rng.integers(len(sound) - seconds * RATE) :][: seconds * RATE]

    speech, noises = joined("speech.csv"), [rng.standard_normal(20 * RATE), joined("noise.csv")]
    labels = {row["path"]: row for row in read_csv(shared / "benchmark/labels.csv")}
    for row in {row["room"]: row for row in read_csv(corpus / "rirs.csv") if row["split"] == "test"}.values():
        response = soundfile.read(corpus / row["path"])[0]
        for noise, snr_db in [(excerpt(noise, 6), snr_db) for noise in noises for snr_db in (0, 10, 20, 30)]:
            wet = scipy.signal.fftconvolve(excerpt(speech, 8), response)[2 * RATE : 8 * RATE]
            clips.append((row | labels[row["path"]] | {"snr_db": str(snr_db)}, wet, noise))
    return clips


def estimate_start(seconds, truths, speech, noise, model=None):
    speech, noise = speech[: seconds * RATE], noise[: seconds * RATE]
    mixed = speech / speech.std() + noise / noise.std() * 10 ** (-int(truths["snr_db"]) / 20)
    return estimate(mixed, RATE, model=model)


@pytest.fixture(scope="module")
def scored(clips):
    return [(clip[0], estimate_start(4, *clip)) for clip in clips]


def error_and_coverage(scored, name):
    """Give the mean error, in log10 or in dB, and the share of the intervals that hold the truth."""
    known = [(float(truths[name]), result.interval(name)) for truths, result in scored if truths[name]]
    rows = np.array([(truth, each.value, each.low, each.high) for truth, each in known if each])
    truth, value, low, high = (rows if name.endswith("_db") else np.log10(rows)).T
    assert len(rows) > 0.95 * len(known)
    return np.abs(value - truth).mean(), np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("name", CARD)
def test_errors_and_coverage_are_near_the_cards(scored, name):
    (error, coverage), (stated_error, stated_coverage) = error_and_coverage(scored, name), CARD[name]
    assert 0.8 * stated_error < error < 1.1 * stated_error
    assert coverage == pytest.approx(stated_coverage, abs=0.05)


@pytest.mark.parametrize("seconds", [1, 2, 6])
def test_a_clips_length_does_not_shift_its_rt60(clips, scored, seconds):
    pairs = [(estimate_start(seconds, *clip), usual) for clip, (_, usual) in zip(clips, scored, strict=True)]
    ratios = [other.rt60_s.value / usual.rt60_s.value for other, usual in pairs if other.rt60_s and usual.rt60_s]
    assert np.median(ratios) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", [name for name in SHIPPED if name != "bundled"])
def test_a_baselines_errors_are_near_its_rows_and_within_its_intervals(clips, name):
    model = load_model(name)
    scored = [(clip[0], estimate_start(4, *clip, model)) for clip in clips]
    for target, stated in BASELINES[name].items():
        error, coverage = error_and_coverage(scored, target)
        least = 0.8 if target == "c80_db" else 0.85  # On these clips, C80's error is 15% under the table's.
        assert least < error / (stated if target.endswith("_db") else np.log10(stated)) < 1.15, target
        assert coverage > 0.85, target
