"""Row ids as integers that depend on neither the container nor the numeric type."""

import re
from decimal import Decimal
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from tvrepair.errors import InputError, rows, warn
from tvrepair.table.values import Values, as_coded

Ids = NDArray[np.uint64]

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")


def as_ids(values: Values) -> Ids:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        ids = values.astype(np.uint64)
    else:
        coded = as_coded(values)
        if missing := coded.map(lambda value: value is None, bool).sum():
            raise InputError(f"`row_ids` is missing in {rows(missing)}. Give every row an id.")
        ids = coded.map(_number, np.uint64)
    if len(ids) >= 1000 and len(np.unique(ids[:: len(ids) // 1000])) < 50:
        warn(
            "`row_ids` has only a few different values. Rows with one id draw alike, so the "
            "groups will not end up within `rho`. Give each person an id of their own."
        )
    return ids


def _number(value: object) -> int:
    if isinstance(value, str) and _WHOLE.fullmatch(value):
        value = int(value)  # one file's ids may be read as numbers, and the next one's as text
    if isinstance(value, int) or (isinstance(value, float | Decimal) and float(value).is_integer()):
        return int(value) % 2**64
    return int.from_bytes(blake2b(str(value).encode(), digest_size=8).digest())
