import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from tvrepair.repair.aim import Aim
from tvrepair.repair.labels.changes import ClassChanges, NumberChanges, turned
from tvrepair.repair.labels.counts import LabelCounts, calibrated, smoothed
from tvrepair.repair.labels.program import LabelProgram


def counts_of(seed, cells=14, families=(0, 0, 0)):
    random = np.random.default_rng(seed)
    scores, shares = random.random(cells), random.dirichlet(np.ones(cells), len(families))
    errors = np.full(len(families), 0.002)
    return LabelCounts(
        scores, shares.mean(axis=0), np.argsort(scores), shares, np.array(families), errors
    )


def solved(counts, aim, solver="auto", offset=0.0):
    program = LabelProgram(counts, aim, solver)
    return program, program.solve(program.allowed(program.unmoved.rates), offset)


def dense_optimum(program, rho, offset):
    """The same problem, with a constraint for each two populations and no free variable."""
    counts, (cells, levels) = program.counts, program.costs.shape
    rows, caps = [], []
    for s, t in np.argwhere(counts.families[:, None] == counts.families):
        for cut in range(levels - 1):
            above = np.arange(levels) > cut
            rows.append(np.outer(counts.shares[s] - counts.shares[t], above).ravel())
            slack = program.slack[s, cut] + program.slack[t, cut]
            caps.append(rho + slack - offset[s, cut] + offset[t, cut])
    whole = [np.outer(np.arange(cells) == cell, np.ones(levels)).ravel() for cell in range(cells)]
    tops = [np.outer(counts.sizes, np.arange(levels) > cut).ravel() for cut in range(levels - 1)]
    totals = np.r_[np.ones(cells), program.selection_rates]
    return linprog(program.costs.ravel(), rows, caps, whole + tops, totals).fun


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.integers(0, 1000),
    st.sampled_from([0.0, 0.03, 0.15]),
    st.sampled_from([(0, 0), (0, 0, 0), (0, 0, 1, 1)]),
)
def test_the_optimum_is_that_of_a_dense_program(seed, rho, families):
    counts = counts_of(seed, 30, families)
    offset = np.random.default_rng(seed).uniform(-0.002, 0.002, (len(families), 29))
    program, plan = solved(counts, Aim(rho), offset=offset)
    assert plan.cost == pytest.approx(dense_optimum(program, rho, offset), rel=1e-5)


@pytest.mark.parametrize("solver", ["highs", "highs:ipm", "scipy", "cvxpy"])
def test_every_back_end_agrees(solver):
    program, plan = solved(counts_of(1), Aim(0.02), solver)
    assert plan.cost == pytest.approx(dense_optimum(program, 0.02, 0 * plan.rates), rel=1e-5)


def test_a_gap_that_is_allowed_changes_nothing():
    counts = counts_of(2)
    assert np.array_equal(solved(counts, Aim(1.0))[1].targets, counts.scores)
    assert np.array_equal(solved(counts, Aim(0.0, 0.01, 0.5))[1].targets, counts.scores)


def test_a_ratio_is_just_met_and_costs_less_than_parity():
    counts = counts_of(3, 40, (0, 0))
    program, plan = solved(counts, Aim(0.0, 0.95, 0.3))
    at = program.selection_rates == 0.3
    assert program.unmoved.rates[:, at].min() / program.unmoved.rates[:, at].max() < 0.9
    assert plan.rates[:, at].min() / plan.rates[:, at].max() == pytest.approx(0.95, abs=1e-3)
    assert plan.cost < solved(counts, Aim(0.0, 1.0, 0.3))[1].cost


def test_an_offset_that_no_plan_meets_still_gives_one():
    offset = np.outer([2, -2, 0], np.ones(29))
    assert np.allclose(solved(counts_of(4), Aim(), offset=offset)[1].kernel.sum(axis=1), 1)


def test_the_labels_changed_agree_with_the_plan():
    counts = np.array([[500, 300, 200], [100, 800, 100], [400, 400, 200]])
    cells, labels = np.divmod(np.arange(9).repeat(counts.ravel()), 3)
    scores, targets = counts[:, 1] / 1000, np.array([0.55, 0.5, 0.4])
    changes = ClassChanges(*turned(scores, targets), counts.astype(float), 1)
    after = changes.apply(cells, labels, np.random.default_rng(0))
    assert np.bincount(cells, after == 1) == pytest.approx(1000 * targets, abs=2)
    assert np.bincount(cells, after != labels) == pytest.approx([250, 300, 0], abs=2)
    assert np.bincount(after[cells == 1]) == pytest.approx([250, 500, 250], abs=3)


def test_labels_turned_in_part_give_the_plans_rates_with_less_noise():
    cells, labels = np.arange(8000) % 4, (np.arange(8000) // 4 % 5 < 2).astype(int)
    targets = np.array([0.43, 0.37, 0.4, 0.9])
    changes = ClassChanges(*turned(np.full(4, 0.4), targets), np.tile([1200.0, 800], (4, 1)), 1)
    new, shares = changes.in_part(cells, labels, np.random.default_rng(0))
    taught = shares * new + (1 - shares) * labels
    assert np.bincount(cells, taught) == pytest.approx(2000 * targets, abs=1)
    assert np.bincount(cells, shares) == pytest.approx(2000 * abs(targets - 0.4), abs=1)
    assert np.array_equal(shares > 0, new != labels)
    whole = changes.apply(cells, labels, np.random.default_rng(0))
    assert (taught - labels)[cells == 0].var() < (whole - labels)[cells == 0].var() / 4


def test_a_model_is_expected_to_keep_more_where_the_groups_overlap():
    def kept(lean):
        scores, sign = np.linspace(0.1, 0.9, 20).repeat(2), np.tile([1, -1], 20)
        shares = np.array([(1 + lean * sign) * scores, (1 - lean * sign) * (1 - scores)])
        shares /= shares.sum(axis=1, keepdims=True)
        counts = LabelCounts(
            scores, shares.mean(axis=0), np.arange(40), shares, np.zeros(2, int), np.full(2, 0.002)
        )
        program, plan = solved(counts, Aim())
        offset = program.usual_offset(program.allowed(program.unmoved.rates))
        at = abs(program.selection_rates - 0.5).argmin()
        overlap = np.minimum(*shares).sum()
        return offset[0, at] / (program.unmoved.rates - plan.rates)[0, at], overlap

    (apart, little), (alike, much) = kept(0.9), kept(0.6)
    assert apart < alike and apart / alike == pytest.approx(little / much, rel=0.02)


def test_no_class_is_lost():
    changes = ClassChanges(np.ones(1), np.zeros(1), np.array([[3.0, 1, 1]]), 1)
    after = changes.apply(np.zeros(5, int), np.array([0, 0, 0, 1, 2]), np.random.default_rng(0))
    assert after.tolist() == [0, 1, 1, 1, 2]


@pytest.mark.parametrize("are_whole", [False, True])
def test_real_labels_reach_their_means_within_their_range(are_whole):
    random = np.random.default_rng(0)
    cells, labels = np.arange(20_000) % 2, random.poisson(2, 20_000).astype(float)
    means, high = np.bincount(cells, labels) / 10_000, labels.max()
    changes = NumberChanges(*turned(means / high, np.array([0.5, 3]) / high), 0, high, are_whole)
    after = changes.apply(cells, labels, random)
    assert np.bincount(cells, after) / 10_000 == pytest.approx([0.5, 3], abs=0.02)
    assert after.min() >= 0 and after.max() <= high
    assert (after % 1 == 0).all() == are_whole


def test_smoothing_keeps_each_chains_mass_and_calibration_keeps_the_order():
    counts, chains = counts_of(5, 20), np.arange(20) // 10
    smooth = smoothed(counts.shares, counts.sizes, chains, np.full(20, 30.0))
    assert smooth[:, :10].sum(axis=1) == pytest.approx(counts.shares[:, :10].sum(axis=1))
    assert not np.allclose(smooth, counts.shares)
    noisy = counts.scores + np.random.default_rng(0).normal(0, 0.2, 20)
    assert (np.diff(calibrated(counts.scores, noisy, counts.sizes)[counts.order]) >= 0).all()
