"""Read columns from any container, and write rows back into the same kind.

Only these adapters know a container. pandas has its own, for its index and its object columns;
every other dataframe goes through narwhals and Arrow.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.discretize.values import ALL, Coded, Codes, Rows, Values, as_coded, as_series
from tvrepair.errors import InputError, listing

Name = Any


class Table(ABC):
    """A user's table. `names` are its column names, or positions for an array."""

    native: Any
    names: list[Name]
    n_rows: int
    named = True

    def read(self, name: Name, rows: Rows = ALL) -> Values:
        """Some rows of one column."""
        try:
            return self._read(self._positions[name], rows)
        except (TypeError, NotImplementedError) as error:
            raise InputError(
                f"Column {name!r} holds values that cannot be compared ({error}). Each argument "
                "must be a string, a number, a boolean or a date; convert the column or drop it."
            ) from None

    @cached_property
    def _positions(self) -> dict[Name, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def renamed(self, names: list[Name]) -> Table:
        """The same table, with its columns known by other names, position by position."""
        table = type(self)(self.native)  # type: ignore[call-arg]
        table.names = names
        return table

    def subset(self, names: list[Name], rows: Rows = ALL) -> Table:
        """Some columns and rows, under the same names."""
        return as_table(self.select(names, rows)).renamed(names)

    def distinct_rows(self, names: Sequence[Name]) -> Codes:
        """The first row of each combination of values in these columns."""
        columns = (self.read(name) for name in names)
        keys = pd.DataFrame(dict(enumerate(getattr(values, "codes", values) for values in columns)))
        return np.flatnonzero(~keys.duplicated().to_numpy())

    def order(self, name: Name) -> list[Any] | None:
        """The categories of an ordered categorical, from least to greatest."""
        return None

    def is_categorical(self, name: Name) -> bool:
        return False

    @abstractmethod
    def _read(self, position: int, rows: Rows) -> Values: ...

    @abstractmethod
    def select(self, names: Sequence[Name], rows: Rows = ALL) -> Any:
        """Some columns and rows, in the user's container."""

    @abstractmethod
    def stack(self, natives: Sequence[Any]) -> Any:
        """Tables of this kind, one below another."""

    @abstractmethod
    def signature(self) -> object:
        """Equal for two tables if `build` would give the same result for both."""

    @abstractmethod
    def build(self, columns: Mapping[Name, Values], free: Sequence[Name] = ()) -> Any:
        """A new table of this kind. A column takes the type that it has here, if that can hold it.

        The columns in `free` owe nothing to this table's values, such as its categories.
        """

    @abstractmethod
    def gather(self, built: Any, rows: Codes, keep: Mapping[Name, int]) -> Any:
        """`rows` of a built table under our index, with our `keep` columns at their positions."""


def holds(before: Any, after: Any) -> bool:
    """Whether a cast kept every value."""
    missing = pd.isna(before)
    return bool((missing == pd.isna(after)).all() and (before[~missing] == after[~missing]).all())


def _from_pandas(array: Any) -> Values:
    dtype = array.dtype
    if isinstance(array, pd.Categorical):
        codes, categories = array.codes, dtype.categories
        if len(codes) < len(categories):
            return Coded(np.arange(len(codes)), [*_listed(categories, codes), None])
        return Coded(codes, [*categories.tolist(), None])
    if dtype.kind == "c":
        raise TypeError("Complex data not supported")
    if isinstance(array, np.ndarray):
        return array if dtype.kind in "iufbmM" else as_coded(array.astype(object, copy=False))
    if isinstance(dtype, pd.ArrowDtype):
        from tvrepair.discretize.arrow import from_arrow

        return from_arrow(array.__arrow_array__())
    if dtype.kind in "mM":
        return np.asarray(array.tz_convert(None) if getattr(dtype, "tz", None) else array)
    if dtype.kind in "iufb":
        if isinstance(dtype, pd.SparseDtype):
            return np.asarray(array)
        if array.isna().any():
            return array.to_numpy(np.float64, na_value=np.nan)
        return array.to_numpy(dtype.numpy_dtype)
    return as_coded(array)


def _listed(categories: pd.Index, codes: Codes) -> list[Any]:
    if len(codes) == 1:
        return [categories[codes[0]] if codes[0] >= 0 else None]
    values = categories.take(codes).tolist()
    return [value if code >= 0 else None for value, code in zip(values, codes, strict=True)]


class PandasTable(Table):
    def __init__(self, native: pd.DataFrame) -> None:
        self.native, self.names, self.n_rows = native, native.columns.tolist(), len(native)

    def _array(self, position: int) -> Any:
        # A Series for each column would take longer than all the rest of a one-row transform.
        return self.native._get_column_array(position)

    def _read(self, position: int, rows: Rows) -> Values:
        array = self._array(position)
        return _from_pandas(array if rows is ALL else array[rows])

    def order(self, name: Name) -> list[Any] | None:
        dtype = self._array(self._positions[name]).dtype
        return dtype.categories.tolist() if getattr(dtype, "ordered", False) else None

    def is_categorical(self, name: Name) -> bool:
        return isinstance(self._array(self._positions[name]), pd.Categorical)

    def select(self, names: Sequence[Name], rows: Rows = ALL) -> Any:
        return self.native.iloc[:, [self._positions[name] for name in names]].iloc[rows]

    def stack(self, natives: Sequence[Any]) -> Any:
        return pd.concat(natives, ignore_index=True)

    def signature(self) -> object:
        # Categoricals compare equal whatever the order of their categories, so they count by
        # identity. The tuple holds the dtypes too, which keeps their ids from being reused.
        dtypes = tuple(self.native.dtypes.values)
        ids = tuple(id(dtype) for dtype in dtypes if type(dtype) is pd.CategoricalDtype)
        return ids, dtypes, tuple(self.names), self.native.columns.dtype

    def build(self, columns: Mapping[Name, Values], free: Sequence[Name] = ()) -> Any:
        built = {}
        for name, values in columns.items():
            series = as_series(values)
            if name not in self._positions:
                built[str(name)] = series
                continue
            dtype = self._array(self._positions[name]).dtype
            if name in free and isinstance(dtype, pd.CategoricalDtype):
                dtype = pd.CategoricalDtype(series.dropna().unique().tolist())
            built[self.native.columns[self._positions[name]]] = _cast(series, dtype)
        return pd.DataFrame(built)

    def gather(self, built: Any, rows: Codes, keep: Mapping[Name, int]) -> Any:
        output = built.take(rows)
        output.index = self.native.index
        for name, place in keep.items():
            column = self.native.iloc[:, self._positions[name]]
            output.insert(place, column.name, column)
        return output


def _cast(series: pd.Series, dtype: Any) -> pd.Series:
    if isinstance(dtype, pd.CategoricalDtype):
        new = [value for value in series.dropna().unique() if value not in dtype.categories]
        if new:
            dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
        return series.astype(dtype)
    zone = getattr(dtype, "tz", None) or getattr(getattr(dtype, "pyarrow_dtype", None), "tz", None)
    if zone and series.dtype.kind == "M":
        series = series.dt.tz_localize("UTC")
    with suppress(TypeError, ValueError, OverflowError, NotImplementedError):
        cast = series.astype(dtype)
        if dtype.kind in "mM" or holds(series, cast):
            return cast
    return series.infer_objects()


class ArrayTable(Table):
    named = False

    def __init__(self, native: np.ndarray) -> None:
        self.native, self.names, self.n_rows = native, list(range(native.shape[1])), len(native)

    def _read(self, position: int, rows: Rows) -> Values:
        return _from_pandas(self.native[rows, position])

    def select(self, names: Sequence[Name], rows: Rows = ALL) -> Any:
        return self.native[rows][:, [self._positions[name] for name in names]]

    def stack(self, natives: Sequence[Any]) -> Any:
        return np.concatenate(natives)

    def signature(self) -> object:
        return self.native.dtype

    def build(self, columns: Mapping[Name, Values], free: Sequence[Name] = ()) -> Any:
        frame = pd.DataFrame({name: as_series(values) for name, values in columns.items()})
        built, dtype = frame.to_numpy(), self.native.dtype
        with suppress(TypeError, ValueError), np.errstate(invalid="ignore"):
            cast = built.astype(dtype.kind if dtype.kind in "US" else dtype)
            built = cast if holds(built, cast) else built
        return np.ascontiguousarray(built)

    def gather(self, built: Any, rows: Codes, keep: Mapping[Name, int]) -> Any:
        if keep:
            built = built.astype(np.result_type(built, self.native))
        output = built.take(rows, axis=0)
        for name, place in keep.items():
            output = np.insert(output, place, self.native[:, self._positions[name]], axis=1)
        return output


def as_table(X: Any) -> Table:
    """Wrap a dataframe, a two-dimensional array or a list of rows."""
    if isinstance(X, Table):
        return X
    table: Table
    if isinstance(X, pd.DataFrame):
        table = PandasTable(X)
    elif not isinstance(X, np.ndarray) and hasattr(type(X), "columns"):
        from tvrepair.discretize.arrow import ArrowTable

        table = ArrowTable(X)
    else:
        return ArrayTable(_as_array(X))
    if len(table._positions) < len(table.names):
        twice = {name for name in table.names if table.names.count(name) > 1}
        raise InputError(f"The table has several columns named {listing(twice)}. Rename them.")
    return table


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
    if hasattr(column, "columns") or len(getattr(column, "shape", ())) > 1:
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
