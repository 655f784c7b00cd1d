"""The adapter for polars, Arrow and every other eager dataframe that narwhals knows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvrepair.errors import InputError
from tvrepair.table.adapter import Name, Table
from tvrepair.table.values import ALL, Coded, Codes, Rows, Values, as_coded, as_series, plain


def from_arrow(array: Any) -> Values:
    """An Arrow array's values."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if pa.types.is_boolean(kind) and array.null_count:
        array = array.cast(pa.int8())
    if pa.types.is_primitive(kind) and not (pa.types.is_time(kind) or pa.types.is_null(kind)):
        values = array.to_numpy(zero_copy_only=False)
        if not (pa.types.is_integer(kind) and array.null_count and (abs(values) >= 2**53).any()):
            return values
    if pa.types.is_null(kind):
        return np.full(len(array), np.nan)
    if not pa.types.is_dictionary(kind):
        array = array.dictionary_encode()
    elif len(array) < len(array.dictionary):
        return Coded(np.arange(len(array)), [*map(plain, array.to_pylist()), None])
    codes = array.indices
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(-1)
    return Coded(codes.to_numpy(), [*map(plain, array.dictionary.to_pylist()), None])


class ArrowTable(Table):
    def __init__(self, native: Any) -> None:
        self.native = (
            pa.Table.from_batches([native]) if isinstance(native, pa.RecordBatch) else native
        )
        self.names, self.n_rows = self._frame.columns, len(self._frame)

    @cached_property
    def _frame(self) -> Any:
        try:
            return nw.from_native(self.native, eager_only=True)
        except nw.exceptions.DuplicateError as error:
            raise InputError(f"The table has several columns of one name. {error}") from None
        except TypeError:
            raise InputError(
                f"A {type(self.native).__name__} cannot be read. Pass a pandas, polars, Arrow or "
                "Dask table, or an array; collect a lazy frame first."
            ) from None

    @cached_property
    def _own_names(self) -> list[str]:
        return self._frame.columns

    def _series(self, name: Name) -> Any:
        return self._frame.get_column(self._own_names[self._positions[name]])

    def _read(self, position: int, rows: Rows) -> Values:
        series = self._frame.get_column(self._own_names[position])
        return from_arrow((series if rows is ALL else series[rows]).to_arrow())

    def _empty(self, name: Name) -> Any:
        return self._series(name).head(1).to_arrow()

    def order(self, name: Name) -> list[Any] | None:
        array = self._empty(name)
        return array.dictionary.to_pylist() if getattr(array.type, "ordered", False) else None

    def select(self, names: Sequence[Name], rows: Rows = ALL) -> Any:
        own = [self._own_names[self._positions[name]] for name in names]
        return self._frame[:, own][rows].to_native()

    def stack(self, natives: Sequence[Any]) -> Any:
        return nw.concat([nw.from_native(native) for native in natives]).to_native()

    def signature(self) -> object:
        return type(self.native), self.native.schema, tuple(self.names)

    def build(self, columns: Mapping[Name, Values], free: Mapping[Name, list[Any]]) -> Any:
        arrays, casts = {}, {}
        for name, values in columns.items():
            array = pa.array(as_series(values), from_pandas=True)
            if name in self._positions:
                like, series = self._empty(name), self._series(name)
                array = _cast(array, like, free.get(name))
                name = series.name
                casts[name] = series.dtype
            arrays[str(name)] = array
        built = nw.from_arrow(pa.table(arrays), backend=self._frame.implementation)
        for name, dtype in casts.items():
            if dtype == nw.Enum:  # Arrow has no such type, so it came over as a categorical
                column = built.get_column(name).cast(nw.String)
                if set(column.drop_nulls().unique().to_list()) <= set(dtype.categories):
                    built = built.with_columns(column.cast(dtype))
        return built.to_native()

    def _rows(self, built: Any, rows: Codes) -> Any:
        return nw.from_native(built)[rows].to_native()

    def gather(self, built: Any, rows: Codes, keep: Mapping[Name, int]) -> Any:
        output = self._rows(built, rows)
        if not keep:
            return output
        frame, kept = nw.from_native(output), [self._series(name) for name in keep]
        order = frame.columns
        for series, place in zip(kept, keep.values(), strict=True):
            order.insert(place, series.name)
        return frame.with_columns(*kept)[:, order].to_native()


class PolarsTable(ArrowTable):
    """Wrapping a polars frame takes longer than repairing one row, so that path goes direct."""

    def __init__(self, native: Any) -> None:
        self.native, self.names, self.n_rows = native, native.columns, native.height

    def _read(self, position: int, rows: Rows) -> Values:
        if self.n_rows == 1 and rows is ALL:
            value = self.native.item(0, position)
            if type(value) in (float, int, str):
                return as_coded([value]) if type(value) is str else np.array([value])
        series = self.native.to_series(position)
        return from_arrow((series if rows is ALL else series[rows]).to_arrow())

    def signature(self) -> object:
        return PolarsTable, self.native.dtypes, self.names

    def _rows(self, built: Any, rows: Codes) -> Any:
        return built.slice(int(rows[0]), 1) if len(rows) == 1 else built[rows]


def _cast(array: Any, like: Any, categories: list[Any] | None) -> Any:
    kind = like.type
    with suppress(pa.ArrowException):
        if not pa.types.is_dictionary(kind):
            cast = array.cast(kind)
            lossy = pa.types.is_boolean(kind) and not cast.cast(array.type).equals(array)
            return array if lossy else cast
        values = array.cast(kind.value_type)
        known = (
            like.dictionary if categories is None else pa.array(categories).cast(kind.value_type)
        )
        dictionary = pa.concat_arrays([known, values.drop_null()]).unique()
        codes = pc.index_in(values, dictionary).cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(codes, dictionary, ordered=kind.ordered)
    return array
