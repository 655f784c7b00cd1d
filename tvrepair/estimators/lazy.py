"""Transform a Dask table, partition by partition, when it is computed."""

from __future__ import annotations

from typing import Any

import numpy as np

from tvrepair.discretize.containers import as_table
from tvrepair.estimators.sources import Batch, Source


def transform_lazily(repair: Any, X: Any, row_ids: Any) -> Any:
    from dask import delayed

    source = Source(X, row_ids=row_ids)
    table = repair.layout_.match(as_table(source.X._meta), extra=source.roles)
    # One seed for the whole result, so that a partition is the same each time it is computed.
    fixed = isinstance(getattr(repair, "random_state", None), int)
    seed = None if fixed else int(repair._runtime.stream.integers(1 << 63))
    return source.X.map_partitions(
        _transform_part,
        delayed(repair, traverse=False),
        source.sides["row_ids"],
        seed,
        meta=repair._write(table, np.empty(0, np.intp)),
        enforce_metadata=False,
    )


def _transform_part(
    part: Any, repair: Any, row_ids: Any, seed: int | None, partition_info: Any = None
) -> Any:
    number = 1 + partition_info["number"]
    batch = Batch(as_table(part), row_ids=row_ids, number=number, seed=seed)
    return repair._write(batch.table, repair._draw(batch))
