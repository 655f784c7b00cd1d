import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from tvrepair.bounds.selection import auc, cutoff_gap, impact_intervals, lowest_selected, top_share

SCORES = st.lists(st.integers(0, 8), min_size=4, max_size=40).filter(lambda own: len(set(own)) > 1)
quick = settings(max_examples=40, derandomize=True, deadline=None)


@quick
@given(SCORES)
def test_the_gap_and_the_auc_match_scipy_and_scikit_learn(scores):
    ranks, side = np.unique(scores, return_inverse=True)[1], np.arange(len(scores)) % 2
    expected = ks_2samp(ranks[side == 0], ranks[side == 1], method="asymp").statistic
    assert cutoff_gap(ranks, side, np.ones(len(side))) == pytest.approx(expected)
    assert auc(ranks, side, 1 - side) == pytest.approx(roc_auc_score(side, scores))


@quick
@given(SCORES, st.floats(0.01, 0.99))
def test_a_cut_is_above_the_median_or_the_nearest_to_the_rate(scores, rate):
    scores = np.array(scores)
    values, mass = np.unique(scores, return_counts=True)
    if (above := scores > np.median(scores)).any():
        assert ((scores >= values[lowest_selected(mass, None)]) == above).all()
    misses = [abs((scores >= value).mean() - rate) for value in values]
    assert misses[lowest_selected(mass, rate)] == pytest.approx(min(misses[1:]))
    policy = top_share(scores, np.ones(len(scores)), rate)
    assert policy.mean() == pytest.approx(rate)
    assert (np.diff(policy[np.argsort(scores)]) >= 0).all()


@pytest.mark.parametrize(
    ("rates", "sizes"),
    [([0.5, 0.4], [200, 100]), ([0.3] * 6, [50] * 6), ([0.05, 0.02, 0.5], [30, 500, 10])],
)
def test_intervals_cover_the_true_impact_ratios(rates, sizes):
    random, truth = np.random.default_rng(0), np.divide(rates, max(rates))
    covered = []
    for seen in random.binomial(sizes, rates, (400, len(rates))) / sizes:
        low, high = impact_intervals(seen, np.array(sizes, float), 0.9)
        covered.append((low <= truth) & (truth <= high))
    assert np.mean(covered, axis=0).min() >= 0.9


def test_on_many_rows_an_interval_is_that_of_the_logarithm_of_a_ratio():
    low, high = impact_intervals(np.array([0.2, 0.4]), np.array([1e5, 1e5]), 0.95)
    spread = 1.96 * np.sqrt(0.8 / 2e4 + 0.6 / 4e4)
    assert (low[0], high[0]) == pytest.approx(0.5 * np.exp([-spread, spread]), abs=1e-4)
