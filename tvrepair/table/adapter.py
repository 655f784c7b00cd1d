"""Read columns from any container, and write rows back into the same kind.

Only this module, `arrow` and `polars` know a container. pandas tables and arrays are read as they
are, and the others as Arrow arrays.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from tvrepair.blocks import distinct_rows, take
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
        self._is_pandas = isinstance(native, pd.DataFrame)
        if not self.named:
            self._labels = list(range(native.shape[1]))
        elif self._is_pandas:
            self._labels = native.columns.tolist()
        elif isinstance(native, pa.Table):
            self._labels, self._workable = native.column_names, arrow.workable(native)
        else:
            self._labels = native.columns
        self.names = self._labels if names is None else names
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._arrays: dict[Name, Native] = {}  # pandas is slow to hand over a column

    def _label(self, name: Name) -> Name:
        """What the container itself calls a column."""
        return self._labels[self._positions[name]]

    def _array(self, name: Name, rows: Rows = ALL) -> Native:
        """Some rows of one column, as an array of NumPy, pandas or Arrow."""
        label = self._label(name)
        if not self.named:
            return self.native[rows, label]
        if self._is_pandas:
            if name not in self._arrays:
                self._arrays[name] = _unwrapped(self.native[label])
            return self._arrays[name] if rows is ALL else self._arrays[name][rows]
        if isinstance(self.native, pa.Table):
            return arrow.whole(arrow.rows_of(self._workable.column(label), rows))
        series = self.native.get_column(label)
        return polars.to_arrow(series if rows is ALL else series[rows])

    def read(self, name: Name, rows: Rows = ALL) -> Values:
        """Some rows of one column. A file's text comes as the values that it spells."""
        array = self._array(name, rows)
        if isinstance(array, pa.Array):
            if form := self.form(name):
                array = form.read(array)
            elif pa.types.is_decimal(array.type):
                array = arrow.quick_decimals(array)
        return self._values(name, array)

    def raw(self, name: Name, rows: Rows = ALL) -> Values:
        """Some rows of one column, exactly as they stand."""
        return self._values(name, self._array(name, rows))

    def _values(self, name: Name, array: Native) -> Values:
        try:
            if isinstance(getattr(array, "dtype", None), pd.ArrowDtype):
                array = arrow.whole(pa.array(array))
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
        return Form.of_field(self.native.field(self._positions[name]))

    def holds_text(self, name: Name) -> bool | None:
        """Whether a column is one of text. None if it can hold anything and shows no preference."""
        array = self._array(name, slice(_GLIMPSE))
        if isinstance(array, pa.Array):
            kind = getattr(array.type, "value_type", array.type)
            return None if pa.types.is_null(kind) else arrow.is_text(kind)
        return _holds_text(array.categories if isinstance(array, pd.Categorical) else array)

    def order(self, name: Name) -> list[object] | None:
        """The categories of an ordered categorical, from least to greatest."""
        array = self._array(name, slice(1))
        if isinstance(array, pd.Categorical):
            return array.categories.tolist() if array.ordered else None
        is_ordered = isinstance(array, pa.DictionaryArray) and array.type.ordered
        return array.dictionary.to_pylist() if is_ordered else None

    def is_categorical(self, name: Name) -> bool:
        """Whether the column's type declares that it holds categories."""
        array = self._array(name, slice(1))
        return isinstance(array, pd.Categorical | pa.DictionaryArray) and not self.form(name)

    def renamed(self, names: list[Name]) -> Table:
        """The same table, with its columns known by other names, position by position."""
        return Table(self.native, names)

    def select(self, names: Sequence[Name], rows: Rows = ALL) -> Native:
        """Some columns and rows, in the user's container."""
        positions = [self._positions[name] for name in names]
        if not self.named:
            return self.native[rows][:, positions]
        if isinstance(self.native, pa.Table):
            return arrow.rows_of(self._workable.select(positions), rows)
        if not self._is_pandas:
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
        if not self._is_pandas:
            return polars.stack(list(natives))
        stacked = pd.concat(natives, ignore_index=True)
        # Categoricals whose categories differ would lose their type.
        return stacked.astype(dict.fromkeys(natives[0].select_dtypes("category"), "category"))

    def joined(self, columns: Mapping[Name, Values]) -> Native:
        """The table with these columns last, or in place of those that have their names."""
        if not self.named:
            return np.column_stack([self.native, *map(as_series, columns.values())])
        if self._is_pandas:
            joined = self.native.reset_index(drop=True)
            for name, values in columns.items():
                joined[name] = as_series(values).infer_objects()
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

    def signature(self) -> object:
        """Equal for two tables if `build` would give the same result for both."""
        if not self.named:
            is_mixed = self.native.dtype == object
            return self.native.dtype, is_mixed and list(map(self.holds_text, self.names))
        if isinstance(self.native, pa.Table):  # equal schemas may differ in their fields' forms
            return pa.Table, self.native.schema.serialize(), self.names
        if not self._is_pandas:
            return type(self.native), self.native.dtypes, self.names, self._labels
        # Categoricals compare equal whatever the order of their categories, so they count by
        # identity. The list of dtypes keeps their ids from being reused.
        dtypes, labels = self.native.dtypes.tolist(), self.native.columns
        ids = [id(dtype) for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)]
        objects = [
            name for name, dtype in zip(self.names, dtypes, strict=True) if _is_object(dtype)
        ]
        return (
            ids,
            dtypes,
            list(map(self.holds_text, objects)),
            self.names,
            self._labels,
            labels.name,
        )

    def build(self, columns: Mapping[Name, Values], free: Mapping[Name, list[object]]) -> Native:
        """A new table of this kind. A column takes the type that it has here, if that can hold it.

        A categorical in `free` gets the categories listed there, and owes nothing to this table's.
        """
        if not self.named:
            return _as_matrix(columns, self.native.dtype)
        if not self._is_pandas:
            pairs = [self._field(name, values, free.get(name)) for name, values in columns.items()]
            schema = pa.schema(field for field, _ in pairs)
            table = pa.table([array for _, array in pairs], schema)
            is_arrow = isinstance(self.native, pa.Table)
            return table if is_arrow else polars.from_arrow(table, self.native)
        built = {}
        for name, values in columns.items():
            if name in self._positions:
                dtype = self._array(name).dtype
                built[self._label(name)] = _cast(values, dtype, free.get(name))
            else:
                built[str(name)] = as_series(values)
        table = pd.DataFrame(built)
        table.columns.name = self.native.columns.name
        return table

    def _field(
        self, name: Name, values: Values, categories: list[object] | None
    ) -> tuple[pa.Field, pa.Array]:
        array = arrow.to_arrow(values)
        if name not in self._positions:
            return pa.field(str(name), array.type), array
        if not (form := self.form(name)):
            array = arrow.cast(array, self._array(name, slice(1)), categories)
            return pa.field(self._label(name), array.type), array
        if not (arrow.is_text(array.type) or array.type == pa.null()):
            return pa.field(self._label(name), array.type), array
        # Rows that are taken from such columns share their indices, and so are quick to write.
        indices = np.arange(len(array), dtype=np.int32)
        array = pa.DictionaryArray.from_arrays(indices, array.cast(pa.string()))
        own = form if categories is None and form.suits(array) else Form()
        return own.on_field(pa.field(self._label(name), array.type)), array

    def prepared(self, built: Native) -> Native:
        """A table of this kind, in the form from which `gather` reads fastest."""
        if not self._is_pandas:
            return arrow.workable(built) if isinstance(built, pa.Table) else built
        dtypes = set(built.dtypes)
        if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind != "O":
            # One block of numbers reaches scikit-learn without a copy.
            return built.columns, np.ascontiguousarray(built.to_numpy().T)
        return built

    def gather(self, built: Native, rows: Codes, keep: Mapping[Name, int]) -> Native:
        """`rows` of a prepared table under our index, with our `keep` columns at their places."""
        if not self.named:
            output = take(built.astype(np.result_type(built, self.native)) if keep else built, rows)
            for name, place in keep.items():
                output = np.insert(output, place, self._array(name), axis=1)
            return output
        if isinstance(built, pa.Table):
            output = built.take(rows)
            for name, place in keep.items():
                at = self._positions[name]
                output = output.add_column(place, self.native.field(at), self.native.column(at))
            return arrow.restored(output, self.native.schema)
        if not self._is_pandas:
            output = built[rows]
            for name, place in keep.items():
                output = output.insert_column(place, self.native.get_column(self._label(name)))
            return output
        if isinstance(built, pd.DataFrame):
            output = built.take(rows)
        else:
            labels, matrix = built
            output = pd.DataFrame(take(matrix, rows, axis=1).T, columns=labels.view(), copy=False)
        output.index = self.native.index.view()
        for name, place in keep.items():
            output.insert(place, self._label(name), self.native[self._label(name)])
        return output


def _unwrapped(series: pd.Series) -> Native:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _is_object(dtype: Native) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "O"


def _holds_text(array: Native) -> bool | None:
    if not _is_object(array.dtype):
        return pd.api.types.is_string_dtype(array.dtype)
    present = [value for value in array[:_GLIMPSE] if plain(value) is not None]
    kinds = {isinstance(value, str) for value in present}
    return kinds.pop() if len(kinds) == 1 else None


def _holds(before: Native, after: Native) -> bool:
    """Whether a cast kept every value."""
    missing = pd.isna(before)
    return bool((missing == pd.isna(after)).all() and (before[~missing] == after[~missing]).all())


def _as_matrix(columns: Mapping[Name, Values], dtype: np.dtype) -> np.ndarray:
    matrix = pd.DataFrame({name: as_series(values) for name, values in columns.items()}).to_numpy()
    with suppress(TypeError, ValueError), np.errstate(invalid="ignore"):
        cast = matrix.astype(dtype.kind if dtype.kind in "US" else dtype)
        matrix = cast if _holds(matrix, cast) else matrix
    return np.ascontiguousarray(matrix)


def _cast(values: Values, dtype: Native, categories: list[object] | None) -> Native:
    """The values as a column of pandas in this dtype, if that can hold them."""
    if isinstance(values, np.ndarray) and values.dtype == dtype:
        return values
    series = as_series(values)
    if isinstance(dtype, pd.CategoricalDtype):
        if categories is not None and not (dtype.ordered and {*dtype.categories} == {*categories}):
            dtype = pd.CategoricalDtype(categories, dtype.ordered)
        if new := [value for value in series.dropna().unique() if value not in dtype.categories]:
            dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
        return series.astype(dtype)
    if series.dtype == dtype:
        return series
    zone = getattr(dtype, "tz", None) or getattr(getattr(dtype, "pyarrow_dtype", None), "tz", None)
    if zone and series.dtype.kind == "M":
        series = series.dt.tz_localize("UTC")
    with suppress(TypeError, ValueError, OverflowError, NotImplementedError):
        if dtype.kind == "b":  # this cast refuses anything but 0, 1 and missing
            return series.astype("boolean").astype(dtype)
        cast = series.astype(dtype)
        if dtype.kind in "mM" or _holds(series, cast):
            return cast
    return series.infer_objects()


def as_table(X: Native) -> Table:
    """Wrap a dataframe, a two-dimensional array or a list of rows."""
    if isinstance(X, Table):
        return X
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
