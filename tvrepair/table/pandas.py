"""The adapter for pandas, which has an index and columns of Python objects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from tvrepair.blocks import BLOCK, map_threads, take
from tvrepair.table.adapter import Name, Table
from tvrepair.table.values import ALL, Coded, Codes, Rows, Values, as_coded, as_series


def holds(before: Any, after: Any) -> bool:
    """Whether a cast kept every value."""
    missing = pd.isna(before)
    return bool((missing == pd.isna(after)).all() and (before[~missing] == after[~missing]).all())


def from_pandas(array: Any) -> Values:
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
        from tvrepair.table.arrow import from_arrow

        return from_arrow(array.__arrow_array__())
    if dtype.kind in "mM":
        return np.asarray(array.tz_convert(None) if getattr(dtype, "tz", None) else array)
    if dtype.kind in "iufb":
        if isinstance(dtype, pd.SparseDtype):
            return np.asarray(array)
        if array.isna().any():
            floats = array.to_numpy(np.float64, na_value=np.nan)
            return (
                as_coded(array) if dtype.kind in "iu" and (abs(floats) >= 2**53).any() else floats
            )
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
        return from_pandas(array if rows is ALL else array[rows])

    def order(self, name: Name) -> list[Any] | None:
        dtype = self._array(self._positions[name]).dtype
        return dtype.categories.tolist() if getattr(dtype, "ordered", False) else None

    def is_categorical(self, name: Name) -> bool:
        return isinstance(self._array(self._positions[name]), pd.Categorical)

    def select(self, names: Sequence[Name], rows: Rows = ALL) -> Any:
        return self.native.iloc[:, [self._positions[name] for name in names]].iloc[rows]

    def stack(self, natives: Sequence[Any]) -> Any:
        stacked = pd.concat(natives, ignore_index=True)
        # Categoricals whose categories differ would lose their type.
        return stacked.astype(dict.fromkeys(natives[0].select_dtypes("category"), "category"))

    def signature(self) -> object:
        # Categoricals compare equal whatever the order of their categories, so they count by
        # identity. The tuple holds the dtypes too, which keeps their ids from being reused.
        dtypes = tuple(self.native._mgr.get_dtypes())
        ids = tuple(id(dtype) for dtype in dtypes if type(dtype) is pd.CategoricalDtype)
        return ids, dtypes, tuple(self.names), self.native.columns.dtype, self.native.columns.name

    def build(self, columns: Mapping[Name, Values], free: Mapping[Name, list[Any]]) -> Any:
        built = {}
        for name, values in columns.items():
            series = as_series(values)
            if name not in self._positions:
                built[str(name)] = series
                continue
            dtype = self._array(self._positions[name]).dtype
            if name in free and isinstance(dtype, pd.CategoricalDtype):
                declared = dtype.ordered and set(dtype.categories) == set(free[name])
                dtype = dtype if declared else pd.CategoricalDtype(free[name], dtype.ordered)
            built[self.native.columns[self._positions[name]]] = _cast(series, dtype)
        table = pd.DataFrame(built)
        table.columns.name = self.native.columns.name
        return table

    def prepared(self, built: Any) -> Any:
        """The column names, and pandas' blocks: each an array and the places of its columns."""
        blocks: list[tuple[Any, Codes]] = []
        by_type: dict[Any, list[int]] = {}
        for place, dtype in enumerate(built.dtypes):
            if isinstance(dtype, np.dtype):
                by_type.setdefault(dtype, []).append(place)
            else:
                blocks.append((built.iloc[:, place].array, np.array([place])))
        for places in by_type.values():
            blocks.append((built.iloc[:, places].to_numpy().T.copy(), np.array(places)))
        return built.columns, blocks

    def gather(self, built: Any, rows: Codes, keep: Mapping[Name, int]) -> Any:
        def taken(block: tuple[Any, Codes]) -> tuple[Any, Codes]:
            array, places = block
            if isinstance(array, np.ndarray):
                return take(array, rows, axis=1), places
            if isinstance(array, pd.Categorical):
                return array._from_backing_data(take(array._ndarray, rows)), places
            if len(rows) == 1:  # Arrow takes far longer to pick a row than to slice it
                return array[int(rows[0]) : int(rows[0]) + 1].copy(), places
            return array.take(rows), places

        columns, blocks = built
        blocks = map_threads(taken, blocks) if len(rows) > BLOCK else map(taken, blocks)
        output = create_dataframe_from_blocks(blocks, self.native.index.view(), columns.view())
        for name, place in keep.items():
            column = self.native.iloc[:, self._positions[name]]
            output.insert(place, column.name, column)
        return output


def _cast(series: pd.Series, dtype: Any) -> pd.Series:
    if series.dtype == dtype:
        return series
    if isinstance(dtype, pd.CategoricalDtype):
        new = [value for value in series.dropna().unique() if value not in dtype.categories]
        if new:
            dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
        return series.astype(dtype)
    zone = getattr(dtype, "tz", None) or getattr(getattr(dtype, "pyarrow_dtype", None), "tz", None)
    if zone and series.dtype.kind == "M":
        series = series.dt.tz_localize("UTC")
    with suppress(TypeError, ValueError, OverflowError, NotImplementedError):
        if dtype.kind == "b":  # this cast refuses anything but 0, 1 and missing
            return series.astype("boolean").astype(dtype)
        cast = series.astype(dtype)
        if dtype.kind in "mM" or holds(series, cast):
            return cast
    return series.infer_objects()
