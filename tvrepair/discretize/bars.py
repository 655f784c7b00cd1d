"""One column in brief: the few bars that show its values, and the values that a repair lost.

Both start from the column's distinct encoded `values`, in rising order with NaN last, and from the
`mass` and the number of `rows` of each.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tvrepair.discretize.parts import cut
from tvrepair.display import counted, percent
from tvrepair.table.columns import Column
from tvrepair.table.values import Codes, Floats

MOST_DRAWN = 12
_MOST_CATEGORIES = 100  # on more, the distance between two groups would be mostly chance
_MOST_NAMED = 5
_FEWEST_ROWS = 5  # text that fewer rows share may be about one person, so it is never written


@dataclass(frozen=True, eq=False)
class Bars:
    """`codes` has each value's bar. The first bars have `labels`, and a plot pools all from the
    last label on."""

    codes: Codes
    labels: list[str]

    @classmethod
    def of(cls, column: Column, values: Floats, mass: Floats, rows: Floats) -> Bars:
        """Ranges of near equal mass, or else categories from the commonest down."""
        if column.is_category:
            missing = values == column.positions.get(None, -1)
            named = missing | (rows >= _FEWEST_ROWS)
            order = np.lexsort((-mass, ~missing, ~named))
            shown = int(named.sum())
            if len(values) > MOST_DRAWN:
                shown = min(shown, MOST_DRAWN - 1)
            labels = [column.show(value) for value in values[order[:shown]]]
            if shown < len(values):
                labels.append(f"({len(values) - shown:,} more)")
            return cls(np.argsort(order).clip(0, _MOST_CATEGORIES - 1), labels)
        known = len(values) - int(np.isnan(values[-1]))
        codes = cut(mass[:known], MOST_DRAWN - (len(values) - known))
        if known < len(values):
            codes = np.append(codes, codes.max(initial=-1) + 1)
        ends = np.searchsorted(codes, np.arange(codes[-1] + 2))
        labels = [
            column.show(low) if not low < high else f"{column.show(low)} to {column.show(high)}"
            for low, high in zip(values[ends[:-1]], values[ends[1:] - 1], strict=True)
        ]
        return cls(codes, labels)

    def __len__(self) -> int:
        return int(self.codes.max()) + 1


def shares(counts: Floats) -> Floats:
    """Counts as distributions along the last axis."""
    return counts / counts.sum(axis=-1, keepdims=True).clip(np.finfo(float).tiny)


def drawn(counts: Floats, labels: list[str]) -> Floats:
    """Counts on all bars, along the last axis, as distributions on those that a plot shows."""
    return shares(np.add.reduceat(counts, np.arange(len(labels)), axis=-1))


@dataclass(frozen=True)
class Lost:
    """`count` values, which a `share` of the rows held, are nowhere in the output.

    `largest` is the share of the commonest of them. `commonest` names those few that may be
    written, each with its share. If the output's range is narrower, `below` and `above` have its
    ends, each with the share of rows that were beyond it.
    """

    count: int
    share: float
    largest: float
    commonest: dict[str, float]
    below: tuple[str, float] | None = None
    above: tuple[str, float] | None = None

    @classmethod
    def of(
        cls, column: Column, values: Floats, mass: Floats, rows: Floats, kept: NDArray[np.bool_]
    ) -> Lost:
        """`kept` marks the values that the output has."""
        share = np.where(kept, 0, mass / mass.sum())
        named = np.flatnonzero(~kept & (rows >= _FEWEST_ROWS))
        named = named[np.argsort(-share[named], kind="stable")[:_MOST_NAMED]]
        commonest = {column.show(values[at]): float(share[at]) for at in named}
        count, below, above = int(np.count_nonzero(~kept)), None, None
        left = values[kept & (values == values)]
        if len(left) and not column.is_category:
            if under := float(share[values < left[0]].sum()):
                below = column.show(left[0]), under
            if over := float(share[values > left[-1]].sum()):
                above = column.show(left[-1]), over
        return cls(count, float(share.sum()), float(share.max()), commonest, below, above)

    def __str__(self) -> str:
        parts = [
            f"all {side} {end[0]} ({percent(end[1])})"
            for side, end in (("below", self.below), ("above", self.above))
            if end
        ]
        parts += [f"{value} ({percent(share)})" for value, share in self.commonest.items()]
        held = f"{counted(self.count, 'value')}, held by {percent(self.share)} of rows"
        if not parts:
            return held
        such = ":" if len(self.commonest) == self.count == len(parts) else ", such as"
        return f"{held}{such} {'; '.join(parts)}"
