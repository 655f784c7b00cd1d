"""For each set of groups A, the target B of least reduced cost in the layer formulation.

    minimize  w(A minus B) - sum_(s in B) gains[s] + sum_(s in B, t not in B) splits[s, t]

`gains` and `splits` are the prices of the groups' rows and of the pairs'. The reference group is
in both sets or in neither.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from tvrepair.histogram import Floats
from tvrepair.repair.formulations.layers import Members, mask_members

# SciPy's flows are 32-bit integers, and a residual capacity can be twice the largest one.
_CAPACITY = 1 << 29


def by_sweeps(weights: Floats, reference: int | None, gains: Floats, splits: Floats) -> NDArray:
    """The best target of every set, both as bit masks, by one sweep for each group."""
    target = np.arange(1 << len(weights))
    members = mask_members(target, len(weights))
    # `value[A]` is the least cost of a target that differs from A only in the groups swept.
    value = (members * (~members @ splits.T - gains)).sum(axis=1)
    for group, weight in enumerate(weights):
        if group == reference:
            continue
        values, targets = value.reshape(-1, 2, 1 << group), target.reshape(-1, 2, 1 << group)
        switched = values[:, ::-1] + np.array([[0], [weight]])
        better = switched < values
        value = np.where(better, switched, values).ravel()
        target = np.where(better, targets[:, ::-1], targets).ravel()
    return target


def by_cuts(
    weights: Floats, reference: int | None, gains: Floats, splits: Floats, ranks: NDArray
) -> Members:
    """Array (cells, groups, groups): at `[x, j]`, the best target of the set `ranks[x] <= j`.

    A larger set has a larger best target. So once the middle set of a cell is priced, the smaller
    ones choose only among its target's members, and the larger ones among the rest.
    """
    cells, groups = ranks.shape
    fixed = np.arange(groups) == reference
    targets = np.empty((cells, groups, groups), bool)
    pending = [(0, groups, np.zeros(ranks.shape, bool), np.ones(ranks.shape, bool))]
    while pending:
        start, stop, least, most = pending.pop()
        if start == stop:
            continue
        middle = (start + stop) // 2
        source = ranks <= middle
        inside, free = np.where(fixed, source, least), most & ~least & ~fixed
        outside = ~inside & ~free
        joining = outside @ splits.T - inside @ splits - source * weights - gains
        targets[:, middle] = best = inside | _minimum_cuts(joining, splits, free)
        pending += [(start, middle, least, best), (middle + 1, stop, best, most)]
    return targets


def _minimum_cuts(joining: Floats, splits: Floats, free: Members) -> Members:
    """For each row, the subset of `free` with the least sum of `joining` and of `splits` cut.

    All rows share one graph, with a source that feeds each group that gains by joining.
    """
    count = np.count_nonzero(free)
    source, sink, nodes = count, count + 1, np.arange(count)
    numbers = np.zeros(free.shape, np.intp)
    numbers[free] = nodes
    first, second = np.nonzero(splits)
    row, pair = np.nonzero(free[:, first] & free[:, second])
    free_joining = joining[free]
    tails = np.concatenate([numbers[row, first[pair]], np.where(free_joining < 0, source, nodes)])
    heads = np.concatenate([numbers[row, second[pair]], np.where(free_joining < 0, nodes, sink)])
    costs = np.concatenate([splits[first, second][pair], np.abs(free_joining)])
    if not costs.any():
        return np.zeros_like(free)
    capacities = np.rint(costs / costs.max() * _CAPACITY).astype(np.int32)
    ends = tails.astype(np.int32), heads.astype(np.int32)
    graph = sparse.csr_array((capacities, ends), shape=(count + 2, count + 2))
    residual = graph - maximum_flow(graph, source, sink).flow
    residual.eliminate_zeros()
    reached = np.zeros(count + 2, bool)
    reached[breadth_first_order(residual, source, return_predecessors=False)] = True
    return free & reached[numbers]
