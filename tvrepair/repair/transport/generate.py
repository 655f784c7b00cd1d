"""Solve a large transportation problem on a few arcs for each point.

It starts from a coarser answer, and gains arcs of negative reduced cost until none is left.
"""

import numpy as np
from scipy.spatial.distance import cdist

from tvrepair.blocks import BLOCK, map_blocks
from tvrepair.histogram import Floats
from tvrepair.lp import Solver
from tvrepair.repair.populations import Indices
from tvrepair.repair.transport.arcs import CostedArcs, Solution, solve_arcs
from tvrepair.repair.transport.coupling import Coupling, Units, share_out

# Up to this many arcs, all are used. A general solver pays far more for each than POT does.
ALL_ARCS = 100_000
_ALL_ARCS_NAMED = 2_500
POOL = 4  # points in each point of the coarser problem
_NEIGHBOURS = 8  # arcs priced for each point in a round
_COARSE_ROUNDS = 2  # a coarse answer is only a guess, so it need not be optimal
TREE_DIMENSIONS = 5  # past this, a k-d tree looks at nearly every point anyway
_LEAF = 16
_QUERIES = 2048  # in one thread's turn


def generate_arcs(
    supply: Units,
    demand: Units,
    source: Floats,
    target: Floats,
    solver: Solver,
    rounds: float = np.inf,
) -> Solution:
    """The least-cost coupling. Points that are close in their list must be close in space."""
    width = len(demand)
    size = len(supply) * width
    few = min(len(supply), width) <= 2 * _NEIGHBOURS
    if few or size <= (ALL_ARCS if solver.is_auto else _ALL_ARCS_NAMED):
        costs = cdist(source, target, "sqeuclidean").ravel()
        every_arc = CostedArcs(*np.divmod(np.arange(size), width), costs)
        return solve_arcs(supply, demand, every_arc, solver, np.zeros(width))

    feasible, v = _coarse_guess(supply, demand, source, target, solver)
    outward, u = _cheapest(source, target, v)
    inward, v = _cheapest(target, source, u)
    arcs = _extended(source, target, feasible, outward, inward)
    while True:
        solution = solve_arcs(supply, demand, arcs, solver, v)
        rounds -= 1
        if rounds == 0:
            return solution
        u, v = solution.sender_potentials, solution.receiver_potentials
        outward = _cheapest(source, target, v)[0]
        inward = _cheapest(target, source, u)[0]
        known, arcs = arcs, _extended(source, target, arcs, outward, inward)
        # An arc that the solver has seen can look cheaper only by its tolerance.
        if solution.count_cheaper(arcs) == solution.count_cheaper(known):
            return solution


def _coarse_guess(
    supply: Units, demand: Units, source: Floats, target: Floats, solver: Solver
) -> tuple[Coupling, Floats]:
    """A feasible coupling and the receivers' potentials, from a problem on pools of points."""
    (sent, senders), (received, receivers) = _pooled(supply, source), _pooled(demand, target)
    coarse = generate_arcs(sent, received, senders, receivers, solver, _COARSE_ROUNDS)
    v = _cheapest(target, senders, coarse.sender_potentials)[1]
    pools = np.arange(len(supply)) // POOL, np.arange(len(demand)) // POOL
    return share_out(coarse.coupling, supply, demand, *pools), v


def _pooled(units: Units, points: Floats) -> tuple[Units, Floats]:
    """The mass of each short run of points, and its centre."""
    starts = np.arange(0, len(units), POOL)
    totals = np.add.reduceat(units, starts)
    return totals, np.add.reduceat(points * units[:, None], starts) / totals[:, None]


def _cheapest(points: Floats, others: Floats, potentials: Floats) -> tuple[Indices, Floats]:
    """For each point, the few `others` of least `cost - potential`, and the least such value.

    With the extra coordinate `sqrt(max potential - potential)`, they are its nearest neighbours.
    """
    from sklearn import neighbors

    highest, count = potentials.max(), min(_NEIGHBOURS, len(others))
    lifted = np.column_stack([others, np.sqrt(highest - potentials)])
    queries = np.column_stack([points, np.zeros(len(points))])
    if points.shape[1] <= TREE_DIMENSIONS:
        # SciPy's tree bounds a node only by the cuts above it, and so cannot prune from afar.
        tree = neighbors.KDTree(lifted, leaf_size=_LEAF)
        found = map_blocks(lambda part: tree.query(queries[part], count), len(queries), _QUERIES)
        distances, nearest = map(np.concatenate, zip(*found, strict=True))
    else:
        search = neighbors.NearestNeighbors(n_neighbors=count, algorithm="brute").fit(lifted)
        distances, nearest = search.kneighbors(queries)
    return nearest, distances[:, 0] ** 2 - highest


def _extended(
    source: Floats, target: Floats, known: CostedArcs | Coupling, outward: Indices, inward: Indices
) -> CostedArcs:
    """The `known` arcs, each sender's to its `outward`, and each receiver's from its `inward`."""
    width = len(inward)
    parts = (
        known[0] * width + known[1],
        np.arange(len(outward))[:, None] * width + outward,
        inward * width + np.arange(width)[:, None],
    )
    keys = np.sort(np.concatenate(parts, axis=None))  # `np.unique` would hash them first
    senders, receivers = np.divmod(keys[np.diff(keys, prepend=-1) > 0], width)
    costs, step = np.empty(len(senders)), max(BLOCK // source.shape[1], 1)
    for start in range(0, len(costs), step):
        part = slice(start, start + step)
        moves = source[senders[part]] - target[receivers[part]]
        costs[part] = np.einsum("ij,ij->i", moves, moves)
    return CostedArcs(senders, receivers, costs)
