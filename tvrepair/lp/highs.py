"""HiGHS through highspy: the default back end, and the one that re-solves from its last basis."""

import os
import shutil
import tempfile
import threading
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
from numpy.typing import NDArray

from tvrepair.errors import SolverError
from tvrepair.histogram import Floats
from tvrepair.lp.arrays import ProgramArrays
from tvrepair.lp.interrupt import interruptible
from tvrepair.lp.result import Result, Status

_STATUS = {
    highspy.HighsModelStatus.kOptimal: Status.OPTIMAL,
    highspy.HighsModelStatus.kInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnbounded: Status.UNBOUNDED,
    highspy.HighsModelStatus.kTimeLimit: Status.TIME_LIMIT,
}
_PRIMAL_OR_DUAL = 0  # primal simplex after new columns, dual simplex after new bounds
_BY_SUMS = 4  # Pock and Chambolle's scaling alone


def _accepted(status: highspy.HighsStatus, what: str) -> None:
    """HiGHS reports a refusal only in its return value."""
    if status == highspy.HighsStatus.kError:
        raise SolverError(f"HiGHS refused {what}.")


class HighsModel:
    """A program held inside HiGHS, to be changed and solved again."""

    def __init__(self, program: ProgramArrays, **options: str | float) -> None:
        self._highs: Any = highspy.Highs()  # its type stubs are incomplete
        self._set(**{"output_flag": False, "dual_feasibility_tolerance": 1e-9, **options})
        rows, columns = program.matrix.shape
        status = self._highs.passModel(
            columns,
            rows,
            program.matrix.nnz,
            int(highspy.MatrixFormat.kColwise),
            int(highspy.ObjSense.kMinimize),
            0.0,
            program.cost,
            program.lower,
            program.upper,
            program.row_lower,
            program.row_upper,
            program.matrix.indptr,
            program.matrix.indices,
            program.matrix.data,
            np.zeros(columns, dtype=np.int32),
        )
        _accepted(status, "the program; look for a huge coefficient or an impossible bound")

    def _set(self, **options: str | float) -> None:
        for name, value in options.items():
            _accepted(self._highs.setOptionValue(name, value), f"the option {name}={value!r}")

    def add_columns(self, part: ProgramArrays) -> None:
        matrix = part.matrix
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        status = self._highs.addCols(len(part.cost), part.cost, part.lower, part.upper, *entries)
        _accepted(status, "the new columns")

    def add_rows(self, part: ProgramArrays) -> None:
        matrix = part.matrix.tocsr()
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        status = self._highs.addRows(matrix.shape[0], part.row_lower, part.row_upper, *entries)
        _accepted(status, "the new rows")

    def set_row_bounds(self, rows: NDArray[np.integer], lower: Floats, upper: Floats) -> None:
        status = self._highs.changeRowsBounds(len(rows), rows.astype(np.int32), lower, upper)
        _accepted(status, "the new bounds")

    def set_cost(self, cost: Floats) -> None:
        columns = np.arange(len(cost), dtype=np.int32)
        _accepted(self._highs.changeColsCost(len(cost), columns, cost), "the new cost")

    def solve(self, time_limit: float) -> Result:
        highs = self._highs
        self._set(time_limit=highs.getRunTime() + time_limit)  # its clock runs on over re-solves
        self._run()
        ending = highs.getModelStatus()
        status = _STATUS.get(ending, Status.FAILED)
        if status != Status.OPTIMAL:
            return Result(status, detail=highs.modelStatusToString(ending))
        self._set(simplex_strategy=_PRIMAL_OR_DUAL)
        solution = highs.getSolution()
        primal, duals = np.array(solution.col_value), np.array(solution.row_dual)
        return Result(status, primal, duals, highs.getObjectiveValue())

    def last_primal(self) -> Floats:
        """Where the last solve stopped, optimal or not."""
        return np.array(self._highs.getSolution().col_value)

    def _run(self) -> None:
        # highspy's own handling of Ctrl-C prints, swallows the interrupt, and shares one lock
        # between all models, so that two threads cannot solve at once.
        hooks = self._highs.cbSimplexInterrupt, self._highs.cbIpmInterrupt

        def stop() -> None:  # hooked only now, since a hook costs a call at every pivot
            for hook in hooks:
                hook.subscribe(lambda event: event.interrupt())

        def run() -> None:
            self._highs.run()
            # HiGHS keeps workers for each thread that calls it, and on Windows a thread that
            # ends with them can deadlock. This is the name that every supported version has.
            if threading.current_thread() is not threading.main_thread():
                highspy.Highs.resetGlobalScheduler(False)

        interruptible(run, self._highs.getNumNz(), stop)

    def write_mps(self, path: str | os.PathLike[str]) -> None:
        """HiGHS takes the format from the suffix and hides why a path fails, so it gets ours."""
        with tempfile.TemporaryDirectory() as folder:
            draft = os.path.join(folder, "program.mps")
            _accepted(self._highs.writeModel(draft), "to write the program")
            shutil.copyfile(draft, path)


@dataclass(frozen=True)
class HighsBackend:
    """The simplex method, or with `interior` the interior-point method and a crossover."""

    interior: bool = False

    def open(self, program: ProgramArrays, careful: bool = False) -> HighsModel:
        return HighsModel(
            program,
            solver="ipm" if self.interior else "simplex",
            presolve="off" if careful else "choose",
        )

    def solve(self, program: ProgramArrays, *, time_limit: float, careful: bool) -> Result:
        return self.open(program, careful).solve(time_limit)


def rough_primal(program: ProgramArrays, tolerance: float, time_limit: float) -> Floats:
    """A point near an optimum, by a first-order method. It is unchecked: use it only as a guess."""
    model = HighsModel(
        program,
        solver="hipdlp",
        presolve="off",
        kkt_tolerance=tolerance,
        pdlp_iteration_limit=3000,
        pdlp_scaling_mode=_BY_SUMS,
    )
    model.solve(time_limit)
    primal = model.last_primal()
    if primal.shape != program.cost.shape or not np.isfinite(primal).all():
        return np.zeros_like(program.cost)
    return primal
