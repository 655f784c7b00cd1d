"""Pool a column's values into the few bars that a plot has room for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tvrepair.discretize.parts import cut
from tvrepair.table.columns import Column
from tvrepair.table.values import Codes, Floats


@dataclass(frozen=True, eq=False)
class Bars:
    """`codes` has each cell's bar, and `labels` names the bars."""

    codes: Codes
    labels: list[str]

    @classmethod
    def of(cls, column: Column, encoded: NDArray[Any], mass: Floats, most: int) -> Bars:
        """At most `most` bars for the cells' `encoded` values. A missing value has its own."""
        values, codes = np.unique(encoded, return_inverse=True)
        mass = np.bincount(codes, mass)
        if len(values) <= most:
            return cls(codes, [column.show(value) for value in values])
        if column.is_category:
            missing = values == column.positions.get(None, -1)
            largest = np.lexsort((-mass, ~missing))[: most - 1]
            bar = np.full(len(values), most - 1)
            bar[largest] = np.arange(most - 1)
            labels = [column.show(value) for value in values[largest]]
            return cls(bar[codes], [*labels, f"({len(values) - most + 1:,} others)"])
        known = int(np.count_nonzero(~np.isnan(values)))
        bar = np.full(len(values), most)
        bar[:known] = cut(mass[:known], most - (known < len(values)))
        _, starts, bar = np.unique(bar, return_index=True, return_inverse=True)
        ends = np.r_[starts[1:], len(values)] - 1
        labels = [
            " to ".join(dict.fromkeys(map(column.show, pair)))
            for pair in zip(values[starts], values[ends], strict=True)
        ]
        return cls(bar[codes], labels)

    def shares(self, counts: Floats) -> Floats:
        """Array (groups, bars): each group's distribution, from counts (groups, cells)."""
        sums = np.array([np.bincount(self.codes, own, len(self.labels)) for own in counts])
        return sums / sums.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
