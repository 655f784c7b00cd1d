"""The adapter for polars, Arrow and every other eager dataframe that narwhals knows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvrepair.discretize.table import Name, Table
from tvrepair.discretize.values import ALL, Coded, Codes, Rows, Values, as_series, plain
from tvrepair.errors import InputError


def from_arrow(array: Any) -> Values:
    """An Arrow array's values."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if pa.types.is_boolean(kind) and array.null_count:
        array = array.cast(pa.int8())
    if pa.types.is_primitive(kind) and not (pa.types.is_time(kind) or pa.types.is_null(kind)):
        return array.to_numpy(zero_copy_only=False)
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
        if isinstance(native, pa.RecordBatch):
            native = pa.Table.from_batches([native])
        try:
            self._frame = nw.from_native(native, eager_only=True)
        except nw.exceptions.DuplicateError as error:
            raise InputError(f"The table has several columns of one name. {error}") from None
        except TypeError:
            raise InputError(
                f"A {type(native).__name__} cannot be read. Pass a pandas, polars, Arrow or Dask "
                "table, or an array; collect a lazy frame first."
            ) from None
        self.native, self.names, self.n_rows = native, self._frame.columns, len(self._frame)
        self._own_names = self.names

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

    def build(self, columns: Mapping[Name, Values], free: Sequence[Name] = ()) -> Any:
        arrays, casts = {}, {}
        for name, values in columns.items():
            array = pa.array(as_series(values), from_pandas=True)
            if name in self._positions:
                like, series = self._empty(name), self._series(name)
                array = _cast(array, like, fresh=name in free)
                name = series.name
                casts[name] = series.dtype
            arrays[str(name)] = array
        built = nw.from_arrow(pa.table(arrays), backend=self._frame.implementation)
        for name, dtype in casts.items():
            if dtype == nw.Enum:  # Arrow has no such type, so it came over as a categorical
                column = built.get_column(name).cast(nw.String)
                if set(column.drop_nulls().unique().to_list()) <= set(dtype.categories):
                    built = built.with_columns(column.cast(dtype))
        return built

    def gather(self, built: Any, rows: Codes, keep: Mapping[Name, int]) -> Any:
        output = built[rows]
        if keep:
            order, kept = output.columns, [self._series(name) for name in keep]
            for series, place in zip(kept, keep.values(), strict=True):
                order.insert(place, series.name)
            output = output.with_columns(*kept)[:, order]
        return output.to_native()


def _cast(array: Any, like: Any, fresh: bool) -> Any:
    kind = like.type
    with suppress(pa.ArrowException):
        if not pa.types.is_dictionary(kind):
            cast = array.cast(kind)
            lossy = pa.types.is_boolean(kind) and not cast.cast(array.type).equals(array)
            return array if lossy else cast
        values = array.cast(kind.value_type)
        known = values[:0] if fresh else like.dictionary
        dictionary = pa.concat_arrays([known, values.drop_null()]).unique()
        codes = pc.index_in(values, dictionary).cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(codes, dictionary, ordered=kind.ordered)
    return array
