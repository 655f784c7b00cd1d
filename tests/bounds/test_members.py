import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tvrepair.bounds.members import Members
from tvrepair.errors import InputError
from tvrepair.repair.parity import Parity


def members(groups, weights=None, people=None, parity=None, strata=None, labels=None):
    none = np.zeros(len(groups), np.intp)
    return Members.of(
        parity or Parity(),
        groups,
        none if strata is None else strata,
        none if labels is None else labels,
        np.ones(len(groups)) if weights is None else weights,
        np.arange(len(groups)) if people is None else people,
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 4), st.integers(1, 30))
def test_the_largest_gap_is_the_kolmogorov_smirnov_statistic(seed, count, distinct):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.arange(60) % count)
    scores = random.integers(distinct, size=60) + 0.0
    samples = [scores[groups == group] for group in range(count)]
    expected = max(stats.ks_2samp(a, b, method="asymp").statistic for a in samples for b in samples)
    assert members(groups).gap_limits(scores, 0.95)[0] == pytest.approx(expected)


def test_populations_follow_strata_labels_and_weights():
    random = np.random.default_rng(0)
    groups, strata, labels = random.integers(2, size=(3, 400))
    weights, values = random.random((2, 400))
    parity = Parity("equal_opportunity", 1, np.arange(2))
    found = members(groups, weights, None, parity, strata, labels)
    picks = [(strata == k) & (groups == g) & (labels == 1) for k in (0, 1) for g in (0, 1)]
    assert found.shares @ values == pytest.approx(
        [np.average(values, 0, weights * p) for p in picks]
    )
    assert found.families == [slice(0, 2), slice(2, 4)]


def test_groups_that_share_no_stratum_are_refused():
    groups = np.arange(10) % 2
    with pytest.raises(InputError, match="No two groups"):
        members(groups, parity=Parity(strata=np.arange(2)), strata=groups)


@pytest.mark.parametrize("case", ["plain", "many", "weights", "people", "probabilities"])
def test_the_bound_covers_the_true_gap(case):
    """Group 0's scores are one standard deviation above the others'."""
    random, true_gap, rows, missed = np.random.default_rng(0), 2 * stats.norm.cdf(0.5) - 1, 600, 0
    for _ in range(150):
        chances = random.beta(0.4, 0.4, rows)
        groups = (
            random.integers(6, size=rows) if case == "many" else 1 * (random.random(rows) < chances)
        )
        people = np.arange(rows) // 10 if case == "people" else np.arange(rows)
        groups = groups[people]
        scores = random.normal(size=rows)[people] + (groups == 0)
        known = np.column_stack([1 - chances, chances]) if case == "probabilities" else groups
        weights = random.lognormal(size=rows) if case == "weights" else None
        gap, _, bound = members(known, weights, people).gap_limits(scores, 0.8)
        missed += bound < true_gap
        assert gap < bound < gap + 0.35
    assert missed <= 0.2 * 150


def test_equal_groups_are_seldom_called_unequal():
    random, groups = np.random.default_rng(1), members(np.arange(1000) % 5)
    assert np.mean([groups.gap_limits(random.random(1000), 0.9)[1] > 0 for _ in range(200)]) <= 0.1
