"""Measure one column before and after a repair, on the same rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tvrepair.blocks import ranked
from tvrepair.errors import InputError
from tvrepair.histogram import count_codes, pairwise_tv
from tvrepair.plot.bars import Bars, Lost, bar_labels, drawn, shares
from tvrepair.table.columns import Column
from tvrepair.table.kinds import category_totals
from tvrepair.table.rare import FEWEST_ROWS
from tvrepair.table.values import Codes, Floats, Values, as_coded, finder, in_order, meaning
from tvrepair.weighted import effective_size

_CHANCE_DRAWS = 16


@dataclass(frozen=True, eq=False)
class MeasuredRows:
    """The measured rows of one table, with their weights and groups. `in_gaps` says of each group
    whether gaps are measured to it. `labels` are numbers, and NaN where they are missing."""

    weights: Floats
    groups: Codes
    in_gaps: NDArray[np.bool_]
    labels: Floats | None = None

    @property
    def n_groups(self) -> int:
        return len(self.in_gaps)

    def rates(self, codes: Codes, size: int) -> list[float | None]:
        """The mean label of the rows with each code, unless they are so few that it shows them."""
        assert self.labels is not None
        known = np.isfinite(self.labels) & (self.weights > 0)
        terms = self.weights[known] * self.labels[known], self.weights[known], None
        sums = (np.bincount(codes[known], term, size) for term in terms)
        return [float(s / w) if n >= FEWEST_ROWS else None for s, w, n in zip(*sums, strict=True)]

    @cached_property
    def rows(self) -> Codes:
        return np.bincount(self.groups)

    @cached_property
    def sizes(self) -> Codes:
        """Each group's effective number of rows."""
        mass = np.bincount(self.groups, self.weights, self.n_groups)
        squares = np.bincount(self.groups, self.weights**2, self.n_groups)
        return np.rint(effective_size(mass, squares)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class PairedColumn:
    """`before` and `after` have each row's position in `values`, which are encoded, distinct and
    sorted. `written` marks the values that the output is known to hold."""

    column: Column
    identifies: bool
    values: Floats
    before: Codes
    after: Codes
    written: NDArray[np.bool_]

    @classmethod
    def of(
        cls, column: Column, before: Values, after: Values, elsewhere: Sequence[Values]
    ) -> PairedColumn:
        """`column` is typed from the original. `elsewhere` are the output's values in all rows."""
        identifies = column.kind == "identifier"
        column, encoded = _encoded(column, [before, after, *elsewhere])
        values, positions = ranked(np.concatenate(encoded))
        written = np.bincount(positions[len(before) :], minlength=len(values)) > 0
        old, new, _ = np.split(positions, [len(before), 2 * len(before)])
        return cls(column, identifies, values, old, new, written)

    @property
    def same(self) -> NDArray[np.bool_]:
        return self.before == self.after

    def losses(self, old: MeasuredRows) -> tuple[Lost, bool]:
        """The values that are gone, and whether only one of several is left. Both need `written`
        to cover every row of the output."""
        mass, rows = self._totals(old)
        nameable = np.zeros(len(rows)) if self.identifies else rows
        is_constant = bool(self.written.sum() == 1 and np.count_nonzero(rows) > 1)
        return Lost.of(self.column, self.values, mass, nameable, self.written), is_constant

    def _totals(self, old: MeasuredRows) -> tuple[Floats, Codes]:
        size = len(self.values)
        return np.bincount(self.before, old.weights, size), np.bincount(self.before, minlength=size)

    def shifts(
        self, old: MeasuredRows, new: MeasuredRows
    ) -> tuple[list[str], Shift | None, list[Shift | None], Gap | None, Rates | None]:
        """The bars' names, the shift overall and in each group, the gap and the label's rates."""
        if self.identifies:
            return [], None, [], None, None
        mass, rows = self._totals(old)
        rows = np.maximum(rows, np.bincount(self.after, minlength=len(rows)))
        bars = Bars.of(self.column, self.values, mass, rows)
        labels = bar_labels(self.column, bars.ends, bars.more)
        sides, shape = [(self.before, old), (self.after, new)], (old.n_groups, len(bars))
        counts = np.array(
            [count_codes(shape, [side.groups, bars.codes[at]], side.weights) for at, side in sides]
        )
        sums = np.array([self._sums(at, side) for at, side in sides])
        shift = _shift(counts.sum(axis=1), sums.sum(axis=1), labels)
        by_group: list[Shift | None] = []
        if old.n_groups > 1:
            by_group = [
                _shift(counts[:, g], sums[:, g], labels) if count >= FEWEST_ROWS else None
                for g, count in enumerate(old.rows)
            ]
        gap = None
        if old.in_gaps.sum() > 1:
            before, after = counts[:, old.in_gaps]
            gap = Gap(_widest(before), _widest(after), _chance(after, new.sizes[old.in_gaps]))
        rates = None
        if old.labels is not None:
            shown = bars.codes.clip(max=len(labels) - 1)
            rates = Rates(*(side.rates(shown[at], len(labels)) for at, side in sides))
        return labels, shift, by_group, gap, rates

    def _sums(self, positions: Codes, measured: MeasuredRows) -> Floats:
        """Array (groups, 2): the weighted sum of the finite numbers, and their weight."""
        numbers = self.values[positions]
        counted = np.isfinite(numbers) & (self.column.kind == "number")
        weights = np.where(counted, measured.weights, 0)
        terms = np.where(counted, numbers, 0) * weights, weights
        return np.array([np.bincount(measured.groups, term, measured.n_groups) for term in terms]).T


def _encoded(column: Column, parts: Sequence[Values]) -> tuple[Column, list[Floats]]:
    """All parts on one scale: the column's own if it can read them all, or else as categories."""
    with suppress(InputError):
        parts = [column.typed(part) for part in parts]
        if column.kind == "ordered":
            # Under a rule, a value that the order lacks is infinite and not missing.
            encoded = [replace(column, ruled=True).encode(part) for part in parts]
            if not any(np.isinf(numbers).any() for numbers in encoded):
                return column, encoded
        elif column.kind not in ("category", "identifier"):
            encoded = [column.encode(part) for part in parts]
            # Through a text file, a number of single precision comes back as a nearby double.
            if any(isinstance(part, np.ndarray) and part.dtype == np.float32 for part in parts):
                encoded = [numbers.astype(np.float32).astype(np.float64) for numbers in encoded]
            return column, encoded
    coded = [as_coded(part) for part in parts]
    known = in_order(category_totals(coded[0].totals()))
    find = finder(known)
    new: dict[Hashable, int] = {}

    def position(value: Hashable) -> float:
        at = find(value)
        return at if at >= 0 else new.setdefault(meaning(value), len(known) + len(new))

    codes = [part.map(position, np.intp) for part in coded]
    return Column(column.name, "category", [*known, *new]), codes


def _shift(counts: Floats, sums: Floats, labels: list[str]) -> Shift:
    """From counts (2, bars) and sums (2, 2), each before and after."""
    old, new = (float(total / weight) if weight else None for total, weight in sums)
    before, after = drawn(counts, labels).tolist()
    return Shift(_widest(counts), old, new, before, after)


def _widest(counts: Floats) -> float:
    """The largest TV between two rows of counts, among those that have any."""
    present = counts[counts.sum(axis=1) > 0]
    return float(pairwise_tv(shares(present)).max()) if len(present) > 1 else 0.0


def _chance(counts: Floats, sizes: Codes) -> float:
    random, pooled = np.random.default_rng(0), shares(counts.sum(axis=0))
    return float(
        np.mean([_widest(random.multinomial(sizes, pooled)) for _ in range(_CHANCE_DRAWS)])
    )


@dataclass(frozen=True)
class Shift:
    """One column before and after, in all rows or in one group.

    `before` and `after` are the shares of the column's `bars`, and `tv` is the total variation
    between the two distributions. Only numbers have means, which leave out missing values.
    """

    tv: float
    mean_before: float | None
    mean_after: float | None
    before: list[float]
    after: list[float]


@dataclass(frozen=True)
class Rates:
    """The label's rate on each of a column's `bars`, or None for one of under five rows."""

    before: list[float | None]
    after: list[float | None]


@dataclass(frozen=True)
class Gap:
    """The largest total variation between two groups in one column. Groups of the same sizes,
    drawn at random from the output, would differ by about `chance`."""

    before: float
    after: float
    chance: float
