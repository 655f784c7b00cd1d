"""The swap of a file or stream in bounded memory: the records wait in a nameless temporary file."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from tvrepair.blocks import map_ahead
from tvrepair.fitted.swap.census import changed_table
from tvrepair.fitted.swap.exchange import batches_of, deliver, send, settle
from tvrepair.fitted.swap.trade import Trade, map_over_blocks
from tvrepair.io.shelves import Shelves
from tvrepair.table.adapter import Native, Table
from tvrepair.table.batches import Source


def swapped_on_disk(source: Source, trade: Trade) -> Iterator[Native]:
    """Each batch of the source, with its people's new records. The input is only ever read."""

    def placed() -> Iterator[tuple[Table, int]]:
        start = 0
        for batch in source.batches():
            yield batch.table, start
            start += batch.table.n_rows
        if start != trade.witnesses.table_rows:
            raise changed_table()

    def sent(batch: tuple[Table, int]) -> int:
        blocks.put(send(trade, *batch))
        return batch[1]

    def settled(block: int) -> None:
        batches.put(settle(trade, blocks.get([block]), starts))

    def delivered(batch: tuple[Table, int]) -> Native:
        people, start = batch
        return deliver(trade, people, start, batches.get(batches_of(starts, start, people.n_rows)))

    with closing(Shelves()) as batches:
        with closing(Shelves()) as blocks:
            starts = np.array(list(map_ahead(sent, placed())))
            map_over_blocks(settled, blocks.used)
        yield from map_ahead(delivered, placed())
