"""The nearest of some points that a rule accepts."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Indices = NDArray[np.integer]
Lawful = Callable[[Indices, Indices], NDArray[np.bool_]]

_MOST_PAIRS = 1 << 21


def nearest(tree: KDTree, queries: NDArray[np.float64], lawful: Lawful | None = None) -> Indices:
    """For each query the nearest point with `lawful(query, point)`, or -1 if there is none.

    An answer is exact and depends on its query alone, ties included, never on the batch.
    """
    if lawful is None:
        return tree.query(queries)[1]
    found, count = np.full(len(queries), -1), 0
    while count < tree.n and len(waiting := np.flatnonzero(found < 0)):
        count = min(8 * count or 4, tree.n)
        parts = min(len(waiting), len(waiting) * count // _MOST_PAIRS + 1)
        for rows in np.array_split(waiting, parts):
            near = tree.query(queries[rows], count)[1].reshape(len(rows), count)
            good = np.broadcast_to(lawful(rows[:, None], near), near.shape)
            first = near[np.arange(len(rows)), good.argmax(axis=1)]
            found[rows] = np.where(good.any(axis=1), first, -1)
    return found
