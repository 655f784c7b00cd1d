"""Arrow arrays, through which Arrow's tables, files and polars are read and built."""

from contextlib import suppress
from typing import TypeVar
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvrepair.table.forms import Form
from tvrepair.table.values import Coded, Rows, Values, as_coded, as_series, plain

Rowed = TypeVar("Rowed", pa.Table, pa.ChunkedArray)

_TAKEABLE = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def workable_type(kind: pa.DataType) -> pa.DataType:
    """A type that holds the same values, and in which Arrow can pick rows and join pieces."""
    if pa.types.is_dictionary(kind):
        values = _TAKEABLE.get(kind.value_type, kind.value_type)
        return pa.dictionary(pa.int32(), values, kind.ordered)
    return _TAKEABLE.get(kind, kind)


def workable(table: pa.Table) -> pa.Table:
    """The table in workable types, with one dictionary for all the pieces of a column."""
    for at, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        in_pieces = pa.types.is_dictionary(field.type) and column.num_chunks > 1
        if in_pieces or field.type in _TAKEABLE:
            kind = workable_type(field.type)
            column = column.cast(kind)
            if (
                in_pieces
                and Form.of_field(field)
                and sum(len(c.dictionary) for c in column.chunks) > len(column)
            ):
                # A sample of a file's rows, whose unused entries would pile up.
                column = whole(column.cast(kind.value_type)).dictionary_encode()
            elif in_pieces:
                column = pa.chunked_array(map(_nulls_in_indices, column.chunks))
                column = column.unify_dictionaries()
            table = table.set_column(at, field.with_type(kind), column)
    return table


def _nulls_in_indices(array: pa.DictionaryArray) -> pa.DictionaryArray:
    """Arrow cannot join dictionaries that hold a null among their values."""
    if not array.dictionary.null_count:
        return array
    coded = array.dictionary.dictionary_encode()
    indices = coded.indices.take(array.indices)
    return pa.DictionaryArray.from_arrays(indices, coded.dictionary, ordered=array.type.ordered)


def restored(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with each workable column back in its type in `schema`, if it fits."""
    for at, field in enumerate(table.schema):
        kind = schema.field(field.name).type if field.name in schema.names else field.type
        if kind != field.type and workable_type(kind) == field.type:
            with suppress(pa.ArrowException):
                table = table.set_column(at, field.with_type(kind), table.column(at).cast(kind))
    return table


def without_unused_entries(table: pa.Table) -> pa.Table:
    """The table with its long dictionaries cut down to the entries that its rows hold."""
    for at, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        if pa.types.is_dictionary(field.type) and len((coded := whole(column)).dictionary) > 256:
            used = coded.indices.drop_null().unique()
            indices = pc.index_in(coded.indices, used).cast(field.type.index_type)
            entries = coded.dictionary.take(used)
            cut = pa.DictionaryArray.from_arrays(indices, entries, ordered=field.type.ordered)
            table = table.set_column(at, field, cut)
    return table


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The array in one piece."""
    if isinstance(array, pa.Array):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def rows_of(data: Rowed, rows: Rows) -> Rowed:
    """Some rows of a table or a column."""
    return data[rows] if isinstance(rows, slice) else data.take(rows)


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
    if isinstance(kind, pa.BaseExtensionType):
        return as_coded(np.fromiter(array.to_pylist(), object, len(array)))
    if not pa.types.is_dictionary(kind):
        array = array.dictionary_encode()
    elif len(array) < len(array.dictionary):
        return Coded(np.arange(len(array)), [*map(plain, array.to_pylist()), None])
    codes = array.indices
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(-1)
    return Coded(codes.to_numpy(), [*map(plain, array.dictionary.to_pylist()), None])


def quick_decimals(array: pa.Array) -> pa.Array:
    """Decimals as floats, which are far quicker to work on, if no digit is lost."""
    floats = array.cast(pa.string()).cast(pa.float64())  # a direct cast is not rounded correctly
    with suppress(pa.ArrowException):
        if array.type.precision <= 15 or floats.cast(pa.string()).cast(array.type).equals(array):
            return array if pc.greater(pc.abs(floats), 1e15).true_count else floats
    return array


def spelled(values: Coded) -> pa.DictionaryArray:
    """The rows as text, with only those levels that they hold."""
    values = values.compact()
    levels = [None if level is None else str(level) for level in values.levels]
    return pa.DictionaryArray.from_arrays(values.codes, pa.array(levels, pa.string()))


def to_arrow(values: Values) -> pa.Array:
    """The values as an Arrow array."""
    if isinstance(values, Coded) and any(isinstance(level, UUID) for level in values.levels):
        stored = values.map(lambda level: getattr(level, "bytes", None), object)
        return pa.array(stored, pa.binary(16)).cast(pa.uuid())
    try:
        return pa.array(as_series(values), from_pandas=True)
    except (OverflowError, pa.ArrowException):  # they are huge, or of several types
        return spelled(as_coded(values)).dictionary_decode()


def cast(array: pa.Array, like: pa.Array, categories: list[object] | None) -> pa.Array:
    """The array in the type of `like`, if that can hold it. A dictionary starts with that of
    `like`, or else with the `categories` given."""
    kind = like.type
    if array.null_count == len(array) and not pa.types.is_dictionary(kind):
        return pa.nulls(len(array), kind)
    if pa.types.is_decimal(kind) and not pa.types.is_decimal(array.type):
        text = array.cast(pa.string())  # a direct cast would make 0.1 into 0.100000000000000006
        with suppress(pa.ArrowException):
            return text.cast(kind)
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
