"""One column's values, in a form that belongs to no dataframe library.

Numbers, booleans and times are NumPy arrays, with NaN or NaT for missing. All else is `Coded`.
"""

from __future__ import annotations

import datetime as dt
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from pandas.api.extensions import ExtensionArray

from tvrepair.blocks import BLOCK, map_blocks, take

Codes: TypeAlias = np.ndarray  # integers, of the narrowest type that serves
Floats: TypeAlias = np.ndarray  # float64, but NumPy types a weighted `bincount` as integers
Rows = slice | Codes
ALL = slice(None)

FEW_VALUES = 32  # so few different values lose nothing as categories
# Among numbers, dates or booleans these can only mean "missing". Among words they stay words.
MARKERS = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none"),
    *("\\n", "?", ".", "-", "0000-00-00"),
)

_NUMBER = re.compile(r"[-+]?(\d{1,40}\.?\d*|\.\d+)([eE][-+]?\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d.*)?")
_FEW = 16  # below this many values, finding the distinct ones costs more than it saves


@dataclass(frozen=True, eq=False)
class Coded:
    """Row `i` holds `levels[codes[i]]`. The last level is None, so code -1 means missing.

    Levels may repeat or go unused.
    """

    codes: Codes
    levels: list[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> Coded:
        return Coded(self.codes[rows], self.levels)

    def map(self, convert: Callable[[Any], Any], dtype: DTypeLike) -> np.ndarray:
        """Each row's `convert(value)`, with one call a level."""
        return take(np.array([convert(level) for level in self.levels], dtype), self.codes)

    def totals(self, weights: Floats | None = None) -> dict[Any, float]:
        """The number, or the weight, of the rows that hold each value that occurs."""
        codes = range(-1, len(self.levels))
        if len(codes) <= _FEW and self.codes.itemsize == 1 and weights is None:
            counts = [int(np.count_nonzero(self.codes == code)) for code in codes]  # in SIMD
        else:
            counts = np.bincount(np.add(self.codes, 1, dtype=np.intp), weights).tolist()
        totals: dict[Any, float] = {}
        for code, count in zip(codes, counts, strict=False):
            if count:
                totals[self.levels[code]] = totals.get(self.levels[code], 0) + count
        return totals

    def compact(self) -> Coded:
        """The same rows, without the levels that none of them holds."""
        is_used = np.zeros(len(self.levels), bool)
        is_used[self.codes] = True
        codes = take(np.cumsum(is_used) - 1, self.codes)
        return Coded(codes, [*compress(self.levels, is_used), None])


Values = np.ndarray | Coded


def plain(value: Any) -> Any:
    """A Python scalar, with None for every kind of missing value."""
    if value is pd.NA or value != value:
        return None
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value


def tidied(value: Hashable) -> Hashable:
    """Text without spaces around it and with one encoding for each accent, or None if it is blank.
    Other values stay as they are."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip()) or None
    return value


def meaning(value: Hashable) -> Hashable:
    """A key that is equal for one value in any type or plain spelling, such as 2, 2.0 and " 2"."""
    value = tidied(value)
    if isinstance(value, tuple):
        return tuple(map(meaning, value))
    if isinstance(value, str):
        if _NUMBER.fullmatch(value):
            return int(value) if value.lstrip("+-").isdigit() else float(value)
        if not _ISO_DATE.fullmatch(value):
            return {"true": True, "false": False}.get(value.lower(), value)
    elif isinstance(value, Decimal) and value.is_finite():
        return int(value) if value == int(value) else float(value)
    elif not isinstance(value, dt.date):
        return value
    with suppress(ValueError):
        moment = pd.Timestamp(value)
        return moment.tz_convert(None) if moment.tz else moment
    return value


def finder(known: Sequence[Hashable], otherwise: int = -1) -> Callable[[Hashable], int]:
    """A function that gives a value's position in `known`, or else that of the one known value
    with its `meaning`."""
    return partial(_find, {value: at for at, value in enumerate(known)}, {}, otherwise)


def _find(
    exact: dict[Hashable, int], alike: dict[Hashable, int], otherwise: int, value: Hashable
) -> int:
    if value in exact or (value := tidied(value)) in exact:
        return exact[value]
    if not alike:  # most tables never need it
        keys = {meaning(known): at for known, at in exact.items()}
        counts = Counter(map(meaning, exact))
        alike.update({key: at for key, at in keys.items() if counts[key] == 1})
    return alike.get(meaning(value), otherwise)


def as_coded(values: Values | ExtensionArray | Sequence[object]) -> Coded:
    """Any array, or pandas extension array, as codes and levels."""
    if isinstance(values, Coded):
        return values
    if len(values) <= _FEW:
        levels = [plain(value) for value in values]
        hash(tuple(levels))  # lists and dicts are refused at any length
        return Coded(np.arange(len(values)), [*levels, None])
    if isinstance(values, np.ndarray) and (small := _small_counts(values)) is not None:
        kind = values.dtype.type
        return Coded(small, [*(kind(count).item() for count in range(int(small.max()) + 1)), None])

    def of_block(block: slice) -> tuple[Codes, Iterable[object]]:
        codes, distinct = pd.factorize(values[block])
        return codes.astype(_code_type(len(distinct))), distinct

    numbers: dict[Hashable, int] = {}
    parts = []
    for codes, distinct in map_blocks(of_block, len(values), 4 * BLOCK):
        places = [numbers.setdefault(plain(value), len(numbers)) for value in distinct]
        unchanged = places == list(range(len(places)))
        parts.append(
            codes if unchanged else take(np.array([*places, -1], _code_type(len(numbers))), codes)
        )
    return Coded(np.concatenate(parts), [*numbers, None])


def _code_type(count: int) -> np.dtype:
    return np.min_scalar_type(-count - 1)


def _small_counts(values: np.ndarray) -> Codes | None:
    """The values as bytes if all are whole numbers from 0 to 127, which are their own codes."""
    if values.dtype.kind not in "iufb":
        return None
    small = np.empty(len(values), np.int8)

    def fits(block: slice) -> bool:
        with np.errstate(invalid="ignore"):
            small[block] = values[block]
        if values.dtype.kind != "f":
            return bool(np.bitwise_or.reduce(values[block]) >> 7 == 0)
        return bool(small[block].min() >= 0 and (small[block] == values[block]).all())

    return small if fits(slice(_FEW)) and all(map_blocks(fits, len(values))) else None


def as_names(values: Values, known: Container[Hashable] = ()) -> Coded:
    """Groups or labels, with their text `tidied` unless it is `known`. As in a file, a marker
    such as "?" among numbers, dates or booleans is missing."""
    coded = as_coded(values)
    if not any(isinstance(level, str) for level in coded.levels):
        return coded
    levels = [level if level in known else tidied(level) for level in coded.levels]
    markers = {v for v in levels if isinstance(v, str) and v.lower() in MARKERS and v not in known}
    others = [level for level in levels if level is not None and level not in markers]
    if markers and others and not any(isinstance(meaning(level), str) for level in others):
        levels = [None if level in markers else level for level in levels]
    return Coded(coded.codes, levels)


def from_pandas(array: np.ndarray | ExtensionArray) -> Values:
    """The values of an array of NumPy or pandas."""
    dtype = array.dtype
    if isinstance(array, pd.Categorical):
        if len(array.categories) > max(len(array), 100):  # a few rows need not list them all
            return as_coded(np.fromiter(array, object, len(array)))
        return Coded(array.codes, [*array.categories.tolist(), None])
    if dtype.kind == "c":
        raise TypeError("Complex data not supported")
    if isinstance(array, np.ndarray):
        return array if dtype.kind in "iufbmM" else as_coded(array.astype(object, copy=False))
    if dtype.kind in "mM":
        return np.asarray(array.tz_convert(None) if getattr(dtype, "tz", None) else array)
    if dtype.kind not in "iufb":
        return as_coded(array)
    if isinstance(dtype, pd.SparseDtype):
        return np.asarray(array)
    if not array.isna().any():
        return array.to_numpy(dtype.type)
    floats = array.to_numpy(np.float64, na_value=np.nan)
    return as_coded(array) if dtype.kind in "iu" and (abs(floats) >= 2**53).any() else floats


def in_order(values: Iterable[Any]) -> list[Any]:
    """Sorted with None last. "2" comes before "10", and mixed types go by their text."""
    values = list(values)
    present = [value for value in values if value is not None]
    try:
        present.sort()
    except TypeError:
        present.sort(key=lambda value: (type(value).__name__, str(value)))
    if all(isinstance(value, str) and _NUMBER.fullmatch(value) for value in present):
        present.sort(key=float)
    return present + [None] * (len(values) - len(present))


def as_series(values: Values) -> pd.Series:
    """The values in the pandas type that suits them best."""
    if isinstance(values, Coded):
        levels = np.fromiter(values.levels, object, len(values.levels))
        return pd.Series(levels[values.codes], dtype=object)
    # pandas has no type for dates without a time, and holds them as objects.
    return pd.Series(values.astype(object) if values.dtype == "M8[D]" else values)
