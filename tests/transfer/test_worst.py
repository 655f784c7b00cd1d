from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair import transfer
from tvrepair.errors import InputError, LimitError

SHIFTS = ["tv", "variance", "norm", "label"]
ONE_RATE = ["demographic_parity", "equal_opportunity"]


def problem(seed, groups, cells, shift):
    """A source, a policy with ties and certainties, and a target that is a shift of that kind."""
    random = np.random.default_rng(seed)
    source = random.random((groups, cells, 2)) ** 3 + 1e-6
    if shift != "norm":
        source[:, 1:] *= random.random((groups, cells - 1, 1)) > 0.2
    policy = random.random((groups, cells)).round(random.integers(0, 3))
    shape = (groups, 1, 2) if shift == "label" else (groups, cells, 1)
    return source, policy, source * np.exp(random.normal(size=shape) * random.random() * 3)


def realized(counts, policy, constraint="demographic_parity"):
    return transfer.disparity(transfer.group_rates(counts, policy, constraint=constraint))


def closed_form(source, policy, budget, shift, constraint):
    rates = transfer.group_rates(source, policy, constraint=constraint)
    if constraint == "equal_opportunity":
        if shift == "norm":
            return transfer.geometric_bound(source, policy, budget)
        if shift == "label":
            return transfer.disparity(rates)
        return transfer.largest_disparity(len(source))
    if shift == "label":
        fpr, tpr = transfer.group_rates(source, policy, constraint="equalized_odds").T
        base = source[..., 1].sum(axis=1) / source.sum(axis=(1, 2))
        return transfer.label_shift_bound(tpr, fpr, base, budget)
    if shift == "norm":  # Cauchy and Schwarz turn the norm into a total variation
        budget = budget * np.sqrt((source.sum(axis=2) / source[..., 1]).sum(axis=1)) / 2
    bound = transfer.covariate_shift_bound if shift == "variance" else transfer.tv_shift_bound
    return bound(rates, budget)


@pytest.mark.parametrize("constraint", ONE_RATE)
@pytest.mark.parametrize("shift", SHIFTS)
@given(seed=st.integers(0, 10**6), groups=st.integers(2, 8), cells=st.integers(1, 30))
def test_realized_is_below_exact_is_below_bound(shift, constraint, seed, groups, cells):
    source, policy, target = problem(seed, groups, cells, shift)
    budget = transfer.measure_shift(source, target, shift)
    worst = transfer.worst_case(source, policy, budget, shift, constraint=constraint)
    assert realized(target, policy, constraint) <= worst.disparity + 1e-9
    assert worst.disparity <= closed_form(source, policy, budget, shift, constraint) + 1e-9

    assert worst.target.min() >= 0
    np.testing.assert_allclose(worst.target.sum(axis=(1, 2)), 1, atol=1e-9)
    assert (transfer.measure_shift(source, worst.target, shift) <= budget * (1 + 1e-9) + 1e-9).all()
    assert realized(worst.target, policy, constraint) == pytest.approx(worst.disparity, abs=1e-6)


def convex_model(source, score, budget, shift, conditional):
    """One group's highest rate. Scaling the target makes a ratio linear (Charnes, Cooper)."""
    cells = source.sum(axis=1) / source.sum()
    chances = source[:, 1] / source.sum(axis=1)
    target, scale = cp.Variable(len(cells), nonneg=True), cp.Variable(nonneg=True)
    change = target - scale * cells
    within = {
        "tv": cp.norm1(change) / 2 <= scale * budget,
        "variance": cp.norm(change / np.sqrt(cells)) <= scale * np.sqrt(budget),
        "norm": cp.norm(cp.multiply(np.sqrt(chances), change)) <= scale * budget,
    }[shift]
    weights = chances if conditional else np.ones(len(cells))
    constraints = [within, cp.sum(target) == scale, weights @ target == 1]
    return cp.Problem(cp.Maximize((weights * score) @ target), constraints).solve(cp.CLARABEL)


@pytest.mark.parametrize("label", [None, 1])
@pytest.mark.parametrize("shift", ["tv", "variance", "norm"])
@pytest.mark.parametrize("budget", [0.02, 0.3, 4])
def test_intervals_match_a_convex_solver(shift, label, budget):
    random = np.random.default_rng(1)
    source, policy = random.random((2, 25, 2)) ** 2 + 0.001, random.random((2, 25))
    lower, upper = transfer.rate_intervals(source, policy, budget, shift, label=label)
    lowest = -convex_model(source[0], -policy[0], budget, shift, label)
    highest = convex_model(source[1], policy[1], budget, shift, label)
    assert (lower[0], upper[1]) == pytest.approx((lowest, highest), abs=1e-6)


def test_label_shift_with_three_labels_matches_a_search():
    random = np.random.default_rng(0)
    classes, policy = random.dirichlet(np.ones(6), (2, 3)), random.random((2, 6))
    base = np.array([0.05, 0.35, 0.6])
    steps = np.array(
        [s for s in product(np.linspace(-0.1, 0.1, 5), repeat=3) if abs(sum(s)) < 1e-9]
    )
    bases = (base + steps)[(base + steps).min(axis=1) > -1e-9]
    first, second = np.einsum("by,gyc,gc->gb", bases, classes, policy)
    worst = transfer.worst_case(classes.swapaxes(1, 2) * base, policy, 0.1, "label")
    assert worst.disparity == pytest.approx(np.abs(first[:, None] - second).max())


@pytest.mark.parametrize("shift", SHIFTS)
@given(seed=st.integers(0, 10**6), groups=st.integers(2, 3), classes=st.integers(2, 3))
def test_many_classes(shift, seed, groups, classes):
    source, _, target = problem(seed, groups, 6, shift)
    policy = np.random.default_rng(seed).dirichlet(np.full(classes, 0.3), (groups, 6))
    budget = transfer.measure_shift(source, target, shift)
    worst = transfer.worst_case(source, policy, budget, shift)
    each = np.moveaxis(policy, 2, 0)

    def rates(counts):
        return transfer.group_rates(counts, each).T

    assert transfer.disparity(rates(target)) <= worst.disparity + 1e-9
    assert transfer.disparity(rates(worst.target)) == pytest.approx(worst.disparity, abs=1e-6)
    assert (transfer.measure_shift(source, worst.target, shift) <= budget * (1 + 1e-9) + 1e-9).all()
    apart = transfer.interval_bound(*transfer.rate_intervals(source, each, budget, shift)).sum()
    assert worst.disparity <= apart + 1e-9
    if classes == 2:
        assert worst.disparity == pytest.approx(apart)
    if shift == "variance":
        assert apart <= transfer.covariate_shift_bound(rates(source), budget, classes=True) + 1e-9


@pytest.mark.parametrize("shift", ["tv", "variance", "norm"])
@given(seed=st.integers(0, 10**6))
def test_equalized_odds_is_below_the_sum_over_labels(shift, seed):
    source, policy, target = problem(seed, 3, 8, shift)
    budget = transfer.measure_shift(source, target, shift)
    intervals = [transfer.rate_intervals(source, policy, budget, shift, label=y) for y in (0, 1)]
    bound = sum(transfer.interval_bound(*each) for each in intervals)
    assert realized(target, policy, "equalized_odds") <= bound + 1e-9


def test_label_shift_leaves_equalized_odds_alone():
    source, policy, target = problem(0, 3, 8, "label")
    worst = transfer.worst_case(source, policy, 0.3, "label", constraint="equalized_odds")
    assert worst.disparity == pytest.approx(realized(target, policy, "equalized_odds"))


@pytest.mark.parametrize("shift", SHIFTS)
def test_lemma_2_7(shift):
    source, policy, _ = problem(3, 4, 9, shift)
    worst = transfer.worst_case(source, policy, 0, shift)
    assert worst.disparity == pytest.approx(realized(source, policy))
    np.testing.assert_allclose(worst.target, source / source.sum(axis=(1, 2), keepdims=True))


def test_only_an_infinite_variance_reaches_new_cells():
    source, policy = [[1, 1, 0], [1, 1, 0]], [0, 0.5, 1]
    assert transfer.worst_case(source, policy, 1e9, "variance").disparity == pytest.approx(0.5)
    assert transfer.worst_case(source, policy, np.inf, "variance").disparity == pytest.approx(1)
    assert transfer.worst_case(source, policy, 0.1, "tv").disparity == pytest.approx(0.1 + 0.05)


@pytest.mark.parametrize("budget", [1e-12, 1e-3, 10, 1e8])
def test_masses_of_very_different_sizes(budget):
    random = np.random.default_rng(0)
    source = 10 ** random.uniform(-12, 0, (2, 200))
    for policy in (random.random(200), 1.0 * (source < 1e-11), np.full(200, 0.3)):
        worst = transfer.worst_case(source, policy, budget, "variance")
        np.testing.assert_allclose(worst.target.sum(axis=1), 1, atol=1e-9)
        assert transfer.measure_shift(source, worst.target, "variance").max() <= budget * 1.000001
        assert realized(worst.target, policy) == pytest.approx(worst.disparity, abs=1e-9)


def test_outcomes_stand_in_for_labels():
    source, policy, _ = problem(5, 2, 7, "norm")
    cells = source.sum(axis=2)
    options = {"shift": "norm", "constraint": "equal_opportunity"}
    given_outcomes = transfer.worst_case(
        cells, policy, 0.1, outcomes=source[..., 1] / cells, **options
    )
    own = transfer.worst_case(source, policy, 0.1, **options)
    np.testing.assert_allclose(given_outcomes.target, own.target, atol=1e-9)


def test_refusals_name_their_cause():
    source, policy = np.ones((2, 3, 2)), [0, 1, 1]
    with pytest.raises(InputError, match="each of the 2 groups"):
        transfer.worst_case(source, policy, [0.1, 0.1, 0.1])
    with pytest.raises(InputError, match="no convex problem"):
        transfer.worst_case(source, policy, 0.1, constraint="equalized_odds")
    with pytest.raises(InputError, match="Group 0 has no mass with label 1"):
        transfer.worst_case(source * [1, 0], policy, 0.1, "label")
    with pytest.raises(LimitError, match="orderings"):
        transfer.worst_case(np.ones((6, 3)), np.full((6, 3, 4), 0.25), 0.1)
