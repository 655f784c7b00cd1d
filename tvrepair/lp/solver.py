"""Which back end does the work, and for how long."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Protocol, TypeAlias

import numpy as np

from tvrepair.errors import InputError, SolverError, check_choice
from tvrepair.lp.program import Program
from tvrepair.lp.result import Result


class Backend(Protocol):
    """Anything with this method can be passed as `solver`. Its answers are checked."""

    def solve(self, program: Program, *, time_limit: float, careful: bool) -> Result:
        """Solve within `time_limit` seconds, which may be infinite.

        `careful` marks the second try after a failure: use no presolve and no warm start.
        """


def _named(name: str) -> Backend:
    family, _, method = name.partition(":")
    check_choice("solver", family, ["auto", "highs", "scipy", "cvxpy"])
    if family == "cvxpy":
        from tvrepair.lp.cvxpy import CvxpyBackend

        return CvxpyBackend(method or "HIGHS")
    check_choice("solver", name, ["auto", "highs", "highs:ipm", "scipy"])
    if family == "scipy":
        from tvrepair.lp.scipy import ScipyBackend

        return ScipyBackend()
    from tvrepair.lp.highs import HighsBackend

    return HighsBackend(interior=method == "ipm")


@dataclass(frozen=True)
class Solver:
    """A back end with a time limit: `solver=Solver("highs", time_limit=60)`.

    Parameters
    ----------
    backend : str or Backend
        `"auto"`, `"highs"`, `"highs:ipm"`, `"scipy"`, `"cvxpy"`, `"cvxpy:NAME"`, or your own.
    time_limit : float, optional
        Seconds for all the solving in one call. Running out is a `SolverError`.
    """

    backend: str | Backend = "auto"
    time_limit: float | None = None
    deadline: float | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and limit > 0):
            raise InputError(f"time_limit={limit!r} must be a positive number of seconds, or None.")
        if not self.is_auto:
            self.load()

    @classmethod
    def start(cls, solver: SolverLike) -> Solver:
        """`solver` with its clock running. A clock that already runs is left alone."""
        if not isinstance(solver, Solver):
            return cls(solver)
        if solver.time_limit is None or solver.deadline is not None:
            return solver
        return replace(solver, deadline=time.monotonic() + solver.time_limit)

    @property
    def is_auto(self) -> bool:
        """Whether the choice of method is left to the package."""
        return isinstance(self.backend, str) and self.backend == "auto"

    def load(self) -> Backend:
        """The back end itself, imported now if it was given by name."""
        if isinstance(self.backend, str):
            return _named(self.backend)
        if isinstance(self.backend, type) or not callable(getattr(self.backend, "solve", None)):
            raise InputError(
                f"solver={self.backend!r} is neither a name, such as 'highs', nor an object with "
                "the method `solve(program, *, time_limit, careful)`."
            )
        return self.backend

    def seconds_left(self) -> float:
        """The time until the deadline. Past it, this raises."""
        left = np.inf if self.deadline is None else self.deadline - time.monotonic()
        if left <= 0:
            raise self.timed_out()
        return left

    def timed_out(self) -> SolverError:
        limit = "" if self.time_limit is None else f" of {self.time_limit:g} s"
        return SolverError(
            f"The solver reached its time limit{limit}, so there is no answer. Raise "
            "`time_limit`, or use fewer cells or groups."
        )


SolverLike: TypeAlias = str | Backend | Solver
