"""Write a table's repaired labels, batch by batch, and count what was changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tvrepair.blocks import map_ahead
from tvrepair.fitted.labels.cells import LabelCells
from tvrepair.fitted.labels.reading import Reading
from tvrepair.histogram import Floats
from tvrepair.repair.labels.changes import ClassChanges, NumberChanges
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Native, Table, as_table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.hashes import partition_number
from tvrepair.table.output import build, gather, prepared
from tvrepair.table.roles import resolve
from tvrepair.table.values import Codes


@dataclass(frozen=True, eq=False)
class LabelTally:
    """Sums over some rows, from which each group's means follow.

    `products` (groups, groups) are those of the rows' chances of each group. `sums` (groups, 4)
    are of the outcome before and after, and of whether it was raised and lowered.
    """

    rows: int
    products: Floats
    sums: Floats

    @classmethod
    def of(
        cls,
        groups: Codes | Floats,
        reading: Reading,
        before: Floats,
        after: Floats,
        weights: Floats,
    ) -> LabelTally:
        values: list[np.ndarray] = [before, after, after > before, after < before]
        if groups.ndim == 2:
            weighted = groups.T * weights
            return cls(len(before), weighted @ groups, weighted @ np.column_stack(values))
        groups, count = groups.astype(np.intp), len(reading.groups.names)
        sums = [np.bincount(groups, weights * each, count) for each in values]
        return cls(len(before), np.diag(np.bincount(groups, weights, count)), np.column_stack(sums))

    def __add__(self, other: LabelTally) -> LabelTally:
        products, sums = self.products + other.products, self.sums + other.sums
        return LabelTally(self.rows + other.rows, products, sums)


@dataclass(frozen=True, eq=False)
class FittedLabels:
    """The same `seed` gives the same labels for the same batches."""

    reading: Reading
    cells: LabelCells
    changes: ClassChanges | NumberChanges
    seed: int

    def labels(self, batch: Batch, homes: Codes | None = None) -> tuple[Codes, Codes]:
        """A batch's labels before and after, as classes or numbers. `homes` are its cells."""
        assert batch.target is not None
        before = self.reading.labels.encode(batch.target)
        if not len(before):
            return before, before
        if homes is None:
            homes = self.cells.find(batch.table, self.reading.strata(batch.table), batch.ids)
        return before, self.changes.apply(homes, before, draws(self.seed, batch.number))

    def tally(self, batch: Batch, before: Codes, after: Codes) -> LabelTally:
        reading, rows = self.reading, slice(None) if batch.counted is None else batch.counted
        batch, before, after = batch.weighted(), before[rows], after[rows]
        groups = reading.group_values(batch.table, batch.group_codes(reading.groups))
        weights = np.ones(len(before)) if batch.weights is None else batch.weights
        outcomes = reading.outcomes(before), reading.outcomes(after)
        return LabelTally.of(groups, reading, *outcomes, weights)

    def lazily(self, source: Source) -> Native:
        """The labels of a Dask table, as a Dask series that lines up with it."""
        read, name, examples = source.read, label_name(source), self.examples(source)

        def relabel(part: pd.DataFrame, fitted: FittedLabels) -> pd.DataFrame:
            batch = read(part, partition_number(part, fitted.reading.roles.features))
            column = written(batch.table.subset([name]), *fitted.labels(batch), examples)
            return column.astype(empty.dtypes.to_dict()) if examples is None else column

        empty = source.no_rows()[[name]]
        if isinstance(self.changes, NumberChanges) and not self.changes.are_whole:
            empty = empty.astype(np.float64)
        return source.map_partitions(relabel, self, empty)[name]

    def examples(self, source: Source) -> Native:
        """A table of one label of each class, as the source holds it. None for real labels."""
        if (classes := self.reading.labels.classes) is None:
            return None
        found: dict[int, Native] = {}
        for batch in source.batches():  # the first nearly always has them all
            assert batch.target is not None
            column, codes = label_column(source, batch), self.reading.labels.encode(batch.target)
            for code in np.flatnonzero(np.bincount(codes)).tolist():
                found.setdefault(code, column.select(column.names, (codes == code).argmax()[None]))
            if len(found) == len(classes):
                break
        return column.stack([found[code] for code in range(len(classes))])

    def relabelled(
        self, source: Source, homes: Codes | None = None
    ) -> Iterator[tuple[Batch, Native, LabelTally]]:
        """Each batch, with a table of its new labels and their tally."""
        examples = self.examples(source)

        def of_batch(batch: Batch) -> tuple[Batch, Native, LabelTally]:
            before, after = self.labels(batch, homes)
            column = written(label_column(source, batch), before, after, examples)
            return batch, column, self.tally(batch, before, after)

        return map_ahead(of_batch, source.batches())


def draws(seed: int, batch: int) -> np.random.Generator:
    return generator("changes", seed, batch)


def label_name(source: Source) -> Name:
    return resolve("y", source.sides["y"], source.names)[0]


def label_column(source: Source, batch: Batch) -> Table:
    """A batch's labels, as a table of one column in their own container."""
    if isinstance(y := source.sides["y"], str):
        return batch.table.subset([label_name(source)])
    if hasattr(y, "to_frame"):
        return as_table(y.to_frame())
    return as_table(y if hasattr(y, "columns") else np.asarray(y).reshape(-1, 1))


def written(column: Table, before: Codes, after: Codes, examples: Native) -> Native:
    """A column of labels with its changes made. Every other label stays exactly as it is."""
    rows = np.arange(len(before))
    if examples is None:
        built = build(column, {column.names[0]: after}, {})
    else:
        built = column.stack([column.native, examples])
        rows = np.where(after == before, rows, len(before) + after.astype(np.intp))
    return gather(column, prepared(column, built), rows, {})
