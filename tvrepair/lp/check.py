"""Check a solver's answer against the program as it was stated."""

import numpy as np

from tvrepair.histogram import Floats
from tvrepair.lp.program import Program
from tvrepair.lp.result import Result

# Errors are measured against the largest value of their kind, plus a floor for values near zero.
RELATIVE = 1e-7
ABSOLUTE = 1e-6


def _allowance(values: Floats) -> float:
    return ABSOLUTE + RELATIVE * float(np.abs(values).max())


def fault(program: Program, result: Result) -> str | None:
    """Why `result` is not proved optimal, or None if it is.

    The proof is duality: the primal is feasible, the duals are feasible, and no gap lies between
    their objectives. Rows and variables are both values between bounds, each with a price.
    """
    primal, duals = np.asarray(result.primal), np.asarray(result.duals)
    if primal.shape != program.cost.shape or duals.shape != program.row_lower.shape:
        return "it does not hold one value for each variable and one dual for each row"
    if not (np.isfinite(primal).all() and np.isfinite(duals).all()):
        return "it holds an infinite or NaN value"

    values = np.concatenate([program.matrix @ primal, primal])
    lower = np.concatenate([program.row_lower, program.lower])
    upper = np.concatenate([program.row_upper, program.upper])
    breach = np.maximum(lower - values, values - upper).max()
    if breach > _allowance(values):
        return f"it breaks a constraint by {breach:.3g}"

    prices = np.concatenate([duals, program.cost - duals @ program.matrix])
    binding = np.where(prices > 0, lower, upper)
    exists = np.isfinite(binding)
    descent = np.abs(prices[~exists]).max(initial=0)
    if descent > _allowance(program.cost):
        return f"its duals are infeasible by {descent:.3g}"

    slack = values - np.where(exists, binding, 0)
    gap = abs(prices @ slack)
    scale = np.abs(program.cost) @ np.abs(primal)
    allowed = RELATIVE * scale + np.abs(program.cost).max() * _allowance(primal) + ABSOLUTE
    if gap > allowed:
        return f"its objective may be {gap:.3g} from the optimum"
    if not abs(result.objective - program.cost @ primal) <= allowed:
        return "its objective is not the cost of its solution"
    return None
