"""cvxpy as a back end, with any of its solvers."""

import threading
import time
from functools import cache

import cvxpy as cp
import numpy as np

from tvrepair.errors import check_choice
from tvrepair.lp.interrupt import interruptible
from tvrepair.lp.program import Program
from tvrepair.lp.result import Result, Status

Settings = dict[str, str | float]

# An "inaccurate" optimum goes on to the same check as any other.
_STATUS = {
    cp.OPTIMAL: Status.OPTIMAL,
    cp.OPTIMAL_INACCURATE: Status.OPTIMAL,
    cp.INFEASIBLE: Status.INFEASIBLE,
    cp.UNBOUNDED: Status.UNBOUNDED,
}
# The defaults of these solvers are too loose to pass that check.
_ACCURATE: dict[str, Settings] = {
    "HIGHS": {"dual_feasibility_tolerance": 1e-9},
    "CLARABEL": {
        "tol_feas": 1e-9,
        "tol_gap_abs": 1e-9,
        "tol_gap_rel": 1e-9,
        "iterative_refinement_enable": False,
    },
    "SCS": {"eps_abs": 1e-10, "eps_rel": 1e-10},
    "OSQP": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iter": 200_000},
}
_CAREFUL: dict[str, Settings] = {
    "HIGHS": {"presolve": "off"},
    "CLARABEL": {"presolve_enable": False, "iterative_refinement_enable": True},
}
_TIME_LIMIT = {
    "HIGHS": "time_limit",
    "CLARABEL": "time_limit",
    "SCS": "time_limit_secs",
    "OSQP": "time_limit",
    "GUROBI": "TimeLimit",
}
# cvxpy numbers its objects from one unguarded counter.
_MODELLING = threading.Lock()

_installed = cache(cp.installed_solvers)


class CvxpyBackend:
    def __init__(self, name: str) -> None:
        self.name = name.upper()
        check_choice("solver", f"cvxpy:{self.name}", [f"cvxpy:{known}" for known in _installed()])

    def _options(self, time_limit: float, careful: bool) -> Settings:
        options = _ACCURATE.get(self.name, {}) | (_CAREFUL.get(self.name, {}) if careful else {})
        if self.name in _TIME_LIMIT and np.isfinite(time_limit):
            options[_TIME_LIMIT[self.name]] = time_limit
        return options

    def solve(self, program: Program, *, time_limit: float, careful: bool) -> Result:
        deadline = time.monotonic() + time_limit
        options = self._options(time_limit, careful)
        equal, values, capped, caps = program.split_rows()
        # Only HiGHS wants counts. The others converge best on values near one.
        sides = np.abs(np.concatenate([values, caps]))
        unit = 1.0 if "HIGHS" in self.name or self.name == "SCIPY" else sides.max(initial=1.0)
        try:
            with _MODELLING:
                x = cp.Variable(
                    len(program.cost), bounds=[program.lower / unit, program.upper / unit]
                )
                blocks = []
                if len(values):
                    blocks.append((equal, (equal @ program.matrix) @ x == values / unit))
                if len(caps):
                    blocks.append((capped, (capped @ program.matrix) @ x <= caps / unit))
                problem = cp.Problem(cp.Minimize(program.cost @ x), [rows for _, rows in blocks])
                data, chain, inverse = problem.get_problem_data(self.name, solver_opts=options)
            raw = interruptible(
                lambda: chain.solve_via_data(problem, data, solver_opts=options), program.matrix.nnz
            )
            solution = chain.invert(raw, inverse)
        except cp.SolverError as error:
            return Result(Status.FAILED, detail=str(error))
        status = _STATUS.get(solution.status, Status.FAILED)
        if status != Status.OPTIMAL:
            late = time.monotonic() >= deadline
            return Result(Status.TIME_LIMIT if late else status, detail=solution.status)
        duals = np.zeros(len(program.row_lower))
        for selection, rows in blocks:
            duals -= selection.T @ np.atleast_1d(solution.dual_vars[rows.id])
        return Result(status, solution.primal_vars[x.id] * unit, duals, solution.opt_val * unit)
