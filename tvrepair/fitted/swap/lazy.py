"""The swap of a Dask table: the workers deal and match, and Dask carries the records.

Dask keeps two tables lined up only while one is mapped from the other's partitions, and may join
those when it optimizes. So the output is such a map, in which a task learns which rows it has and
then asks the cluster for their records. Dask can make any lost piece again from the input.
"""

import pickle
import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.allocator import reused_memory
from tvrepair.fitted.swap.census import Census, changed_table
from tvrepair.fitted.swap.exchange import batches_of, deliver, send, settle
from tvrepair.fitted.swap.sealed import Sealed, arrived, opened, packed, sealed
from tvrepair.fitted.swap.trade import Trade
from tvrepair.table.adapter import Native, Table, as_table
from tvrepair.table.batches import Source
from tvrepair.table.values import Codes

_POSITION = "__position__"
_MOST_LANES = 128  # a shuffle has a task for each pair of lanes


@dataclass(eq=False)
class _Depot:
    """The tasks that give the whole `trade`, and for each batch the shelf with its new records.

    It is itself the result of a task, so Dask drops it, and with it the records, once the last
    partition of the output is made.
    """

    trade: Any
    shelves: list[Any]
    starts: Codes
    like: pd.DataFrame
    _held: tuple[Trade, list[Any]] | None = field(default=None, init=False)
    _persisted: Any = field(default=None, init=False)  # or the next worker would deal again

    def __reduce__(self) -> tuple[Any, ...]:
        return _Depot, (self.trade, self.shelves, self.starts, self.like)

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

    people = as_table(source.no_rows())
    like = people.select(trade.records.moving)
    # The graph holds only each row's group and stratum, in a few bits. A worker deals again.
    dealt = delayed(_dealt)(zlib.compress(pickle.dumps(replace(trade)), 1))
    parts, starts = census.source.partitions(), np.array(list(census.starts.values()))
    ends, types = [*starts[1:], trade.witnesses.table_rows], delayed(like, traverse=False)
    sent = bag.from_delayed(
        [
            delayed(_sent)(dealt, types, parts[number], start, end)
            for (number, start), end in zip(census.starts.items(), ends, strict=True)
        ]
    )
    # Of two groups, at most half the rows move. So each block has a lane to itself.
    lanes = min(trade.witnesses.table_rows // (2 * trade.block_rows) + 1, _MOST_LANES)
    blocks = _routed(sent.repartition(min(lanes, sent.npartitions)), lanes)
    settled = blocks.map_partitions(_settled, dealt, types, starts)
    batches = _routed(settled, lanes).to_delayed(optimize_graph=False)
    shelves = [delayed(_post_for)(batches[at % lanes], at) for at in range(len(starts))]
    depot = delayed(_stocked)(delayed(_Depot(dealt, shelves, starts, like), traverse=False))
    empty = trade.write(people, 0, like, np.empty(0, np.intp))
    source = source.with_columns(census.source.needed)  # so that it finds the reads that are held
    positions = source.X[source.needed].map_partitions(_ones, meta=(_POSITION, np.int64)).cumsum()
    output = source.map_partitions(_delivered, depot, empty, positions)
    census.source.hold_for(output)
    return output


def _routed(post: Any, lanes: int) -> Any:
    """A bag whose partitions take the places in turn. Dask's own shuffle goes by a hash, which
    would leave one worker with most of a few long matches."""
    from dask import bag

    return bag.concat(
        [post.map_partitions(_in_lane, lane, lanes).repartition(1) for lane in range(lanes)]
    )


def _in_lane(post: Sealed, lane: int, lanes: int) -> Sealed:
    return [parcel for parcel in post if parcel[0] % lanes == lane]


def _post_for(post: Sealed, place: int) -> Sealed:
    return [parcel for parcel in post if parcel[0] == place]


@reused_memory()
def _dealt(compressed: bytes) -> Trade:
    trade = pickle.loads(zlib.decompress(compressed))
    _ = trade.blocks  # so that each worker gets the deal with it
    return trade


@reused_memory()
def _sent(trade: Trade, like: pd.DataFrame, part: Native, start: int, end: int) -> Sealed:
    if len(part) != end - start:
        raise changed_table()
    names = trade.records.moving
    return sealed(send(trade, Table(packed(as_table(part).select(names), like), names), start))


@reused_memory()
def _settled(post: Sealed, trade: Trade, like: pd.DataFrame, starts: Codes) -> Sealed:
    settled: Sealed = []
    for block in sorted({place for place, _ in post}):
        settled += sealed(settle(trade, opened(_post_for(post, block), like), starts))
    return settled


def _stocked(depot: _Depot) -> _Depot:
    """Wait for every match."""
    import dask

    depot = replace(depot)  # the one in the graph outlives the computation
    dask.compute(*map(dask.delayed(len), depot.held()[1]))
    return depot


def _ones(part: Native) -> Native:
    return pd.Series(1, part.index, np.int64, _POSITION)


def _delivered(part: Native, depot: _Depot, positions: Native) -> Native:
    (trade, shelves), start = depot.held(), int(positions.iloc[0]) - 1 if len(part) else 0
    batches = batches_of(depot.starts, start, len(part))
    post = [parcel for batch in batches for parcel in shelves[batch].compute()]
    with reused_memory():
        return deliver(trade, as_table(part), start, [arrived(post, depot.like)] if post else [])
