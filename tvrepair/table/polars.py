"""polars, whose columns are read and built as Arrow arrays. It is imported only by its users."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tvrepair.table import arrow
from tvrepair.table.values import as_coded

if TYPE_CHECKING:
    import polars as pl

_WIDE_INTEGERS = ("Int128", "UInt128")  # Arrow lacks these...
_WIDE = pa.decimal256(39, 0)  # ...and this holds them all


def is_frame(table: object) -> bool:
    return "polars" in sys.modules and isinstance(table, sys.modules["polars"].DataFrame)


def to_arrow(series: pl.Series) -> pa.Array:
    """A column as one Arrow array."""
    kind = type(series.dtype).__name__
    if kind in _WIDE_INTEGERS:
        return series.cast(str).to_arrow().cast(_WIDE)
    if kind == "Object":  # polars would hand over the objects' addresses
        return arrow.to_arrow(as_coded(np.fromiter(series.to_list(), object, len(series))))
    return series.to_arrow()


def from_arrow(table: pa.Table, like: pl.DataFrame) -> pl.DataFrame:
    """The table in polars, in those types of `like` that Arrow lacks."""
    import polars as pl

    columns, dtypes = [], like.schema
    for name, array in zip(table.column_names, table.columns, strict=True):
        dtype = dtypes.get(name)
        if array.type == _WIDE and type(dtype).__name__ in _WIDE_INTEGERS:
            columns.append(pl.Series(name, array.cast(pa.string())).cast(dtypes[name]))
            continue
        series = pl.Series(name, array)
        if isinstance(dtype, pl.Enum) and {*series.cast(str).drop_nulls()} <= {*dtype.categories}:
            series = series.cast(str).cast(dtype)
        columns.append(series)
    return pl.DataFrame(columns)


def stack(frames: list[pl.DataFrame]) -> pl.DataFrame:
    import polars as pl

    return pl.concat(frames)
