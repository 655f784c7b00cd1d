"""One column's values, in a form that belongs to no dataframe library.

Numbers, booleans and times are NumPy arrays, with NaN or NaT for missing. All else is `Coded`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Codes = NDArray[Any]  # integers, of the narrowest type that serves
Floats = NDArray[Any]  # float64, but NumPy types a weighted `bincount` as integers
Rows = slice | Codes
ALL = slice(None)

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

    def map(self, convert: Callable[[Any], Any], dtype: Any) -> NDArray[Any]:
        """Each row's `convert(value)`, with one call a level."""
        return np.array([convert(level) for level in self.levels], dtype).take(self.codes)

    def totals(self, weights: Floats | None = None) -> dict[Any, float]:
        """The number or weight of the rows that hold each value that occurs."""
        shifted = np.add(self.codes, 1, dtype=np.intp)
        sums = np.bincount(shifted, weights, minlength=len(self.levels) + 1)
        totals: dict[Any, float] = {}
        for code in np.flatnonzero(sums).tolist():
            level = self.levels[code - 1]
            totals[level] = totals.get(level, 0) + sums[code].item()
        return totals

    def compact(self) -> Coded:
        """The same rows, without the levels that none of them holds."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return Coded(codes, [*(self.levels[code] for code in used.tolist()), None])


Values = NDArray[Any] | Coded


def plain(value: Any) -> Any:
    """A Python scalar, with None for every kind of missing value."""
    if value is pd.NA or value != value:
        return None
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value


def as_coded(values: Any) -> Coded:
    """Any array, or pandas extension array, as codes and levels."""
    if isinstance(values, Coded):
        return values
    if len(values) <= _FEW:
        levels = [plain(value) for value in values]
        hash(tuple(levels))  # lists and dicts are refused at any length
        return Coded(np.arange(len(values)), [*levels, None])
    if isinstance(values, np.ndarray) and values.dtype.kind in "iub":
        low, high = int(values.min()), int(values.max())
        if low >= 0 and high < 127:  # small counts are their own codes
            kind = bool if values.dtype.kind == "b" else int
            return Coded(values.astype(np.int8), [*map(kind, range(high + 1)), None])
    codes, distinct = pd.factorize(values)
    return Coded(codes, [*map(plain, distinct), None])


def in_order(values: Iterable[Any]) -> list[Any]:
    """Sorted with None last, and by their text if they are of mixed types."""
    values = list(values)
    present = [value for value in values if value is not None]
    try:
        present.sort()
    except TypeError:
        present.sort(key=lambda value: (type(value).__name__, str(value)))
    return present + [None] * (len(values) - len(present))


def as_series(values: Values) -> pd.Series:
    """The values in the pandas type that suits them best."""
    if isinstance(values, Coded):
        levels = np.fromiter(values.levels, object, len(values.levels))
        return pd.Series(levels[values.codes], dtype=object)
    # pandas has no type for dates without a time, and holds them as objects.
    return pd.Series(values.astype(object) if values.dtype == "M8[D]" else values)
