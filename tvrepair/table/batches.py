"""Tables as batches of rows: one in memory, a stream of them, or the partitions of a Dask table.

Fitting and counting are written once, as a function of a batch and a way to merge two results.
"""

from __future__ import annotations

import copy
import operator
import sys
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from tvrepair.allocator import reused_memory
from tvrepair.blocks import map_ahead
from tvrepair.errors import InputError, rows
from tvrepair.histogram import check_size
from tvrepair.table.adapter import Name, Native, Table, as_table, as_values, check_order
from tvrepair.table.columns import Column
from tvrepair.table.groups import Groups, even_edges, missing_rows, numbers_to_bin
from tvrepair.table.roles import Roles, resolve, resolve_keys
from tvrepair.table.row_ids import Ids, as_ids
from tvrepair.table.values import Coded, Codes, Floats, Values

Result = TypeVar("Result")

_MOST_QUANTILES = 10_000
_KEPT_BATCHES = 64  # their results take up to 64 MB
_FAN_IN = 8  # results that one Dask task merges


def is_dask(X: object) -> bool:
    return "dask.dataframe" in sys.modules and hasattr(X, "map_partitions")


def is_in_parts(X: object) -> bool:
    """Whether this is a Dask table or a stream, rather than one table in memory."""
    return is_dask(X) or hasattr(X, "batches")


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows, with each one's group name, label, weight and id where those were asked for."""

    table: Table
    groups: Coded | None = None
    target: Values | None = None
    weights: Floats | None = None
    ids: Ids | None = None
    number: int = 0  # its place in a table that comes in parts
    skips: bool = False  # whether a row with no group is left out of every count
    _results: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def group_names(self) -> Coded:
        assert self.groups is not None, "the source was matched without groups"
        return self.groups

    def once(self, read: Callable[[Table], Result]) -> Result:
        """`read(self.table)`, which a later pass over this batch gets without the work."""
        if read not in self.table.results:
            self.table.results[read] = read(self.table)
        return self.table.results[read]

    def group_codes(self, groups: Groups, lenient: bool = False) -> Codes:
        """`groups.codes` of these rows, which later passes share and must not change."""
        if (groups, lenient) not in self._results:
            self._results[groups, lenient] = groups.codes(self.group_names, lenient)
        return self._results[groups, lenient]

    def subset(self, rows: Codes, names: list[Name] | None = None) -> Batch:
        """Some of the rows, with all the columns or those in `names`."""
        return Batch(
            self.table.subset(names or self.table.names, rows),
            None if self.groups is None else self.groups[rows],
            None if self.target is None else self.target[rows],
            None if self.weights is None else self.weights[rows],
            None if self.ids is None else self.ids[rows],
            self.number,
            self.skips,
        )

    def weighted(self) -> Batch:
        """Without the rows that do not count."""
        return self if self.counted is None else self.subset(self.counted)

    @cached_property
    def counted(self) -> Codes | None:
        """The rows that have some weight and are not skipped, or None if all are such."""
        counts = np.True_ if self.weights is None else self.weights > 0
        if self.skips:
            counts = counts & self.group_names.map(lambda name: name is not None, bool)
        return None if counts.all() else np.flatnonzero(counts)


class Source:
    """What a user passed as `X`, with its `y`, `sample_weight` and `row_ids`.

    Each of those three `sides` may be the name of a column, and must be for a stream. A stream is
    any object with `columns` and `batches(columns)`.
    """

    def __init__(
        self, X: Native, y: object = None, sample_weight: object = None, row_ids: object = None
    ) -> None:
        sides = {"y": y, "sample_weight": sample_weight, "row_ids": row_ids}
        self.in_memory = not is_in_parts(X)
        if self.in_memory:
            X = as_table(X)
            self.names, self.named = X.names, X.named
            for what, side in sides.items():
                check_order(X, side, what)
        else:
            for what, side in sides.items():
                if is_dask(side) and is_dask(X):
                    sides[what] = f"__{what}__"
                    X = X.assign(**{f"__{what}__": side})
                elif not (side is None or isinstance(side, str)):
                    raise InputError(
                        f"For a table in parts, `{what}` must name one of its columns."
                    )
            self.names, self.named = list(X.columns), True
        self.X, self.sides, self.has_y = X, sides, y is not None
        self.side_columns = [
            resolve(what, side, self.names)[0]
            for what, side in sides.items()
            if isinstance(side, str)
        ]
        self.has_ids = row_ids is not None
        self._groups: Groups | None = None
        self._steps: tuple[Callable[[Batch], Batch], ...] = ()
        self.needed = self.names
        self._whole: Batch | None = None
        self._held: Sequence[object] = ()

    @property
    def read(self) -> Callable[[Native, int], Batch]:
        """Makes a batch of a part and its number. It holds no table, so a Dask task can take it."""
        return partial(_read_batch, self.sides, self._groups, self._steps)

    def roles(self, **options: Any) -> Roles:
        """The roles that the options give to this table's columns."""
        roles = Roles.declare(self.names, self.named, self.side_columns, **options)
        weight = self.sides["sample_weight"]
        return replace(roles, weight=weight) if isinstance(weight, str) else roles

    def groups(self, roles: Roles, groups: object, missing_group: str = "error") -> Groups:
        """The groups that the options define. This reads the rows only to place a number of
        bins, or to count those that are skipped."""
        rules = resolve_keys("groups", groups, roles.names)
        for name, bins in rules.items():
            if name in roles.sensitive and isinstance(bins, int | np.integer) and bins >= 2:
                check_size(int(bins), 1)
                parts = self.matched(roles, None).fold(partial(_quantiles, name), operator.add)
                values, mass = np.hstack(parts)
                rules[name] = even_edges(name, values, mass, int(bins))
        declared = Groups.declare(roles, rules, missing_group)
        if missing_group != "skip":
            return declared
        everyone = self.matched(roles, replace(declared, missing_group="own"))
        skipped = everyone.fold(
            lambda batch: missing_rows(batch.group_names.totals()), operator.add
        )
        return replace(declared, missing_rows=skipped)

    def matched(self, roles: Roles, groups: Groups | None) -> Source:
        """The same rows, checked against fitted columns. Its batches name each row's group if
        `groups` is given. A table in parts reads only the columns that a fit needs."""
        matched = self.narrowed([*roles.sensitive, *roles.features])
        table = self.X if self.in_memory else as_table(pd.DataFrame(columns=self.names))
        table = roles.match(table, groups is not None, self.side_columns)
        matched._groups, matched._whole = groups, None
        if self.in_memory:
            matched.X = table
        return matched

    def narrowed(self, names: Collection[Name]) -> Source:
        """The same source, reading only these columns and those of its sides."""
        narrowed = copy.copy(self)
        wanted = {*names, *self.side_columns, *(self.needed if self._held else ())}
        narrowed.needed = [name for name in self.names if name in wanted]
        return narrowed

    def with_columns(self, names: Collection[Name]) -> Source:
        """The same source, reading these columns too."""
        return self.narrowed([*self.needed, *names]) if names else self

    def changed(self, step: Callable[[Batch], Batch]) -> Source:
        """The same source, with each batch passed through `step`, which may leave rows out."""
        changed = copy.copy(self)
        changed._steps = (*self._steps, step)
        changed._whole = self._whole and step(self._whole)
        return changed

    def without_sides(self) -> Source:
        """The same table, as if it had come without `y`, `sample_weight` and `row_ids`."""
        bare = Source(self.X)
        bare.needed, bare._held = self.needed, self._held
        return bare

    def held(self) -> Source:
        """The same source, which a Dask cluster reads once and keeps while this one or a copy is
        in use. Tasks still name the same reads, which are made again if their results are gone."""
        if not is_dask(self.X):
            return self
        import dask

        if not hasattr(dask.base.get_scheduler(), "__self__"):  # no client, so nothing would spill
            return self
        held = copy.copy(self)
        held._held = dask.persist(*self.partitions())
        return held

    def hold_for(self, table: Native) -> None:
        """Keep what is `held` while this Dask table, or one that is made from it, is in use."""
        weakref.finalize(table.expr, list.clear, list(self._held))

    def partitions(self) -> Sequence[Native]:
        """The partitions of a Dask table, not yet computed. `read` makes a batch of one."""
        return self.X[self.needed].to_delayed()

    def no_rows(self) -> Native:
        """A Dask table's columns and types, in a pandas table."""
        from dask.dataframe.utils import make_meta

        return make_meta(self.X)

    def map_partitions(
        self, work: Callable[..., Native], shared: object, empty: Native, *aligned: Native
    ) -> Native:
        """A Dask table of `work(partition, shared, *aligned)`, with the columns of `empty`."""
        from dask import delayed
        from dask.dataframe.utils import has_known_categories

        like = self.no_rows()
        for name in empty.select_dtypes("category").columns.intersection(like.columns):
            if not has_known_categories(like[name]):
                empty[name] = like[name]

        # Only a table mapped from the input stays aligned with it, so that a column of one can be
        # assigned to the other. One made from delayed partitions may be split elsewhere.
        return self.X[self.needed].map_partitions(
            work, delayed(shared, traverse=False), *aligned, meta=empty, enforce_metadata=False
        )

    def batches(self) -> Iterator[Batch]:
        """Each batch in turn. A table in memory gives the same one every time."""
        if self.in_memory:
            self._whole = self._whole or self.read(self.X, 0)
            yield self._whole
        elif is_dask(self.X):
            for number, part in enumerate(self.partitions()):
                yield self.read(part.compute(), number)
        else:
            yield from map_ahead(self._read_part, enumerate(self.X.batches(self.needed)))

    def _read_part(self, numbered: tuple[int, Native]) -> Batch:
        """A file keeps the last result for each of its first batches, so the pass that writes
        them need not place their rows again."""
        number, table = numbered[0], as_table(numbered[1])
        if number < _KEPT_BATCHES and hasattr(self.X, "results"):
            last = list(self.X.results.get(number, {}).items())[-1:]
            table.results = self.X.results[number] = dict(last)
        return self.read(table, number)

    def fold(
        self, work: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Merge `work` on every batch that has rows of some weight, less its other rows."""
        read = self.read

        def on_batch(batch: Batch) -> Result | None:
            batch = batch.weighted()
            return work(batch) if batch.table.n_rows else None

        def merged(results: Iterable[Result | None]) -> Result | None:
            present = (result for result in results if result is not None)
            first = next(present, None)
            return None if first is None else reduce(merge, present, first)

        if is_dask(self.X):
            from dask import delayed

            @delayed
            def task(part: Native, number: int) -> Result | None:
                with reused_memory():
                    return on_batch(read(part, number))

            tasks = [task(part, number) for number, part in enumerate(self.partitions())]
            while len(tasks) > 1:
                starts = range(0, len(tasks), _FAN_IN)
                tasks = [delayed(merged)(tasks[start : start + _FAN_IN]) for start in starts]
            result = tasks[0].compute()
        else:
            result = merged((map if self.in_memory else map_ahead)(on_batch, self.batches()))
        if result is None:
            raise InputError("The table is empty, or every sample weight is zero. Pass some rows.")
        return result


def as_source(
    X: Native, y: object = None, sample_weight: object = None, row_ids: object = None
) -> Source:
    """`X` may be a source already, as each side of a holdout is, and then has its own `sides`."""
    return X if isinstance(X, Source) else Source(X, y, sample_weight, row_ids)


def _read_batch(
    sides: Mapping[str, object],
    groups: Groups | None,
    steps: Sequence[Callable[[Batch], Batch]],
    part: object,
    number: int,
) -> Batch:
    table = as_table(part)

    def side(what: str) -> Values | None:
        given = sides[what]
        if isinstance(given, str):
            return table.read(resolve(what, given, table.names)[0])
        if given is None or isinstance(given, Coded):
            return given
        return as_values(given, what, table.n_rows)

    target, weights, ids = side("y"), side("sample_weight"), side("row_ids")
    batch = Batch(
        table,
        None if groups is None else groups.read(table),
        target,
        None if weights is None else as_weights(weights),
        None if ids is None else as_ids(ids),
        number,
        groups is not None and groups.missing_group == "skip",
    )
    for step in steps:
        batch = step(batch)
    return batch


def _quantiles(name: Name, batch: Batch) -> list[Floats]:
    """A numeric column in short: an array of sorted values and the mass from each to the next."""
    numbers = numbers_to_bin(name, batch.table.read(name))
    present = ~np.isnan(numbers)
    values, ranks = np.unique(numbers[present], return_inverse=True)
    step = len(values) // _MOST_QUANTILES + 1
    mass = np.bincount(ranks // step, None if batch.weights is None else batch.weights[present])
    return [np.array([values[::step], mass])]


def as_weights(values: Values) -> Floats:
    """The values of `sample_weight`, checked."""
    try:
        weights = Column("sample_weight", "number").encode(values)
    except InputError:
        raise InputError("`sample_weight` must hold numbers.") from None
    if bad := np.count_nonzero(~((weights >= 0) & (weights < np.inf))):
        raise InputError(
            f"`sample_weight` is negative, infinite or missing in {rows(int(bad))}. Correct it, "
            "or use a weight of zero to leave a row out."
        )
    if weights.any() and not 1e-100 < weights.max() < 1e100:
        raise InputError("`sample_weight` is too extreme to square. Scale it to about 1.")
    return weights
