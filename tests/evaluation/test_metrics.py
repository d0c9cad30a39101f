import numpy as np
import pytest
import torch

from roomacoustics.evaluation.scores import score, score_with_intervals
from roomacoustics.training.metrics import EstimateCollector


def test_scores_match_hand_worked_values():
    scores = score(np.array([100, 100, 100, 7.0]), np.array([10, 100, 10_000, np.nan]))
    expected = {"mse": 5 / 3, "mae": 1, "mean_mult": 10, "mean_abs_error": 3330, "median_abs_error": 90}
    expected |= {"rmse": ((90**2 + 9900**2) / 3) ** 0.5, "mape": (900 + 99) / 3}
    expected |= {"bias": -1 / 3, "bias_in_unit": -3270, "mse_in_unit": (90**2 + 9900**2) / 3}
    assert scores == pytest.approx({**expected, "pearson": None, "pearson_in_unit": None})
    # The logarithms are (1, 3, 2) against (1, 2, 3).
    assert score(np.array([10, 1000, 100.0]), np.array([10, 100, 1000.0]))["pearson"] == pytest.approx(0.5)


def test_intervals_resample_rooms_so_more_clips_do_not_narrow_them():
    rng = np.random.default_rng(0)
    labels = 10 ** rng.uniform(1, 4, 12)
    estimates, rooms = labels * 10 ** rng.normal(0, 0.4, 12), list("abcdefghijkl")
    few = score_with_intervals(estimates, labels, rooms)
    many = score_with_intervals(np.tile(estimates, 30), np.tile(labels, 30), rooms * 30)
    assert (many["rooms"], many["clips"]) == (12, 360)
    assert many["ci95"]["mae"] == pytest.approx(few["ci95"]["mae"])
    standard_error = np.abs(np.log10(estimates / labels)).std() / np.sqrt(12)
    assert np.ptp(few["ci95"]["mae"]) == pytest.approx(2 * 1.96 * standard_error, rel=0.15)


def test_intervals_over_rooms_folds_and_seeds_are_those_of_release_0_4_0():
    rng, clips = np.random.default_rng(0), np.arange(36)
    labels = np.repeat(10 ** rng.uniform(1, 4, 12), 3)
    estimates = labels * 10 ** rng.normal(0, 0.4, (3, 36))
    intervals = score_with_intervals(estimates, labels, [f"r{n}" for n in clips // 3], folds=clips // 12)["ci95"]
    assert intervals["mean_mult"] == pytest.approx([1.826787123, 2.457540646])
    assert intervals["median_abs_error"] == pytest.approx([31.58439470, 1285.942858])


def test_the_constant_guess_is_the_median_label():
    constant = score_with_intervals(np.ones(3), np.array([10, 100, 10_000.0]), ["a", "b", "c"])["constant"]
    assert (constant["value"], constant["mean_mult"]) == pytest.approx((100, 10))


def test_too_few_rooms_give_no_interval_and_no_labels_no_score():
    assert score_with_intervals(np.ones(2), np.array([2.0, 3]), ["a", "b"])["ci95"]["mae"] is None
    assert score_with_intervals(np.ones(2), np.full(2, np.nan), ["a", "b"]) is None


def test_the_collector_sorts_clips_and_counts_each_once():
    collector = EstimateCollector()
    for numbers in ([2, 0], [1, 0]):
        column = torch.tensor(numbers)[:, None].float()
        collector.update(torch.tensor(numbers), 10 + column, 20 + column)
    assert [values.ravel().tolist() for values in collector.compute()] == [
        [0, 1, 2],
        [10, 11, 12],
        [20, 21, 22],
    ]
