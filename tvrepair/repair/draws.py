"""Draw each row's output cell from its kernel.

A row's *slot* is `group * cells + cell`. Every way of drawing gives a row a uniform number, and the
same lookup turns that into a cell, so each row has exactly its kernel's law.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tvrepair.blocks import map_blocks
from tvrepair.histogram import Floats

Codes = NDArray[Any]  # integers, of the narrowest type that serves


class Moved(NamedTuple):
    """The rows that move, and the cells to which they go."""

    rows: Codes
    targets: Codes


NOBODY = Moved(np.empty(0, np.intp), np.empty(0, np.intp))


def generator(purpose: str, seed: int | None, *context: int) -> np.random.Generator:
    """Random numbers for one purpose, from fresh entropy if there is no seed.

    They are never those of `default_rng(seed)`. A user may have made or split the table with that
    very seed, and our draws would then follow the rows' groups or labels.
    """
    key = (zlib.crc32(purpose.encode()), *context)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finalizer: a bijection after which neighbouring integers look unrelated."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


class Sampler:
    """The kernels of all groups, laid out for drawing. One more slot, the last, never moves."""

    def __init__(self, kernels: Sequence[Any]) -> None:
        from scipy import sparse

        arcs = sparse.vstack(kernels, format="csr").tocoo()
        slots, cells = arcs.shape
        moves = (arcs.row % cells != arcs.col) & (arcs.data > 0)
        self.still = slots
        self.sources, self.targets = arcs.row[moves], arcs.col[moves]
        self.shares = shares = arcs.data[moves]
        self.chance = np.bincount(self.sources, shares, slots + 1).clip(0, 1).astype(np.float64)
        # Arc `a` takes the numbers from `_starts[a] - 2 * slot` up to the next arc's.
        before = np.cumsum(shares) - shares
        self._starts = 2.0 * self.sources + (
            before - before[self.sources.searchsorted(self.sources)]
        )

    def arcs(self, slots: Codes) -> tuple[Codes, Codes]:
        """Every move that these slots can make: its position in `slots`, and its target."""
        first = self.sources.searchsorted(slots)
        counts = self.sources.searchsorted(slots, "right") - first
        return np.repeat(np.arange(len(slots)), counts), self.targets[
            np.repeat(first, counts) + _ranks(counts)
        ]

    def _cells(self, slots: Codes, numbers: Floats) -> Codes:
        return self.targets.take(self._starts.searchsorted(2.0 * slots + numbers, "right") - 1)

    def at(self, slots: Codes, numbers: Floats) -> Moved:
        """The moves of rows whose uniform numbers are known."""
        (rows,) = (numbers < self.chance.take(slots)).nonzero()
        return Moved(rows, self._cells(slots[rows], numbers[rows])) if len(rows) else NOBODY

    def keyed(self, slots: Codes, ids: NDArray[np.uint64], key: int) -> Moved:
        """Moves that depend only on each row's id and slot, and on the key."""
        bits = mix(mix(ids) + np.uint64(key))
        return self.at(slots, (bits >> np.uint64(11)) * 2.0**-53)

    def balanced(
        self, slots: Codes, random: np.random.Generator, counts: Codes | None = None
    ) -> Moved:
        """Moves whose count on each arc is within one row of the plan's.

        The `c` rows of a slot are put in a random order, and the `r`-th gets `(r + offset) / c`.
        Only the first few of them move, so a random byte for each row picks out a few more than
        are needed, and those alone are ordered. `counts` are the rows in each slot, if known.
        """
        if len(slots) < 2:
            return self.at(slots, random.random(len(slots)))
        if counts is None:
            counts = np.bincount(slots, minlength=self.still + 1)
        (senders,) = (counts * self.chance).nonzero()
        offsets, sizes = random.random(len(senders)), counts[senders]
        movers = np.ceil(sizes * self.chance[senders] - offsets).astype(np.intp)
        if not movers.any():
            return NOBODY
        limits = np.zeros(len(counts), np.uint8)
        limits[senders] = np.ceil(255 * (movers + 6 * np.sqrt(movers) + 6) / sizes).clip(0, 255)
        while True:
            rows, owners = _shuffled(slots, limits, random)
            starts = owners.searchsorted(senders.astype(owners.dtype))
            if (
                owners.searchsorted(senders.astype(owners.dtype), "right") - starts >= movers
            ).all():
                break
            limits[senders] = 255  # too few were picked, which is rare: take every row
        ranks = _ranks(movers)
        numbers = (ranks + np.repeat(offsets, movers)) / np.repeat(sizes, movers)
        chosen = rows[np.repeat(starts, movers) + ranks]
        return Moved(chosen, self._cells(np.repeat(senders, movers), numbers))


def _ranks(counts: Codes) -> Codes:
    """0, 1, ... up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _shuffled(slots: Codes, limits: Codes, random: np.random.Generator) -> tuple[Codes, Codes]:
    """Rows picked at about the rate `limits[slot] / 255`, by slot and otherwise in random order."""
    seed = int(random.integers(1 << 63))

    def pick(block: slice) -> Codes:
        size = block.stop - block.start
        noise = np.random.SFC64([seed, block.start]).random_raw(size // 8 + 1).view(np.uint8)
        return (
            np.flatnonzero(np.minimum(noise[:size], 254) < limits.take(slots[block])) + block.start
        )

    rows = np.concatenate(map_blocks(pick, len(slots)))
    random.shuffle(rows)
    owners = slots[rows]
    order = np.argsort(owners, kind="stable")  # a radix sort, for up to 65,536 slots
    return rows[order], owners[order]
