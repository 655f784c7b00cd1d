"""Sort things that do not fit in memory, by way of a spool."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from tvrepair.blocks import members
from tvrepair.io.spool import Spool
from tvrepair.table.arrow import without_unused_entries

_SHUFFLED_VALUES = 1 << 23  # that are in memory at once


class Shelves:
    """Numbered shelves on which any thread puts things."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._places: dict[int, list[int]] = {}

    @property
    def used(self) -> list[int]:
        return sorted(self._places)

    def put(self, things: Iterable[tuple[int, object]]) -> None:
        for shelf, thing in things:
            self._places.setdefault(shelf, []).append(self._spool.put(thing))

    def get(self, shelves: Iterable[int]) -> Iterator[Any]:
        for shelf in shelves:
            yield from map(self._spool.get, self._places.get(shelf, []))

    def close(self) -> None:
        self._spool.close()


def shuffled(
    tables: Iterable[pa.Table], n_rows: int, random: np.random.Generator
) -> Iterator[pa.Table]:
    """The tables' rows in a uniformly random order: each goes to a random shelf, and each shelf
    is shuffled in memory."""
    with closing(Shelves()) as shelves:
        for table in tables:
            count = n_rows * table.num_columns // _SHUFFLED_VALUES + 1
            parts = members(random.integers(count, size=table.num_rows))
            shelves.put((at, without_unused_entries(table.take(rows))) for at, rows in parts)
        for shelf in shelves.used:
            table = pa.concat_tables(shelves.get([shelf]))
            yield table.take(random.permutation(table.num_rows))
