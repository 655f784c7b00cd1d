"""Moved rows go the cheapest way, as dense `ot.emd` finds it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.suites.solvers import check_plan, dense_transport_cost, transport_cost
from tvrepair import Histogram, solve_repair
from tvrepair.errors import LimitError
from tvrepair.lp import Solver
from tvrepair.repair.solve import solve_frontier
from tvrepair.repair.transport import coupling, generate
from tvrepair.repair.transport import solve as module
from tvrepair.repair.transport.coupling import TOTAL, in_units, staircase

POINTS = {
    "line": lambda rng, n: rng.normal(size=(n, 1)),
    "plane": lambda rng, n: rng.normal(size=(n, 2)),
    "space": lambda rng, n: rng.random((n, 3)),
    "wide": lambda rng, n: rng.normal(size=(n, 300)),
    "one-hot": lambda rng, n: np.eye(8)[rng.integers(8, size=(n, 4))].reshape(n, -1),
    "grid": lambda rng, n: np.column_stack(np.divmod(np.arange(n), 30)),
    "coinciding": lambda rng, n: rng.integers(4, size=(n, 2)),
    "all the same": lambda rng, n: np.ones((n, 2)),
    "far clusters": lambda rng, n: rng.normal(size=(n, 2)) + 300 * rng.integers(3, size=(n, 2)),
    "heavy tails": lambda rng, n: rng.standard_cauchy((n, 3)),
    "flat": lambda rng, n: rng.normal(size=(n, 1)) * [1, 2, 0],
}
MASSES = {
    "uneven": lambda rng, n: rng.gamma(1, size=(2, n)),
    "equal": lambda rng, n: np.eye(2)[:, np.arange(n) % 2],
    "tiny": lambda rng, n: 10 ** rng.uniform(-12, 0, (2, n)),
    "few senders": lambda rng, n: np.array([np.ones(n), np.arange(n) < 20]),
}


def assert_cheapest(histogram, solver="auto"):
    plan = solve_repair(histogram, 0.1, reference=0, solver=solver)
    check_plan(histogram, plan)
    expected = dense_transport_cost(histogram, plan.repaired)
    accuracy = 1e-5 if "CLARABEL" in solver else 1e-7
    assert transport_cost(histogram, plan) == pytest.approx(expected, rel=accuracy, abs=1e-12)


@pytest.fixture
def arc_counts(monkeypatch):
    """The number of arcs in each transportation problem that is solved."""
    counts, solve_arcs = [], generate.solve_arcs

    def counting(supply, demand, arcs, *rest):
        counts.append(len(arcs.costs))
        return solve_arcs(supply, demand, arcs, *rest)

    monkeypatch.setattr(generate, "solve_arcs", counting)
    monkeypatch.setattr(module, "ALL_ARCS", 0)
    return counts


@pytest.mark.parametrize("masses", MASSES)
@pytest.mark.parametrize("points", POINTS)
def test_generated_arcs_reach_the_optimum(points, masses, monkeypatch):
    monkeypatch.setattr(module, "ALL_ARCS", 0)
    monkeypatch.setattr(generate, "ALL_ARCS", 1000)
    rng = np.random.default_rng(0)
    assert_cheapest(Histogram(MASSES[masses](rng, 600), POINTS[points](rng, 600)))


@pytest.mark.parametrize("solver", ["highs", "scipy", "cvxpy:CLARABEL"])
@pytest.mark.parametrize(
    ("points", "masses"), [("line", "uneven"), ("plane", "tiny"), ("one-hot", "equal")]
)
def test_a_named_solver_does_it_without_pot(solver, points, masses, monkeypatch):
    monkeypatch.delattr(coupling, "load_emd")
    rng = np.random.default_rng(1)
    assert_cheapest(Histogram(MASSES[masses](rng, 200), POINTS[points](rng, 200)), solver)


@given(seed=st.integers(0, 10**6), cells=st.integers(2, 30), dimensions=st.integers(1, 4))
def test_small_problems(seed, cells, dimensions):
    rng = np.random.default_rng(seed)
    counts = rng.integers(4, size=(2, cells)) + np.eye(2, cells)
    assert_cheapest(Histogram(counts, rng.integers(3, size=(cells, dimensions))))


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e6)])
def test_the_points_unit_and_origin_do_not_matter(scale, shift):
    rng = np.random.default_rng(0)
    counts, points = rng.random((2, 60)), rng.normal(size=(60, 2))
    plans = [
        solve_repair(Histogram(counts, p), reference=0) for p in (points, points * scale + shift)
    ]
    assert plans[0].kernels[1].toarray() == pytest.approx(plans[1].kernels[1].toarray())


def test_arcs_are_linear_in_the_cells(arc_counts):
    rng = np.random.default_rng(0)
    histogram = Histogram(rng.gamma(1, size=(2, 6000)), rng.normal(size=(6000, 2)))
    check_plan(histogram, solve_repair(histogram))
    assert max(arc_counts) < 20 * 6000


def test_a_frontier_of_two_groups_needs_one_transport(arc_counts):
    rng = np.random.default_rng(0)
    histogram = Histogram(rng.poisson([[3], [2]], (2, 200)), rng.normal(size=(200, 2)))
    for plan in solve_frontier(histogram, np.linspace(0, 0.3, 20)):
        check_plan(histogram, plan)
    assert len(arc_counts) == 1


def test_too_many_points_are_refused():
    units = in_units(np.ones(250_001))
    points = np.arange(500_002.0).reshape(-1, 2)
    with pytest.raises(LimitError, match="coarser cells"):
        module.transport(units, units, points, points, Solver())


@given(*[st.lists(st.sampled_from([1e-20, 1e-9, 1.0, 2.0, 3.0]), min_size=1, max_size=9)] * 2)
def test_the_staircase_meets_every_total_exactly(sent, received):
    supply, demand = in_units(np.array(sent)), in_units(np.array(received))
    senders, receivers, units = staircase(supply, demand)
    assert supply.min() > 0 and supply.sum() == TOTAL
    assert np.array_equal(np.bincount(senders, units), supply)
    assert np.array_equal(np.bincount(receivers, units), demand)
    assert len(units) < len(supply) + len(demand)


@given(seed=st.integers(0, 10**6), senders=st.integers(1, 30), receivers=st.integers(1, 30))
def test_a_small_transport_meets_every_total_exactly(seed, senders, receivers):
    rng = np.random.default_rng(seed)
    supply, demand = (in_units(10 ** rng.uniform(-20, 0, n)) for n in (senders, receivers))
    source, target = (rng.integers(4, size=(n, 2)) * 1.0 for n in (senders, receivers))
    starts, ends, units = module.transport(supply, demand, source, target, Solver())
    assert np.array_equal(np.bincount(starts, units), supply)
    assert np.array_equal(np.bincount(ends, units), demand)
