"""The swapped table of a Dask table, lined up with it row for row.

Dask keeps two tables aligned only while one is mapped from the other's partitions, which rules out
its own shuffle. So the match runs at once, and leaves the records in a file from which each
partition takes its own when it is computed.
"""

from __future__ import annotations

import atexit
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tvrepair.errors import InputError
from tvrepair.fitted.swap.exchange import Exchange
from tvrepair.fitted.swap.trade import Trade
from tvrepair.io.spool import Spool
from tvrepair.table.adapter import Native, as_table
from tvrepair.table.batches import Source

_POSITION = "__position__"


def _shared_file() -> Path:
    """A private file in Dask's temporary directory, which lasts until this process ends.

    Nothing tells when a result is no longer needed: a cluster may still be persisting it after the
    last reference to it has gone.
    """
    import dask

    parent = dask.config.get("temporary-directory", None)
    folder = tempfile.TemporaryDirectory(prefix="tvrepair-", dir=parent)
    atexit.register(folder.cleanup)
    return Path(folder.name, "records")


def swapped_lazily(source: Source, trade: Trade) -> Native:
    path = _shared_file()
    with closing(Spool(path.open("w+b"))) as spool:
        exchange = Exchange.made(source, trade, spool)
    records, people = exchange.records, as_table(source.no_rows())
    empty = records.write(people, people.select(records.moving), np.empty(0, np.intp))
    # Dask may join partitions when it optimizes, so their rows are counted in the same graph.
    positions = source.X.map_partitions(_ones, meta=(_POSITION, np.int64)).cumsum()
    return source.map_partitions(partial(_deliver, path), exchange, empty, positions)


def _ones(part: Native) -> Native:
    return pd.Series(1, part.index, np.int64, _POSITION)


def _deliver(path: Path, part: Native, exchange: Exchange, positions: Native) -> Native:
    people, start = as_table(part), int(positions.iloc[0]) - 1 if len(part) else 0
    exchange.witnesses.check(exchange.records, people, start)
    if not path.exists():
        raise InputError(
            f"The swapped records in {str(path)!r} cannot be reached. They last as long as the "
            "process that called `transform`. On a cluster of several machines, first set Dask's "
            "'temporary-directory' to a folder that they all share."
        )
    with path.open("rb") as file:
        return exchange.deliver(people, start, Spool(file))
