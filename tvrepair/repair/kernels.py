"""Turn a group's distributions before and after into its kernel.

Only cells that lose mass send, and only cells that gain receive. So the share of rows that move is
the total variation between the two distributions, which is the least possible, with labels or not.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from tvrepair.blocks import BLOCK, map_threads
from tvrepair.histogram import Floats, Histogram
from tvrepair.lp import Solver
from tvrepair.nearest import nearest
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.populations import Indices
from tvrepair.repair.problem import ROUNDING, Problem
from tvrepair.repair.transport.coupling import Units, in_units, staircase
from tvrepair.repair.transport.solve import transport

_SHORT_TRANSPORT = range(250, 10_000)  # cells

# The cells that send, those that receive, and the units of each.
Route = tuple[Indices, Indices, Units, Units]


def frontier_kernels(
    histogram: Histogram, optima: list[Floats], solver: Solver
) -> list[tuple[sparse.csr_array, ...]]:
    """For each of `optima` (groups, cells), the kernels that take the histogram there."""

    def of_group(group: int) -> list[sparse.csr_array]:
        afters = [repaired[group] for repaired in optima]
        return list(_kernels(histogram.distributions[group], afters, histogram.points, solver))

    groups = range(histogram.n_groups)
    if histogram.points is None:
        threaded = histogram.n_cells >= BLOCK
    else:  # Ctrl-C must reach a long transport, and a user's back end may not expect threads
        threaded = solver.is_auto and len(groups) > 2 and histogram.n_cells in _SHORT_TRANSPORT
    by_group = map_threads(of_group, groups) if threaded else map(of_group, groups)
    return list(zip(*by_group, strict=True))


def _kernels(
    before: Floats, afters: list[Floats], points: Floats | None, solver: Solver
) -> Iterator[sparse.csr_array]:
    """One group's kernels. If it moves as it last did, only less far, its transport is reused."""
    cells, dust = len(before), ROUNDING * before
    solved: Route | None = None
    for after in afters:
        loss = before - after
        senders, receivers = np.flatnonzero(loss > dust), np.flatnonzero(loss < -dust)
        if not (len(senders) and len(receivers)):
            yield sparse.eye_array(cells, format="csr")
            continue
        sent, held = loss[senders], before[senders]
        supply, demand = in_units(sent), in_units(-loss[receivers])
        route = senders, receivers, supply, demand
        if points is None:
            starts, ends, units = staircase(supply, demand)
        elif solved is not None and _are_alike(route, solved):
            supply = solved[2]
        else:
            starts, ends, units = transport(
                supply, demand, points[senders], points[receivers], solver
            )
            solved = route
        chances = units * (sent / held / supply)[starts]
        staying = np.ones(cells)
        staying[senders] = after[senders] / held
        stays = np.flatnonzero(staying)
        sources = np.concatenate([stays, senders[starts]], dtype=np.int32)
        targets = np.concatenate([stays, receivers[ends]], dtype=np.int32)
        entries = np.concatenate([staying[stays], chances]), (sources, targets)
        yield sparse.csr_array(entries, shape=(cells, cells))


def _are_alike(one: Route, other: Route) -> bool:
    """Whether the same cells send and receive, in the same proportions but for rounding."""
    return (
        np.array_equal(one[0], other[0])
        and np.array_equal(one[1], other[1])
        and np.allclose(one[2], other[2], rtol=1e-10, atol=16)
        and np.allclose(one[3], other[3], rtol=1e-10, atol=16)
    )


def borrow(plan: RepairPlan, problem: Problem) -> RepairPlan:
    """Give each empty cell the row of the nearest cell with mass whose outputs it may take.

    New rows can still reach such a cell. A group that is not moved keeps the identity, and so does
    a cell with no such neighbour.
    """
    occupied = problem.histogram.cell_counts > 0
    if not plan.moved.any():
        return plan
    if problem.moves.blind:
        anyone = occupied.sum(axis=0) > 0
        shared = _filled(plan.kernels[0], anyone, problem)
        return replace(plan, kernels=(shared,) * len(occupied))
    kernels = (
        _filled(kernel, has_mass, problem) if moved > 0 else kernel
        for kernel, has_mass, moved in zip(plan.kernels, occupied, plan.moved, strict=True)
    )
    return replace(plan, kernels=tuple(kernels))


def _filled(
    kernel: sparse.csr_array, occupied: NDArray[np.bool_], problem: Problem
) -> sparse.csr_array:
    histogram, parity, moves = problem.histogram, problem.parity, problem.moves
    empty, donors = np.flatnonzero(~occupied), np.flatnonzero(occupied)
    if not len(empty) or histogram.points is None:
        return kernel
    homes = moves.cell_homes(histogram)

    def lawful(asking: NDArray[np.integer], offered: NDArray[np.integer]) -> NDArray[np.bool_]:
        borrowers, lenders = np.broadcast_arrays(homes[empty[asking]], donors[offered])
        good = np.ones(borrowers.shape, bool)
        if parity.strata is not None:
            good &= parity.strata[borrowers] == parity.strata[homes[lenders]]
        if moves.allowed is not None:
            arcs = kernel[lenders.ravel()].tocoo()
            good.ravel()[arcs.row[~moves.permits(borrowers.ravel()[arcs.row], arcs.col)]] = False
        return good

    ruled = parity.strata is not None or moves.allowed is not None
    tree = KDTree(histogram.points[donors])
    found = nearest(tree, histogram.points[empty], lawful if ruled else None)
    rows = np.arange(histogram.n_cells)
    rows[empty] = np.where(found < 0, empty, donors[found])
    return kernel[rows]
