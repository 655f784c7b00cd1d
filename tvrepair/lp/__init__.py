"""Linear programs, apart from any solver: a `Program` goes in and a checked `Result` comes out."""

from tvrepair.lp.program import Program
from tvrepair.lp.result import Result, Status
from tvrepair.lp.session import Session, solve
from tvrepair.lp.solver import Backend, Solver, SolverLike

__all__ = ["Backend", "Program", "Result", "Session", "Solver", "SolverLike", "Status", "solve"]
