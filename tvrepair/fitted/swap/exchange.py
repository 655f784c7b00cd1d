"""Bring each record to its new person in a table that comes in parts, in bounded memory.

The records that leave their group are sorted into the deal's blocks in a temporary file. Each
block is matched by itself, and its records go back to the file under the batch of their new
person. A last pass over the table picks them up. The input is only ever read.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tvrepair.fitted.swap.census import Witnesses, changed_table
from tvrepair.fitted.swap.records import Records
from tvrepair.fitted.swap.trade import Trade, map_over_blocks
from tvrepair.io.source import map_ahead
from tvrepair.io.spool import Spool
from tvrepair.repair.swap.deal import members
from tvrepair.table.adapter import Name, Native, Table
from tvrepair.table.arrow import without_unused_entries
from tvrepair.table.batches import Source
from tvrepair.table.values import Codes

Place = tuple[int, int]  # where some records start in the file, and their bytes


@dataclass(frozen=True, eq=False)
class Exchange:
    """Where the new records wait. The batch of rows from `starts[i]` on has `places[i]`."""

    records: Records
    witnesses: Witnesses
    starts: Codes
    places: list[list[Place]]

    @classmethod
    def made(cls, source: Source, trade: Trade, spool: Spool) -> Exchange:
        """Match every block, and leave the records in `spool`."""
        names = trade.records.moving

        def send(batch: tuple[Table, int]) -> tuple[int, dict[int, Place]]:
            table, start = batch[0].subset(names), batch[1]
            blocks = members(trade.blocks[start : start + table.n_rows])
            return start, {block: _put(spool, start + rows, table, rows) for block, rows in blocks}

        def settle(block: int) -> dict[int, Place]:
            rows, table = _joined(
                spool, [places[block] for places in sent if block in places], names
            )
            table = table.subset(names, trade.donors(rows, table))
            batches = members(np.searchsorted(starts, rows, "right") - 1)
            return {batch: _put(spool, rows[members], table, members) for batch, members in batches}

        batches = _checked(source, trade.records, trade.witnesses)
        starts, sent = zip(*map_ahead(send, batches), strict=True)
        settled = map_over_blocks(settle, sorted({block for places in sent for block in places}))
        places = [
            [by_batch[batch] for by_batch in settled if batch in by_batch]
            for batch in range(len(starts))
        ]
        return cls(trade.records, trade.witnesses, np.array(starts), places)

    def delivered(self, source: Source, spool: Spool) -> Iterator[Native]:
        """Each batch of the source, with its people's new records."""
        batches = _checked(source, self.records, self.witnesses)
        return map_ahead(lambda batch: self.deliver(*batch, spool), batches)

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


def _checked(source: Source, records: Records, witnesses: Witnesses) -> Iterator[tuple[Table, int]]:
    """Each batch and the number of its first row, as long as they are those of the census."""
    start = 0
    for batch in source.batches():
        witnesses.check(records, batch.table, start)
        yield batch.table, start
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


def _joined(spool: Spool, places: list[Place], names: list[Name]) -> tuple[Codes, Table]:
    numbers, parts = zip(*(_get(spool, place) for place in places), strict=True)
    return np.concatenate(numbers), Table(Table(parts[0]).stack(parts), names)
