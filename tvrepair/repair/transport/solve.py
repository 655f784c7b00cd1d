"""Exact transport at the least squared Euclidean cost, in memory linear in the points.

minimize  sum_ij flow[i, j] * |source[i] - target[j]|^2
subject to  sum_j flow[i, j] = supply[i],  sum_i flow[i, j] = demand[j],  flow >= 0
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tvrepair.blocks import distinct_rows
from tvrepair.errors import LimitError
from tvrepair.histogram import Floats
from tvrepair.lp import Solver
from tvrepair.repair.populations import Indices
from tvrepair.repair.transport.coupling import (
    TOTAL,
    Coupling,
    Units,
    network_simplex,
    share_out,
    staircase,
    staircase_by,
)
from tvrepair.repair.transport.generate import ALL_ARCS, POOL, TREE_DIMENSIONS, generate_arcs

MAX_POINTS = 500_000  # the network simplex takes a time near the square of this
MAX_SCAN = 10**13  # senders times receivers times dimensions, where no tree helps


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

    if solver.is_auto and len(source) * len(target) <= ALL_ARCS:
        costs = cdist(_standardized(supply, source), _standardized(demand, target), "sqeuclidean")
        return network_simplex(supply, demand, costs)[0]

    _check_size(len(source), len(target), source.shape[1])
    sent, senders, sender_places = _gathered(supply, source)
    received, receivers, receiver_places = _gathered(demand, target)
    senders, receivers = _standardized(sent, senders), _standardized(received, receivers)
    coupling = generate_arcs(sent, received, senders, receivers, solver).coupling
    return share_out(coupling, supply, demand, sender_places, receiver_places)


def _check_size(senders: int, receivers: int, dimensions: int) -> None:
    scan = senders * receivers * dimensions if dimensions > TREE_DIMENSIONS else 0
    if senders + receivers > MAX_POINTS or scan > MAX_SCAN:
        raise LimitError(
            f"Moving rows from {senders:,} cells to {receivers:,} in {dimensions:,} dimensions is "
            f"past the limit of {MAX_POINTS:,} cells or, above {TREE_DIMENSIONS} dimensions, of "
            f"{MAX_SCAN:.0e} for the product of the three. Use coarser cells, or no `points`."
        )


def _gathered(units: Units, points: Floats) -> tuple[Units, Floats, Indices]:
    """The distinct points, listed so that neighbours are close, their units, and each one's place.

    Points that coincide would fill each other's lists of neighbours, so they go as one.
    """
    first, kinds = distinct_rows(points)
    order = KDTree(points[first], leafsize=POOL).indices
    places = np.argsort(order)[kinds]
    return np.bincount(places, units).astype(np.int64), points[first[order]], places


def _standardized(units: Units, points: Floats) -> Floats:
    """Shifting or scaling either side's points leaves the best coupling as it is.

    Laying one side over the other keeps the potentials small, and so the searches short.
    """
    # By mass alone, one heavy point would shrink the unit and blow up the others' costs.
    shares = 0.9 * units / TOTAL + 0.1 / len(units)
    points = points / np.abs(points).max()  # squares must not overflow
    points -= shares @ points
    spread = np.sqrt(shares @ np.einsum("ij,ij->i", points, points))
    return points / (spread or 1)
