"""Write new tables in the container, types and index of a user's table."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from tvrepair.blocks import take
from tvrepair.table import arrow, polars
from tvrepair.table.adapter import Name, Native, Table, as_stored, is_object
from tvrepair.table.forms import Form
from tvrepair.table.values import Rows, Values, as_series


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


def signature(like: Table) -> object:
    """Equal for two tables if `build` would give the same result for both."""
    if not like.named:
        is_mixed = like.native.dtype == object
        return like.native.dtype, is_mixed and list(map(like.holds_text, like.names))
    if isinstance(like.native, pa.Table):  # equal schemas may differ in their fields' forms
        return pa.Table, like.native.schema.serialize(), like.names
    if not like.is_pandas:
        return type(like.native), like.native.dtypes, like.names, like.labels
    # Categoricals compare equal whatever the order of their categories, so they count by
    # identity. The list of dtypes keeps their ids from being reused.
    dtypes, labels = like.native.dtypes.tolist(), like.native.columns
    ids = [id(dtype) for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)]
    objects = [name for name, dtype in zip(like.names, dtypes, strict=True) if is_object(dtype)]
    return (
        ids,
        dtypes,
        list(map(like.holds_text, objects)),
        like.names,
        like.labels,
        labels.name,
    )


def build(like: Table, columns: Mapping[Name, Values], free: Mapping[Name, list[object]]) -> Native:
    """A new table of the kind of `like`. A column takes its type there, if that can hold it.

    A categorical in `free` gets the categories listed there, and owes nothing to that table's.
    """
    if not like.named:
        return _as_matrix(columns, like.native.dtype)
    if not like.is_pandas:
        pairs = [_field(like, name, values, free.get(name)) for name, values in columns.items()]
        schema = pa.schema(field for field, _ in pairs)
        table = pa.table([array for _, array in pairs], schema)
        is_arrow = isinstance(like.native, pa.Table)
        return table if is_arrow else polars.from_arrow(table, like.native)
    built = {}
    for name, values in columns.items():
        if name not in like.positions:
            is_plain = isinstance(values, np.ndarray) and values.dtype.kind in "iufb"
            built[str(name) if isinstance(name, tuple) else name] = (
                values if is_plain else as_series(values)
            )
            continue
        dtype = like.array(name).dtype
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            # A cast by pandas would not keep the order of the entries.
            stored = as_stored(like.array(name, slice(1)))
            array = arrow.cast(arrow.to_arrow(values), stored, free.get(name))
            built[like.label(name)] = pd.arrays.ArrowExtensionArray(array)
        else:
            built[like.label(name)] = _cast(values, dtype, free.get(name))
    table = pd.DataFrame(built)
    table.columns.name = like.native.columns.name
    return table


def _field(
    like: Table, name: Name, values: Values, categories: list[object] | None
) -> tuple[pa.Field, pa.Array]:
    array = arrow.to_arrow(values)
    if name not in like.positions:
        return pa.field(str(name), array.type), array
    if not (form := like.form(name)):
        array = arrow.cast(array, like.array(name, slice(1)), categories)
        return pa.field(like.label(name), array.type), array
    if not (arrow.is_text(array.type) or array.type == pa.null()):
        return pa.field(like.label(name), array.type), array
    # Rows that are taken from such columns share their indices, and so are quick to write.
    indices = np.arange(len(array), dtype=np.int32)
    array = pa.DictionaryArray.from_arrays(indices, array.cast(pa.string()))
    spelling = form if categories is None and form.suits(array) else Form()
    return spelling.on_field(pa.field(like.label(name), array.type)), array


def prepared(like: Table, built: Native) -> Native:
    """A table of the kind of `like`, in the form from which `gather` reads fastest."""
    if not like.is_pandas:
        return arrow.workable(built) if isinstance(built, pa.Table) else built
    dtypes = set(built.dtypes)
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind != "O":
        # One block of numbers reaches scikit-learn without a copy.
        return built.columns, np.ascontiguousarray(built.to_numpy().T)
    return built


def gather(like: Table, built: Native, rows: Rows, keep: Mapping[Name, int]) -> Native:
    """`rows` of a prepared table with the index of `like`, and its `keep` columns in place. For
    `ALL` its rows the table need not be prepared, and the output may share its memory."""
    if not like.named:
        output = built.astype(np.result_type(built, like.native)) if keep else built
        output = output[rows] if isinstance(rows, slice) else take(output, rows)
        for name, place in keep.items():
            output = np.insert(output, place, like.array(name), axis=1)
        return output
    if isinstance(built, pa.Table):
        output = arrow.rows_of(built, rows)
        for name, place in keep.items():
            at = like.positions[name]
            output = output.add_column(place, like.native.field(at), like.native.column(at))
        return arrow.restored(output, like.native.schema)
    if not like.is_pandas:
        output = built[rows]
        for name, place in keep.items():
            output = output.insert_column(place, like.native.get_column(like.label(name)))
        return output
    if isinstance(rows, slice):
        output = built[rows]
    elif isinstance(built, pd.DataFrame):
        output = built.take(rows)
    else:
        labels, matrix = built
        output = pd.DataFrame(take(matrix, rows, axis=1).T, columns=labels.view(), copy=False)
    output.index = like.native.index.view()
    for name, place in keep.items():
        output.insert(place, like.label(name), like.native[like.label(name)])
    return output
