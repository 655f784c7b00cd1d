"""Cut the groups' distributions into layers, and put repaired layers back together.

Sort a cell's masses, descending. The gap between the j-th and the next (or zero) is a layer, which
belongs to the set of the top j groups. Every total variation is a sum over layers of a function of
their sets, so a repair need only say what becomes of each set, whatever the number of cells.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.histogram import Floats

# Up to this many groups, a set's number is its bit mask and all sets can be listed.
MASK_GROUPS = 16

Members = NDArray[np.bool_]  # (sets, groups): which groups each set holds


def mask_members(masks: NDArray[np.integer], groups: int) -> Members:
    return (masks[:, None] >> np.arange(groups) & 1).astype(bool)


class Layers:
    """Arrays (cells, groups) in which `[x, j]` describes the layer of cell x's top j + 1 groups.

    `order` is the last of those groups, `top` is its mass and `thickness` the gap to the next.
    """

    def __init__(self, distributions: Floats) -> None:
        self.order = np.argsort(np.negative(distributions.T, order="C"), axis=1)
        self.top = np.take_along_axis(distributions.T, self.order, axis=1)
        self.thickness = self.top.copy()
        self.thickness[:, :-1] -= self.top[:, 1:]

    def totals(self, values: NDArray) -> NDArray:
        """For each layer, the sum of `values` (one for each group) over its set."""
        chosen = values[self.order]
        return np.cumsum(chosen, axis=1, out=chosen)

    @cached_property
    def sets(self) -> NDArray[np.integer]:
        """The number of each layer's set."""
        groups = self.order.shape[1]
        if groups <= MASK_GROUPS:
            return self.totals(1 << np.arange(groups, dtype=np.int32))
        # Random keys tell sets of any size apart, and the repair's last check would see a clash.
        keys = np.frombuffer(np.random.default_rng(0).bytes(8 * groups), np.uint64)
        return np.unique(self.totals(keys), return_inverse=True)[1].reshape(self.order.shape)

    @cached_property
    def masses(self) -> Floats:
        """Each set's thickness over all cells: `m(A)`."""
        return np.bincount(self.sets.ravel(), self.thickness.ravel()).astype(float, copy=False)

    def members(self, sets: NDArray[np.integer]) -> Members:
        groups = self.order.shape[1]
        if groups <= MASK_GROUPS:
            return mask_members(sets, groups)
        cell, last = np.divmod(np.unique(self.sets, return_index=True)[1][sets], groups)
        return np.argsort(self.order[cell]) <= last[:, None]

    def hand_back(self, shares: Floats) -> Floats:
        """Array (groups, cells), where group s gets `shares[A, s]` of every layer of set A."""
        cells, groups = self.order.shape
        starts = np.arange(0, cells * groups + 1, groups, dtype=np.int32)
        by_cell = sparse.csr_array(
            (self.thickness.ravel(), self.sets.ravel(), starts), shape=(cells, len(self.masses))
        )
        return np.ascontiguousarray((by_cell @ shares).T)

    def spread(self, repaired: Floats, cells: NDArray[np.integer], top: Floats) -> Floats:
        """A solver's `repaired`, with each set's change spread in proportion over its layers.

        A vertex of a program can pile all the moved mass into one cell. This plan costs no more
        and is no less fair. The program's cells are ordered like our `cells`, and have the sorted
        masses `top`.
        """
        bottom = np.zeros_like(top)
        bottom[:, :-1] = top[:, 1:]
        sets, count = self.sets[cells].ravel(), len(self.masses)
        whole = np.bincount(sets, (top - bottom).ravel(), count)
        shares = np.zeros((count, len(repaired)))
        for group, levels in enumerate(repaired):
            covered = np.clip(levels[:, None], bottom, top) - bottom
            held = np.bincount(sets, covered.ravel(), count)
            np.divide(held, whole, out=shares[:, group], where=whole > 0)
        # No exact optimum rises above every group, but one within a solver's tolerance can.
        above = np.maximum(repaired - top[:, 0], 0).sum(axis=1)
        return self.hand_back(shares) + np.outer(above, self.top[:, 0] / self.top[:, 0].sum())
