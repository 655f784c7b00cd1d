"""The rows from which cells are learned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tvrepair.table.adapter import Name, Table, as_table
from tvrepair.table.columns import Column, Encoded, scaled
from tvrepair.table.labels import Labels
from tvrepair.table.values import Coded, Codes, Floats, Values, as_coded


class Distinct(NamedTuple):
    """A column's sorted values without NaN, their weights, and each row's position among them.

    A missing row's position is `len(values)`.
    """

    values: Floats
    mass: Floats
    ranks: Codes


@dataclass(eq=False)
class Sample:
    """Weighted rows. `target` holds class codes or real numbers, as `labels` says."""

    data: Encoded
    weights: Floats
    groups: Codes
    target: Codes | Floats | None = None
    labels: Labels | None = None
    copies: Codes | None = None  # how many equal rows each one stands for, weights aside
    _distinct: dict[Name, Distinct] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        table: Table,
        columns: Sequence[Column],
        weights: Floats,
        groups: Codes,
        target: Codes | Floats | None = None,
        labels: Labels | None = None,
    ) -> Sample:
        """Equal rows become one, in an order that depends only on their values. So neither the
        table's order nor whether a row is repeated or weighted can change the cells."""
        by_name = {column.name: column for column in columns}
        data = Encoded(table, by_name)
        encoded = [data[column.name] for column in columns if column.kind != "identifier"]
        hashes = np.zeros(table.n_rows, np.uint64)
        for values in [*encoded, groups, *([] if target is None else [target])]:
            hashes ^= np.add(values, 0.0, dtype=np.float64).view(np.uint64)
            hashes ^= hashes >> np.uint64(32)
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(29)
        _, rows, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        merged = Encoded(table, by_name, rows)
        merged.update({name: values[rows] for name, values in data.items()})
        target = None if target is None else target[rows]
        sample = cls(merged, np.bincount(inverse, weights), groups[rows], target, labels)
        sample.copies = np.bincount(inverse)
        for column in columns:
            if column.kind not in ("category", "identifier"):
                values, mass, ranks = sample.distinct(column.name)
                column = replace(column, has_missing=bool(ranks.max() == len(values)))
                by_name[column.name] = scaled(column, values, mass)
        return sample

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def columns(self) -> dict[Name, Column]:
        return self.data.columns

    def distinct(self, name: Name) -> Distinct:
        if name not in self._distinct:
            values, ranks = np.unique(self.data[name], return_inverse=True)
            count = len(values) - bool(np.isnan(values[-1]))
            mass = np.bincount(ranks, self.weights)
            self._distinct[name] = Distinct(values[:count], mass[:count], ranks)
        return self._distinct[name]

    def raw(self, name: Name, rows: Codes) -> Values:
        """Some rows of a column, as the user gave them."""
        if name in self.data.derived:
            return self.data[name][rows]
        at = self.data.rows
        values = self.data.table.read(name, rows if isinstance(at, slice) else at[rows])
        return values.compact() if isinstance(values, Coded) else values

    def varying(self, names: Sequence[Name]) -> list[Name]:
        """Those columns that can tell rows apart."""
        usable = (name for name in names if self.columns[name].kind != "identifier")
        return [name for name in usable if self.distinct(name).ranks.any()]

    @cached_property
    def outcomes(self) -> Floats:
        """Array (rows, dimensions): the target as indicators of its classes, or standardized."""
        assert self.target is not None and self.labels is not None
        if self.labels.classes is not None:
            indicators = np.eye(len(self.labels.classes))[self.target.astype(np.intp)]
            return indicators[:, -1:] if indicators.shape[1] <= 2 else indicators
        centered = self.target - np.average(self.target, weights=self.weights)
        return (centered / (np.sqrt(np.average(centered**2, weights=self.weights)) or 1))[:, None]

    def extended(self, extra: Table) -> Sample:
        """With rows of no weight added, and their categories known."""
        names = [name for name in self.columns if name not in self.data.derived]
        own = self.data.table.select(names, self.data.rows)
        table = as_table(extra.stack([own, extra.select(names)])).renamed(names)
        columns = dict(self.columns)
        for name in names:
            if columns[name].is_category:
                known = columns[name].positions
                new = [value for value in as_coded(extra.read(name)).totals() if value not in known]
                columns[name] = replace(columns[name], categories=[*known, *new])
        data = Encoded(table, columns, derived=self.data.derived)
        padding = (0, extra.n_rows)
        return Sample(data, np.pad(self.weights, padding), np.pad(self.groups, padding))
