"""Bring each record to its new person in a table that comes in parts, in bounded memory.

The records that leave their group are sorted into the deal's blocks in a temporary file. Each
block is matched by itself, and its records go back to the file under the batch of their new
person. A last pass over the table picks them up. The input is only ever read.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tvrepair.fitted.swap.census import Witnesses, changed_table
from tvrepair.fitted.swap.records import Records
from tvrepair.io.spool import Spool
from tvrepair.repair.swap.deal import members
from tvrepair.table.adapter import Native, Table
from tvrepair.table.arrow import without_unused_entries
from tvrepair.table.batches import Source
from tvrepair.table.values import Codes

Place = tuple[int, int]  # where some records start in the file, and their bytes
Matcher = Callable[[int, Codes, Table], Codes]  # a block, its rows and their records -> donors


@dataclass(frozen=True, eq=False)
class Exchange:
    """Where the new records wait. The batch of rows from `starts[i]` on has `places[i]`."""

    records: Records
    witnesses: Witnesses
    starts: Codes
    places: list[list[Place]]

    @classmethod
    def made(
        cls,
        source: Source,
        records: Records,
        witnesses: Witnesses,
        blocks: Codes,
        match: Matcher,
        spool: Spool,
    ) -> Exchange:
        """Match every block, and leave the records in `spool`."""
        starts, leaving = [], {}
        for start, table in _checked(source, records, witnesses):
            own = table.subset(records.moving)
            for block, rows in members(blocks[start : start + table.n_rows]):
                leaving.setdefault(block, []).append(_put(spool, start + rows, own, rows))
            starts.append(start)
        exchange = cls(records, witnesses, np.array(starts), [[] for _ in starts])
        for block, places in leaving.items():
            all_rows, parts = zip(*(_get(spool, place) for place in places), strict=True)
            rows = np.concatenate(all_rows)
            table = Table(Table(parts[0]).stack(parts), records.moving)
            table = table.subset(records.moving, match(block, rows, table))
            for batch, own_rows in members(exchange.starts.searchsorted(rows, "right") - 1):
                exchange.places[batch].append(_put(spool, rows[own_rows], table, own_rows))
        return exchange

    def delivered(self, source: Source, spool: Spool) -> Iterator[Native]:
        """Each batch of the source, with its people's new records."""
        for start, table in _checked(source, self.records, self.witnesses):
            yield self.deliver(table, start, spool)

    def deliver(self, people: Table, start: int, spool: Spool) -> Native:
        """The same for any run of rows, whether or not it was one batch when they were sent."""
        pool, donors = [people.select(self.records.moving)], np.arange(people.n_rows)
        first, last = self.starts.searchsorted([start, start + people.n_rows - 1], "right") - 1
        pooled = people.n_rows
        for places in self.places[max(first, 0) : last + 1]:
            for rows, part in (_get(spool, place) for place in places):
                here = np.flatnonzero((rows >= start) & (rows < start + people.n_rows))
                donors[rows[here] - start] = pooled + here
                pool.append(part)
                pooled += len(rows)
        return self.records.write(people, people.stack(pool), donors)


def _checked(source: Source, records: Records, witnesses: Witnesses) -> Iterator[tuple[int, Table]]:
    """Each batch and the number of its first row, as long as they are those of the census."""
    start = 0
    for batch in source.batches():
        witnesses.check(records, batch.table, start)
        yield start, batch.table
        start += batch.table.n_rows
    if start != witnesses.table_rows:
        raise changed_table()


def _put(spool: Spool, numbers: Codes, table: Table, rows: Codes) -> Place:
    part = table.select(table.names, rows)
    if isinstance(part, pa.Table):
        part = without_unused_entries(part)
    # Pickle keeps every container's types, and only this program has written the spool.
    return spool.write(pickle.dumps((numbers, part), pickle.HIGHEST_PROTOCOL))


def _get(spool: Spool, place: Place) -> tuple[Codes, Native]:
    """Some records, and the numbers of the rows that they are from or for."""
    return pickle.loads(spool.read(*place))
