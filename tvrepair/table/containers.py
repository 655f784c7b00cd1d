"""Choose the adapter for what a user passed."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.errors import InputError, listing
from tvrepair.table.adapter import Table
from tvrepair.table.array import ArrayTable
from tvrepair.table.pandas import PandasTable
from tvrepair.table.values import Values


def as_table(X: Any) -> Table:
    """Wrap a dataframe, a two-dimensional array or a list of rows."""
    if isinstance(X, Table):
        return X
    if isinstance(X, np.ndarray) or not hasattr(type(X), "columns"):
        return ArrayTable(_as_array(X))
    if not isinstance(X, pd.DataFrame):
        return _adapter(X.__class__)(X)
    table = PandasTable(X)
    if not X.columns.is_unique:
        twice = X.columns[X.columns.duplicated()].unique()
        raise InputError(f"The table has several columns named {listing(twice)}. Rename them.")
    return table


@cache
def _adapter(kind: Any) -> Any:
    from tvrepair.table.arrow import ArrowTable, PolarsTable

    is_polars = kind.__module__.startswith("polars.") and kind.__name__ == "DataFrame"
    return PolarsTable if is_polars else ArrowTable


def _as_array(X: Any) -> np.ndarray:
    if hasattr(X, "toarray"):
        raise InputError("Sparse input is not supported. Pass `X.toarray()`, or the raw columns.")
    array = np.asarray(X)
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        array = np.array(X, dtype=object)  # a list of mixed rows keeps its numbers
    if array.ndim != 2:
        raise InputError(
            f"X must be a table, but this {type(X).__name__} has {array.ndim} dimensions. Reshape "
            "your data to rows by columns; for one row of a DataFrame, use `X.iloc[[i]]`."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Split it into real and imaginary columns.")
    if not array.shape[1]:
        raise InputError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 2 is required."
        )
    return array


def as_values(column: Any, what: str, n_rows: int) -> Values:
    """A one-dimensional argument such as `y`, matched to the table's rows by position."""
    if isinstance(column, np.ndarray) and column.ndim == 1:
        table: Table = ArrayTable(column[:, None])
    elif isinstance(column, pd.Series | pd.Index) and isinstance(column.dtype, np.dtype):
        table = ArrayTable(column.to_numpy()[:, None])
    elif hasattr(column, "columns") or len(getattr(column, "shape", ())) > 1:
        table = as_table(column)
        if len(table.names) != 1:
            raise InputError(f"`{what}` must be one column, but it has {len(table.names)}.")
    elif hasattr(column, "to_frame"):
        table = as_table(
            pd.DataFrame({what: column}) if isinstance(column, pd.Index) else column.to_frame()
        )
    elif np.ndim(array := column if hasattr(column, "dtype") else np.asarray(column, object)) == 1:
        series = pd.Series(array, copy=False)
        table = as_table((series if array is column else series.infer_objects()).to_frame(what))
    else:
        raise InputError(f"`{what}` must be a column name, or hold one value for each row.")
    if table.n_rows != n_rows:
        raise InputError(f"`{what}` has {table.n_rows:,} values, but X has {n_rows:,} rows.")
    return table.read(table.names[0])
