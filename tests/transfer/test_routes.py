import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from tvrepair.bounds import certify, utility_bound
from tvrepair.repair.parity import Parity
from tvrepair.transfer import RepairedShift
from tvrepair.transfer.routes import Routes

HOMES = np.arange(12) % 3
ATTRIBUTES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
SIDES = [[0, 1], [2, 3], [0, 2], [1, 3]]


def problem(seed, groups):
    """Counts on 12 cells, and kernels to 3 outputs that treat cells `i` and `i + 6` alike."""
    rng = np.random.default_rng(seed)
    dense = np.tile(rng.dirichlet(np.ones(3), (groups, 6)), (1, 2, 1))
    return rng.integers(1, 50, (groups, 12)), dense, [sparse.csr_array(own) for own in dense]


def extreme_rate(shares, chances, budget, sign):
    """The least or greatest rate within a TV of `shares`, over additions and removals."""
    ones = np.ones(len(shares))
    bounds = [(0, None)] * len(shares) + [(0, share) for share in shares]
    cost = -sign * np.r_[chances, -chances]
    found = linprog(cost, [np.r_[ones, 0 * ones]], [budget], [np.r_[ones, -ones]], [0], bounds)
    return shares @ chances - sign * found.fun


@given(st.integers(0, 1000), st.floats(0, 0.3))
def test_a_models_worst_case_on_routes_is_that_on_the_cells(seed, budget):
    (counts, dense, kernels), policy = problem(seed, 2), np.array([0.0, 0.4, 1.0])
    routes = Routes(kernels, HOMES, Parity())
    assert len(routes.homes) == 6
    shift = RepairedShift(
        routes.counts(counts), routes.kernels, routes.parity, policy[:, None], routes.homes
    )
    shares = counts / counts.sum(axis=1, keepdims=True)
    low, high = (
        [extreme_rate(shares[g], dense[g] @ policy, budget, sign) for g in (0, 1)]
        for sign in (-1, 1)
    )
    assert shift.bound(budget) == pytest.approx(max(high[0] - low[1], high[1] - low[0]), abs=1e-6)


@given(st.integers(0, 1000))
def test_each_attribute_is_compared_as_a_mixture_of_intersections(seed):
    (counts, dense, kernels), parity = problem(seed, 4), Parity(attributes=ATTRIBUTES)
    after = np.einsum("gi,gio->go", counts, dense)
    sizes = np.array([counts[side].sum() for side in SIDES])
    mixed = np.array([after[side].sum(axis=0) for side in SIDES]) / sizes[:, None]
    tv = abs(mixed[::2] - mixed[1::2]).sum(axis=1) / 2

    margins = np.sqrt(np.log(2 / 0.05) / 2 * (1 / sizes[::2] + 1 / sizes[1::2]))
    assert certify(counts, kernels, parity=parity).bound == pytest.approx((tv + margins).max())
    routes = Routes(kernels, HOMES, parity)
    shift = RepairedShift(routes.counts(counts), routes.kernels, routes.parity, homes=routes.homes)
    assert shift.bound([0.1, 0.01, 0.1, 0]) == pytest.approx(max(tv[0] + 0.11, tv[1] + 0.1))


def test_the_utility_bound_compares_with_the_rows_in_their_homes():
    counts, dense, kernels = problem(0, 2)
    shift = np.einsum("gi,gio->go", counts, dense - np.eye(3)[HOMES])
    expected = abs(shift).sum() / 2 / counts.sum()
    assert utility_bound(counts, kernels, homes=HOMES) == pytest.approx(expected)
    with pytest.raises(ValueError, match="need `homes`"):
        utility_bound(counts, kernels)
