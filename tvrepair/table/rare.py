"""Values that a fit saw too seldom to keep, and those that it never saw."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from tvrepair.blocks import BLOCK
from tvrepair.errors import InputError, listing, rows, warn
from tvrepair.table.adapter import Name, Table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import RARE, Column
from tvrepair.table.values import ALL, Coded, Codes, Floats, Values, as_coded

if TYPE_CHECKING:
    from tvrepair.table.sample import Sample

FEWEST_ROWS = 5  # text that fewer rows share may be about one person, and is not stored
# Past this share of rare values in a sample, they are counted in the whole table.
_MOST_FORGOTTEN_UNCOUNTED = 0.05
# New rows are refused if this share of those that should be known are not, and at least so many.
_MOST_UNSEEN, _FEWEST_TO_REFUSE = 0.25, 10


def forget_rare(source: Source, sample: Sample, names: Collection[Name]) -> None:
    """In these columns of the sample, let text that few rows share count as never seen."""
    is_partial = (sample.stands_for > 1).any()
    copies = sample.copies if is_partial or sample.squares is not None else sample.weights
    for name in names:
        column = sample.columns[name]
        if not column.is_category:
            continue
        codes, categories = sample.data[name], column.categories
        counts = np.bincount(codes, copies, len(categories))
        is_rare = (counts < FEWEST_ROWS) & [isinstance(value, str) for value in categories]
        if is_partial and counts[is_rare].sum() > _MOST_FORGOTTEN_UNCOUNTED * counts.sum():
            is_rare &= source.fold(partial(_counts, column), operator.add)[:-1] < FEWEST_ROWS
        # Values met once show how often a new row will have one that was never met.
        share = counts[is_rare | (counts == 1)].sum() / counts.sum()
        common = list(compress(categories, ~is_rare))
        codes = np.where(is_rare, len(common), np.cumsum(~is_rare) - 1)[codes]
        sample.recode(replace(column, categories=common, rare_share=float(share)), codes)


def without_extremes(holders: Floats) -> slice:
    """Of distinct sorted values that `holders` rows have each, all but the highest and the lowest
    few rows'. An extreme would point to one person."""
    few = min(FEWEST_ROWS, holders.sum() / 2)
    low, high = _first_to_reach(few, holders), _first_to_reach(few, holders[::-1])
    return slice(low, max(len(holders) - high, low + 1))


def nearest_in(inner: slice, count: int) -> Codes:
    """For each of `count` positions, the nearest one in `inner`."""
    return np.arange(count).clip(inner.start, inner.stop - 1)


def _first_to_reach(total: float, holders: Floats) -> int:
    size = 64  # the answer is nearly always among the first few
    while holders[:size].sum() <= total and size < len(holders):
        size *= 8
    return int(np.cumsum(holders[:size]).searchsorted(total))


def _counts(column: Column, batch: Batch) -> Codes:
    codes = column.encode(batch.table.read(column.name))
    return np.bincount(codes, minlength=len(column.categories) + 1)


def masked(column: Column, values: Values) -> Values:
    """The values, with `RARE` for any text that is not among the column's categories."""
    if not (column.is_category and isinstance(values, Coded)):
        return values
    places = column.encode(Coded(np.arange(len(values.levels)), values.levels))
    pairs = zip(values.levels, places < len(column.categories), strict=True)
    levels = [value if known or not isinstance(value, str) else RARE for value, known in pairs]
    return Coded(values.codes, levels)


def check_unseen(columns: Iterable[Column], table: Table, stands_for: int = 1) -> None:
    """Refuse a table whose categories are largely not the fitted ones, and warn of a few such.
    It may hold one in `stands_for` rows of a longer one."""
    step = table.n_rows // BLOCK + 1  # a long table is judged by evenly spaced rows
    for column in columns:
        if column.form:  # any row of text may be no number or date
            column.check(table)
        if not column.categories or column.ruled:  # a rule has its own, stricter, refusal
            continue
        values = as_coded(
            column.typed(table.read(column.name, slice(0, None, step) if step > 1 else ALL))
        )
        unknown, levels = len(column.categories), values.levels
        held = levels if len(values) > len(levels) else [levels[c] for c in values.codes.tolist()]
        if all(value is None or column.position(value) < unknown for value in held):
            continue
        totals = {value: count for value, count in values.totals().items() if value is not None}
        unseen = {
            value: count for value, count in totals.items() if column.position(value) == unknown
        }
        _judge(column, Counter(unseen), sum(totals.values()), step * stands_for)


def _judge(column: Column, unseen: Counter[Hashable], present: float, step: int) -> None:
    count, expected = unseen.total(), column.rare_share * present
    known = {str(value).casefold() for value in column.categories}
    respelled = sum(n_rows for value, n_rows in unseen.items() if str(value).casefold() in known)
    is_large = count - expected > _MOST_UNSEEN * (present - expected)
    by_chance = expected + 4 * np.sqrt(expected) + 3 if expected else 0
    if count <= by_chance and not (respelled and is_large):
        return
    cause = (
        f"Column {column.name!r} has values that the fit did not see, in "
        f"{'about ' if step > 1 else ''}{rows(count * step)}, such as "
        f"{listing(value for value, _ in unseen.most_common(3))}."
    )
    if is_large and (count >= _FEWEST_TO_REFUSE or respelled):
        raise InputError(
            f"{cause} What was fitted does not suit so many. Spell them as at fit "
            f"({listing(column.categories, 4)}), or refit with such rows."
        )
    warn(f"{cause} They are treated as the rows most like them are.")
