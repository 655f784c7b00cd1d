"""Read columns from any container.

Only this module, `output`, `arrow` and `polars` know a container. pandas tables and arrays are read
as they are, and the others as Arrow arrays.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from tvrepair.blocks import distinct_rows
from tvrepair.errors import InputError, listing
from tvrepair.table import arrow, polars
from tvrepair.table.forms import Form
from tvrepair.table.values import ALL, Coded, Codes, Rows, Values, as_series, from_pandas, plain

Name: TypeAlias = Any  # whatever labels a column: a string, a position, a tuple
Native: TypeAlias = Any  # a table in the user's container

_GLIMPSE = 100  # rows that show what a column of objects holds


class Table:
    """A user's table. `names` are its column names, or positions for an array."""

    def __init__(self, native: Native, names: list[Name] | None = None) -> None:
        self.native, self.n_rows = native, len(native)
        self.named = not isinstance(native, np.ndarray)
        self.is_pandas = isinstance(native, pd.DataFrame)
        if not self.named:
            self.labels = list(range(native.shape[1]))
        elif self.is_pandas:
            self.labels = native.columns.tolist()
        elif isinstance(native, pa.Table):
            self.labels, self._workable = native.column_names, arrow.workable(native)
        else:
            self.labels = native.columns
        self.names = self.labels if names is None else names
        self.positions = {name: position for position, name in enumerate(self.names)}
        self.results: dict[object, Any] = {}  # of `Batch.once`
        self._arrays: dict[Name, Native] = {}  # pandas is slow to hand over a column

    def label(self, name: Name) -> Name:
        """What the container itself calls a column."""
        return self.labels[self.positions[name]]

    def array(self, name: Name, rows: Rows = ALL) -> Native:
        """Some rows of one column, as an array of NumPy, pandas or Arrow."""
        label = self.label(name)
        if not self.named:
            return self.native[rows, label]
        if self.is_pandas:
            if name not in self._arrays:
                self._arrays[name] = _unwrapped(self.native[label])
            return self._arrays[name] if rows is ALL else self._arrays[name][rows]
        if isinstance(self.native, pa.Table):
            return arrow.whole(arrow.rows_of(self._workable.column(label), rows))
        series = self.native.get_column(label)
        return polars.to_arrow(series if rows is ALL else series[rows])

    def read(self, name: Name, rows: Rows = ALL) -> Values:
        """Some rows of one column. A file's text comes as the values that it spells."""
        array = self.array(name, rows)
        if isinstance(array, pa.Array):
            if form := self.form(name):
                array = form.read(array)
            elif pa.types.is_decimal(array.type):
                array = arrow.quick_decimals(array)
        return self._values(name, array)

    def raw(self, name: Name, rows: Rows = ALL) -> Values:
        """Some rows of one column, exactly as they stand."""
        return self._values(name, self.array(name, rows))

    def _values(self, name: Name, array: Native) -> Values:
        try:
            array = as_stored(array)
            return arrow.from_arrow(array) if isinstance(array, pa.Array) else from_pandas(array)
        except (TypeError, NotImplementedError) as error:
            raise InputError(
                f"Column {name!r} holds values that cannot be compared ({error}). Each argument "
                "must be a string, a number, a boolean or a date; convert the column or drop it."
            ) from None

    def form(self, name: Name) -> Form | None:
        """How to read a column of a file's text."""
        if not isinstance(self.native, pa.Table):
            return None
        return Form.of_field(self.native.field(self.positions[name]))

    def holds_text(self, name: Name) -> bool | None:
        """Whether a column is one of text. None if it can hold anything and shows no preference."""
        array = as_stored(self.array(name, slice(_GLIMPSE)))
        if isinstance(array, pa.Array):
            kind = getattr(array.type, "value_type", array.type)
            return None if pa.types.is_null(kind) else arrow.is_text(kind)
        return _holds_text(array.categories if isinstance(array, pd.Categorical) else array)

    def order(self, name: Name) -> list[object] | None:
        """The categories of an ordered categorical, from least to greatest."""
        array = as_stored(self.array(name, slice(1)))
        if isinstance(array, pd.Categorical):
            return array.categories.tolist() if array.ordered else None
        is_ordered = isinstance(array, pa.DictionaryArray) and array.type.ordered
        return array.dictionary.to_pylist() if is_ordered else None

    def is_categorical(self, name: Name) -> bool:
        """Whether the column's type declares that it holds categories."""
        array = as_stored(self.array(name, slice(1)))
        return isinstance(array, pd.Categorical | pa.DictionaryArray) and not self.form(name)

    def renamed(self, names: list[Name]) -> Table:
        """The same table, with its columns known by other names, position by position."""
        return Table(self.native, names)

    def select(self, names: Sequence[Name], rows: Rows = ALL) -> Native:
        """Some columns and rows, in the user's container."""
        positions = [self.positions[name] for name in names]
        if not self.named:
            return self.native[rows][:, positions]
        if isinstance(self.native, pa.Table):
            return arrow.rows_of(self._workable.select(positions), rows)
        if not self.is_pandas:
            return self.native[:, positions][rows]
        # Rows go first unless all are wanted, so that no long column is copied.
        return (self.native if rows is ALL else self.native.iloc[rows]).iloc[:, positions]

    def subset(self, names: list[Name], rows: Rows = ALL) -> Table:
        """Some columns and rows, under the same names."""
        return Table(self.select(names, rows), names)

    def distinct_rows(self, names: Sequence[Name]) -> Codes:
        """The first row of each combination of values in these columns."""
        columns = (self.read(name) for name in names)
        keys = (values.codes if isinstance(values, Coded) else values for values in columns)
        ranks = [np.unique(key, return_inverse=True)[1] for key in keys]
        return np.sort(distinct_rows(np.column_stack(ranks))[0]) if ranks else np.arange(0)

    def stack(self, natives: Sequence[Native]) -> Native:
        """Tables of this kind, one below another."""
        if not self.named:
            return np.concatenate(natives)
        if isinstance(self.native, pa.Table):
            return pa.concat_tables(natives, promote_options="permissive")
        if not self.is_pandas:
            return polars.stack(list(natives))
        stacked = pd.concat(natives, ignore_index=True)
        # Categoricals whose categories differ would lose their type.
        return stacked.astype(dict.fromkeys(natives[0].select_dtypes("category"), "category"))

    def joined(self, columns: Mapping[Name, Values]) -> Native:
        """The table with these columns last, or in place of those that have their names."""
        if not self.named:
            return np.column_stack([self.native, *map(as_series, columns.values())])
        if self.is_pandas:
            joined = self.native.copy(deep=False)
            for name, values in columns.items():
                joined[name] = as_series(values).infer_objects().set_axis(joined.index)
            return joined
        joined = self.native
        arrays = {str(name): arrow.to_arrow(values) for name, values in columns.items()}
        if not isinstance(joined, pa.Table):
            return joined.with_columns(polars.from_arrow(pa.table(arrays), joined.select()))
        for name, array in arrays.items():
            if name in joined.column_names:
                joined = joined.set_column(joined.column_names.index(name), name, array)
            else:
                joined = joined.append_column(name, array)
        return joined


def as_stored(array: Native) -> Native:
    """A column of pandas that Arrow holds, as that Arrow array."""
    is_arrow = isinstance(getattr(array, "dtype", None), pd.ArrowDtype)
    return arrow.whole(pa.array(array)) if is_arrow else array


def _unwrapped(series: pd.Series) -> Native:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def is_object(dtype: Native) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "O"


def _holds_text(array: Native) -> bool | None:
    if not is_object(array.dtype):
        return pd.api.types.is_string_dtype(array.dtype)
    present = [value for value in array[:_GLIMPSE] if plain(value) is not None]
    kinds = {isinstance(value, str) for value in present}
    return kinds.pop() if len(kinds) == 1 else None


def as_table(X: Native) -> Table:
    """Wrap a dataframe, a two-dimensional array, a list of rows, or a mapping that is one row or
    holds the columns."""
    if isinstance(X, Table):
        return X
    first = X[0] if isinstance(X, list | tuple) and X else X
    if isinstance(first, Mapping) and not hasattr(first, "toarray"):  # one sparse type is a dict
        X = _from_mappings(X)
    if not hasattr(type(X), "columns"):
        return Table(_as_array(X))
    if not isinstance(X, pd.DataFrame | pa.Table | pa.RecordBatch):
        if polars.is_frame(X):
            return Table(X)
        raise InputError(
            f"A {type(X).__name__} cannot be read. Pass a pandas, polars, Arrow or Dask table, or "
            "an array; collect a lazy frame first."
        )
    labels = X.columns if isinstance(X, pd.DataFrame) else pd.Index(X.column_names)
    if not labels.is_unique:
        twice = listing(labels[labels.duplicated()].unique())
        raise InputError(f"The table has several columns named {twice}. Rename them.")
    return Table(pa.table(X) if isinstance(X, pa.RecordBatch) else X)


def _from_mappings(X: Native) -> pd.DataFrame:
    is_row = isinstance(X, Mapping) and not any(map(pd.api.types.is_list_like, X.values()))
    try:
        return pd.DataFrame([X] if is_row else X)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"X is no table ({error}). Pass a dict for each row, or one of equally long columns."
        ) from None


def _as_array(X: Native) -> np.ndarray:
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


def check_order(X: Native, side: Native, what: str) -> None:
    """Refuse a pandas `side` that has the index labels of the table `X` in another order, since
    pandas would pair their rows by label and we pair them by position."""
    table = X.native if isinstance(X, Table) else X
    if not (isinstance(table, pd.DataFrame) and isinstance(side, pd.Series | pd.DataFrame)):
        return
    ours, theirs = table.index, side.index
    if len(ours) != len(theirs) or ours.nlevels != theirs.nlevels or ours.equals(theirs):
        return
    if theirs.isin(ours).all() and ours.isin(theirs).all():
        raise InputError(
            f"`{what}` has the same index as the table, in another order, and rows are paired by "
            f"position. To pair them by index, pass {what}.loc[X.index]. If they are in the right "
            f"order already, pass {what}.set_axis(X.index)."
        )


def as_values(column: Native, what: str, n_rows: int) -> Values:
    """A one-dimensional argument such as `y`, matched to the table's rows by position."""
    if hasattr(column, "to_frame"):
        column = column.to_frame()
    elif not hasattr(column, "columns") and len(getattr(column, "shape", ())) < 2:
        array = column if hasattr(column, "dtype") else np.asarray(column, object)
        if np.ndim(array) != 1:
            raise InputError(f"`{what}` must be a column name, or hold one value for each row.")
        series = pd.Series(array, copy=False)
        column = (series if array is column else series.infer_objects()).to_frame()
    table = as_table(column)
    if len(table.names) != 1:
        raise InputError(f"`{what}` must be one column, but it has {len(table.names)}.")
    if table.n_rows != n_rows:
        raise InputError(f"`{what}` has {table.n_rows:,} values, but X has {n_rows:,} rows.")
    return table.renamed([what]).read(what)
