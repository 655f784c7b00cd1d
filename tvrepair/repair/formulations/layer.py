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
from tvrepair.histogram import Floats, Histogram
from tvrepair.lp import Program, Session, Solver
from tvrepair.repair.formulations.layers import MASK_GROUPS, Layers
from tvrepair.repair.problem import MASS

Masks = NDArray[np.int64]

# With this few columns, one solve of them all is quicker than rounds of pricing.
_ALL_COLUMNS = 256
# About 4 rho of thickness stays as it is. This many times rho, and a few more sets, may at once.
_BAND = 8
_FEW = 32
# Generation ends when the duals prove that the change is this close to the optimum.
_GAP = 1e-11


class LayerLP:
    """One program for all values of `rho`: its columns and its basis carry over."""

    def __init__(
        self, histogram: Histogram, weights: Floats, reference: int | None, solver: Solver
    ) -> None:
        groups = self._groups = len(weights)
        if groups > MASK_GROUPS:
            raise LimitError(
                f"formulation='layer' takes at most {MASK_GROUPS} groups, not {groups:,}. Use "
                "formulation='auto' or 'marginal'."
            )
        self._weights, self._reference = weights, reference
        self._layers = Layers(histogram.distributions)
        self._sets = np.flatnonzero(self._layers.masses)
        self._masses = self._layers.masses[self._sets]
        self._members = (np.arange(1 << groups)[:, None] >> np.arange(groups) & 1).astype(bool)
        self._everyone = len(self._members) - 1
        self._pairs = np.triu_indices(groups, 1)
        self._pair_rows = slice(len(self._sets) + groups, None)

        self._keys, self._undecided = self._start()
        fixed = MASS * np.concatenate([self._masses, np.ones(groups)])
        free = np.full(len(self._pairs[0]), np.inf)
        bounds = np.concatenate([fixed, -free]), np.concatenate([fixed, free])
        self._session = Session(Program(*self._columns(self._keys), *bounds), solver)

    def _start(self) -> tuple[Masks, Masks]:
        """The columns of the optimum at `rho = 0`, and the rows, least sure of their column first.

        There, heavy sets go to every group and light ones vanish, which meets any `rho`. Most sets
        never do anything else, and a row with one column costs the solver nothing.
        """
        weights = self._members[self._sets] @ self._weights
        heaviest = np.argsort(-weights, kind="stable")
        filled = np.cumsum(self._masses[heaviest])
        last = min(int(np.searchsorted(filled, 1.0)), len(filled) - 1)
        if self._reference is None:
            shared = np.argsort(heaviest) <= last
        else:
            shared = self._members[self._sets, self._reference]
        sureness = (weights - weights[heaviest[last]]) * np.where(shared, 1, -1)
        rows = np.arange(len(self._sets))
        keys = self._key(rows, shared * self._everyone)
        if self._reference is None:
            keys = np.append(keys, self._key(heaviest[last], 0))  # this set is needed only in part
        return keys, np.argsort(sureness, kind="stable")

    def _key(self, rows: Masks, targets: Masks | int) -> Masks:
        """A column is known by the row of its set A and by its set B."""
        return rows << self._groups | targets

    def _likely(self, rho: float) -> Masks:
        """Columns that pricing would otherwise take some rounds to find."""
        if len(self._sets) * len(self._members) <= _ALL_COLUMNS:
            rows, targets = np.indices((len(self._sets), len(self._members))).reshape(2, -1)
        else:
            reach = np.searchsorted(np.cumsum(self._masses[self._undecided]), _BAND * rho)
            rows = self._undecided[: reach + _FEW]
            targets = np.concatenate([self._sets[rows], 0 * rows, 0 * rows + self._everyone])
            rows = np.tile(rows, 3)
        keys = self._key(rows, targets)
        if self._reference is not None:
            keys = keys[(self._sets[rows] ^ targets) >> self._reference & 1 == 0]
        return keys

    def _add(self, keys: Masks) -> None:
        keys = np.setdiff1d(keys, self._keys)
        self._session.add_columns(*self._columns(keys))
        self._keys = np.concatenate([self._keys, keys])

    def _columns(self, keys: Masks) -> tuple[Floats, sparse.csc_array]:
        """The costs and the coefficients of these columns."""
        rows, targets = np.divmod(keys, len(self._members))
        cost = self._members[self._sets[rows] & ~targets] @ self._weights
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
        for group, weight in enumerate(self._weights):
            if group == self._reference:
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
        self._add(self._likely(rho))
        while True:
            result = self._session.solve()
            reduced, targets = self._price(result.duals)
            rows = np.flatnonzero(reduced < -_GAP / self._groups)
            rows = rows[~np.isin(self._key(rows, targets[rows]), self._keys)]
            if -reduced[rows] @ self._masses[rows] <= _GAP:
                return np.maximum(result.primal, 0), result.objective / MASS
            self._add(self._key(rows, targets[rows]))

    def program(self, rho: float) -> Program:
        self._generate(rho)
        return self._session.program

    def solve(self, rho: float) -> tuple[Floats, float]:
        """The repaired distributions, and the optimum."""
        thickness, optimum = self._generate(rho)
        used = np.flatnonzero(thickness)
        rows, targets = np.divmod(self._keys[used], len(self._members))
        sources, count = self._sets[rows], len(self._layers.masses)
        held = np.zeros((count, self._groups))
        np.add.at(held, sources, thickness[used, None] * self._members[targets])
        whole = np.bincount(sources, thickness[used], count)[:, None]
        # A set too thin for the solver to see stays as it is.
        shares = np.divide(held, whole, out=self._members[:count] * 1.0, where=whole > 0)
        return self._layers.hand_back(shares), optimum
