"""The plain repair, against the paper's program written out in cvxpy and against closed forms."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.suites.solvers import check_plan, papers_optimum
from tvrepair import Histogram, solve_repair, tv_barycenter
from tvrepair.datasets import load_adult
from tvrepair.errors import InputError, LimitError, SolverError
from tvrepair.lp import Result, Solver, Status, solve
from tvrepair.repair.moves import Moves
from tvrepair.repair.solve import repair_program, solve_frontier

PROGRAMS = ["kernel", "marginal", "layer"]
SOLVERS = ["auto", "highs", "scipy", "cvxpy", "cvxpy:CLARABEL"]


def random_histogram(seed, groups, cells, labels=(), dimensions=0):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.gamma(0.7, 6, (groups, cells, *labels))).astype(float)
    counts[np.arange(groups), rng.integers(cells, size=groups)] += 1
    return Histogram(counts, rng.normal(size=(cells, dimensions)) if dimensions else None)


class Counting:
    def __init__(self):
        self.programs = []

    def solve(self, program, *, time_limit, careful):
        self.programs.append(program)
        return solve(program)


@pytest.mark.parametrize("groups", range(2, 7))
@pytest.mark.parametrize(("rho", "reference"), [(0, None), (0.15, None), (0.05, 1)])
def test_every_formulation_and_back_end_matches_the_paper(groups, rho, reference):
    histogram = random_histogram(groups, groups, 6, labels=(3,), dimensions=2)
    optimum = papers_optimum(histogram, rho, reference=reference)
    for formulation, solver in itertools.product(["auto", *PROGRAMS], SOLVERS):
        plan = solve_repair(
            histogram, rho, reference=reference, formulation=formulation, solver=solver
        )
        assert plan.change == pytest.approx(optimum, abs=1e-7), (formulation, solver)
        check_plan(histogram, plan)
        if reference is not None:
            assert np.array_equal(plan.repaired[reference], histogram.distributions[reference])
            assert np.array_equal(plan.kernels[reference].toarray(), np.eye(6))


@given(
    seed=st.integers(0, 10**6),
    groups=st.integers(2, 7),
    cells=st.integers(1, 9),
    rho=st.sampled_from([0, 1e-9, 0.03, 0.2, 0.5, 1]),
    anchored=st.booleans(),
)
def test_any_weights_match_the_paper(seed, groups, cells, rho, anchored):
    histogram = random_histogram(seed, groups, cells)
    weights = np.random.default_rng(seed).integers(1, 4, groups)
    options = {"weights": weights / weights.sum(), "reference": seed % groups if anchored else None}
    optimum = papers_optimum(histogram, rho, **options)
    for formulation in ["auto", *PROGRAMS]:
        plan = solve_repair(histogram, rho, formulation=formulation, **options)
        assert plan.change == pytest.approx(optimum, abs=1e-6)
        check_plan(histogram, plan)


@pytest.mark.parametrize(
    ("sensitive", "optima"),
    [
        (["sex"], [0.084165866, 0.051014070, 0.017862275]),
        (["race"], [0.039017114, 0.024521393, 0.011514685]),
        (["sex", "race"], [0.119064415, 0.077896977, 0.037220136]),
    ],
)
def test_adult(sensitive, optima):
    adult = load_adult("all")
    counts = adult.value_counts([*sensitive, "hours_per_week", "education_num"])
    table = counts[counts > 0].unstack(sensitive, fill_value=0)
    histogram = Histogram(table.to_numpy().T, table.index.to_frame().to_numpy())
    assert histogram.n_cells == 949
    for plan, optimum in zip(solve_frontier(histogram, [0, 0.1, 0.2]), optima, strict=True):
        assert plan.change == pytest.approx(optimum, abs=1e-9)
        check_plan(histogram, plan)


@pytest.mark.parametrize("formulation", ["auto", *PROGRAMS])
class TestEachFormulation:
    def test_only_the_lighter_of_two_groups_moves(self, formulation):
        histogram = Histogram([[60, 30, 10], [2, 3, 5]])
        plan = solve_repair(histogram, 0.1, formulation=formulation)
        assert plan.moved[0] == 0
        assert plan.moved[1] == pytest.approx(0.3)
        swapped = solve_repair(histogram, 0.1, formulation=formulation, weights=[1, 2])
        assert swapped.moved == pytest.approx([0.3, 0])

    @pytest.mark.parametrize("rho", [0, 0.1])
    def test_equal_weights_split_the_move_evenly(self, formulation, rho):
        histogram = Histogram([[60, 30, 10], [2, 3, 5]])
        plan = solve_repair(histogram, rho, weights="equal", formulation=formulation)
        assert plan.moved == pytest.approx([(0.4 - rho) / 2] * 2)

    def test_cells_that_are_alike_are_treated_alike(self, formulation):
        counts = random_histogram(3, 4, 4).counts
        plan = solve_repair(
            Histogram(np.hstack([counts, 3 * counts])), 0.1, formulation=formulation
        )
        assert plan.change > 0
        assert plan.repaired[:, 4:] == pytest.approx(3 * plan.repaired[:, :4])

    def test_nothing_moves_if_nothing_must(self, formulation):
        histogram = random_histogram(0, 3, 7)
        alike = Histogram(histogram.counts[0] * np.array([[1], [3], [0.7]]))
        for data, rho in [(histogram, histogram.disparity), (histogram, 1), (alike, 0)]:
            plan = solve_repair(data, rho, formulation=formulation)
            assert plan.change == 0
            assert all(np.array_equal(kernel.toarray(), np.eye(7)) for kernel in plan.kernels)

    @pytest.mark.parametrize("solver", ["auto", "scipy", "cvxpy:CLARABEL"])
    @pytest.mark.parametrize("rho", [0, 0.01])
    def test_masses_from_a_trillionth_to_one(self, formulation, solver, rho):
        rng = np.random.default_rng(1)
        histogram = Histogram(10 ** rng.uniform(-12, 0, (4, 14)), rng.normal(size=(14, 2)))
        plan = solve_repair(histogram, rho, formulation=formulation, solver=solver)
        check_plan(histogram, plan)
        assert plan.change == pytest.approx(solve_repair(histogram, rho).change, abs=1e-7)

    def test_a_group_of_almost_no_weight(self, formulation):
        histogram = Histogram(random_histogram(5, 4, 8).counts * [[1], [1e-12], [1], [1e-9]])
        plan = solve_repair(histogram, 0.1, formulation=formulation)
        check_plan(histogram, plan)
        assert plan.change == pytest.approx(papers_optimum(histogram, 0.1), abs=1e-7)

    def test_a_frontier_equals_separate_solves(self, formulation):
        histogram, rhos = random_histogram(2, 5, 8, dimensions=2), [0.3, 0, 0.05, 1, 0.3, 0.1]
        plans = solve_frontier(histogram, rhos, formulation=formulation)
        assert [plan.rho for plan in plans] == rhos
        for plan in plans:
            check_plan(histogram, plan)
            assert plan.change == pytest.approx(solve_repair(histogram, plan.rho).change, abs=1e-9)


@pytest.mark.parametrize("reference", [None, 4])
def test_generated_columns_reach_the_optimum_of_the_whole_marginal_program(reference):
    histogram = random_histogram(0, 11, 12)
    for rho in (0.05, 0.3):
        whole = solve(repair_program(histogram, rho, reference=reference)).objective / 1e6
        plan = solve_repair(histogram, rho, reference=reference)
        assert plan.formulation == "layer"
        assert plan.change == pytest.approx(whole, abs=1e-9)


@pytest.mark.parametrize(("groups", "cells", "rho"), [(18, 18, 0.4), (17, 17, 0.05), (70, 2, 0.6)])
@pytest.mark.parametrize("reference", [None, 3])
def test_many_groups_reach_the_optimum(groups, cells, rho, reference):
    histogram = random_histogram(groups, groups, cells)
    plan = solve_repair(histogram, rho, reference=reference)
    assert plan.formulation == ("layer" if cells >= groups else "marginal")
    check_plan(histogram, plan)
    whole = solve(repair_program(histogram, rho, reference=reference), "highs:ipm")
    assert plan.change == pytest.approx(whole.objective / 1e6, abs=1e-7)


@pytest.mark.parametrize("solves", [1, 30])
def test_a_useless_estimate_costs_only_time(solves, monkeypatch):
    monkeypatch.setattr("tvrepair.repair.formulations.layer._MOST_SOLVES", solves)
    histogram, rhos = random_histogram(0, 17, 4), [0, 1e-5, 0.1]
    expected = [plan.change for plan in solve_frontier(histogram, rhos, solver="highs:ipm")]
    monkeypatch.setattr("tvrepair.lp.highs.rough_primal", lambda lp, *_: np.zeros_like(lp.cost))
    plans = solve_frontier(histogram, rhos, formulation="layer")
    assert [plan.change for plan in plans] == pytest.approx(expected, abs=1e-7)
    for plan in plans:
        check_plan(histogram, plan)


def test_highs_takes_over_where_clarabel_fails(monkeypatch):
    failures = []

    def fail(self, program, *, time_limit, careful):
        failures.append(careful)
        return Result(Status.FAILED)

    histogram = random_histogram(0, 18, 14)
    expected = solve_repair(histogram, 0.1).change
    monkeypatch.setattr("tvrepair.lp.cvxpy.CvxpyBackend.solve", fail)
    plan = solve_repair(histogram, 0.1, formulation="marginal")
    assert plan.change == pytest.approx(expected, abs=1e-7)
    assert failures == [False, True]


def test_a_pair_that_was_far_from_binding_is_still_kept_within_rho():
    histogram = Histogram([[7, 7, 3, 6], [15, 14, 7, 13], [6, 3, 1, 6], [3, 6, 3, 3], [9, 5, 1, 7]])
    backend = Counting()
    plan = solve_repair(histogram, 0.1, formulation="marginal", solver=backend)
    assert len(backend.programs) > 1, "the first solve should drive a free pair apart"
    check_plan(histogram, plan)
    assert plan.change == pytest.approx(papers_optimum(histogram, 0.1))


def test_many_groups_on_many_sparse_cells_make_a_small_program():
    counts, cells = np.zeros((20, 20_000)), np.arange(20_000)
    counts[cells % 20, cells] = 1
    backend = Counting()
    plan = solve_repair(Histogram(counts), 0.5, solver=backend)
    assert plan.change == pytest.approx(0.5 * 19 / 20)  # all share half of their mass
    assert max(len(program.cost) for program in backend.programs) < 10_000


def test_a_thousand_groups_at_rho_zero():
    histogram = random_histogram(0, 1000, 20)
    plan = solve_repair(histogram, solver="highs")
    assert plan.formulation == "barycenter"
    assert plan.repaired[7] == pytest.approx(tv_barycenter(histogram.counts, "size"))
    check_plan(histogram, plan)


@pytest.mark.parametrize(("cells", "dimensions"), [(140_000, 0), (900, 3)])
def test_many_cells_in_threads(cells, dimensions):
    histogram = random_histogram(0, 3, cells, dimensions=dimensions)
    check_plan(histogram, solve_repair(histogram, 0.1))


@given(seed=st.integers(0, 10**6), groups=st.integers(2, 8), rho=st.floats(0, 1))
def test_the_barycenter_brackets_the_optimum(seed, groups, rho):
    histogram = random_histogram(seed, groups, 10)
    at_zero, plan = solve_frontier(histogram, [0, rho])
    assert at_zero.change - rho * (1 - plan.weights.max()) - 1e-9 <= plan.change
    assert plan.change <= at_zero.change + 1e-9


@pytest.mark.parametrize("formulation", PROGRAMS)
@pytest.mark.parametrize("groups", [2, 6])
def test_each_program_can_be_had_and_has_the_optimum(formulation, groups):
    histogram = random_histogram(1, groups, 7, labels=(2,))
    program = repair_program(histogram, 0.1, formulation=formulation)
    assert solve(program).objective / 1e6 == pytest.approx(papers_optimum(histogram, 0.1))


def test_a_users_back_end_solves_both_the_repair_and_the_transport():
    backend = Counting()
    histogram = random_histogram(0, 2, 12, dimensions=2)
    plan = solve_repair(histogram, 0.1, solver=backend)
    assert len(backend.programs) == 2
    expected = solve_repair(histogram, 0.1)
    for kernel, other in zip(plan.kernels, expected.kernels, strict=True):
        assert kernel.toarray() == pytest.approx(other.toarray(), abs=1e-9)


def test_a_false_infeasible_is_the_solvers_fault():
    class Refusing:
        def solve(self, program, *, time_limit, careful):
            return Result(Status.INFEASIBLE)

    with pytest.raises(SolverError, match="always possible"):
        solve_repair(random_histogram(0, 3, 5), 0.1, solver=Refusing())


@pytest.mark.parametrize("name", SOLVERS)
def test_a_time_out_is_an_error(name):
    with pytest.raises(SolverError, match="time limit of 1e-06 s"):
        solve_repair(random_histogram(0, 6, 30), 0.1, solver=Solver(name, time_limit=1e-6))


def test_threads_give_the_same_plans_as_a_sequence():
    def work(seed):
        histogram = random_histogram(seed, 5, 20, dimensions=2)
        plan = solve_repair(histogram, 0.1, solver=SOLVERS[seed % 5])
        return np.array([kernel.toarray() for kernel in plan.kernels])

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(work, range(10))), list(map(work, range(10))))


def test_a_plan_pickles_and_the_histogram_is_left_alone():
    histogram = random_histogram(0, 3, 6, dimensions=2)
    before = histogram.distributions.copy(), histogram.points.copy()
    plan = pickle.loads(pickle.dumps(solve_repair(histogram, 0.1)))
    assert "3 groups, 6 cells, rho=0.1" in repr(plan)
    assert np.array_equal(histogram.distributions, before[0])
    assert np.array_equal(histogram.points, before[1])


def test_the_flow_formulation_can_be_asked_for():
    histogram = random_histogram(0, 3, 6)
    plan = solve_repair(histogram, 0.1, formulation="flow")
    assert plan.formulation == "flow"
    assert plan.change == pytest.approx(papers_optimum(histogram, 0.1), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"rho": rho}, "from 0 to 1") for rho in (-0.1, 1.5, np.nan, "0.1", None, True)],
        *[({"weights": w}, "2 positive") for w in ([1], [1, 0], [1, np.nan], {"a": 1}, None)],
        ({"weights": "sizes"}, "Did you mean 'size'"),
        *[({"reference": group}, "from 0 to 1") for group in (2, -1, "a", 0.5, True)],
        ({"formulation": "layers"}, "Did you mean 'layer'"),
        ({"formulation": "layer", "moves": Moves(blind=True)}, "'auto' or 'flow'"),
        ({"parity": "equalized_odds"}, "must be a `Parity`"),
        ({"solver": "higs"}, "Did you mean 'highs'"),
        ({"histogram": [[1, 2], [2, 1]]}, "Histogram"),
        ({"histogram": Histogram([[1, 2]])}, "only one group"),
        ({"histogram": Histogram([[1, 2], [0, 0]])}, "no mass"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        solve_repair(**{"histogram": Histogram([[1, 2], [2, 1]]), **options})


def test_a_frontier_takes_a_sequence():
    histogram = Histogram([[1, 2], [2, 1]])
    assert solve_frontier(histogram, []) == []
    with pytest.raises(InputError, match="sequence"):
        solve_frontier(histogram, 0.1)


@pytest.mark.parametrize(
    ("groups", "cells", "formulation", "remedy"),
    [
        (2, 5000, "kernel", "formulation='auto'"),
        (50, 3000, "auto", "coarser cells"),
        (1000, 1200, "auto", "rho=0"),
    ],
)
def test_limits(groups, cells, formulation, remedy):
    histogram = Histogram(np.random.default_rng(0).random((groups, cells)))
    with pytest.raises(LimitError, match=remedy):
        solve_repair(histogram, 0.01, formulation=formulation)


def test_a_named_solver_takes_the_layers_of_few_groups():
    with pytest.raises(LimitError, match="'marginal'"):
        solve_repair(random_histogram(0, 17, 4), 0.01, formulation="layer", solver="scipy")
