"""The first pass over a table: its groups, its labels, and a sample that covers every group."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tvrepair.blocks import map_threads, ranked
from tvrepair.errors import InputError
from tvrepair.hashes import exact_hashes
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Table, as_table, as_values
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import Column, Encoded, scaled
from tvrepair.table.groups import Groups
from tvrepair.table.kinds import category_totals, infer_columns, is_free_text
from tvrepair.table.labels import Labels, distinct_labels
from tvrepair.table.rare import without_extremes
from tvrepair.table.roles import Roles
from tvrepair.table.row_ids import Ids
from tvrepair.table.values import Coded, Codes, Floats, Values, as_coded, as_series, in_order

# A table of up to the first number of rows is used whole. A longer one gives about the second.
SAMPLE_ROWS = 50_000, 10_000
LARGE_SAMPLE_ROWS = 200_000, 200_000
_FEWEST_PER_GROUP = 250
_MOST_PARTS = 8  # joining copies the whole sample, so it waits for this many batches

GroupRows = Counter[Hashable]
Keyed = tuple[Batch, Floats]  # sampled rows, and their keys


@dataclass(eq=False)
class Sample:
    """Rows that stand for a whole table.

    Attributes
    ----------
    data : their features, typed and encoded
    groups, labels : those of the whole table
    group_codes, target : each row's position among them, or its number for a real-valued target
    weights : they add up to about the whole table's
    squares : the same for squared survey weights; None if weights count rows
    copies : how many sampled rows each one is
    stands_for : for each group, its rows in the table for each that was sampled
    table_rows : the rows of the whole table
    ids : each row's person, if the source has them
    """

    data: Encoded
    groups: Groups
    labels: Labels | None
    group_codes: Codes
    target: Codes | Floats | None
    weights: Floats
    squares: Floats | None
    copies: Floats
    stands_for: Floats
    table_rows: float
    ids: Ids | None = None
    _distinct: dict[Name, tuple[Floats, Floats, Codes]] = field(
        default_factory=dict, init=False, repr=False
    )

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def columns(self) -> dict[Name, Column]:
        return self.data.columns

    @property
    def features(self) -> list[Name]:
        """The table's own columns, without any that were computed from them."""
        return [name for name in self.columns if name not in self.data.derived]

    @property
    def counts(self) -> Floats:
        """How many sampled rows each one is, if a weight that counts rows is taken for so many."""
        if self.squares is None:
            return self.weights / self.stands_for[self.group_codes]
        return self.copies

    def _positions(self, rows: Codes) -> Codes:
        return rows if isinstance(self.data.rows, slice) else self.data.rows[rows]

    def subset(self, rows: Codes) -> Sample:
        data = Encoded(self.data.table, dict(self.columns), self._positions(rows))
        data.update({name: values[rows] for name, values in self.data.items()})
        return replace(
            self,
            data=data,
            group_codes=self.group_codes[rows],
            target=None if self.target is None else self.target[rows],
            weights=self.weights[rows],
            squares=None if self.squares is None else self.squares[rows],
            copies=self.copies[rows],
            ids=None if self.ids is None else self.ids[rows],
        )

    def merged(self) -> Sample:
        """Equal rows as one, in an order that depends only on their values, and each column with
        its scale. So neither the table's order nor whether a row is repeated or weighted can
        change what is learned."""
        readable = [name for name, column in self.columns.items() if column.kind != "identifier"]
        compared = [*(self.data[name] for name in readable), self.group_codes]
        if self.target is not None:
            compared.append(self.target)
        hashes = exact_hashes(compared, len(self))
        _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        merged = self.subset(first)
        merged.weights = np.bincount(inverse, self.weights)
        merged.copies = np.bincount(inverse, self.copies)
        if self.squares is not None:
            merged.squares = np.bincount(inverse, self.squares)
        measured = [name for name in readable if not self.columns[name].is_category]
        for name, found in zip(measured, map_threads(merged.distinct, measured), strict=True):
            values, mass, ranks = found
            column = replace(self.columns[name], has_missing=bool(ranks.max() == len(values)))
            inner = without_extremes(merged.holders(name))  # a scale is saved
            merged.columns[name] = scaled(column, values[inner], mass[inner])
        return merged

    def distinct(self, name: Name) -> tuple[Floats, Floats, Codes]:
        """A column's sorted values without NaN, their weights, and each row's rank among them.
        A missing row's rank is one past the last."""
        if name not in self._distinct:
            values, ranks = ranked(self.data[name])
            present = values == values
            mass = np.bincount(ranks, self.weights)
            self._distinct[name] = values[present], mass[present], ranks
        return self._distinct[name]

    def holders(self, name: Name) -> Floats:
        """How many rows have each of the column's `values`."""
        return np.bincount(self.ranks(name), self.counts)[: len(self.values(name))]

    def recode(self, column: Column, codes: Codes) -> None:
        """Give a column other categories."""
        self.columns[column.name], self.data[column.name] = column, codes
        self._distinct.pop(column.name, None)

    def values(self, name: Name) -> Floats:
        return self.distinct(name)[0]

    def ranks(self, name: Name) -> Codes:
        return self.distinct(name)[2]

    def raw(self, name: Name, rows: Codes) -> Values:
        """Some rows of a column, exactly as the table has them."""
        if name in self.data.derived:
            return self.data[name][rows]
        values = self.data.table.raw(name, self._positions(rows))
        return values.compact() if isinstance(values, Coded) else values

    def read(self, name: Name, rows: Codes) -> Values:
        """As `raw`, but a file's text comes as the values that it spells."""
        return self.data.table.read(name, self._positions(rows))

    def varying(self, names: Sequence[Name]) -> list[Name]:
        """Those columns that can tell rows apart."""
        usable = (name for name in names if self.columns[name].kind != "identifier")
        return [name for name in usable if self.ranks(name).any()]

    @cached_property
    def outcomes(self) -> Floats:
        """Array (rows, dimensions): the target as indicators of its classes, or standardized."""
        assert self.target is not None and self.labels is not None
        if self.labels.classes is not None:
            indicators = np.eye(len(self.labels.classes))[self.target.astype(np.intp)]
            return indicators[:, -1:] if indicators.shape[1] <= 2 else indicators
        centered = self.target - np.average(self.target, weights=self.weights)
        return (centered / (np.sqrt(np.average(centered**2, weights=self.weights)) or 1))[:, None]

    def extended(self, extra: Table, names: Collection[Name]) -> Sample:
        """With rows of no weight added, and their categories known in the columns of `names`."""
        columns = dict(self.columns)
        for name in names:
            if columns[name].is_category:
                column, values = columns[name], as_coded(columns[name].typed(extra.read(name)))
                unseen = np.flatnonzero(column.encode(values) == len(column.categories))
                new = category_totals(values[unseen].totals())
                columns[name] = replace(column, categories=[*column.categories, *new])
        table = stacked([self.data.table.subset(self.features, self.data.rows), extra])
        padding = (0, extra.n_rows)
        return replace(
            self,
            data=Encoded(table, columns, derived=self.data.derived),
            group_codes=np.pad(self.group_codes, padding),
            target=None,
            weights=np.pad(self.weights, padding),
            squares=None,
            ids=None,
            copies=np.pad(self.copies, padding),
        )


def stacked(tables: Sequence[Table]) -> Table:
    """Tables of the same columns, one below another."""
    return as_table(tables[0].stack([table.native for table in tables])).renamed(tables[0].names)


def draw_sample(
    source: Source,
    roles: Roles,
    groups: Groups,
    *,
    survey_weights: bool = True,
    ruled: Collection[Name] = (),
    large: bool = False,
) -> Sample:
    """Read a source that is matched to `roles` and `groups`. The sample does not depend on
    `random_state`. `ruled` are columns that a rule names, beside the given ones."""
    sizes = LARGE_SAMPLE_ROWS if large else SAMPLE_ROWS
    group_rows, classes, batch = _first_pass(source, roles.features, sizes)
    groups = groups.fitted(group_rows)
    codes, labels, target = groups.codes(batch.group_names), None, None
    if batch.target is not None:
        labels = Labels.of(classes)
        _refuse_leak(batch.table, batch.target)
        target = labels.encode(batch.target)
    sampled = np.bincount(codes, minlength=len(groups.names))
    stands_for = np.array([group_rows[name] for name in groups.names]) / sampled.clip(1)
    own_weights = np.ones(len(codes)) if batch.weights is None else batch.weights
    weights = own_weights * stands_for[codes]
    table_rows = group_rows.total() if survey_weights else weights.sum()
    frequencies = None if survey_weights else own_weights
    ruled = [*roles.given, *ruled]
    columns = infer_columns(
        batch.table, roles.features, table_rows, roles.categorical, ruled, frequencies
    )
    if len(codes) < group_rows.total():
        columns = [_confirmed(column, batch.table, source, table_rows) for column in columns]
    return Sample(
        data=Encoded(batch.table, {column.name: column for column in columns}),
        groups=groups,
        labels=labels,
        group_codes=codes,
        target=target,
        weights=weights,
        squares=weights * own_weights if survey_weights else None,
        copies=np.ones(len(codes)),
        stands_for=stands_for,
        table_rows=table_rows,
        ids=batch.ids,
    )


def _first_pass(
    source: Source, features: list[Name], sizes: tuple[int, int]
) -> tuple[GroupRows, set[Hashable], Batch]:
    """Each group's count of rows, the values of `y`, and the sampled rows.

    A row has a random key, and stays in the sample for as long as that is below its group's rate.
    """
    Found = tuple[GroupRows, set[Hashable], list[Keyed]]

    def of_batch(batch: Batch) -> Found:
        group_rows, random = Counter(batch.group_names.totals()), generator("sample", batch.number)
        rates = _rates(group_rows, *sizes)
        picked = _pick(batch.group_names, rates, random)
        keys = random.random(len(picked)) * _row_rates(batch.group_names[picked], rates)
        classes = set() if batch.target is None else distinct_labels(batch.target)
        return group_rows, classes, [(batch.subset(picked, features), keys)]

    def merge(first: Found, second: Found) -> Found:
        group_rows = first[0] + second[0]
        rates = _rates(group_rows, *sizes)
        parts = first[2] + [_staying(part, rates) for part in second[2]]
        if len(parts) > _MOST_PARTS:
            parts = [_joined(parts, rates)]
        return group_rows, first[1] | second[1], parts

    group_rows, classes, parts = source.fold(of_batch, merge)
    batch, _ = _joined(parts, _rates(group_rows, *sizes)) if len(parts) > 1 else parts[0]
    return group_rows, classes, batch


def _rates(group_rows: GroupRows, whole: int, sampled: int) -> dict[Hashable, float]:
    """The share of each group's rows to keep. It only falls as more rows are seen."""
    total = group_rows.total()
    if total <= whole:
        return dict.fromkeys(group_rows, 1.0)
    quota = max(_FEWEST_PER_GROUP, sampled / 2 / len(group_rows))
    return {name: min(1.0, max(sampled / total, quota / n)) for name, n in group_rows.items()}


def _row_rates(groups: Coded, rates: Mapping[Hashable, float]) -> Floats:
    return groups.map(lambda name: rates.get(name, 0), float)


def _pick(groups: Coded, rates: Mapping[Hashable, float], random: np.random.Generator) -> Codes:
    """Rows at each group's rate. Only the groups that need more than the least rate are scanned."""
    size, least = len(groups), min(rates.values())
    if least == 1:
        return np.arange(size)
    picked = random.choice(size, random.binomial(size, least), replace=False, shuffle=False)
    if max(rates.values()) == least:
        return np.sort(picked)
    rows = np.flatnonzero(groups.map(lambda name: rates.get(name, 0) > least, bool))
    more = (_row_rates(groups[rows], rates) - least) / (1 - least)
    return np.union1d(picked, rows[random.random(len(rows)) < more])


def _staying(part: Keyed, rates: Mapping[Hashable, float]) -> Keyed:
    batch, keys = part
    rows = np.flatnonzero(keys < _row_rates(batch.group_names, rates))
    return batch.subset(rows), keys[rows]


def _joined(parts: list[Keyed], rates: Mapping[Hashable, float]) -> Keyed:
    batches, keys = zip(*(_staying(part, rates) for part in parts), strict=True)

    def values(side: str) -> Values:
        series = pd.concat([as_series(getattr(batch, side)) for batch in batches])
        return as_values(series, "y", len(series))

    first = batches[0]
    joined = Batch(
        stacked([batch.table for batch in batches]),
        as_coded(values("groups")),
        None if first.target is None else values("target"),
        None if first.weights is None else np.concatenate([batch.weights for batch in batches]),
        None if first.ids is None else np.concatenate([batch.ids for batch in batches]),
    )
    return joined, np.concatenate(keys)


def _confirmed(column: Column, sampled: Table, source: Source, table_rows: float) -> Column:
    """Rare categories look like identifiers in a sample, so the whole column decides."""
    if column.kind != "identifier":
        return column
    values = sampled.read(column.name)
    if not isinstance(values, Coded) or len(values.totals()) > sampled.n_rows / 10:
        return column
    totals = source.fold(
        lambda batch: Counter(as_coded(batch.table.read(column.name)).totals()), operator.add
    )
    if is_free_text(totals, table_rows):
        return column
    return replace(column, kind="category", categories=in_order(category_totals(totals)))


def _refuse_leak(table: Table, target: Values) -> None:
    head = as_series(target[:20]).tolist()
    for name in table.names:
        if as_series(table.read(name, slice(20))).tolist() == head:
            y = as_series(target).tolist()
            if as_series(table.read(name)).tolist() == y and len(set(y)) > 1:
                raise InputError(
                    f"The feature {name!r} is equal to `y`, which must not be read as a feature.",
                    python="Drop that column from X, or leave it out with `columns`.",
                    shell="Leave it out with `drop`.",
                )
