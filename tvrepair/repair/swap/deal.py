"""Deal the records to the groups at random. This alone makes the promise.

Within each stratum some rows of each group sit out, and the groups of all the others are permuted
uniformly. Nothing here reads a record's values or a row's place, apart from `largest_tv`.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tvrepair.blocks import members
from tvrepair.histogram import Floats, count_codes
from tvrepair.repair.swap.points import Indices

_ROUNDING = 1e-12
_MOST_MASSES = 1 << 22


@dataclass(frozen=True, eq=False)
class Deal:
    """Each row's stratum, its person's group, and the group that its record was `dealt` to."""

    strata: Indices
    groups: Indices
    dealt: Indices
    n_groups: int

    def take(self, rows: Indices) -> Deal:
        return Deal(self.strata[rows], self.groups[rows], self.dealt[rows], self.n_groups)

    def weight_factors(self, weights: Floats) -> Floats:
        """Array (strata, groups): what brings the weights dealt to a group to its own total."""
        shape = int(self.strata.max()) + 1, self.n_groups
        had, got = (
            count_codes(shape, [self.strata, g], weights) for g in (self.groups, self.dealt)
        )
        return np.divide(had, got, out=np.ones(shape), where=got > 0)

    def blocks(self, size: int, random: np.random.Generator) -> Indices:
        """A block for each row whose record leaves its group, and -1 for the others.

        In each block and stratum, a group gives as many records as it gets, so that a block can be
        matched by itself. A block has about `size` rows, and is a random sample of its strata.
        """
        moving = self.groups != self.dealt
        counts = np.bincount(self.strata[moving], minlength=int(self.strata.max()) + 1)
        small = np.where(counts > size, 0, counts)
        shared = np.where(small > 0, (np.cumsum(small) - small) // size, -1)
        number_type = np.min_scalar_type(-2 * (int(counts.sum()) // size + 1))
        blocks = np.where(moving, shared.astype(number_type)[self.strata], number_type.type(-1))
        first = int(shared.max()) + 1
        for stratum in np.flatnonzero(counts > size):
            inside, parts = moving & (self.strata == stratum), -(-int(counts[stratum]) // size)
            numbers = np.arange(first, first + parts, dtype=number_type)
            blocks[inside] = self._spread(inside, numbers, random)
            first += parts
        return blocks

    def _spread(
        self, inside: NDArray[np.bool_], blocks: Indices, random: np.random.Generator
    ) -> Indices:
        """Every block gets as many rows that go from one group to another as go back. The few
        rows that are left over balance each other, and all join the last block."""
        route_type = np.min_scalar_type(self.n_groups**2)
        routes = self.groups[inside].astype(route_type) * route_type.type(self.n_groups)
        routes += self.dealt[inside].astype(route_type)
        flows = np.bincount(routes, minlength=self.n_groups**2).reshape(self.n_groups, -1)
        returned = np.minimum(flows, flows.T).ravel()
        spread = np.full(len(routes), blocks[-1])
        for route, rows in members(routes):
            random.shuffle(rows)
            spread[rows[: returned[route]]] = blocks[np.arange(returned[route]) % len(blocks)]
        return spread


def deal(strata: Indices, groups: Indices, sitting: Indices, random: np.random.Generator) -> Deal:
    """A deal in which `sitting[stratum, group]` rows keep their records, whatever happens."""
    dealt = groups.copy()
    for stratum, rows in members(strata):
        codes = groups[rows]
        playing = np.ones(len(rows), bool)
        if sitting[stratum].any():
            for group, places in members(codes):
                playing[random.choice(places, sitting[stratum, group], replace=False)] = False
        codes[playing] = random.permutation(codes[playing])
        dealt[rows] = codes
    return Deal(strata, groups, dealt, sitting.shape[1])


def sitting_out(
    strata: Indices,
    groups: Indices,
    keys: NDArray[np.uint64],
    weights: Floats | None,
    rho: float,
    n_groups: int,
) -> Indices:
    """Array (strata, groups): the most rows that can sit out with an expected TV of at most `rho`.

    Equal records have equal `keys`. If a share `q` of each group sits out, the expected TV is at
    most `q` times that of the input, and rounding a group's share down cannot raise that bound.
    """
    sitting = np.zeros((int(strata.max()) + 1, n_groups), np.int64)
    for stratum, rows in members(strata):
        codes, row_weights = groups[rows], None if weights is None else weights[rows]
        sizes, before = (
            np.bincount(codes, minlength=n_groups),
            largest_tv(codes, keys[rows], row_weights),
        )
        share = 1.0 if before <= rho + _ROUNDING else rho / before
        if row_weights is not None and share < 1:
            # The rows that sit out weigh more in a group whose weights are above the mean.
            means = np.bincount(codes, row_weights, n_groups) / sizes.clip(1)
            share /= share + (1 - share) * means.max() / row_weights.mean()
        sitting[stratum] = np.floor(share * sizes)
    return sitting


def largest_tv(groups: Indices, keys: NDArray[np.uint64], weights: Floats | None = None) -> float:
    """The largest total variation between two groups' distributions of keys."""
    totals = np.bincount(groups, weights)
    (present,) = totals.nonzero()
    # The mass that two groups have in common adds up over keys, so they are taken in parts.
    parts = len(keys) * max(len(totals), 16) // _MOST_MASSES + 1
    common = np.eye(len(present))
    for _, rows in members((keys % np.uint64(parts)).astype(np.min_scalar_type(parts))):
        distinct, kinds = np.unique(keys[rows], return_inverse=True)
        cells = kinds * len(totals) + groups[rows]
        row_weights = None if weights is None else weights[rows]
        mass = np.bincount(cells, row_weights, len(distinct) * len(totals)).reshape(
            len(distinct), -1
        )
        mass = mass[np.count_nonzero(mass, axis=1) > 1][:, present] / totals[present]
        for group in np.flatnonzero(mass.any(axis=0)):
            held = mass[mass[:, group] > 0]
            common[group] += np.minimum(held, held[:, [group]]).sum(axis=0)
    return float(1 - common.min(initial=1))
