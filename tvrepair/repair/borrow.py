"""Kernel rows for cells in which a group had no mass, which new rows can still reach."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.histogram import Histogram
from tvrepair.nearest import Indices, Neighbours
from tvrepair.repair.moves import Moves
from tvrepair.repair.parity import Parity
from tvrepair.repair.plan import RepairPlan


def borrow(plan: RepairPlan, histogram: Histogram, parity: Parity, moves: Moves) -> RepairPlan:
    """Give each empty cell the row of the nearest cell with mass whose outputs it may take.

    A group that is not moved keeps the identity, and so does a cell with no such neighbour.
    """
    occupied = histogram.cell_counts > 0
    if moves.blind:
        if plan.moved.any():
            shared = _filled(plan.kernels[0], occupied.any(axis=0), histogram, parity, moves)
            return replace(plan, kernels=(shared,) * histogram.n_groups)
        return plan
    kernels = (
        _filled(kernel, own, histogram, parity, moves) if moved > 0 else kernel
        for kernel, own, moved in zip(plan.kernels, occupied, plan.moved, strict=True)
    )
    return replace(plan, kernels=tuple(kernels))


def _filled(
    kernel: sparse.csr_array,
    occupied: NDArray[np.bool_],
    histogram: Histogram,
    parity: Parity,
    moves: Moves,
) -> sparse.csr_array:
    empty, donors = np.flatnonzero(~occupied), np.flatnonzero(occupied)
    if not len(empty) or histogram.points is None:
        return kernel
    homes = moves.cell_homes(histogram)

    def lawful(asking: Indices, offered: Indices) -> NDArray[np.bool_]:
        own, lenders = np.broadcast_arrays(homes[empty[asking]], donors[offered])
        good = np.ones(own.shape, bool)
        if parity.strata is not None:
            good &= parity.strata[own] == parity.strata[homes[lenders]]
        if moves.allowed is not None:
            arcs = kernel[lenders.ravel()].tocoo()
            good.ravel()[arcs.row[~moves.permits(own.ravel()[arcs.row], arcs.col)]] = False
        return good

    ruled = parity.strata is not None or moves.allowed is not None
    neighbours = Neighbours(histogram.points[donors])
    nearest = neighbours.nearest(histogram.points[empty], lawful if ruled else None)
    rows = np.arange(histogram.n_cells)
    rows[empty] = np.where(nearest < 0, empty, donors[nearest])
    return kernel[rows]
