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
from tvrepair.table.rare import FEWEST_ROWS
from tvrepair.table.values import Codes, Floats

MOST_DRAWN = 12
_MOST_CATEGORIES = 100  # on more, the distance between two groups would be mostly chance
_MOST_NAMED = 4


@dataclass(frozen=True, eq=False)
class Bars:
    """`codes` has each value's bar. The first bars have `labels`, and a plot pools all from the
    last label on."""

    codes: Codes
    labels: list[str]

    @classmethod
    def of(
        cls, column: Column, values: Floats, mass: Floats, rows: Floats, most: int = MOST_DRAWN
    ) -> Bars:
        """Ranges of near equal mass, or else the commonest categories, with `most` labels."""
        if column.is_category:
            missing = (values == column.position(None)) & (None in column.categories)
            named = missing | (rows >= FEWEST_ROWS)
            order = np.lexsort((-mass, ~missing, ~named))
            shown = int(named.sum())
            if len(values) > most:
                shown = min(shown, most - 1)
            labels = [column.show(value) for value in values[order[:shown]]]
            if shown < len(values):
                labels.append(f"({len(values) - shown:,} more)")
            return cls(np.argsort(order).clip(0, _MOST_CATEGORIES - 1), labels)
        known = len(values) - int(np.isnan(values[-1]))
        codes = cut(mass[:known], most - (len(values) - known))
        if known < len(values):
            codes = np.append(codes, codes.max(initial=-1) + 1)
        ends = np.searchsorted(codes, np.arange(codes[-1] + 2))
        texts = _briefly(column, np.r_[values[ends[:-1]], values[ends[1:] - 1]].tolist())
        pairs = zip(texts[: len(ends) - 1], texts[len(ends) - 1 :], strict=True)
        labels = [low if low == high else f"{low} to {high}" for low, high in pairs]
        return cls(codes, labels)

    def __len__(self) -> int:
        return int(self.codes.max()) + 1


def _briefly(column: Column, values: list[float]) -> list[str]:
    """Fractions to three figures, unless that would make two values look alike."""
    rounded = [float(f"{value:.3g}") if abs(value) < 100 else round(value, 0) for value in values]
    brief, full = list(map(column.show, rounded)), list(map(column.show, values))
    return brief if len(set(brief)) == len(set(full)) else full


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
        is_named = ~kept & (rows >= FEWEST_ROWS)
        count, below, above = int(np.count_nonzero(~kept)), None, None
        left = values[kept & (values == values)]
        if len(left) > 1 and not column.is_category:
            is_below, is_above = values < left[0], values > left[-1]
            is_named &= ~(is_below | is_above)
            if is_below.any():
                below = column.show(left[0]), float(share[is_below].sum())
            if is_above.any():
                above = column.show(left[-1]), float(share[is_above].sum())
        named = np.flatnonzero(is_named)
        named = named[np.argsort(-share[named], kind="stable")[:_MOST_NAMED]]
        commonest = {column.show(values[at]): float(share[at]) for at in named}
        return cls(count, float(share.sum()), float(share.max()), commonest, below, above)

    @property
    def examples(self) -> list[tuple[str, float]]:
        """The ends of the range that are gone, and then the commonest values, with their shares."""
        sides = ("below", self.below), ("above", self.above)
        ends = [(f"all {side} {end[0]}", end[1]) for side, end in sides if end]
        return [*ends, *self.commonest.items()]

    def __str__(self) -> str:
        held = f"{counted(self.count, 'value')}, held by {percent(self.share)} of rows"
        shown = self.examples[:_MOST_NAMED]
        examples = "; ".join(f"{value} ({percent(share)})" for value, share in shown)
        return f"{held}: {examples}" if examples else held
