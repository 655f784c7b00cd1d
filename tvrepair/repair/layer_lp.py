"""The layer formulation, whose size does not depend on the number of cells.

`z(A, B)` is the thickness that passes from the set of groups A to the set B:

    minimize    sum z(A, B) * w(A minus B)
    subject to  sum_B z(A, B) = m(A)                            for each set A with layers
                sum of z(A, B) with s in B = 1                  for each group s
                sum of z(A, B) with s in B, t not in B <= rho   for each pair s < t

Sets are bit masks. There are up to 4^groups columns, so they are generated as needed.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.errors import LimitError
from tvrepair.histogram import Floats
from tvrepair.lp import Program, Session, Solver
from tvrepair.repair.layers import MASK_GROUPS, Layers
from tvrepair.repair.problem import MASS, Problem

Masks = NDArray[np.int64]

# With this few columns, one solve of them all is quicker than rounds of pricing.
_ALL_COLUMNS = 256
# Generation ends when the duals prove that the change is this close to the optimum.
_GAP = 1e-11


class LayerLP:
    """One program for all values of `rho`: its columns and its basis carry over."""

    def __init__(self, problem: Problem, solver: Solver) -> None:
        groups = self._groups = len(problem.weights)
        if groups > MASK_GROUPS:
            raise LimitError(
                f"formulation='layer' takes at most {MASK_GROUPS} groups, not {groups:,}. Use "
                "formulation='auto' or 'marginal'."
            )
        self._problem = problem
        self._layers = Layers(problem.distributions)
        self._sets = np.flatnonzero(self._layers.masses)
        self._masses = self._layers.masses[self._sets]
        self._members = (np.arange(1 << groups)[:, None] >> np.arange(groups) & 1).astype(bool)
        self._pairs = np.triu_indices(groups, 1)
        self._pair_rows = slice(len(self._sets) + groups, None)

        self._rows, self._targets = self._first_columns()
        fixed = MASS * np.concatenate([self._masses, np.ones(groups)])
        free = np.full(len(self._pairs[0]), np.inf)
        bounds = np.concatenate([fixed, -free]), np.concatenate([fixed, free])
        self._session = Session(Program(*self._columns(self._rows, self._targets), *bounds), solver)

    def _first_columns(self) -> tuple[Masks, Masks]:
        """Staying, vanishing and going to every group: together they meet any `rho`."""
        sets, everyone = self._sets[:, None], len(self._members) - 1
        if len(sets) * len(self._members) <= _ALL_COLUMNS:
            targets = np.arange(everyone + 1) + 0 * sets
        else:
            targets = np.hstack([sets, 0 * sets, everyone + 0 * sets])
        rows = np.arange(len(sets))[:, None]
        keys = rows << self._groups | targets
        if self._problem.reference is not None:
            keys = keys[(sets ^ targets) >> self._problem.reference & 1 == 0]
        return np.divmod(np.unique(keys), everyone + 1)

    def _columns(self, rows: Masks, targets: Masks) -> tuple[Floats, sparse.csc_array]:
        """The costs and coefficients of passing from the sets `self._sets[rows]` to `targets`."""
        cost = self._members[self._sets[rows] & ~targets] @ self._problem.weights
        inside, (first, second) = self._members[targets], self._pairs
        own_row = np.ones((len(rows), 1), bool)
        pattern = np.hstack([own_row, inside, inside[:, first] & ~inside[:, second]])
        starts = np.concatenate([[0], np.cumsum(pattern.sum(axis=1))])
        indices = np.nonzero(pattern)[1] + len(self._sets) - 1
        indices[starts[:-1]] = rows
        shape = len(self._sets) + pattern.shape[1] - 1, len(rows)
        return cost, sparse.csc_array((np.ones(len(indices)), indices, starts), shape=shape)

    def _price(self, duals: Floats) -> tuple[Floats, Masks]:
        """Each set's least reduced cost and the target that has it, by one sweep for each group."""
        count, members = len(self._sets), self._members
        split = np.zeros((self._groups, self._groups))
        split[self._pairs] = duals[self._pair_rows]
        # `value[A]` is the least cost of a target that differs from A only in the groups swept.
        value = -(members * (duals[count : count + self._groups] + ~members @ split.T)).sum(axis=1)
        target = np.arange(len(members))
        for group, weight in enumerate(self._problem.weights):
            if group == self._problem.reference:
                continue
            values, targets = value.reshape(-1, 2, 1 << group), target.reshape(-1, 2, 1 << group)
            switched = values[:, ::-1] + np.array([[0], [weight]])
            better = switched < values
            value = np.where(better, switched, values).ravel()
            target = np.where(better, targets[:, ::-1], targets).ravel()
        return value[self._sets] - duals[:count], target[self._sets]

    def _generate(self, rho: float) -> tuple[Floats, float]:
        """The optimal thicknesses, and the optimum."""
        self._session.set_row_bounds(self._pair_rows, -np.inf, rho * MASS)
        while True:
            result = self._session.solve()
            reduced, targets = self._price(result.duals)
            rows = np.flatnonzero(reduced < -_GAP / self._groups)
            known = self._rows << self._groups | self._targets
            rows = rows[~np.isin(rows << self._groups | targets[rows], known)]
            if -reduced[rows] @ self._masses[rows] <= _GAP:
                return np.maximum(result.primal, 0), result.objective / MASS
            self._session.add_columns(*self._columns(rows, targets[rows]))
            self._rows = np.concatenate([self._rows, rows])
            self._targets = np.concatenate([self._targets, targets[rows]])

    def program(self, rho: float) -> Program:
        self._generate(rho)
        return self._session.program

    def solve(self, rho: float) -> tuple[Floats, float]:
        """The repaired distributions, and the optimum."""
        thickness, optimum = self._generate(rho)
        used = np.flatnonzero(thickness)
        sources, count = self._sets[self._rows[used]], len(self._layers.masses)
        held = np.zeros((count, self._groups))
        np.add.at(held, sources, thickness[used, None] * self._members[self._targets[used]])
        whole = np.bincount(sources, thickness[used], count)[:, None]
        # A set too thin for the solver to see stays as it is.
        shares = np.divide(held, whole, out=self._members[:count] * 1.0, where=whole > 0)
        return self._layers.hand_back(shares), optimum
