"""Records as points, and what it costs to exchange one for another."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tvrepair.blocks import map_blocks
from tvrepair.hashes import mix, word_hashes

Singles = NDArray[np.float32]
Indices = NDArray[np.integer]

_BLOCK = 1 << 15
_SAMPLE = 2_000  # points from which the axes are found
_CODE_AXES = 32
_CODE_VECTORS = 1 << 12


@dataclass(frozen=True, eq=False)
class Points:
    """A move costs the squared distance in `numbers`, plus `prices[j]` if code `j` changes.

    `numbers` and `codes` have one row for each point.
    """

    numbers: Singles
    codes: NDArray[np.uint32]
    prices: Singles

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Indices) -> Points:
        """Some of the points. Rows in two dimensions give a stack of sets of points."""
        return Points(self.numbers.take(rows, 0), self.codes.take(rows, 0), self.prices)

    def extended(self, numbers: Singles) -> Points:
        """The points with more coordinates."""
        return replace(self, numbers=np.hstack([self.numbers, numbers]))

    def keys(self) -> NDArray[np.uint64]:
        """A hash of each point."""
        return word_hashes(self.numbers.view(np.uint32), self.codes)

    def costs(self, others: Points) -> Singles:
        """Array (sets, points, others), for two stacks of sets."""
        costs = self.numbers @ (-2 * others.numbers).mT
        costs += np.einsum("spd,spd->sp", self.numbers, self.numbers)[:, :, None]
        costs += np.einsum("spd,spd->sp", others.numbers, others.numbers)[:, None, :]
        # Narrow codes compare faster, and two that pass for equal cost one match a little.
        held, other = (
            np.moveaxis(side.codes, 2, 0).astype(np.uint16, order="C") for side in (self, others)
        )
        for price in np.unique(self.prices):
            columns = np.flatnonzero(self.prices == price)
            changes = np.zeros(costs.shape, np.min_scalar_type(len(columns)))
            for column in columns:
                changes += (held[column][:, :, None] != other[column][:, None, :]).view(np.uint8)
            costs += price * changes
        return costs


def sketch(people: Points, records: Points, count: int) -> tuple[Singles, Singles]:
    """Both sets on `count` principal axes, along which squared distance is roughly the cost."""
    rows = np.arange(0, len(people), len(people) // _SAMPLE + 1)
    sample = np.vstack([_embedded(people.take(rows)), _embedded(records.take(rows))])
    sample -= sample.mean(axis=0)
    axes = np.linalg.eigh((sample.T @ sample).astype(np.float64))[1][:, -count:].astype(np.float32)

    def projected(points: Points) -> Singles:
        def work(block: slice) -> Singles:
            return _embedded(points.take(np.arange(block.start, block.stop))) @ axes

        return np.concatenate(map_blocks(work, len(points), _BLOCK))

    return projected(people), projected(records)


def _embedded(points: Points) -> Singles:
    """Each code becomes a vector of signs, nearly at right angles to that of any other code."""
    if not len(points.prices):
        return points.numbers
    summed = np.zeros((len(points), _CODE_AXES), np.float32)
    for column, price in enumerate(points.prices):
        bits = mix(np.arange(_CODE_VECTORS, dtype=np.uint64) + np.uint64(column * _CODE_VECTORS))
        signs = np.unpackbits(bits.view(np.uint8)).reshape(_CODE_VECTORS, -1)[:, :_CODE_AXES]
        vectors = (2 * signs.astype(np.float32) - 1) * np.sqrt(price / (2 * _CODE_AXES))
        summed += vectors.take(points.codes[:, column] % _CODE_VECTORS, 0)
    return np.hstack([points.numbers, summed])
