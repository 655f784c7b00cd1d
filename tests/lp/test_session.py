"""No answer is believed unchecked, and no failure is believed at once."""

import pickle
import subprocess
import sys
import threading
import time
from dataclasses import replace

import highspy
import numpy as np
import pytest
from scipy import sparse

from tvrepair.errors import InputError, SolverError
from tvrepair.lp import Program, Result, Session, Solver, Status, solve
from tvrepair.lp.highs import HighsModel

PROGRAM = Program([1, 2], [[1, 1]], 4, 4)
RIGHT = Result(Status.OPTIMAL, np.array([4.0, 0]), np.array([1.0]), 4.0)


class Scripted:
    def __init__(self, *answers):
        self.answers, self.calls = iter(answers), []

    def solve(self, program, *, time_limit, careful):
        self.calls.append((time_limit, careful))
        return next(self.answers)


def hard_program(size):
    matrix = sparse.random_array((size, size), density=0.05, random_state=0)
    return Program(-np.ones(size), matrix, -np.inf, 1)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"primal": np.array([3.99, 0])}, "breaks a constraint"),
        ({"primal": np.array([5.0, -1])}, "breaks a constraint"),
        ({"primal": np.array([3.0, 1]), "objective": 5}, "from the optimum"),
        ({"primal": np.array([0.0, 4]), "duals": np.array([2.0])}, "duals are infeasible"),
        ({"primal": np.array([4, np.nan])}, "NaN"),
        ({"duals": np.empty(0)}, "one dual for each row"),
        ({"objective": 3.0}, "not the cost"),
        ({"status": Status.FAILED, "detail": "no licence"}, "no licence"),
    ],
)
def test_a_wrong_answer_is_an_error(changes, reason):
    wrong = replace(RIGHT, **changes)
    with pytest.raises(SolverError, match=reason):
        solve(PROGRAM, Scripted(wrong, wrong))


@pytest.mark.parametrize("first", [Result(Status.INFEASIBLE), replace(RIGHT, objective=0.0)])
def test_a_failure_is_tried_again_carefully(first):
    backend = Scripted(first, RIGHT)
    assert solve(PROGRAM, backend) is RIGHT
    assert backend.calls == [(np.inf, False), (np.inf, True)]


def test_a_bad_warm_start_is_thrown_away(monkeypatch):
    session = Session(PROGRAM)
    session.solve()
    monkeypatch.setattr(session._model, "solve", lambda seconds: Result(Status.INFEASIBLE))
    assert session.solve().objective == 4
    assert session._model._highs.getOptionValue("presolve")[1] == "off"


def test_highs_starts_from_its_last_basis():
    session = Session(hard_program(150))
    session.solve()
    cold = session._model._highs.getInfo().simplex_iteration_count
    session.set_row_bounds([0], -np.inf, 0.99)
    session.solve()
    assert session._model._highs.getInfo().simplex_iteration_count < cold / 10


def test_highs_refusals_are_noticed():
    with pytest.raises(SolverError, match="presolve"):
        HighsModel(PROGRAM, presolve="sometimes")
    with pytest.raises(SolverError, match="huge coefficient"):
        solve(Program([1], [[1e18]], 1, 1))


def test_a_model_that_scipy_refuses_is_not_called_infeasible():
    with pytest.raises(SolverError, match="Model error"):
        solve(Program([1], [[1e18]], 1, 1), "scipy")


def test_highs_ends_its_workers_in_a_thread_that_may_end(monkeypatch):
    ended = []
    monkeypatch.setattr(
        highspy.Highs, "resetGlobalScheduler", lambda _: ended.append(threading.current_thread())
    )
    solve(PROGRAM)
    thread = threading.Thread(target=solve, args=[PROGRAM])
    thread.start()
    thread.join()
    assert ended == [thread]


@pytest.mark.parametrize("name", ["highs", "highs:ipm", "scipy", "cvxpy", "cvxpy:CLARABEL"])
def test_each_back_end_stops_at_its_time_limit(name):
    result = Solver(name).load().solve(hard_program(400), time_limit=1e-5, careful=False)
    assert result.status == Status.TIME_LIMIT


def test_one_time_limit_covers_a_whole_session(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    backend = Scripted(RIGHT, RIGHT, RIGHT)
    session = Session(PROGRAM, Solver(backend, time_limit=10))
    session.solve()
    now[0] = 7
    session.solve()
    now[0] = 11
    with pytest.raises(SolverError, match="time limit of 10 s"):
        session.solve()
    assert backend.calls == [(10, False), (3, False)]


def test_a_time_out_is_not_tried_again():
    with pytest.raises(SolverError, match="time limit"):
        solve(PROGRAM, Scripted(replace(RIGHT, status=Status.TIME_LIMIT), RIGHT))


def test_a_solver_pickles_with_its_clock_stopped():
    solver = Solver("highs", time_limit=5)
    solve(PROGRAM, solver)
    assert pickle.loads(pickle.dumps(solver)) == Solver("highs", time_limit=5)


INTERRUPTED = """
import signal, threading
import numpy as np
from scipy import sparse
from tvrepair.lp import Program
from tvrepair.lp.highs import HighsModel

matrix = sparse.random_array((3000, 3000), density=0.02, random_state=0)
model = HighsModel(Program(-np.ones(3000), matrix, -np.inf, 1))
threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    model.solve(np.inf)
except KeyboardInterrupt:
    print(model._highs.getModelStatus().name)
"""


def test_ctrl_c_stops_highs():
    run = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True)
    assert (run.stdout, run.returncode) == ("kInterrupt\n", 0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Solver("gurobi"), "Choose from"),
        (lambda: Solver("highs:dual"), "not known"),
        (lambda: Solver("cvxpy:CLARABELL"), "Did you mean 'cvxpy:CLARABEL'"),
        (lambda: Solver(None), "neither a name"),
        (lambda: Solver(Scripted), "neither a name"),
        (lambda: Solver(time_limit=0), "positive"),
        (lambda: Solver(time_limit=np.nan), "positive"),
        (lambda: Program([1, 2, 3], [[1, 1]], 0, 1), "`cost` must be one number or 2"),
        (lambda: Program([1, 2], [[1, 1]], np.nan, 1), "`row_lower` holds a NaN"),
        (lambda: Program([1, 2], [[1, np.inf]], 0, 1), "finite"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_back_end_must_return_a_result():
    with pytest.raises(SolverError, match="not dict"):
        solve(PROGRAM, Scripted({"x": [4, 0]}))
