"""Draw each row's output cell from its kernel.

A row's *slot* is `group * cells + cell`. Every way of drawing gives a row a uniform number, and
each of the slot's moves takes its own stretch of those, so a row has exactly its kernel's law.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tvrepair.blocks import map_blocks, take
from tvrepair.hashes import mix
from tvrepair.histogram import Floats

Codes = NDArray[Any]  # integers, of the narrowest type that serves
Moved = tuple[Codes, Codes]  # the rows that move, and the cells to which they go

NOBODY: Moved = np.empty(0, np.intp), np.empty(0, np.intp)


class Sampler:
    """The kernels of all groups, laid out for drawing. One more slot, the last, never moves.

    `homes` has each slot's output for a row that does not move, or -1 if all its rows move.
    """

    def __init__(self, kernels: Sequence[sparse.csr_array], homes: Codes) -> None:
        arcs = sparse.vstack(kernels, format="csr").tocoo()
        slots = arcs.shape[0]
        moves = (homes[arcs.row] != arcs.col) & (arcs.data > 0)
        self.still = slots
        self.sources, self.targets = arcs.row[moves], arcs.col[moves]
        self.shares = shares = arcs.data[moves]
        self.chance = np.bincount(self.sources, shares, slots + 1).clip(0, 1).astype(np.float64)
        # Arc `a` takes its slot's numbers from `_starts[a]` up to the next arc's, or to `chance`.
        before = np.cumsum(shares) - shares
        self._starts = before - before[self.sources.searchsorted(self.sources)]
        self._keys = 2.0 * self.sources + self._starts

    @cached_property
    def likeliest(self) -> Codes:
        """The cell to which each slot's rows move most often, or -1 if none moves."""
        targets = np.full(self.still + 1, -1, np.int32)
        order = np.argsort(self.shares, kind="stable")
        targets[self.sources[order]] = self.targets[order]  # the largest share is written last
        return targets

    @cached_property
    def is_drawn(self) -> NDArray[np.bool_]:
        """For each slot, whether its rows' outputs are left to chance."""
        return np.bincount(self.sources[self.shares < 1 - 1e-9], minlength=self.still + 1) > 0

    def arcs(self, slots: Codes) -> tuple[Codes, Codes]:
        """Every move that these slots can make: its slot's position in `slots`, and its arc."""
        first = self.sources.searchsorted(slots)
        counts = self.sources.searchsorted(slots, "right") - first
        return np.repeat(np.arange(len(slots)), counts), _runs(first, counts)

    def at(self, slots: Codes, numbers: Floats) -> Moved:
        """The moves of rows whose uniform numbers are known."""
        (rows,) = (numbers < take(self.chance, slots)).nonzero()
        if not len(rows):
            return NOBODY
        arcs = self._keys.searchsorted(2.0 * slots[rows] + numbers[rows], "right") - 1
        return rows, self.targets[arcs]

    def keyed(self, slots: Codes, ids: NDArray[np.uint64], key: int) -> Moved:
        """Moves that depend only on each row's id and slot, and on the key."""
        bits = mix(mix(ids) + np.uint64(key))
        return self.at(slots, (bits >> np.uint64(11)) * 2.0**-53)

    def balanced(self, slots: Codes, random: np.random.Generator) -> Moved:
        """Moves whose count on each arc is within one row of the plan's.

        The `c` rows of a slot are put in a random order, and the `r`-th gets `(r + offset) / c`.
        Only the first few of them move, so a random byte for each row picks out a few more than
        are needed, and those alone are ordered.
        """
        if len(slots) < 2:
            return self.at(slots, random.random(len(slots)))
        counts = np.bincount(slots, minlength=self.still + 1)
        (senders,) = (counts * self.chance).nonzero()
        offsets, sizes = random.random(len(senders)), counts[senders]
        movers = np.ceil(sizes * self.chance[senders] - offsets).astype(np.intp)
        if not movers.any():
            return NOBODY
        limits = np.zeros(len(counts), np.uint8)
        limits[senders] = np.ceil(255 * (movers + 6 * np.sqrt(movers) + 6) / sizes).clip(0, 255)
        while True:
            rows, starts, ends = _shuffled(slots, senders, limits, random)
            if (ends - starts >= movers).all():
                break
            limits[senders] = 255  # too few were picked, which is rare: take every row
        owners, arcs = self.arcs(senders)
        # The first rank that each arc takes, counted through all the movers.
        firsts = np.ceil(sizes[owners] * self._starts[arcs] - offsets[owners]).clip(
            0, movers[owners]
        )
        firsts = firsts.astype(np.intp) + (np.cumsum(movers) - movers)[owners]
        taken = np.diff(firsts, append=movers.sum())
        return rows[_runs(starts, movers)], np.repeat(self.targets[arcs], taken)


def _runs(starts: Codes, lengths: Codes) -> Codes:
    """Consecutive integers from each start, as many as its length."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


def _shuffled(
    slots: Codes, senders: Codes, limits: Codes, random: np.random.Generator
) -> tuple[Codes, Codes, Codes]:
    """Rows picked at the rate `limits[slot] / 255` or so, by slot and otherwise in random order,
    and where each sender's rows start and end among them.

    One sort does it, of keys that hold the slot, then random bits, and then the row.
    """
    seed = int(random.integers(1 << 63))
    slot_bits, row_bits = len(limits).bit_length(), len(slots).bit_length()

    def pick(block: slice) -> Codes:
        block_slots, bits = slots[block], np.random.SFC64([seed, block.start])
        noise = bits.random_raw(len(block_slots) // 8 + 1).view(np.uint8)[: len(block_slots)]
        rows = np.flatnonzero(np.minimum(noise, 254) < limits.take(block_slots))
        keys = bits.random_raw(len(rows)) >> (slot_bits + row_bits) << row_bits
        keys |= block_slots.take(rows).astype(np.uint64) << (64 - slot_bits)
        keys |= (rows + block.start).view(np.uint64)
        return keys

    keys = np.concatenate(map_blocks(pick, len(slots)))
    keys.sort()
    starts, ends = (
        keys.searchsorted(slot.astype(np.uint64) << (64 - slot_bits))
        for slot in (senders, senders + 1)
    )
    keys &= np.uint64((1 << row_bits) - 1)
    return keys.view(np.int64), starts, ends
