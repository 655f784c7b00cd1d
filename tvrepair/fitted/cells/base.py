"""What every repair that writes representatives of cells shares."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tvrepair.discretize.cells import Cells
from tvrepair.fitted.base import Fitted
from tvrepair.table.adapter import Name, Native, Table, as_table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import Column
from tvrepair.table.hashes import partition_number
from tvrepair.table.output import gather, prepared, signature
from tvrepair.table.rare import check_unseen
from tvrepair.table.values import Codes


@dataclass(eq=False)
class FittedOnCells(Fitted):
    """A repair that draws a cell for each row, and writes that cell's representative."""

    cells: Cells

    def __post_init__(self) -> None:
        super().__post_init__()
        self._written_like: tuple[object, Native, dict[Name, int]] | None = None

    @abstractmethod
    def draw(self, batch: Batch, seed: int | None) -> Codes:
        """Each row's output cell."""

    def drawn(
        self, source: Source, seed: int | None, measure: bool = False
    ) -> Iterator[tuple[Batch, Codes]]:
        for batch in source.batches():
            if not measure:  # rows that are measured are the fitted ones, and show any harm
                self.check(batch.table)
            yield batch, self.draw(batch, seed)

    def check(self, table: Table) -> None:
        """Refuse new rows that are unlike the fitted ones. A private kernel serves any rows."""
        if not self.is_private:
            check_unseen(self.cells.columns.values(), table)

    @property
    def columns(self) -> dict[Name, Column]:
        return self.cells.columns

    @property
    def outputs(self) -> list[Name]:
        return self.roles.outputs(self.cells.written())

    @property
    def emptied(self) -> list[Name]:
        """The columns that would come back without a value, and so get a constant."""
        return []

    def representatives(self, like: Table) -> Native:
        """One row for each cell, in the container and dtypes of `like`."""
        like = like if like.named else self.roles.match(like)
        return self.cells.table(like, self.is_private, self.emptied)

    def write(self, table: Table, cells: Codes) -> Native:
        """The representatives of `cells` beside the table's kept columns, in its container."""
        like, known = signature(table), self._written_like
        if known is None or known[0] != like:
            keep = {name: at for at, name in enumerate(self.outputs) if name in self.roles.keep}
            for column in self.cells.columns.values():
                column.check(table)  # the cells may not read it, and its type is new
            representatives = prepared(table, self.representatives(table))
            known = self._written_like = like, representatives, keep
        return gather(table, known[1], cells, known[2])

    def repaired(self, source: Source, seed: int | None, measure: bool = False) -> Iterator[Native]:
        return (self.write(batch.table, to) for batch, to in self.drawn(source, seed, measure))

    def repaired_lazily(self, source: Source, seed: int | None) -> Native:
        # One seed, so that a partition is the same however it is computed.
        seed = int(self.stream.integers(1 << 63)) if seed is None else seed
        read = source.read

        def repair(part: Native, fitted: FittedOnCells) -> Native:
            batch = read(part, partition_number(part, fitted.roles.features))
            fitted.check(batch.table)
            return fitted.write(batch.table, fitted.draw(batch, seed))

        empty = self.write(as_table(source.no_rows()), np.empty(0, np.intp))
        return source.map_partitions(repair, self, empty)
