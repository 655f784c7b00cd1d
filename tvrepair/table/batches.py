"""Tables as batches of rows: one in memory, a stream of them, or the partitions of a Dask table.

Fitting and counting are written once, as a function of a batch and a way to merge two results.
"""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, reduce
from hashlib import blake2b
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tvrepair import errors
from tvrepair.errors import InputError
from tvrepair.table.adapter import Name, Table, as_table, as_values
from tvrepair.table.columns import Column
from tvrepair.table.groups import Groups
from tvrepair.table.roles import Layout, resolve
from tvrepair.table.values import Coded, Codes, Floats, Values, as_coded

Result = TypeVar("Result")
_FAN_IN = 8
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")


def is_dask(X: Any) -> bool:
    return "dask.dataframe" in sys.modules and hasattr(X, "map_partitions")


def is_in_parts(X: Any) -> bool:
    """Whether this is a Dask table or a stream, rather than one table in memory."""
    return is_dask(X) or hasattr(X, "batches")


@dataclass(eq=False)
class Batch:
    """Some rows. `y`, `sample_weight` and `row_ids` are as given: values, a column's name or
    None."""

    table: Table
    y: Any = None
    sample_weight: Any = None
    row_ids: Any = None
    number: int = 0  # its place in a table that comes in parts
    seed: int | None = None  # set where computing the batch again must give the same draws
    memo: dict[Any, Any] = field(default_factory=dict)  # what one pass leaves for the next

    def _values(self, what: str) -> Values | None:
        given = getattr(self, what)
        if isinstance(given, str):
            return self.table.read(resolve(what, given, self.table.names)[0])
        if given is None or isinstance(given, Coded):
            return given
        return as_values(given, what, self.table.n_rows)

    @cached_property
    def target(self) -> Values | None:
        return self._values("y")

    @cached_property
    def weights(self) -> Floats | None:
        if (values := self._values("sample_weight")) is None:
            return None
        try:
            weights = Column("sample_weight", "number").encode(values)
        except InputError:
            raise InputError("`sample_weight` must hold numbers.") from None
        if bad := np.count_nonzero(~((weights >= 0) & (weights < np.inf))):
            raise InputError(
                f"`sample_weight` is negative, infinite or missing in {errors.rows(bad)}. "
                "Correct it, or use a weight of zero to leave a row out."
            )
        if weights.any() and not 1e-100 < weights.max() < 1e100:
            raise InputError("`sample_weight` is too extreme to square. Scale it to about 1.")
        return weights

    @cached_property
    def ids(self) -> NDArray[np.uint64] | None:
        """The row ids as integers that do not depend on the container or the numeric type."""
        if (values := self._values("row_ids")) is None:
            return None
        if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
            ids = values.astype(np.uint64)
        else:
            coded = as_coded(values)
            if missing := coded.map(lambda value: value is None, bool).sum():
                raise InputError(
                    f"`row_ids` is missing in {errors.rows(missing)}. Give every row an id."
                )
            ids = coded.map(_id_number, np.uint64)
        if len(ids) >= 1000 and len(np.unique(ids[:: len(ids) // 1000])) < 50:
            warnings.warn(
                "`row_ids` has only a few different values. Rows with one id draw alike, so the "
                "groups will not end up within `rho`. Give each person an id of their own.",
                errors.RepairWarning,
                stacklevel=2,
            )
        return ids

    def group_names(self, groups: Groups) -> Coded:
        if "groups" not in self.memo:
            self.memo["groups"] = groups.read(self.table)
        return self.memo["groups"]

    def labelled(self, labels: Any) -> Any:
        """`y` as the fitted `Labels` encode it."""
        if "labels" not in self.memo:
            self.memo["labels"] = labels.encode(self.target)
        return self.memo["labels"]

    @property
    def weighted(self) -> Batch:
        """Without the rows of weight zero."""
        if self.weights is None or self.weights.all():
            return self
        return self.subset(np.flatnonzero(self.weights))

    def subset(self, rows: Codes) -> Batch:
        """Some of the rows, with their labels and weights."""
        table = self.table.subset(self.table.names, rows)
        y, weights = (
            side if side is None or isinstance(side, str) else values[rows]  # type: ignore[index]
            for side, values in ((self.y, self.target), (self.sample_weight, self.weights))
        )
        return Batch(table, y, weights, number=self.number)


def _id_number(value: Any) -> int:
    if isinstance(value, str) and _WHOLE.fullmatch(value):
        value = int(value)  # one file's ids may be read as numbers, and the next one's as text
    if isinstance(value, int) or (isinstance(value, float | Decimal) and float(value).is_integer()):
        return int(value) % 2**64
    return int.from_bytes(blake2b(str(value).encode(), digest_size=8).digest())


class Source:
    """What a user passed as X, with its `y`, `sample_weight` and `row_ids`.

    Each of those three may be the name of a column, and must be for a stream.
    """

    def __init__(
        self, X: Any, y: Any = None, sample_weight: Any = None, row_ids: Any = None
    ) -> None:
        sides = {"y": y, "sample_weight": sample_weight, "row_ids": row_ids}
        self.in_memory = not is_in_parts(X)
        if self.in_memory:
            table = as_table(X)
            self.names, self.named = table.names, table.named
            self._batch = Batch(table, **sides)
        else:
            for what, side in sides.items():
                if is_dask(side) and is_dask(X):
                    sides[what] = f"__{what}__"
                    X = X.assign(**{sides[what]: side})
                elif not (side is None or isinstance(side, str)):
                    raise InputError(
                        f"For a table in parts, `{what}` must name one of its columns."
                    )
            self.names, self.named = list(X.columns), True
        self.X, self.sides, self.has_y = X, sides, y is not None
        named = {what: side for what, side in sides.items() if isinstance(side, str)}
        self.roles = [resolve(what, side, self.names)[0] for what, side in named.items()]
        self._needed = self.names

    def laid_out(self, layout: Layout, grouped: bool = True) -> Source:
        """Match the columns to a fitted layout, and read only those that it needs."""
        if self.in_memory:
            self._batch.table = layout.match(self._batch.table, grouped, self.roles)
        else:
            layout.match(as_table(pd.DataFrame(columns=self.names)), grouped, self.roles)
            wanted: set[Name] = {*layout.sensitive, *layout.features, *self.roles}
            self._needed = [name for name in self.names if name in wanted]
        return self

    def batches(self) -> Iterator[Batch]:
        """Each batch in turn. A table in memory gives the same one every time."""
        if self.in_memory:
            yield self._batch
            return
        if is_dask(self.X):
            parts = (part.compute() for part in self.X[self._needed].to_delayed())
        else:
            parts = self.X.batches(self._needed)
        for number, part in enumerate(parts):
            yield Batch(as_table(part), number=number, **self.sides)

    def fold(
        self, work: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Merge `work` on every batch that has rows of some weight."""
        if (result := self._fold(work, merge)) is None:
            raise InputError("The table is empty, or every sample weight is zero. Pass some rows.")
        return result

    def _fold(
        self, work: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result | None:
        sides = self.sides

        def on_batch(batch: Batch) -> Result | None:
            batch = batch.weighted
            return work(batch) if batch.table.n_rows else None

        def merged(results: Any) -> Result | None:
            present = (result for result in results if result is not None)
            first = next(present, None)
            return None if first is None else reduce(merge, present, first)

        if not is_dask(self.X):
            return merged(map(on_batch, self.batches()))
        from dask import delayed

        def on_part(part: Any, number: int) -> Result | None:
            return on_batch(Batch(as_table(part), number=number, **sides))

        task = delayed(on_part)
        tasks = [task(part, i) for i, part in enumerate(self.X[self._needed].to_delayed())]
        while len(tasks) > 1:
            tasks = [delayed(merged)(tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
        return tasks[0].compute()
