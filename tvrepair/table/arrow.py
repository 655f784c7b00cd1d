"""Arrow arrays, through which polars and every other dataframe but pandas is read and built."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvrepair.table.values import Coded, Values, plain


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The array in one piece."""
    if isinstance(array, pa.Array):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def from_arrow(array: pa.Array) -> Values:
    """An Arrow array's values."""
    kind = array.type
    if pa.types.is_boolean(kind) and array.null_count:
        array = array.cast(pa.int8())
    if pa.types.is_null(kind):
        return np.full(len(array), np.nan)
    if pa.types.is_primitive(kind) and not pa.types.is_time(kind):
        values = array.to_numpy(zero_copy_only=False)
        if not (pa.types.is_integer(kind) and array.null_count and (abs(values) >= 2**53).any()):
            return values
    if not pa.types.is_dictionary(kind):
        array = array.dictionary_encode()
    elif len(array) < len(array.dictionary):
        return Coded(np.arange(len(array)), [*map(plain, array.to_pylist()), None])
    codes = array.indices
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(-1)
    return Coded(codes.to_numpy(), [*map(plain, array.dictionary.to_pylist()), None])


def cast(array: pa.Array, like: pa.Array, categories: list[object] | None) -> pa.Array:
    """The array in the type of `like`, if that can hold it. A dictionary starts with that of
    `like`, or else with the `categories` given."""
    kind = like.type
    with suppress(pa.ArrowException):
        if not pa.types.is_dictionary(kind):
            cast = array.cast(kind)
            lossy = pa.types.is_boolean(kind) and not cast.cast(array.type).equals(array)
            return array if lossy else cast
        values = array.cast(kind.value_type)
        known = like.dictionary if categories is None else pa.array(categories)
        dictionary = pa.concat_arrays([known.cast(kind.value_type), values.drop_null()]).unique()
        codes = pc.index_in(values, dictionary).cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(codes, dictionary, ordered=kind.ordered)
    return array


def to_native(arrays: Mapping[str, pa.Array], like: nw.DataFrame) -> object:
    """The arrays as a table of the same library as `like`."""
    built = nw.from_arrow(pa.table(arrays), backend=like.implementation)
    for name, dtype in like.schema.items():
        # Arrow has no such type, so it came over as a categorical.
        if name in arrays and isinstance(dtype, nw.Enum):
            column = built.get_column(name).cast(nw.String)
            if set(column.drop_nulls().unique().to_list()) <= set(dtype.categories):
                built = built.with_columns(column.cast(dtype))
    return built.to_native()
