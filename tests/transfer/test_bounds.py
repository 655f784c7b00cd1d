from itertools import product

import numpy as np
import pytest

from tvrepair import transfer
from tvrepair.errors import InputError


def test_theorem_4_1_is_attained_by_a_threshold():
    source, target, policy = [[0.5, 0.5], [0.6, 0.4]], [[0.3, 0.7], [0.7, 0.3]], [0, 1]
    variance = transfer.measure_shift(source, target, "variance")
    bound = transfer.covariate_shift_bound(transfer.group_rates(source, policy), variance)
    assert bound == pytest.approx(0.7 - 0.3)


def test_theorem_4_1_needs_the_sources_support():
    source, target, policy = np.array([[1.0, 0], [1, 0]]), np.array([[0.5, 0.5], [1, 0]]), [0, 1]
    rates = transfer.group_rates(source, policy)
    on_the_support = np.var(target[:, :1] / source[:, :1], axis=1)
    printed = np.sqrt(rates * (1 - rates) * on_the_support).sum()
    assert printed < transfer.disparity(transfer.group_rates(target, policy))
    variance = transfer.measure_shift(source, target, "variance")
    assert transfer.covariate_shift_bound(rates, variance) == np.inf


def test_corollary_4_2_needs_the_number_of_other_groups():
    source, target = np.full((3, 2), 0.5), np.array([[0.3, 0.7], [0.5, 0.5], [0.5, 0.5]])
    variance = transfer.measure_shift(source, target, "variance")  # each cell is its own class
    printed = np.sqrt(source * (1 - source) * variance[:, None]).sum()
    realized = transfer.disparity(target)
    assert printed == pytest.approx(realized / 2)
    assert transfer.covariate_shift_bound(source, variance, classes=True) == pytest.approx(realized)


@pytest.mark.parametrize("groups", [2, 3, 4, 6, 7, 9])
def test_theorem_4_3_finds_the_worst_corner(groups):
    lower, upper = np.sort(np.random.default_rng(groups).random((2, 12, groups)), axis=0)
    corners = np.array(list(product([False, True], repeat=groups)))[:, None]
    brute = transfer.disparity(np.where(corners, upper, lower), batch=True).max(axis=0)
    np.testing.assert_allclose(transfer.interval_bound(lower, upper), brute)


def test_theorem_4_3_includes_the_edge_of_the_budget():
    # With a strict inequality no target is within a budget of 0, so any interval would do.
    source, policy = [[[1, 1], [1, 3]], [[1, 3], [1, 1]]], [0, 1]
    exact = transfer.worst_case(source, policy, 0, constraint="equal_opportunity").disparity
    assert transfer.interval_bound([0.5, 0.5], [0.5, 0.5]) < exact
    intervals = transfer.rate_intervals(source, policy, 0, label=1)
    assert transfer.interval_bound(*intervals) == pytest.approx(exact) == 0.5


def test_theorem_5_1_bounds_the_slope_of_the_worst_case():
    random = np.random.default_rng(0)
    source, policy = random.random((3, 5, 2)), random.random((3, 5))
    fpr, tpr = transfer.group_rates(source, policy, constraint="equalized_odds").T

    def worst(budget):
        return transfer.worst_case(source, policy, budget, "label").disparity

    steps = np.array(
        [[worst(b + 0.01 * e) - worst(b) for e in np.eye(3)] for b in random.random((8, 3)) / 4]
    )
    slopes = transfer.label_shift_slopes(tpr, fpr)
    assert (steps / 0.01 <= slopes + 1e-9).all()
    assert np.isclose(steps / 0.01, slopes).any()


def test_theorem_5_2_is_attained_when_groups_move_apart():
    tpr, fpr = np.array([0.9, 0.7]), np.array([0.2, 0.1])
    moved = fpr + (tpr - fpr) * [0.6, 0.2]
    bound = transfer.label_shift_bound(tpr, fpr, [0.5, 0.4], [0.1, 0.2])
    assert bound == pytest.approx(moved[0] - moved[1])


def test_drift_restores_the_label_shift_bound():
    source = np.array([[[4, 1], [1, 4]]] * 2)
    target = np.array([[[1, 1], [4, 4]], [[4, 1], [1, 4]]])
    realized = transfer.disparity(transfer.group_rates(target, [0, 1]))
    known = [0.8, 0.8], [0.2, 0.2], 0.5, transfer.measure_shift(source, target, "label")
    assert transfer.label_shift_bound(*known) < realized
    drift = transfer.label_shift_drift(source, target)
    assert transfer.label_shift_bound(*known, drift=drift) == pytest.approx(realized)


@pytest.mark.parametrize(
    "bound",
    [
        lambda rates: transfer.covariate_shift_bound(rates, [0.1, 0.2]),
        lambda rates: transfer.tv_shift_bound(rates, 0.1),
        lambda rates: transfer.label_shift_bound(rates, rates / 3, [0.3, 0.6], 0.1),
        lambda rates: transfer.interval_bound(rates / 2, rates),
        lambda rates: transfer.lipschitz_bound(0.1, rates, [0.1, 0.2]),
        lambda rates: transfer.strategic_bound(0.2 + rates / 2, [0.1, 0.2]),
        lambda rates: transfer.replicator_bound(rates, rates / 3, 0.4, [[1, 2], [1, 3]]),
        lambda rates: transfer.geometric_bound(
            np.ones((2, 3, 2)), rates[..., None] ** [1, 2, 3], 0.1
        ),
    ],
)
def test_one_call_takes_a_grid_of_policies(bound):
    grid = np.random.default_rng(0).random((100, 100, 2))
    values = bound(grid)
    assert values.shape == (100, 100)
    for at in [(0, 0), (17, 62), (99, 3)]:
        assert values[at] == pytest.approx(bound(grid[at]))


def test_infinite_budgets_never_give_nan():
    assert transfer.covariate_shift_bound([0, 1], np.inf) == np.inf
    assert transfer.label_shift_bound([0.5, 0.2], [0.5, 0.2], 0.5, np.inf) == pytest.approx(0.3)
    assert transfer.tv_shift_bound([0.5, 0.5], np.inf) == 1
    assert transfer.lipschitz_bound(0.1, [np.inf, 1], [0, 0.2]) == pytest.approx(0.3)
    assert transfer.geometric_bound(np.ones((2, 3, 2)), [0, 1, 1], np.inf) == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: transfer.covariate_shift_bound([0.2, 0.3], -0.1), "`budget` must not be negative"),
        (lambda: transfer.covariate_shift_bound([0.2, 0.3], np.nan), "NaN"),
        (lambda: transfer.covariate_shift_bound([20, 30], 0.1), "percentages"),
        (lambda: transfer.covariate_shift_bound([0.2, 0.3], [0.1] * 3), "same two or more groups"),
        (lambda: transfer.label_shift_bound([1, 1], [0, 0], [0.5, -0.5], 0.1), "base_rates"),
        (lambda: transfer.tv_shift_bound(np.zeros((3, 2)), np.zeros((4, 2))), "broadcast"),
        (lambda: transfer.interval_bound([0.5, 0.5], [0.4, 0.6]), "above"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
