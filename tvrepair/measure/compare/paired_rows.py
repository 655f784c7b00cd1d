"""One pass over a table and its repaired copy, side by side, in bounded memory.

It keeps a random sample of the rows with both their versions, and the distinct values of each
column of the copy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tvrepair.blocks import BLOCK, map_threads
from tvrepair.errors import InputError
from tvrepair.io.source import FileSource
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.sample import stacked
from tvrepair.table.values import Coded, Codes, Floats, Values, as_series

MOST_ROWS = 200_000  # a longer table is sampled
MOST_DISTINCT = 20_000  # past this, the values of a column in a sampled table are not followed
_MOST_VALUES = 5_000_000  # in the sample, so that a wide table gives fewer rows
_FEWEST_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """The same rows in both tables. `weights` is an array (rows, 2), for before and after.
    `positions` says where the rows stand in the whole table, and `keys` are random in [0, 1).
    `labels` has a series for before and one for after, if there are any."""

    before: Table
    after: Table
    weights: Floats
    positions: Codes
    keys: Floats
    labels: list[pd.Series]

    @classmethod
    def joined(cls, parts: Sequence[Pairs], rate: float) -> Pairs:
        """The rows of all parts whose keys are below `rate`."""
        keys = np.concatenate([part.keys for part in parts])
        rows = np.flatnonzero(keys < rate)
        before = stacked([part.before for part in parts])
        after = stacked([part.after for part in parts])
        return cls(
            before.subset(before.names, rows),
            after.subset(after.names, rows),
            np.concatenate([part.weights for part in parts])[rows],
            np.concatenate([part.positions for part in parts])[rows],
            keys[rows],
            [
                pd.concat(side).iloc[rows]
                for side in zip(*(part.labels for part in parts), strict=True)
            ],
        )


class DistinctValues:
    """The values that a column has held so far, for as long as they are few."""

    def __init__(self) -> None:
        self.complete = True
        self._arrays: list[Floats] = []
        self._levels: dict[object, None] = {}

    def add(self, values: Values) -> None:
        if isinstance(values, Coded):
            self._levels.update(dict.fromkeys(values.totals()))
        else:
            self._arrays = [pd.unique(np.concatenate([*self._arrays, values]))]
        self.complete = len(self._levels) + sum(map(len, self._arrays)) <= MOST_DISTINCT

    def parts(self) -> list[Values]:
        """A column may come as numbers in one batch and as Python's objects in the next."""
        return [*self._arrays, Coded(np.arange(len(self._levels)), [*self._levels, None])]


class PairedRows:
    """Give it the batches of the copy in order. They need not be cut where the original's are.

    It samples the columns named `before` in the original, and `after` in the copy.
    """

    def __init__(self, original: Source, before: list[Name], after: list[Name]) -> None:
        self.count = 0  # of the rows added
        self.written = {name: DistinctValues() for name in after}
        self._before, self._after = before, after
        self._originals = (batch for batch in original.batches() if batch.table.n_rows)
        self._original: Batch | None = None
        self._used = 0  # rows of that batch
        self._most = min(MOST_ROWS, max(_MOST_VALUES // len(before), _FEWEST_ROWS))
        # Without a known length, early rows are sampled too richly and thinned later.
        self._length = original.X.rows if isinstance(original.X, FileSource) else 0
        self._parts: list[Pairs] = []
        self._random = generator("compared rows", 0)

    def add(self, repaired: Batch) -> None:
        start = 0
        while start < repaired.table.n_rows:
            if self._original is None or self._used == self._original.table.n_rows:
                self._original, self._used = next(self._originals, None), 0
            if self._original is None:
                raise _unequal(f"more rows than the {self.count:,} of X")
            size = min(self._original.table.n_rows - self._used, repaired.table.n_rows - start)
            size = min(size, BLOCK)
            self._sample(self._original, repaired, start, size)
            self._follow(repaired.table, slice(start, start + size))
            start += size
            self._used += size

    def _follow(self, table: Table, rows: slice) -> None:
        names = [name for name, written in self.written.items() if written.complete]
        map_threads(lambda name: self.written[name].add(table.read(name, rows)), names)

    def _sample(self, original: Batch, repaired: Batch, start: int, size: int) -> None:
        keys, first = self._random.random(size), self.count
        self.count += size
        rate = self._most / max(self.count, self._length)
        picked = np.flatnonzero(keys < rate)
        before = original.subset(self._used + picked, self._before)
        after = repaired.subset(start + picked, self._after)
        old = np.ones(len(picked)) if before.weights is None else before.weights
        weights = np.column_stack([old, old if after.weights is None else after.weights])
        targets = before.target, before.target if after.target is None else after.target
        labels = [as_series(target) for target in targets if target is not None]
        self._parts.append(
            Pairs(before.table, after.table, weights, first + picked, keys[picked], labels)
        )
        if sum(len(part.keys) for part in self._parts) > 2 * self._most:
            self._parts = [Pairs.joined(self._parts, rate)]

    def finish(self) -> Pairs:
        """The sample, once every row of the copy has been added."""
        unused = self._original is not None and self._used < self._original.table.n_rows
        if unused or next(self._originals, None) is not None:
            raise _unequal(f"{self.count:,} rows, fewer than X")
        if not self.count:
            raise InputError("The table is empty. Pass some rows.")
        self._parts = [Pairs.joined(self._parts, self._most / self.count)]
        return self._parts[0]


def _unequal(found: str) -> InputError:
    return InputError(
        f"The repaired table has {found}. Rows are compared by position, so pass the table that "
        "was repaired and all of its output."
    )
