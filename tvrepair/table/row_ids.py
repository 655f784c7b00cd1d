"""Row ids as integers that depend on neither the container nor the numeric type."""

import re
from datetime import date
from decimal import Decimal
from hashlib import blake2b
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from tvrepair.errors import InputError, rows, warn
from tvrepair.table.values import Values, as_coded, meaning

Ids = NDArray[np.uint64]

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")


def as_ids(values: Values) -> Ids:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        return values.astype(np.uint64)
    coded = as_coded(values)
    if missing := coded.map(lambda value: value is None, bool).sum():
        raise InputError(f"`row_ids` is missing in {rows(missing)}. Give every row an id.")
    return coded.map(_number, np.uint64)


def warn_of_few_ids(ids: Ids) -> None:
    if len(ids) >= 1000 and len(np.unique(ids[:: len(ids) // 1000])) < 50:
        warn(
            "`row_ids` has only a few different values. Rows with one id draw alike, so the "
            "groups will not end up within `rho`. Give each person an id of their own."
        )


def _number(value: object) -> int:
    if isinstance(value, str) and _WHOLE.fullmatch(value):
        value = int(value)  # one file's ids may be read as numbers, and the next one's as text
    elif isinstance(value, bytes) and len(value) == 16:
        value = UUID(bytes=value)  # polars has no type for these
    elif isinstance(value, date):
        value = str(meaning(value)).removesuffix(" 00:00:00")  # as a text file spells it
    elif isinstance(value, Decimal) and Decimal(str(meaning(value))) == value:
        value = meaning(value)  # 1.50 is 1.5, but digits that a float would lose still count
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value) % 2**64
    return int.from_bytes(blake2b(str(value).encode(), digest_size=8).digest())
