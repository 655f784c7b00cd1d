"""Transform a Dask table, partition by partition, when it is computed."""

from __future__ import annotations

from typing import Any

import numpy as np

from tvrepair.table.adapter import as_table
from tvrepair.table.batches import Batch, Source


def transform_lazily(repair: Any, X: Any, row_ids: Any) -> Any:
    from dask import dataframe, delayed
    from dask.dataframe.utils import has_known_categories

    source = Source(X, row_ids=row_ids)
    like = source.X._meta
    meta = repair._write(
        repair.layout_.match(as_table(like), extra=source.roles), np.empty(0, np.intp)
    )
    for name in meta.select_dtypes("category").columns.intersection(like.columns):
        if not has_known_categories(like[name]):
            meta[name] = like[name]
    # One seed and fixed numbers, so that a partition is the same however it is computed.
    fixed = isinstance(getattr(repair, "random_state", None), int)
    seed = None if fixed else int(repair._runtime.stream.integers(1 << 63))
    task, shared = delayed(_transform_part), delayed(repair, traverse=False)
    parts = [
        task(part, shared, source.sides["row_ids"], seed, number)
        for number, part in enumerate(source.X.to_delayed(), 1)
    ]
    divisions = source.X.divisions if source.X.known_divisions else None
    return dataframe.from_delayed(parts, meta=meta, divisions=divisions, verify_meta=False)


def _transform_part(part: Any, repair: Any, row_ids: Any, seed: int | None, number: int) -> Any:
    batch = Batch(as_table(part), row_ids=row_ids, number=number, seed=seed)
    return repair._write(batch.table, repair._draw(batch))
