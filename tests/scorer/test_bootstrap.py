import numpy as np
import polars as pl
import pytest
from scipy import stats

from caloarena.scorer.bootstrap import interval, mean_over_events, replicates


def covers(statistics, truth):
    low, high = interval(replicates(statistics, "v"))
    return low <= truth <= high


def test_intervals_cover_the_true_mean_about_95_percent_of_the_time():
    rng = np.random.default_rng(0)
    # Skewed, as per-event V-scores are. Over 600 trials the share has a standard deviation of 0.009.
    covered = [covers(pl.DataFrame({"v": rng.beta(9, 1, 201)}), 0.9) for _ in range(600)]
    assert 0.925 < np.mean(covered) < 0.975


def test_stratified_intervals_cover_too():
    rng = np.random.default_rng(1)
    group, stratum = np.repeat([0, 1], [100, 300]), np.tile([0, 1], 200)
    means = 1 + 10 * group + 4 * stratum
    frames = (pl.DataFrame({"group": group, "stratum": stratum, "v": rng.normal(means)}) for _ in range(400))
    assert 0.92 < np.mean([covers(frame, 8) for frame in frames]) < 0.98


def test_the_interval_agrees_with_scipy():
    values = np.random.default_rng(2).exponential(size=300)
    theirs = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert interval(replicates(pl.DataFrame({"v": values}), "v", resamples=10_000)) == pytest.approx(theirs, abs=0.01)


def test_replicates_of_two_submissions_are_paired():
    a, b = np.random.default_rng(3).random((2, 51))
    frame = pl.DataFrame({"a": a, "b": b, "difference": a - b})
    assert replicates(frame, "a") - replicates(frame, "b") == pytest.approx(replicates(frame, "difference"))


def test_groups_weigh_the_same_and_nulls_are_left_out():
    frame = pl.DataFrame({"group": ["a", "b", "b", "b"], "v": [1.0, 3.0, 3.0, None]})
    assert mean_over_events(frame, "v") == 2
    assert replicates(frame, "v") == pytest.approx(2)


def test_replicates_do_not_depend_on_how_the_work_is_shared():
    frame = pl.DataFrame({"v": np.arange(9.0)})
    assert replicates(frame, "v", resamples=5).tolist() == replicates(frame, "v")[:5].tolist()
