"""One column in brief: the few bars that show its values, and the values that a repair lost.

Both start from the column's distinct encoded `values`, in rising order with NaN last, and from the
`mass` and the number of `rows` of each.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tvrepair.display import counted, percent
from tvrepair.learn.binning import bin_starts, cut
from tvrepair.table.columns import Column
from tvrepair.table.rare import FEWEST_ROWS, nearest_in, without_extremes
from tvrepair.table.values import Codes, Floats

MOST_DRAWN = 12
_MOST_CATEGORIES = 100  # on more, the distance between two groups would be mostly chance
_MOST_NAMED = 4
_OPEN_ENDS = {-np.inf: "lowest", np.inf: "highest"}


@dataclass(frozen=True, eq=False)
class Bars:
    """`codes` has each value's bar, and `ends` (bars, 2) the least and the greatest value of those
    that are named, or an infinity for an extreme that few rows share. A plot pools the bars of the
    other values, which number `more`."""

    codes: Codes
    ends: Floats
    more: int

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
            codes = np.argsort(order).clip(0, _MOST_CATEGORIES - 1)
            drawn_values = values[order[:shown]]
            return cls(codes, np.column_stack([drawn_values, drawn_values]), len(values) - shown)
        known = len(values) - int(np.isnan(values[-1]))
        told, inner = values.astype(np.float64), without_extremes(rows[:known])
        told[: inner.start], told[inner.stop : known] = -np.inf, np.inf
        ends = slice(max(inner.start - 1, 0), inner.stop + 1)  # each end's extremes count as one
        merged = nearest_in(ends, known) - ends.start
        codes = cut(np.bincount(merged, mass[:known]), most - (len(values) - known))[merged]
        if known < len(values):
            codes = np.append(codes, codes.max(initial=-1) + 1)
        starts = bin_starts(codes)
        return cls(codes, np.column_stack([told[starts[:-1]], told[starts[1:] - 1]]), 0)

    def __len__(self) -> int:
        return int(self.codes.max()) + 1


def bar_labels(column: Column, ends: Floats, more: int) -> list[str]:
    """What a plot calls its bars. Fractions get three figures, unless two would then look alike."""
    values = ends.ravel().tolist()
    rounded = [float(f"{value:.3g}") if abs(value) < 100 else round(value, 0) for value in values]
    brief, full = (
        [_OPEN_ENDS.get(value) or column.show(value) for value in each]
        for each in (rounded, values)
    )
    texts = brief if len(set(brief)) == len(set(full)) else full
    pairs = zip(texts[::2], texts[1::2], strict=True)
    labels = [low if low == high else f"{low} to {high}" for low, high in pairs]
    return [*labels, f"({more:,} more)"] if more else labels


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
        lost, total = mass.copy(), float(mass.sum())
        lost[kept] = 0
        named, below, above = np.flatnonzero(~kept & (rows >= FEWEST_ROWS)), None, None
        known = len(values) - int(np.isnan(values[-1]))
        left = np.flatnonzero(kept[:known])
        if len(left) > 1 and not column.is_category:
            least, greatest = left[0], left[-1]
            named = named[((least < named) & (named < greatest)) | (named == known)]
            told = range(known)[without_extremes(rows[:known])]
            if least > 0 and int(least) in told:
                below = column.show(values[least]), float(mass[:least].sum()) / total
            if greatest + 1 < known and int(greatest) in told:
                above = (
                    column.show(values[greatest]),
                    float(mass[greatest + 1 : known].sum()) / total,
                )
        named = named[np.argsort(-mass[named], kind="stable")[:_MOST_NAMED]]
        commonest = {column.show(values[at]): float(mass[at]) / total for at in named}
        count, share, largest = len(kept) - np.count_nonzero(kept), lost.sum(), lost.max()
        return cls(
            int(count), float(share) / total, float(largest) / total, commonest, below, above
        )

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
