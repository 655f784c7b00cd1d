"""Find the repaired distributions: choose a method, and check what a solver returns."""

from functools import cached_property

import numpy as np

from tvrepair.errors import InfeasibleError, SolverError
from tvrepair.histogram import Floats
from tvrepair.lp import Solver
from tvrepair.repair.barycenter import barycenter, two_groups
from tvrepair.repair.formulations.kernel import KernelLP
from tvrepair.repair.formulations.layer import LayerLP
from tvrepair.repair.formulations.layers import MASK_GROUPS, Layers
from tvrepair.repair.formulations.marginal import MarginalLP
from tvrepair.repair.problem import ROUNDING, Problem, tv_from_first, worst_tv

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


class Optimizer:
    """The optimum of one problem at any `rho`. A program is built once, when first needed."""

    def __init__(self, problem: Problem, formulation: str, solver: Solver) -> None:
        self._problem, self._formulation, self._solver = problem, formulation, solver
        self._groups = len(problem.weights)
        fastest = "layer" if self._groups <= MASK_GROUPS else "marginal"
        self._lp_name = fastest if formulation == "auto" else formulation

    @cached_property
    def lp(self) -> Formulation:
        return FORMULATIONS[self._lp_name](self._problem, self._solver)

    @cached_property
    def _disparity(self) -> float:
        return worst_tv(self._problem.distributions)

    def method(self, rho: float) -> str:
        """The fastest method. A named solver is given a program unless that would be huge."""
        if self._formulation == "auto":
            if rho == 0 and (self._solver.is_auto or self._groups > MASK_GROUPS):
                return "barycenter"
            if self._groups == 2 and self._solver.is_auto:
                return "two-group"
        return self._lp_name

    def repaired(self, rho: float) -> Floats:
        problem, method = self._problem, self.method(rho)
        before = problem.distributions
        if method == "barycenter":
            if problem.reference is not None:
                common = before[problem.reference]
            else:
                common = barycenter(Layers(before), problem.weights)
            return np.tile(common, (self._groups, 1))
        if tv_from_first(before) <= rho + ROUNDING and self._disparity <= rho + ROUNDING:
            return before.copy()
        if method == "two-group":
            return two_groups(problem, 1 - rho / self._disparity)
        try:
            repaired, optimum = self.lp.solve(rho)
        except InfeasibleError:
            raise SolverError(
                "The solver twice called the repair infeasible, but making all groups alike is "
                "always possible. Try another `solver`."
            ) from None
        return self._settled(repaired, optimum, rho)

    def _settled(self, repaired: Floats, optimum: float, rho: float) -> Floats:
        """A solver's answer, with what its tolerance left behind put right."""
        problem, before = self._problem, self._problem.distributions
        if self._groups == 2:  # where the weights tie, a solver splits the move anyhow
            repaired = two_groups(problem, min(problem.moved(repaired).sum() / self._disparity, 1))
        moved = problem.moved(repaired)
        still = moved < _TRACE
        if problem.reference is not None:
            still[problem.reference] = True
        repaired[still] = before[still]
        totals = repaired.sum(axis=1)
        off = np.abs(totals - 1) > ROUNDING
        repaired[off] /= totals[off, None]

        disparity = worst_tv(repaired)
        error = np.max([disparity - rho, abs(problem.weights @ moved - optimum), *abs(totals - 1)])
        if not error <= _ACCURACY:
            raise SolverError(f"The solver's plan is off by {error:.3g}. Try another `solver`.")
        if disparity > rho + _EXCESS:
            anchor = repaired[moved.argmin() if problem.reference is None else problem.reference]
            repaired = anchor + rho / disparity * (repaired - anchor)
        return repaired
