"""Exact transport at the least squared Euclidean cost, in memory linear in the points.

    minimize  sum_ij flow[i, j] * |source[i] - target[j]|^2
    subject to  sum_j flow[i, j] = supply[i],  sum_i flow[i, j] = demand[j],  flow >= 0

A small problem is solved on all its arcs. A large one starts from a coarser problem's answer, is
solved on a few arcs for each point, and gains arcs of negative reduced cost until none is left.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tvrepair.blocks import BLOCK, map_blocks
from tvrepair.errors import LimitError
from tvrepair.histogram import Floats
from tvrepair.lp import Solver
from tvrepair.repair.distinct import distinct_rows
from tvrepair.repair.transport.arcs import Arcs, Solution, solve_arcs
from tvrepair.repair.transport.coupling import (
    TOTAL,
    Coupling,
    Indices,
    Units,
    share_out,
    staircase,
    staircase_by,
)

MAX_POINTS = 500_000  # the network simplex takes a time near the square of this
MAX_SCAN = 10**13  # senders times receivers times dimensions, where no tree helps

# Up to this many arcs, all are used. A general solver pays far more for each than POT does.
_ALL_ARCS = 100_000
_ALL_ARCS_NAMED = 2_500
_POOL = 4  # points in each point of the coarser problem
_NEIGHBOURS = 8  # arcs priced for each point in a round
_COARSE_ROUNDS = 2  # a coarse answer is only a guess, so it need not be optimal
_TREE_DIMENSIONS = 5  # past this, a k-d tree looks at nearly every point anyway
_LEAF = 16
_QUERIES = 2048  # in one thread's turn


class Cloud(NamedTuple):
    """Distinct points and their masses. Points that are close in the list are close in space."""

    points: Floats
    units: Units

    @classmethod
    def gather(cls, points: Floats, units: Units) -> tuple[Cloud, Indices]:
        """The cloud, and each point's place in it.

        Points that coincide would fill each other's lists of neighbours, so they go as one.
        """
        first, kinds = distinct_rows(points)
        order = KDTree(points[first], leafsize=_POOL).indices
        places = np.argsort(order)[kinds]
        return cls(points[first[order]], np.bincount(places, units).astype(np.int64)), places

    def pooled(self) -> tuple[Cloud, Indices]:
        """One point for each short run of points, at its centre of mass; and each point's run."""
        indices = np.arange(len(self.units))
        starts = indices[::_POOL]
        units = np.add.reduceat(self.units, starts)
        moments = np.add.reduceat(self.points * self.units[:, None], starts)
        return Cloud(moments / units[:, None], units), indices // _POOL

    def standardized(self) -> Cloud:
        """Shifting or scaling either cloud leaves the best coupling as it is.

        Laying one over the other keeps the potentials small, and so the searches short.
        """
        # By mass alone, one heavy point would shrink the unit and blow up the others' costs.
        shares = 0.9 * self.units / TOTAL + 0.1 / len(self.units)
        points = self.points / np.abs(self.points).max()  # squares must not overflow
        points -= shares @ points
        spread = np.sqrt(shares @ np.einsum("ij,ij->i", points, points))
        return Cloud(points / (spread or 1), self.units)


def transport(
    supply: Units, demand: Units, source: Floats, target: Floats, solver: Solver
) -> Coupling:
    """The least-cost coupling of `supply` at the points `source` to `demand` at `target`."""
    # A coordinate that is constant on one side costs every coupling the same.
    varies = (source != source[0]).any(axis=0) & (target != target[0]).any(axis=0)
    if not varies.any():
        return staircase(supply, demand)
    source, target = source[:, varies], target[:, varies]
    if source.shape[1] == 1 and solver.is_auto:
        return staircase_by(supply, demand, source[:, 0], target[:, 0])

    _check_size(len(source), len(target), source.shape[1])

    senders, sender_places = Cloud.gather(source, supply)
    receivers, receiver_places = Cloud.gather(target, demand)
    solution = _solve(senders.standardized(), receivers.standardized(), solver)
    return share_out(solution.coupling, supply, demand, sender_places, receiver_places)


def _check_size(senders: int, receivers: int, dimensions: int) -> None:
    scan = senders * receivers * dimensions if dimensions > _TREE_DIMENSIONS else 0
    if senders + receivers > MAX_POINTS or scan > MAX_SCAN:
        raise LimitError(
            f"Moving rows from {senders:,} cells to {receivers:,} in {dimensions:,} dimensions is "
            f"past the limit of {MAX_POINTS:,} cells or, above {_TREE_DIMENSIONS} dimensions, of "
            f"{MAX_SCAN:.0e} for the product of the three. Use coarser cells, or no `points`."
        )


def _solve(source: Cloud, target: Cloud, solver: Solver, rounds: float = np.inf) -> Solution:
    width = len(target.units)
    size = len(source.units) * width
    few = min(len(source.units), width) <= 2 * _NEIGHBOURS
    if few or size <= (_ALL_ARCS if solver.is_auto else _ALL_ARCS_NAMED):
        costs = cdist(source.points, target.points, "sqeuclidean").ravel()
        every_arc = Arcs(*np.divmod(np.arange(size), width), costs)
        return solve_arcs(source.units, target.units, every_arc, solver)

    feasible, v = _coarse_guess(source, target, solver)
    outward, u = _cheapest(source.points, target.points, v)
    inward, v = _cheapest(target.points, source.points, u)
    arcs = _extended(source, target, feasible, outward, inward)
    while True:
        solution = solve_arcs(source.units, target.units, arcs, solver, (u, v))
        rounds -= 1
        if rounds == 0:
            return solution
        u, v = solution.sender_potentials, solution.receiver_potentials
        outward = _cheapest(source.points, target.points, v)[0]
        inward = _cheapest(target.points, source.points, u)[0]
        known, arcs = arcs, _extended(source, target, arcs, outward, inward)
        # An arc that the solver has seen can look cheaper only by its tolerance.
        if solution.count_cheaper(arcs) == solution.count_cheaper(known):
            return solution


def _coarse_guess(source: Cloud, target: Cloud, solver: Solver) -> tuple[Coupling, Floats]:
    """A feasible coupling and the receivers' potentials, from a problem on pools of points."""
    (senders, sender_pools), (receivers, receiver_pools) = source.pooled(), target.pooled()
    coarse = _solve(senders, receivers, solver, _COARSE_ROUNDS)
    v = _cheapest(target.points, senders.points, coarse.sender_potentials)[1]
    return share_out(coarse.coupling, source.units, target.units, sender_pools, receiver_pools), v


def _cheapest(points: Floats, others: Floats, potentials: Floats) -> tuple[Indices, Floats]:
    """For each point, the few `others` of least `cost - potential`, and the least such value.

    With the extra coordinate `sqrt(max potential - potential)`, they are its nearest neighbours.
    """
    from sklearn import neighbors

    highest, count = potentials.max(), min(_NEIGHBOURS, len(others))
    lifted = np.column_stack([others, np.sqrt(highest - potentials)])
    queries = np.column_stack([points, np.zeros(len(points))])
    if points.shape[1] <= _TREE_DIMENSIONS:
        # SciPy's tree bounds a node only by the cuts above it, and so cannot prune from afar.
        tree = neighbors.KDTree(lifted, leaf_size=_LEAF)
        found = map_blocks(lambda part: tree.query(queries[part], count), len(queries), _QUERIES)
        distances, nearest = map(np.concatenate, zip(*found, strict=True))
    else:
        search = neighbors.NearestNeighbors(n_neighbors=count, algorithm="brute").fit(lifted)
        distances, nearest = search.kneighbors(queries)
    return nearest, distances[:, 0] ** 2 - highest


def _extended(
    source: Cloud, target: Cloud, known: Arcs | Coupling, outward: Indices, inward: Indices
) -> Arcs:
    """The `known` arcs, each sender's to its `outward`, and each receiver's from its `inward`."""
    width = len(inward)
    parts = (
        known.senders * width + known.receivers,
        np.arange(len(outward))[:, None] * width + outward,
        inward * width + np.arange(width)[:, None],
    )
    keys = np.sort(np.concatenate(parts, axis=None))  # `np.unique` would hash them first
    senders, receivers = np.divmod(keys[np.diff(keys, prepend=-1) > 0], width)
    costs, step = np.empty(len(senders)), max(BLOCK // source.points.shape[1], 1)
    for start in range(0, len(costs), step):
        part = slice(start, start + step)
        moves = source.points[senders[part]] - target.points[receivers[part]]
        costs[part] = np.einsum("ij,ij->i", moves, moves)
    return Arcs(senders, receivers, costs)
