from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair import Histogram
from tvrepair.errors import InfeasibleError
from tvrepair.repair.deterministic import TOLERANCE, Slices, solve_deterministic
from tvrepair.repair.moves import Moves
from tvrepair.repair.parity import Parity
from tvrepair.repair.problem import checked_problem
from tvrepair.repair.solve import solve_frontier

BANDS, CLUSTERS, SLICES = 6, 3, 40
BAND, CLUSTER, SLICE = np.indices((BANDS, CLUSTERS, SLICES)).reshape(3, -1)
SCORES = (BAND + (SLICE + CLUSTER / CLUSTERS) / SLICES) / BANDS


def sliced_counts(seed, groups=2):
    """Groups that lean to different scores and clusters."""
    rng = np.random.default_rng(seed)
    leaning = np.linspace(-1, 1, groups)[:, None] * (SCORES + CLUSTER)
    masses = np.exp(leaning - leaning.mean(axis=1, keepdims=True))
    return rng.poisson(8 * masses[..., None] * np.column_stack([1 - SCORES, SCORES]))


def solved(counts, rho, slices, moves, parity=Parity(), reference=None):  # noqa: B008
    def solve(histogram, moves, rhos):
        return solve_frontier(histogram, rhos, parity=parity, moves=moves, reference=reference)

    problem = checked_problem(Histogram(counts), "size", reference, parity, moves)
    return solve_deterministic(problem, [rho], slices, solve)[0]


def banded(counts, rho, blind=False, allowed=None, **options):
    blocks = BAND * CLUSTERS + CLUSTER if blind else BAND
    moves = Moves("accuracy", blind, SCORES, allowed, homes=BAND)
    return solved(counts, rho, Slices(blocks, SCORES, monotone=not blind), moves, **options)


def targets_of(plan):
    kernels = np.array([kernel.toarray() for kernel in plan.kernels])
    assert np.isin(kernels, [0, 1]).all() and (kernels.sum(axis=2) == 1).all()
    return kernels.argmax(axis=2)


@given(st.integers(0, 1000), st.integers(2, 4), st.booleans(), st.sampled_from([0, 0.03, 0.1]))
def test_every_figure_is_that_of_the_rows_written(seed, groups, blind, rho):
    counts = sliced_counts(seed, groups)
    plan, rows = banded(counts, rho, blind), counts.sum(axis=2)
    targets, shares = targets_of(plan), rows / rows.sum(axis=1, keepdims=True)
    written = [np.bincount(*own, BANDS) for own in zip(targets, shares, strict=True)]
    worst = max(abs(a - b).sum() / 2 for a, b in combinations(written, 2))
    assert worst <= rho + TOLERANCE and plan.disparity == pytest.approx(worst)
    np.testing.assert_allclose(plan.repaired, written, atol=1e-12)
    np.testing.assert_allclose(plan.moved, (shares * (targets != BAND)).sum(axis=1), atol=1e-12)
    if blind:
        assert (targets == targets[0]).all()
        assert (np.diff(targets[0].reshape(-1, SLICES)) >= 0).all()
    else:
        assert (np.diff(targets[:, np.argsort(SCORES)]) >= 0).all()


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize(
    "parity",
    [
        Parity("equal_opportunity", 1),
        Parity("equalized_odds"),
        Parity(label_shift=0.02),
        Parity(strata=np.arange(BANDS) % 2),
        Parity(attributes=[[0, 0], [0, 1], [1, 0], [1, 1]]),
    ],
    ids=lambda parity: parity.promise,
)
def test_every_promise_is_met(parity, blind):
    counts = sliced_counts(0, groups=4)
    plan = banded(counts, 0.02, blind, parity=parity)
    assert parity.gaps(counts, plan.kernels).worst <= 0.02 + TOLERANCE
    assert plan.moved.any() and len(np.unique(targets_of(plan))) >= 4
    if parity.strata is not None:
        assert (targets_of(plan) % 2 == BAND % 2).all()


def test_two_groups_are_matched_by_their_quantiles():
    counts = sliced_counts(1)
    targets, order = targets_of(banded(counts, 0, reference=1)), np.argsort(SCORES)
    assert (targets[1] == BAND).all()
    own, other = counts.sum(axis=2) / counts.sum(axis=(1, 2))[:, None]
    quantiles = np.cumsum(own[order]) - own[order] / 2
    expected = np.cumsum(np.bincount(BAND, other))[:-1].searchsorted(quantiles)
    assert own[order] @ (targets[0, order] != expected) < 0.005


def test_nothing_moves_if_the_bound_is_met_already():
    counts = sliced_counts(2)
    counts[0, ::3] = counts[:, :SLICES] = 0
    for blind in (False, True):
        assert (targets_of(banded(counts, 0.9, blind)) == BAND).all()


def test_rules_on_moves_are_kept():
    targets = targets_of(banded(sliced_counts(3), 0, allowed=lambda old, new: new > old))
    assert (targets >= BAND).all() and (targets > BAND).any()


def test_the_others_adapt_to_a_group_too_small_to_fill_the_outputs():
    counts = sliced_counts(4)
    counts[0] = 0
    counts[0, [5, 200, 400, 700], 0] = 1
    plan = banded(counts, 0)
    assert plan.disparity <= TOLERANCE
    assert np.sort(plan.repaired[1]) == pytest.approx([0, 0, 0.25, 0.25, 0.25, 0.25], abs=0.01)


def test_too_many_equal_rows_give_the_rho_that_works():
    arguments = Slices(np.arange(2), np.arange(2.0)), Moves()
    with pytest.raises(InfeasibleError, match=r"too many rows are equal.*rho=0\.2[89]") as caught:
        solved([[30, 70], [60, 40]], 0, *arguments)
    plan = solved([[30, 70], [60, 40]], caught.value.smallest_rho, *arguments)
    assert plan.disparity == pytest.approx(0.3)
