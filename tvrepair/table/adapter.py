"""Read columns from any container, and write rows back into the same kind.

Only the adapters know a container. pandas and arrays have their own, and every other dataframe goes
through narwhals and Arrow.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.errors import InputError
from tvrepair.table.values import ALL, Codes, Rows, Values

Name = Any


class Table(ABC):
    """A user's table. `names` are its column names, or positions for an array."""

    native: Any
    names: list[Name]
    n_rows: int
    named = True

    def read(self, name: Name, rows: Rows = ALL) -> Values:
        """Some rows of one column."""
        try:
            return self._read(self._positions[name], rows)
        except (TypeError, NotImplementedError) as error:
            raise InputError(
                f"Column {name!r} holds values that cannot be compared ({error}). Each argument "
                "must be a string, a number, a boolean or a date; convert the column or drop it."
            ) from None

    @cached_property
    def _positions(self) -> dict[Name, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def renamed(self, names: list[Name]) -> Table:
        """The same table, with its columns known by other names, position by position."""
        table = type(self)(self.native)  # type: ignore[call-arg]
        table.names = names
        return table

    def subset(self, names: list[Name], rows: Rows = ALL) -> Table:
        """Some columns and rows, under the same names."""
        return type(self)(self.select(names, rows)).renamed(names)  # type: ignore[call-arg]

    def distinct_rows(self, names: Sequence[Name]) -> Codes:
        """The first row of each combination of values in these columns."""
        columns = (self.read(name) for name in names)
        keys = pd.DataFrame(dict(enumerate(getattr(values, "codes", values) for values in columns)))
        return np.flatnonzero(~keys.duplicated().to_numpy())

    def order(self, name: Name) -> list[Any] | None:
        """The categories of an ordered categorical, from least to greatest."""
        return None

    def is_categorical(self, name: Name) -> bool:
        return False

    @abstractmethod
    def _read(self, position: int, rows: Rows) -> Values: ...

    @abstractmethod
    def select(self, names: Sequence[Name], rows: Rows = ALL) -> Any:
        """Some columns and rows, in the user's container."""

    @abstractmethod
    def stack(self, natives: Sequence[Any]) -> Any:
        """Tables of this kind, one below another."""

    @abstractmethod
    def signature(self) -> object:
        """Equal for two tables if `build` would give the same result for both."""

    @abstractmethod
    def build(self, columns: Mapping[Name, Values], free: Mapping[Name, list[Any]]) -> Any:
        """A new table of this kind. A column takes the type that it has here, if that can hold it.

        A categorical in `free` gets the categories listed there, and owes nothing to this table's.
        """

    def prepared(self, built: Any) -> Any:
        """A built table in the form from which `gather` reads fastest."""
        return built

    @abstractmethod
    def gather(self, built: Any, rows: Codes, keep: Mapping[Name, int]) -> Any:
        """`rows` of a prepared table under our index, with our `keep` columns at their
        positions."""
