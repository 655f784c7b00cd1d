"""Parcels as Dask carries them: bytes, which it sizes and sends without a look at each column.

Records of pandas travel as Arrow tables with their text as codes, which are far smaller and quicker
to cut up and join. Those whose types Arrow might alter stay in pandas. In each function, `like` has
the types that Dask expects of the records, which a partition need not have.
"""

import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from tvrepair.fitted.swap.exchange import Parcel, Post
from tvrepair.table.adapter import Native, Table
from tvrepair.table.arrow import is_text

Sealed = list[tuple[int, bytes]]


def packed(records: pd.DataFrame, like: pd.DataFrame) -> Native:
    """The records in the container in which they travel."""
    if list(records.dtypes) == list(like.dtypes) and all(map(_is_plain, like.dtypes)):
        with suppress(pa.ArrowException, TypeError):  # sparse columns, or floats of 128 bits
            arrays = [pa.array(column, from_pandas=False) for _, column in records.items()]
            coded = [each.dictionary_encode() if is_text(each.type) else each for each in arrays]
            return pa.table(coded, list(map(str, range(len(coded)))))
    return records


def _is_plain(dtype: Native) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype.categories.inferred_type in ("string", "integer")
    if isinstance(dtype, pd.ArrowDtype) and dtype.pyarrow_dtype in (pa.string(), pa.large_string()):
        return True
    return dtype.kind in "iufbmM" or isinstance(dtype, pd.StringDtype)


def sealed(post: Post) -> Sealed:
    return [(place, pickle.dumps(parcel, pickle.HIGHEST_PROTOCOL)) for place, parcel in post]


def opened(post: Sealed, like: pd.DataFrame) -> list[Parcel]:
    """The parcels, all in one kind of container."""
    parcels = [pickle.loads(parcel) for _, parcel in post]
    if all(isinstance(records, pa.Table) for _, records in parcels):
        return parcels
    return [(rows, _unpacked(records, like)) for rows, records in parcels]


def arrived(post: Sealed, like: pd.DataFrame) -> Parcel:
    """The parcels as one, in pandas."""
    rows, parts = zip(*opened(post, like), strict=True)
    return np.concatenate(rows), _unpacked(Table(parts[0]).stack(parts), like)


def _unpacked(records: Native, like: pd.DataFrame) -> pd.DataFrame:
    if isinstance(records, pd.DataFrame):
        return records
    arrays = []
    for column, dtype in zip(records.columns, like.dtypes, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if hasattr(dtype, "__from_arrow__"):
            arrays.append(dtype.__from_arrow__(column))
        else:
            arrays.append(column.to_pandas().astype(dtype))
    return pd.DataFrame(dict(enumerate(arrays)), copy=False).set_axis(like.columns, axis=1)
