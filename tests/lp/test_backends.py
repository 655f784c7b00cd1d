"""One set of problems for every back end."""

import highspy
import numpy as np
import pytest
from scipy import sparse

from tvrepair.errors import InfeasibleError, InputError, SolverError
from tvrepair.lp import Program, Session, solve

inf = np.inf
pytestmark = pytest.mark.parametrize(
    "solver", ["auto", "highs:ipm", "scipy", "cvxpy", "cvxpy:CLARABEL", "cvxpy:scs"]
)


def every_kind_of_bound():
    """Optimal at (1, 2, 3, -4, 5), with an equality, both one-sided rows and a range binding."""
    matrix = [[1, 1, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [1, 1, 1, 1, 1]]
    return Program(
        [1, -1, 2, 3, -1],
        matrix,
        [3, -inf, 3, -4, -inf],
        [3, 2, inf, 9, inf],
        [0, 0, 0, -inf, 0],
        [inf, inf, inf, inf, 5],
    )


def test_primal_duals_and_objective(solver):
    result = solve(every_kind_of_bound(), solver)
    assert result.status == "optimal"
    assert result.primal == pytest.approx([1, 2, 3, -4, 5], abs=1e-6)
    assert result.duals == pytest.approx([1, -2, 2, 3, 0], abs=1e-6)
    assert result.objective == pytest.approx(-12, abs=1e-6)


def test_only_equalities_or_only_inequalities(solver):
    assert solve(Program([1, 2], [[1, 1]], 4, 4), solver).objective == pytest.approx(4)
    assert solve(Program([-1, -2], [[1, 1]], -inf, 4), solver).objective == pytest.approx(-8)


def test_infeasible(solver):
    with pytest.raises(InfeasibleError):
        solve(Program([1, 1], [[1, 1], [1, 1]], [3, -inf], [inf, 2]), solver)


def test_unbounded(solver):
    with pytest.raises(SolverError, match="unbounded"):
        solve(Program([-1, 0], [[1, -1]], 0, 0), solver)


def test_session_follows_each_change(solver):
    session = Session(Program([3, 2], [[1, 1], [0, 1]], [4, -inf], [4, 1]), solver)
    assert session.solve().objective == pytest.approx(11)
    session.add_columns([1], sparse.csc_array([[1], [0]]), upper=2)
    assert session.solve().objective == pytest.approx(7)
    session.set_row_bounds([1], -inf, 2)
    assert session.solve().objective == pytest.approx(6)
    session.set_row_bounds(slice(0, 1), -1, -1)
    with pytest.raises(InfeasibleError):
        session.solve()
    session.set_row_bounds(np.array([True, False]), 4, 4)
    session.set_cost([1, 5, 5])
    session.add_columns([], sparse.csc_array((2, 0)))
    assert session.solve().primal == pytest.approx([4, 0, 0], abs=1e-6)
    with pytest.raises(InputError, match="2 rows"):
        session.add_columns([1], [[1]])


def test_session_takes_new_rows(solver):
    session = Session(Program([1, 2], [[1, 1]], 4, 4), solver)
    assert session.solve().objective == pytest.approx(4)
    session.add_rows([[1, 0]], -inf, 1)
    assert session.solve().primal == pytest.approx([1, 3], abs=1e-6)
    with pytest.raises(InputError, match="2 columns"):
        session.add_rows([[1]], 0, 1)


def test_an_mps_file_holds_the_same_program(solver, tmp_path):
    program = every_kind_of_bound()
    program.to_mps(tmp_path / "no suffix")
    reader = highspy.Highs()
    reader.silent()
    reader.readModel(str((tmp_path / "no suffix").rename(tmp_path / "program.mps")))
    reader.run()
    assert reader.getSolution().col_value == pytest.approx(solve(program, solver).primal, abs=1e-6)
