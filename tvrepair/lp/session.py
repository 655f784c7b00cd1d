"""Solve a program, check the answer, and solve again after a change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from tvrepair.errors import InfeasibleError, InputError, SolverError
from tvrepair.lp.check import fault
from tvrepair.lp.program import Matrix, Program
from tvrepair.lp.result import Result, Status
from tvrepair.lp.solver import Solver, SolverLike

if TYPE_CHECKING:
    from tvrepair.lp.highs import HighsModel


class Session:
    """A program that grows or changes between solves.

    HiGHS starts each solve from the last one's basis, and other back ends start afresh. A time
    limit covers the whole session. Use a session from one thread at a time. Without `presolve`,
    HiGHS skips that step, which can cost more than it saves on a small first program.
    """

    def __init__(
        self, program: Program, solver: SolverLike = "auto", presolve: bool = True
    ) -> None:
        self.program, self._presolve = program, presolve
        self._solver = Solver.start(solver)
        self._backend = self._solver.load()
        self._model: HighsModel | None = None

    def add_columns(
        self, cost: ArrayLike, matrix: Matrix, lower: ArrayLike = 0.0, upper: ArrayLike = np.inf
    ) -> None:
        """Append variables. `matrix` holds their coefficients in every row."""
        old = self.program
        if np.shape(matrix)[0] != len(old.row_lower):
            raise InputError(f"New columns must have {len(old.row_lower)} rows, like the program.")
        if np.shape(matrix)[1] == 0:
            return
        new = Program(cost, matrix, old.row_lower, old.row_upper, lower, upper)
        self.program = replace(
            old,
            cost=np.concatenate([old.cost, new.cost]),
            matrix=sparse.hstack([old.matrix, new.matrix], format="csc"),
            lower=np.concatenate([old.lower, new.lower]),
            upper=np.concatenate([old.upper, new.upper]),
        )
        if self._model is not None:
            self._model.add_columns(new)

    def add_rows(self, matrix: Matrix, lower: ArrayLike, upper: ArrayLike) -> None:
        """Append constraints. `matrix` holds their coefficients for every variable."""
        old = self.program
        if np.shape(matrix)[1] != len(old.cost):
            raise InputError(f"New rows must have {len(old.cost)} columns, like the program.")
        new = Program(old.cost, matrix, lower, upper)
        self.program = replace(
            old,
            matrix=sparse.vstack([old.matrix, new.matrix], format="csc"),
            row_lower=np.concatenate([old.row_lower, new.row_lower]),
            row_upper=np.concatenate([old.row_upper, new.row_upper]),
        )
        if self._model is not None:
            self._model.add_rows(new)

    def set_row_bounds(
        self, rows: Sequence[int] | NDArray | slice, lower: ArrayLike, upper: ArrayLike
    ) -> None:
        """Give new bounds to `rows`: indices, a mask or a slice."""
        old = self.program
        row_lower, row_upper = old.row_lower.copy(), old.row_upper.copy()
        row_lower[rows], row_upper[rows] = lower, upper
        self.program = replace(old, row_lower=row_lower, row_upper=row_upper)
        changed = np.flatnonzero((row_lower != old.row_lower) | (row_upper != old.row_upper))
        if self._model is not None and len(changed):
            self._model.set_row_bounds(changed, row_lower[changed], row_upper[changed])

    def set_cost(self, cost: ArrayLike) -> None:
        """Replace the cost of every variable."""
        self.program = replace(self.program, cost=cost)  # type: ignore[arg-type]
        if self._model is not None:
            self._model.set_cost(self.program.cost)

    def solve(self) -> Result:
        """A checked optimum, or else `InfeasibleError` or `SolverError`."""
        # Presolve and warm starts both give false failures, so none is believed the first time.
        for careful in (False, True):
            result = self._attempt(careful)
            if result.status == Status.TIME_LIMIT:
                raise self._solver.timed_out()
            if result.status != Status.OPTIMAL:
                reason = f"it ended as '{result.status}' ({result.detail or 'no detail given'})"
            elif flaw := fault(self.program, result):
                reason = f"its answer failed the check, because {flaw}"
            else:
                return result
        if result.status == Status.INFEASIBLE:
            raise InfeasibleError("The program is infeasible: no solution meets every constraint.")
        raise SolverError(
            f"The solver {self._solver.backend!r} gave no usable answer in two tries: {reason}. "
            "Try another `solver`."
        )

    def _attempt(self, careful: bool) -> Result:
        from tvrepair.lp.highs import HighsBackend

        seconds = self._solver.seconds_left()
        if type(self._backend) is HighsBackend:
            model, self._model = self._model, None  # an interrupted model is not used again
            if model is None or careful:
                model = self._backend.open(self.program, careful or not self._presolve)
            result = model.solve(seconds)
            self._model = model
        else:
            result = self._backend.solve(self.program, time_limit=seconds, careful=careful)
        self._solver.seconds_left()  # a back end may ignore its limit
        if not isinstance(result, Result):
            raise SolverError(f"A back end must return a `Result`, not {type(result).__name__}.")
        return result


def solve(program: Program, solver: SolverLike = "auto") -> Result:
    """The optimum of `program`, checked against it, or else `InfeasibleError` or `SolverError`."""
    return Session(program, solver).solve()
