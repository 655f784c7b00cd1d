from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from tvrepair import Histogram, solve_repair, transfer
from tvrepair.errors import InputError, RepairWarning
from tvrepair.repair.parity import Parity
from tvrepair.transfer import RepairedShift
from tvrepair.transfer.measured import Counted, population_drift, population_shift

STRATA = np.array([0, 0, 0, 1, 1, 1])
PARITIES = [
    Parity(),
    Parity(strata=STRATA),
    Parity("equal_opportunity", positive=1),
    Parity("equalized_odds", strata=STRATA),
]


def problem(seed, groups=3, labels=2):
    random = np.random.default_rng(seed)
    kernels = random.random((groups, 6, 6)) ** 4 * (STRATA[:, None] == STRATA)
    kernels = [csr_array(each / each.sum(axis=1, keepdims=True)) for each in kernels]
    return random, random.random((groups, 6, labels)) + 0.2, kernels


def through(counts, kernels):
    return np.array([kernel.T @ own for own, kernel in zip(counts, kernels, strict=True)])


@pytest.mark.parametrize("parity", PARITIES)
@given(seed=st.integers(0, 10**6), labels=st.integers(2, 3))
def test_every_measured_bound_holds(parity, seed, labels):
    random, source, kernels = problem(seed, labels=labels)
    target = source * np.exp(random.normal(size=(3, 1, labels)) / 4)
    target *= np.exp(random.normal(size=source.shape) * random.random() ** 2 / 4)
    moved = population_shift(Counted(source), Counted(target), parity)
    budgets = {
        "tv": (moved.tv, 0),
        "variance": (moved.variance, 0),
        "label": (
            transfer.measure_shift(source, target, "label"),
            population_drift(Counted(source), Counted(target), parity),
        ),
    }
    every = RepairedShift(source, kernels, parity)
    one = RepairedShift(source, kernels, parity, random.dirichlet([0.2] * 3, 6))
    after = through(target, kernels)
    assert every.gap(after) == pytest.approx(parity.gaps(target, kernels).worst)
    for shift, (budget, drift) in budgets.items():
        bound = one.bound(budget, shift, drift=drift)
        assert every.gap(after) <= every.bound(budget, shift, drift=drift) + 1e-9
        assert one.gap(after) <= bound + 1e-9
        assert bound <= every.bound(budget, shift, drift=drift) + 1e-9
        assert bound <= (one.closed_form(budget, shift, drift=drift) or 1) + 1e-9


def test_the_bounds_for_every_model_are_attained():
    kernels = [csr_array(np.eye(2))] * 2
    source, target = np.full((2, 2), 0.5), np.array([[0.6, 0.4], [0.3, 0.7]])
    every = RepairedShift(source, kernels)
    for shift in ("tv", "variance"):
        budget = transfer.measure_shift(source, target, shift)
        assert every.bound(budget, shift) == pytest.approx(every.gap(target)) == 0.3


def test_the_label_shift_bound_is_the_maximum_over_the_box():
    _, source, kernels = problem(0, groups=2)
    classes = through(source / source.sum(axis=1, keepdims=True), kernels)
    base, budget = source[..., 1].sum(axis=1) / source.sum(axis=(1, 2)), np.array([0.1, 0.7])
    rates = np.linspace(base - budget, base + budget, 15).clip(0, 1).T
    brute = max(
        np.abs(classes[0] @ [1 - a, a] - classes[1] @ [1 - b, b]).sum() / 2
        for a, b in product(*rates)
    )
    assert RepairedShift(source, kernels).bound(budget, "label") == pytest.approx(brute)


def test_only_a_repair_with_label_shift_keeps_rho_at_every_corner():
    counts = np.array([[[40, 2], [8, 8], [2, 40]], [[60, 2], [10, 6], [2, 20]]])

    def worst(parity):
        plan = solve_repair(Histogram(counts), 0.05, parity=parity)
        return RepairedShift(counts, plan.kernels).bound(0.1, "label")

    with pytest.warns(RepairWarning, match="below label_shift"):
        assert worst(Parity(label_shift=0.1)) <= 0.05 + 1e-6
    assert worst(Parity()) > 0.15


@pytest.mark.parametrize("shift", ["tv", "variance", "label"])
def test_the_tolerance_is_where_the_bound_reaches_the_gap(shift):
    _, source, kernels = problem(1)
    every = RepairedShift(source, kernels)
    gap = every.gap() + 0.001
    assert every.bound(every.tolerance(gap, shift), shift) == pytest.approx(gap)
    assert every.tolerance(every.gap(), shift) == pytest.approx(0, abs=1e-9)
    assert every.tolerance(1, shift) == np.inf
    with pytest.raises(InputError, match="already"):
        every.tolerance(every.gap() / 2, shift)


def test_a_population_that_the_source_lacks_is_as_far_as_can_be():
    _, target, kernels = problem(2, groups=2)
    source = target.copy()
    source[1, STRATA == 1] = 0
    moved = population_shift(Counted(source), Counted(target), PARITIES[1])
    assert moved.tv == pytest.approx([0, 1])
    for policy in (None, np.eye(6)):
        assert RepairedShift(source, kernels, PARITIES[1], policy).bound(moved.tv) == 1


def test_sampling_alone_is_not_called_a_shift():
    random = np.random.default_rng(0)
    truth = random.dirichlet(np.ones(30), 40)
    first, second = (Counted(random.multinomial(rows, truth) * 1.0) for rows in (3000, 500))
    assert not population_shift(first, second, Parity()).real.any()
    assert population_shift(first, Counted(second.counts[::-1]), Parity()).real.all()
