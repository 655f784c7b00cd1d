"""Hashes of a table's values, the same in any container. Saved models depend on them."""

import zlib

import numpy as np
import pandas as pd

from tvrepair.blocks import take
from tvrepair.hashes import Hashes, chained_hashes
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.values import as_coded, tidied


def value_hashes(data: Encoded, name: Name, as_spelled: bool = False) -> Hashes:
    """A number for each row's value, the same in any container. It needs no list of the categories,
    so it tells apart those that the fit never saw or did not store, and with `as_spelled` even two
    spellings of one."""
    if data.columns[name].kind in ("number", "time", "duration"):
        numbers = np.where(np.isnan(data[name]), np.nan, data[name] + 0.0)  # one NaN and one zero
        return numbers.view(np.uint64)
    if as_spelled:
        coded = as_coded(data.table.raw(name, data.rows))
    else:
        coded = as_coded(data.columns[name].typed(data.table.read(name, data.rows)))
    levels = coded.levels if as_spelled else map(tidied, coded.levels)
    texts = np.array([_as_text(level) for level in levels], object)
    return take(pd.util.hash_array(texts, categorize=False), coded.codes)


def record_hashes(data: Encoded, names: list[Name], as_spelled: bool = False) -> Hashes:
    """A hash of each row's values in these columns."""
    return chained_hashes((value_hashes(data, name, as_spelled) for name in names), data.size)


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else ascii(str(value))


def partition_number(part: pd.DataFrame, names: list[Name]) -> int:
    """A number from 1 up for a partition of a Dask table, from its first rows. Dask renumbers the
    partitions that are asked for, so its own numbers would not do."""
    hashes = pd.util.hash_pandas_object(part.head(64)[names])
    return 1 + zlib.crc32(hashes.to_numpy().tobytes())
