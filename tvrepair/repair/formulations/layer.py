"""The layer formulation, whose size does not depend on the number of cells.

`z(A, B)` is the thickness that passes from the set of groups A to the set B:

    minimize    sum z(A, B) * w(A minus B)
    subject to  sum_B z(A, B) = m(A)                            for each set A with layers
                sum of z(A, B) with s in B = 1                  for each group s
                sum of z(A, B) with s in B, t not in B <= rho   for each pair s < t

There are up to 4^groups columns, so they are generated as needed. Past 16 groups so are the pairs'
rows, and both start from an estimate of the optimum. Each set then has a *usual* target, and its
columns hold only their difference from that one's. Most differ in a few groups, so they are sparse.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.blocks import distinct_rows
from tvrepair.errors import LimitError
from tvrepair.histogram import Floats, pairwise_tv
from tvrepair.lp import Program, Result, Session, Solver
from tvrepair.repair.formulations.estimate import estimate
from tvrepair.repair.formulations.layers import MASK_GROUPS, Layers, Members, mask_members
from tvrepair.repair.formulations.marginal import MarginalLP, Pairs, all_pairs, merged_cells
from tvrepair.repair.formulations.pricing import by_cuts, by_sweeps
from tvrepair.repair.problem import MASS, Problem

Rows = NDArray[np.intp]  # a column is known by the row of its set A, and by the members of its B

# With this few columns, one solve of them all is quicker than rounds of pricing.
_ALL_COLUMNS = 256
# About 4 rho of thickness stays as it is. This many times rho, and a few more sets, may at once.
_BAND = 8
_FEW = 32
# Generation ends when the duals prove that the change is this close to the optimum. Minimum cuts
# work in integers, and so prove less. Their last digits would also take as long as all before.
_GAP = 1e-11
_CUT_GAP = 5e-7
# A pair that the estimate puts this near to `rho` has its row from the start.
_BINDING = 0.97
# An estimate's layers are noise below this share of `rho / cells`.
_NOISE = 1e-2
# From an estimate, generation takes about a dozen solves. Far more mean that ties have stalled it.
_MOST_SOLVES = 30


class LayerLP:
    """Up to 16 groups, one program serves all values of `rho`: its columns and basis carry over."""

    def __init__(self, problem: Problem, solver: Solver) -> None:
        groups = self._groups = len(problem.weights)
        self._has_masks = groups <= MASK_GROUPS
        if not (self._has_masks or solver.is_auto):
            raise LimitError(
                f"With a named `solver`, formulation='layer' takes at most {MASK_GROUPS} groups, "
                f"not {groups:,}. Use solver='auto', or formulation='marginal'."
            )
        self._problem, self._solver = problem, solver
        self._weights, self._reference = problem.weights, problem.reference
        self._layers = Layers(problem.histogram.distributions)
        if not self._has_masks:
            self._cells, self._merged = merged_cells(self._layers, problem.histogram.distributions)
        self._sets = np.flatnonzero(self._layers.masses)
        self._masses = self._layers.masses[self._sets]
        self._first_pair_row = len(self._sets) + groups
        if self._has_masks:
            self._start(all_pairs(groups), np.zeros_like(self._sources))

    @cached_property
    def _sources(self) -> Members:
        """Each set's groups. With many groups that is large, so it waits for the check of size."""
        return self._layers.members(self._sets)

    def _start(self, pairs: Pairs, usual: Members) -> None:
        """A program with the columns of the optimum at `rho = 0`.

        There, heavy sets go to every group and light ones vanish, which meets any `rho`. Most sets
        never do anything else, and a row with one column costs the solver nothing.
        """
        weights = self._sources @ self._weights
        heaviest = np.argsort(-weights, kind="stable")
        filled = np.cumsum(self._masses[heaviest])
        last = min(int(np.searchsorted(filled, 1.0)), len(filled) - 1)
        if self._reference is None:
            shared = np.argsort(heaviest) <= last
        else:
            shared = self._sources[:, self._reference]
        sureness = (weights - weights[heaviest[last]]) * np.where(shared, 1, -1)
        self._undecided = np.argsort(sureness, kind="stable")

        rows = np.arange(len(self._sets))
        if self._reference is None:  # the last set is needed only in part
            rows, shared = np.append(rows, heaviest[last]), np.append(shared, False)
        self._pairs, self._rows, self._usual = pairs, rows, usual
        self._targets = np.repeat(shared[:, None], self._groups, axis=1)
        fixed = MASS * np.concatenate([self._masses, 1 - self._masses @ usual])
        free = np.full(len(pairs), np.inf)
        bounds = np.concatenate([fixed, -free]), np.concatenate([fixed, free])
        self._session = Session(Program(*self._columns(rows, self._targets), *bounds), self._solver)

    def _likely(self, rho: float) -> tuple[Rows, Members]:
        """Columns that pricing would otherwise take some rounds to find."""
        if len(self._sets) << self._groups <= _ALL_COLUMNS:
            rows, masks = np.indices((len(self._sets), 1 << self._groups)).reshape(2, -1)
            return rows, mask_members(masks, self._groups)
        reach = np.searchsorted(np.cumsum(self._masses[self._undecided]), _BAND * rho)
        rows = self._undecided[: reach + _FEW]
        sources = self._sources[rows]
        return np.tile(rows, 3), np.vstack([sources, np.zeros_like(sources), np.ones_like(sources)])

    def _passages(self, after: Floats, rho: float) -> tuple[Rows, Members]:
        """The columns that take the merged cells to `after`, thickest first. In each, A and B are
        the groups above one level."""
        before, after = self._merged.T, np.maximum(after.T, 0)
        edges = np.sort(np.hstack([np.zeros((len(before), 1)), before, after]))
        cell, step = np.nonzero(np.diff(edges) > _NOISE * rho / len(before))
        thickest = np.argsort(edges[cell, step] - edges[cell, step + 1], kind="stable")
        cell, step = cell[thickest], step[thickest]
        levels = (edges[cell, step] + edges[cell, step + 1])[:, None] / 2
        sizes = (before[cell] > levels).sum(axis=1)
        rows = np.searchsorted(self._sets, self._layers.sets[self._cells[cell], sizes - 1])
        return rows[sizes > 0], (after[cell] > levels)[sizes > 0]

    def _unseen(self, rows: Rows, targets: Members) -> Rows:
        """The places of those of these columns that are allowed and not yet in the program."""
        known = np.isin(self._rows, rows)
        members = np.packbits(np.vstack([self._targets[known], targets]), axis=1)
        keys = np.column_stack([np.concatenate([self._rows[known], rows]), members])
        places = distinct_rows(keys)[0] - np.count_nonzero(known)
        places = places[places >= 0]
        if self._reference is None:
            return places
        changes = self._sources[rows[places]] != targets[places]
        return places[~changes[:, self._reference]]

    def _add(self, rows: Rows, targets: Members) -> None:
        new = self._unseen(rows, targets)
        self._session.add_columns(*self._columns(rows[new], targets[new]))
        self._rows = np.concatenate([self._rows, rows[new]])
        self._targets = np.vstack([self._targets, targets[new]])

    def _columns(self, rows: Rows, targets: Members) -> tuple[Floats, sparse.csc_array]:
        """The costs and the coefficients of these columns."""
        cost = (self._sources[rows] & ~targets) @ self._weights
        joining = np.subtract(targets, self._usual[rows], dtype=np.int8)
        own_row = np.ones((len(rows), 1), np.int8)
        pattern = np.hstack([own_row, joining, self._parting(rows, targets, self._pairs)])
        columns, places = np.nonzero(pattern)
        indices = np.where(places, places + len(self._sets) - 1, rows[columns])
        starts = columns.searchsorted(np.arange(len(rows) + 1))
        shape = len(self._sets) + pattern.shape[1] - 1, len(rows)
        return cost, sparse.csc_array((pattern[columns, places], indices, starts), shape, float)

    def _parting(self, rows: Rows, targets: Members, pairs: Pairs) -> NDArray[np.int8]:
        """Array (columns, pairs): the coefficients in these pairs' rows."""
        usual = _splits(self._usual[rows], pairs)
        return np.subtract(_splits(targets, pairs), usual, dtype=np.int8)

    def _room(self, pairs: Pairs, rho: float) -> Floats:
        """The bounds of these pairs' rows: `rho`, less what the usual targets take of it."""
        return MASS * (rho - self._masses @ _splits(self._usual, pairs))

    def _price(self, duals: Floats) -> tuple[Floats, Members]:
        """Each set's least reduced cost, and the target that has it."""
        of_sets, gains, prices = np.split(duals, [len(self._sets), self._first_pair_row])
        splits = np.zeros((self._groups, self._groups))
        splits[*self._pairs.T] = np.maximum(-prices, 0)
        terms = self._weights, self._reference, gains, splits
        if self._has_masks:
            targets = mask_members(by_sweeps(*terms)[self._sets], self._groups)
        else:
            by_set = np.empty((len(self._layers.masses), self._groups), bool)
            ranks = np.argsort(self._layers.order[self._cells])
            by_set[self._layers.sets[self._cells]] = by_cuts(*terms, ranks)
            targets = by_set[self._sets]
        cost = (self._sources & ~targets) @ self._weights

        def charge(members: Members) -> Floats:
            return (members * (~members @ splits.T - gains)).sum(axis=1)

        return cost + charge(targets) - charge(self._usual) - of_sets, targets

    def _broken(self, thickness: Floats, rho: float) -> Pairs:
        """The pairs that have no row and are further apart than `rho`."""
        apart = np.triu((self._targets.T * thickness) @ ~self._targets)
        apart[*self._pairs.T] = 0
        return np.argwhere(apart > rho * MASS)

    def _generate(self, rho: float, solves: float = np.inf) -> Result | None:
        """The optimum, or None if that takes more than `solves`."""
        if self._has_masks:
            self._add(*self._likely(rho))
        else:
            guess = estimate(self._merged, self._weights, self._reference, rho, self._solver)
            rows, targets = self._passages(guess, rho)
            passing, thickest = np.unique(rows, return_index=True)
            usual = np.zeros_like(self._sources)
            usual[passing] = targets[thickest]
            self._start(np.argwhere(np.triu(pairwise_tv(guess) >= _BINDING * rho, 1)), usual)
            self._add(rows, targets)
        pair_rows = slice(self._first_pair_row, None)
        self._session.set_row_bounds(pair_rows, -np.inf, self._room(self._pairs, rho))
        gap = _GAP if self._has_masks else _CUT_GAP
        while solves > 0:
            solves -= 1
            result = self._session.solve()
            if len(broken := self._broken(result.primal, rho)):
                parting = self._parting(self._rows, self._targets, broken)
                self._session.add_rows(parting.T, -np.inf, self._room(broken, rho))
                self._pairs = np.vstack([self._pairs, broken])
                continue
            reduced, targets = self._price(result.duals)
            rows = np.flatnonzero(reduced < -gap / self._groups)
            rows = rows[self._unseen(rows, targets[rows])]
            if -reduced[rows] @ self._masses[rows] <= gap:
                return result
            self._add(rows, targets[rows])
        return None

    def program(self, rho: float) -> Program:
        self._generate(rho)
        return self._session.program

    def solve(self, rho: float) -> tuple[Floats, float]:
        """The repaired distributions, and the optimum."""
        result = self._generate(rho, np.inf if self._has_masks else _MOST_SOLVES)
        if result is None:
            return MarginalLP(self._problem, self._solver).solve(rho)
        thickness = np.maximum(result.primal, 0)
        held = np.zeros(self._sources.shape)
        np.add.at(held, self._rows, thickness[:, None] * self._targets)
        whole = np.bincount(self._rows, thickness)[:, None]
        shares = np.zeros((len(self._layers.masses), self._groups))
        # A set too thin for the solver to see stays as it is.
        shares[self._sets] = np.divide(held, whole, out=self._sources * 1.0, where=whole > 0)
        return self._layers.hand_back(shares), result.objective / MASS


def _splits(targets: Members, pairs: Pairs) -> Members:
    """Array (targets, pairs): whether a target holds the pair's first group and not its second."""
    return targets[:, pairs[:, 0]] & ~targets[:, pairs[:, 1]]
