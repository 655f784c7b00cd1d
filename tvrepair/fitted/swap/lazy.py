"""The swap of a Dask table: the workers deal and match, and Dask carries the records.

Dask keeps two tables lined up only while one is mapped from the other's partitions, and may join
those when it optimizes. So the output is such a map, in which a task learns which rows it has and
then asks the cluster for their records. Dask can make any lost piece again from the input.
"""

import pickle
import zlib
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.allocator import reused_memory
from tvrepair.fitted.swap.census import Census, changed_table
from tvrepair.fitted.swap.exchange import Parcel, Post, batches_of, deliver, send, settle
from tvrepair.fitted.swap.trade import Trade
from tvrepair.table.adapter import Native, as_table
from tvrepair.table.batches import Source
from tvrepair.table.values import Codes

_POSITION = "__position__"


@dataclass(eq=False)
class _Depot:
    """The tasks that give the whole `trade`, and the `shelves` of records for their new people.

    It is itself the result of a task, so Dask drops it, and with it the records, once the last
    partition of the output is made. Batch `i` is on the shelf `places[i]`.
    """

    trade: Any
    shelves: list[Any]
    starts: Codes
    places: dict[int, int]
    _held: tuple[Trade, list[Any]] | None = field(default=None, init=False)
    _persisted: Any = field(default=None, init=False)  # or the next worker would deal again

    def __reduce__(self) -> tuple[Any, ...]:
        return _Depot, (self.trade, self.shelves, self.starts, self.places)

    def held(self) -> tuple[Trade, list[Any]]:
        """Each worker's copy holds the same results, so that none depends on one worker. It takes
        no lock: a task that waited for one would keep its thread from the work that is awaited."""
        import dask

        if self._held is None:
            self._persisted, *shelves = dask.persist(self.trade, *self.shelves)
            self._held = self._persisted.compute(), shelves
        return self._held


def swapped_lazily(source: Source, trade: Trade, census: Census) -> Native:
    from dask import bag, delayed

    # The graph holds only each row's group and stratum, in a few bits. A worker deals again.
    dealt = delayed(_dealt)(zlib.compress(pickle.dumps(replace(trade)), 1))
    starts = census.starts
    parts, firsts = census.source.partitions(), np.array(list(starts.values()))
    ends = [*firsts[1:], trade.witnesses.table_rows]
    sent = bag.from_delayed(
        [
            delayed(_sent)(dealt, parts[number], start, end)
            for (number, start), end in zip(starts.items(), ends, strict=True)
        ]
    )
    settled = sent.groupby(itemgetter(0), shuffle="tasks").map_partitions(_settled, dealt, firsts)
    shelves = settled.groupby(itemgetter(0), shuffle="tasks").map_partitions(list).to_delayed()
    depot = delayed(_stocked)(delayed(_Depot(dealt, shelves, firsts, {}), traverse=False))
    people = as_table(source.no_rows())
    empty = trade.write(people, 0, people.select(trade.records.moving), np.empty(0, np.intp))
    positions = source.X.map_partitions(_ones, meta=(_POSITION, np.int64)).cumsum()
    return source.map_partitions(_delivered, depot, empty, positions)


@reused_memory()
def _dealt(packed: bytes) -> Trade:
    trade = pickle.loads(zlib.decompress(packed))
    _ = trade.blocks  # so that each worker gets the deal with it
    return trade


@reused_memory()
def _sent(trade: Trade, part: Native, start: int, end: int) -> Post:
    if len(part) != end - start:
        raise changed_table()
    return send(trade, as_table(part), start)


def _parcels(post: Post) -> list[Parcel]:
    return [parcel for _, parcel in post]


@reused_memory()
def _settled(blocks: list[tuple[int, Post]], trade: Trade, starts: Codes) -> Post:
    return [each for _, post in blocks for each in settle(trade, _parcels(post), starts)]


def _stocked(depot: _Depot) -> _Depot:
    """Wait for every match, and find where Dask has put each batch's records."""
    import dask

    depot = replace(depot)  # the one in the graph outlives the computation
    found = dask.compute(*(dask.delayed(_batches_on)(shelf) for shelf in depot.held()[1]))
    depot.places = {batch: shelf for shelf, batches in enumerate(found) for batch in batches}
    return depot


def _batches_on(shelf: list[tuple[int, Post]]) -> list[int]:
    return [batch for batch, _ in shelf]


def _ones(part: Native) -> Native:
    return pd.Series(1, part.index, np.int64, _POSITION)


def _delivered(part: Native, depot: _Depot, positions: Native) -> Native:
    (trade, shelves), start = depot.held(), int(positions.iloc[0]) - 1 if len(part) else 0
    parcels = []
    for batch in batches_of(depot.starts, start, len(part)):
        if batch in depot.places:
            parcels += _parcels(dict(shelves[depot.places[batch]].compute())[batch])
    with reused_memory():
        return deliver(trade, as_table(part), start, parcels)
