import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ot.lp import barycenter

from tvrepair import tv_barycenter
from tvrepair.errors import InputError


@given(seed=st.integers(0, 10**6), groups=st.integers(1, 6), cells=st.integers(2, 7))
def test_matches_the_wasserstein_barycenter_of_the_zero_one_cost(seed, groups, cells):
    rng = np.random.default_rng(seed)
    counts = rng.integers(3, size=(groups, cells)) + np.eye(1, cells)
    distributions = counts / counts.sum(axis=1, keepdims=True)
    weights = rng.integers(1, 4, groups)
    ours = tv_barycenter(counts, weights)
    theirs = barycenter(distributions.T, 1 - np.eye(cells), weights / weights.sum())
    assert ours.min() >= 0
    assert ours.sum() == pytest.approx(1, abs=1e-13)
    costs = [weights @ np.abs(distributions - centre).sum(axis=1) for centre in (ours, theirs)]
    assert costs[0] == pytest.approx(costs[1], abs=1e-6)


def test_ties_are_filled_in_proportion():
    assert tv_barycenter([[3, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]) == pytest.approx(
        [1 / 4, 1 / 12, 1 / 3, 1 / 3]
    )
    # 0.1 + 0.2 is not 0.3 in floating point, but it is a tie.
    assert tv_barycenter([[1, 0], [1, 0], [0, 1]], [0.1, 0.2, 0.3]) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("cells", [5, 50_000])
def test_a_majority_is_matched_exactly(cells):
    counts = np.random.default_rng(0).random((4, cells))
    assert np.array_equal(tv_barycenter(counts, [1, 4, 1, 1]), counts[1] / counts[1].sum())


@pytest.mark.parametrize(
    ("distributions", "weights"),
    [([1, 2], "equal"), (np.ones((2, 2, 2)), "equal"), ([[1, -1]], "equal"), ([[1, 1]], [1, 1])],
)
def test_bad_input(distributions, weights):
    with pytest.raises(InputError):
        tv_barycenter(distributions, weights)
