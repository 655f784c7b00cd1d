from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair import bounds
from tvrepair.errors import InputError

COUNTS = np.array([[5, 3, 2, 0], [2, 2, 3, 3], [4, 2, 2, 2]])


def test_the_bounds_are_the_best_of_all_decisions_and_the_worst_policy_attains_them():
    shares = COUNTS / 10
    most = max(np.ptp(shares @ decisions) for decisions in product([0, 1], repeat=4))
    rates = bounds.cell_rates(COUNTS, bounds.worst_policy(COUNTS))
    assert most == pytest.approx(0.4)
    assert bounds.disparate_impact_bound(COUNTS) == pytest.approx(most)
    assert bounds.disparate_impact(rates) == pytest.approx(most)
    assert bounds.adversary_accuracy(rates) == pytest.approx((0.8 + 0.6) / 2)
    assert bounds.adversary_bound(most) == pytest.approx(0.7)
    assert bounds.four_fifths_ratio(rates) == pytest.approx(0.4 / 0.8)
    assert bounds.four_fifths_bound(most, 0.8) == pytest.approx(0.5)


@given(st.integers(0, 10_000), st.integers(2, 5), st.integers(1, 8))
def test_no_model_exceeds_a_bound(seed, groups, cells):
    rng = np.random.default_rng(seed)
    counts = rng.gamma(1, size=(groups, cells))
    tv = bounds.disparate_impact_bound(counts)
    accepted = bounds.cell_rates(counts, rng.beta(0.2, 0.2, cells))
    classified = bounds.cell_rates(counts, rng.dirichlet(np.full(4, 0.2), cells).clip(0, 1))
    for rates in (accepted, classified):
        assert bounds.disparate_impact(rates) <= tv + 1e-12
        assert bounds.adversary_accuracy(rates) <= bounds.adversary_bound(tv) + 1e-12
    assert bounds.four_fifths_ratio(accepted) >= bounds.four_fifths_bound(tv, accepted.max()) - 1e-9


@pytest.mark.parametrize("policy", [np.array([1, 0, 0.5, 1]), np.eye(3)[[0, 1, 2, 0]]])
def test_rows_with_weights_give_the_rates_of_their_histogram(policy):
    groups, cells = np.indices(COUNTS.shape).reshape(2, -1)
    weighted = bounds.row_rates(policy[cells], groups, COUNTS.ravel())
    repeated = bounds.row_rates(
        *(a.repeat(COUNTS.ravel(), axis=0) for a in (policy[cells], groups))
    )
    np.testing.assert_allclose(weighted, COUNTS @ policy / 10)
    np.testing.assert_allclose(repeated, weighted)


def test_a_group_with_no_rows_is_left_out():
    rates = bounds.row_rates([1, 0, 1], [0, 2, 2])
    assert np.isnan(rates[1]) and bounds.disparate_impact(rates) == 0.5


def test_nobody_accepted():
    assert bounds.four_fifths_ratio([0, 0]) == 1
    assert bounds.four_fifths_bound([0, 0.1, 0.5], [0, 0, 0.2]).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "call",
    [
        lambda: bounds.cell_rates(COUNTS, [0, 1]),
        lambda: bounds.cell_rates(COUNTS, [0, 1, 2, 0]),
        lambda: bounds.row_rates([1, np.nan], [0, 1]),
        lambda: bounds.row_rates([1, 0], [0]),
        lambda: bounds.row_rates([1, 0], ["f", "m"]),
        lambda: bounds.row_rates([1, 0], [0, 1], [1, -1]),
        lambda: bounds.four_fifths_ratio(np.eye(2)),
        lambda: bounds.adversary_bound(1.5),
    ],
)
def test_bad_input(call):
    with pytest.raises(InputError):
        call()
