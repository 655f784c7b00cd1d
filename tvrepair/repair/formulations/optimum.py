"""Find the repaired distributions by a linear program, and check what the solver returns."""

import numpy as np

from tvrepair.errors import InfeasibleError, SolverError
from tvrepair.histogram import Floats
from tvrepair.repair.formulations.kernel import KernelLP
from tvrepair.repair.formulations.layer import LayerLP
from tvrepair.repair.formulations.marginal import MarginalLP
from tvrepair.repair.problem import ROUNDING, Problem, moved_shares, two_groups, worst_tv

Formulation = KernelLP | MarginalLP | LayerLP
FORMULATIONS: dict[str, type[Formulation]] = {
    "kernel": KernelLP,
    "marginal": MarginalLP,
    "layer": LayerLP,
}

# A solver's plan may miss `rho` or its own optimum by this much. More is an error.
_ACCURACY = 1e-6
# A group that a solver moves by less than this was not meant to move.
_TRACE = 1e-9
# A plan that is further than this above `rho` is pulled back inside.
_EXCESS = 1e-12


def optimum(formulation: Formulation, problem: Problem, rho: float) -> Floats:
    """The solver's answer at `rho`, with what its tolerance left behind put right."""
    before, weights, reference = problem.histogram.distributions, problem.weights, problem.reference
    try:
        repaired, change = formulation.solve(rho)
    except InfeasibleError:
        raise SolverError(
            "The solver twice called the repair infeasible, but making all groups alike is "
            "always possible. Try another `solver`."
        ) from None
    if len(before) == 2:  # where the weights tie, a solver splits the move anyhow
        closed = moved_shares(before, repaired).sum() / worst_tv(before)
        repaired = two_groups(problem, min(closed, 1))
    moved = moved_shares(before, repaired)
    still = moved < _TRACE
    if reference is not None:
        still[reference] = True
    repaired[still] = before[still]
    totals = repaired.sum(axis=1)
    off = np.abs(totals - 1) > ROUNDING
    repaired[off] /= totals[off, None]

    disparity = worst_tv(repaired)
    error = np.max([disparity - rho, abs(weights @ moved - change), *abs(totals - 1)])
    if not error <= _ACCURACY:
        raise SolverError(f"The solver's plan is off by {error:.3g}. Try another `solver`.")
    if disparity > rho + _EXCESS:
        anchor = repaired[moved.argmin() if reference is None else reference]
        repaired = anchor + rho / disparity * (repaired - anchor)
    return repaired
