"""The adapter for two-dimensional arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.blocks import take
from tvrepair.table.adapter import Name, Table
from tvrepair.table.pandas import from_pandas, holds
from tvrepair.table.values import ALL, Codes, Rows, Values, as_series


class ArrayTable(Table):
    named = False

    def __init__(self, native: np.ndarray) -> None:
        self.native, self.names, self.n_rows = native, list(range(native.shape[1])), len(native)

    def _read(self, position: int, rows: Rows) -> Values:
        return from_pandas(self.native[rows, position])

    def select(self, names: Sequence[Name], rows: Rows = ALL) -> Any:
        return self.native[rows][:, [self._positions[name] for name in names]]

    def stack(self, natives: Sequence[Any]) -> Any:
        return np.concatenate(natives)

    def signature(self) -> object:
        return self.native.dtype

    def build(self, columns: Mapping[Name, Values], free: Mapping[Name, list[Any]]) -> Any:
        frame = pd.DataFrame({name: as_series(values) for name, values in columns.items()})
        built, dtype = frame.to_numpy(), self.native.dtype
        with suppress(TypeError, ValueError), np.errstate(invalid="ignore"):
            cast = built.astype(dtype.kind if dtype.kind in "US" else dtype)
            built = cast if holds(built, cast) else built
        return np.ascontiguousarray(built)

    def gather(self, built: Any, rows: Codes, keep: Mapping[Name, int]) -> Any:
        if keep:
            built = built.astype(np.result_type(built, self.native))
        output = take(built, rows)
        for name, place in keep.items():
            output = np.insert(output, place, self.native[:, self._positions[name]], axis=1)
        return output
