"""Bring each record to its new person in a table that comes in parts.

Each batch sends the records that leave their group to the deal's blocks. Each block is matched by
itself, and sends them on to the batches of their new people. `on_disk` or `lazy` carries them.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from tvrepair.blocks import members
from tvrepair.fitted.swap.trade import Trade
from tvrepair.table.adapter import Native, Table
from tvrepair.table.arrow import without_unused_entries
from tvrepair.table.values import Codes

Parcel = tuple[Codes, Native]  # the numbers of the rows that some records are from or for, and they
Post = list[tuple[int, Parcel]]  # each with the block or the batch that it goes to


def send(trade: Trade, table: Table, start: int) -> Post:
    """The records that leave the batch of rows from `start` on."""
    trade.witnesses.check(trade.records, table, start)
    blocks = trade.blocks[start : start + table.n_rows]
    rows = np.arange(table.n_rows)
    return _post(blocks, start + rows, table.subset(trade.records.moving), rows)


def settle(trade: Trade, parcels: Iterable[Parcel], starts: Codes) -> Post:
    """One block's records, for their new people. Batch `i` has the rows from `starts[i]` on."""
    numbers, parts = zip(*sorted(parcels, key=lambda parcel: parcel[0][0]), strict=True)
    rows, names = np.concatenate(numbers), trade.records.moving
    table = Table(Table(parts[0]).stack(parts), names)
    del parts
    return _post(np.searchsorted(starts, rows, "right") - 1, rows, table, trade.donors(rows, table))


def batches_of(starts: Codes, start: int, size: int) -> range:
    """The batches that sent a run of rows. A later pass may cut the table elsewhere."""
    first, last = starts.searchsorted([start, start + size - 1], "right") - 1
    return range(first, last + 1)


def deliver(trade: Trade, people: Table, start: int, parcels: Iterable[Parcel]) -> Native:
    """The run of rows from `start` on, with its people's new records."""
    trade.witnesses.check(trade.records, people, start)
    pool, donors = [people.select(trade.records.moving)], np.arange(people.n_rows)
    pooled = people.n_rows
    for rows, part in parcels:
        here = np.flatnonzero((rows >= start) & (rows < start + people.n_rows))
        donors[rows[here] - start] = pooled + here
        pool.append(part)
        pooled += len(rows)
    is_due = trade.blocks[start : start + people.n_rows] >= 0
    assert np.array_equal(donors >= people.n_rows, is_due), "a record was lost on the way"
    return trade.write(people, start, people.stack(pool), donors)


def _post(places: Codes, numbers: Codes, table: Table, donors: Codes) -> Post:
    """The record in row `donors[i]` goes to `places[i]`, under `numbers[i]`."""
    post = []
    for place, rows in members(places):
        part = table.select(table.names, donors[rows])
        if isinstance(part, pa.Table):
            part = without_unused_entries(part)
        post.append((place, (numbers[rows], part)))
    return post
