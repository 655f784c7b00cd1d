"""`scipy.optimize.linprog` as a back end."""

import numpy as np
from scipy.optimize import linprog

from tvrepair.lp.interrupt import interruptible
from tvrepair.lp.program import Program
from tvrepair.lp.result import Result, Status

# SciPy's 1 also stands for a limit on iterations, but none is set.
_STATUS = {0: Status.OPTIMAL, 1: Status.TIME_LIMIT, 2: Status.INFEASIBLE, 3: Status.UNBOUNDED}


class ScipyBackend:
    def solve(self, program: Program, *, time_limit: float, careful: bool) -> Result:
        equal, values, capped, caps = program.split_rows()
        answer = interruptible(
            lambda: linprog(
                program.cost,
                A_ub=capped @ program.matrix,
                b_ub=caps,
                A_eq=equal @ program.matrix,
                b_eq=values,
                bounds=np.column_stack([program.lower, program.upper]),
                options={
                    "time_limit": time_limit,
                    "presolve": not careful,
                    "dual_feasibility_tolerance": 1e-9,
                },
            ),
            program.matrix.nnz,
        )
        status = _STATUS.get(answer.status, Status.FAILED)
        # SciPy's 2 also stands for a model that HiGHS refused. Only the message tells them apart.
        if status == Status.INFEASIBLE and "infeasible" not in answer.message:
            status = Status.FAILED
        if status != Status.OPTIMAL:
            return Result(status, detail=answer.message)
        duals = equal.T @ answer.eqlin.marginals + capped.T @ answer.ineqlin.marginals
        return Result(status, answer.x, duals, answer.fun)
