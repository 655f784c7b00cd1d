"""The one path from batches in to batches out, for memory, files and Dask."""

from __future__ import annotations

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np
import pandas as pd

from tvrepair.discretize.cells import Cells
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Native, Table, as_table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.groups import Groups
from tvrepair.table.rare import check_unseen
from tvrepair.table.roles import Roles
from tvrepair.table.values import Codes


@dataclass(eq=False)
class Fitted(ABC):
    """What a fit has learned. A `seed` makes the output repeatable."""

    roles: Roles
    groups: Groups

    def __post_init__(self) -> None:
        self._process: int | None = None

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def start_stream(self, seed: int | None) -> None:
        self._stream, self._process = generator("stream", seed), os.getpid()

    @property
    def stream(self) -> np.random.Generator:
        """Random numbers that advance from call to call.

        A copy that was pickled, loaded or forked starts them from fresh entropy. Otherwise every
        worker of a service would give its first request the same random number.
        """
        if self._process != os.getpid():
            self.start_stream(None)
        return self._stream

    def matched(self, source: Source, measure: bool = False) -> Source:
        """A source as this repair reads it. To `measure` its output, it needs every row's group."""
        groups = self.groups if measure or not self.roles.blind else None
        return source.matched(self.roles, groups).with_columns(self.roles.keep)

    @property
    @abstractmethod
    def outputs(self) -> list[Name]:
        """The columns that it writes, in their order."""

    @abstractmethod
    def repaired(self, source: Source, seed: int | None, measure: bool = False) -> Iterator[Native]:
        """A repaired table for each batch of a matched source, in the batch's container. With
        `measure`, the repair then knows how far apart it wrote the groups."""

    @abstractmethod
    def repaired_lazily(self, source: Source, seed: int | None) -> Native:
        """The same for a Dask table, as a Dask table."""


@dataclass(eq=False)
class FittedOnCells(Fitted):
    """A repair that draws a cell for each row, and writes that cell's representative."""

    cells: Cells

    is_private: ClassVar[bool] = False  # its output may owe nothing else to the rows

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
    def outputs(self) -> list[Name]:
        return self.roles.outputs(self.cells.values)

    def representatives(self, like: Table) -> Native:
        """One row for each cell, in the container and dtypes of `like`."""
        return self.cells.table(like if like.named else self.roles.match(like), self.is_private)

    def write(self, table: Table, cells: Codes) -> Native:
        """The representatives of `cells` beside the table's kept columns, in its container."""
        signature, known = table.signature(), self._written_like
        if known is None or known[0] != signature:
            keep = {name: at for at, name in enumerate(self.outputs) if name in self.roles.keep}
            for column in self.cells.columns.values():
                column.check(table)  # the cells may not read it, and its type is new
            representatives = table.prepared(self.representatives(table))
            known = self._written_like = signature, representatives, keep
        return table.gather(known[1], cells, known[2])

    def repaired(self, source: Source, seed: int | None, measure: bool = False) -> Iterator[Native]:
        return (self.write(batch.table, to) for batch, to in self.drawn(source, seed, measure))

    def repaired_lazily(self, source: Source, seed: int | None) -> Native:
        # One seed, so that a partition is the same however it is computed.
        seed = int(self.stream.integers(1 << 63)) if seed is None else seed
        read = source.read

        def repair(part: Native, fitted: FittedOnCells) -> Native:
            # Dask renumbers the partitions that are asked for, so each is known by its first rows.
            hashes = pd.util.hash_pandas_object(part.head(64)[fitted.roles.features])
            batch = read(part, 1 + zlib.crc32(hashes.to_numpy().tobytes()))
            fitted.check(batch.table)
            return fitted.write(batch.table, fitted.draw(batch, seed))

        empty = self.write(as_table(source.no_rows()), np.empty(0, np.intp))
        return source.map_partitions(repair, self, empty)
