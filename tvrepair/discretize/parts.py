"""Parts: functions from a row to a small integer. A cell is a combination of parts that occurs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from tvrepair.blocks import ranked
from tvrepair.learn.binning import count_below, midpoints
from tvrepair.learn.conditions import Columns, listed, ranged
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.rare import FEWEST_ROWS
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

Combinations = dict[int, Codes]  # the sorted keys that occur after so many parts

_LARGEST_TABLE = 1 << 21
_LARGEST_KEY = 1 << 62


class Part(Protocol):
    @property
    def size(self) -> int:
        """One more than the largest code."""

    def codes(self, data: Encoded) -> Codes: ...

    def describe(self, code: int, columns: Columns) -> list[str]:
        """The conditions that a row with this code meets."""


@dataclass(frozen=True, eq=False)
class Bins:
    """Ranges of an ordered column, then a code for missing and a code for none of these.

    A value between two ranges joins the nearer one, unless the bins are `strict`.
    """

    name: Name
    low: Floats
    high: Floats
    strict: bool = False

    @classmethod
    def of(cls, name: Name, values: Floats, *keys: Floats | Codes, strict: bool = False) -> Bins:
        """Runs of the sorted `values`. A run ends wherever any of the `keys` changes."""
        first, last = np.ones((2, len(values)), bool)
        first[1:] = last[:-1] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
        return cls(name, values[first], values[last], strict)

    @property
    def size(self) -> int:
        return len(self.low) + 2

    @cached_property
    def edges(self) -> Floats:
        return midpoints(self.high[:-1], self.low[1:])

    def codes(self, data: Encoded) -> Codes:
        return data.mapped(self.name, self._codes)

    def _codes(self, values: Floats) -> Codes:
        ranges = len(self.low)
        codes = count_below(self.edges, values)
        if not ranges:
            codes[:] = 1
        elif self.strict:
            outside = (values < self.low.take(codes)) | (values > self.high.take(codes))
            codes[outside] = ranges + 1
        codes[np.isnan(values)] = ranges
        return codes

    def describe(self, code: int, columns: Columns) -> list[str]:
        if code >= len(self.low):
            return [f"{self.name} is missing"]
        return [ranged(columns[self.name], self.low[code], self.high[code])]


def open_ended(sample: Sample, name: Name, numbers: Codes) -> Bins:
    """The bins that `numbers` give to a column's values, without an end that few rows reach."""
    bins, holders = Bins.of(name, sample.values(name), numbers), sample.holders(name)
    for ends, at, beyond in ((bins.low, 0, -np.inf), (bins.high, -1, np.inf)):
        if len(holders) > 1 and holders[at] < FEWEST_ROWS:
            ends[at] = beyond
    return bins


@dataclass(frozen=True, eq=False)
class Pools:
    """Categories, alone or pooled. The last entry of `pools` is for values never seen."""

    name: Name
    pools: Codes

    @cached_property
    def size(self) -> int:
        return int(self.pools.max()) + 1

    def codes(self, data: Encoded) -> Codes:
        return self.pools.take(data[self.name], mode="clip")

    def describe(self, code: int, columns: Columns) -> list[str]:
        members = np.flatnonzero(self.pools[:-1] == code).tolist()
        if not members:
            return [f"{self.name} is a rare value"]
        return [listed(self.name, [columns[self.name].show(member) for member in members])]


def joint_codes(columns: Iterable[Floats | Codes], size: int) -> Codes:
    """A number for each of `size` rows, equal for rows that agree in all the columns."""
    codes = [ranked(values)[1] for values in columns]
    return number_combinations(codes, [size] * len(codes))[1] if codes else np.zeros(size, np.intp)


def number_combinations(codes: Sequence[Codes], sizes: Sequence[int]) -> tuple[Combinations, Codes]:
    """The combinations of codes in some rows, and the number of each row's.

    Codes join into one mixed-radix key. Before the key would overflow, and at the end, it is
    replaced by its position among the keys that occur. So memory follows their count.
    """
    key, radix, keys = np.zeros(len(codes[0]), np.int64), 1, {}
    for count, (more, size) in enumerate(zip(codes, sizes, strict=True), 1):
        key, radix = key * size + more, radix * size
        if count == len(sizes) or radix * sizes[count] > _LARGEST_KEY:
            keys[count], key = ranked(key)
            radix = len(keys[count]) + 1
    return keys, key


def find_combinations(keys: Combinations, codes: Iterable[Codes], sizes: Sequence[int]) -> Codes:
    """The number of each row's combination, or one past the last for one that did not occur."""
    radix = math.prod(sizes)
    codes = iter(codes)
    key = next(codes)
    by_table = radix <= min(16 * len(key), _LARGEST_TABLE)
    key = key.astype(np.min_scalar_type(radix) if by_table else np.int64)
    for count in range(1, len(sizes) + 1):
        if count > 1:
            key *= sizes[count - 1]
            np.add(key, next(codes), out=key, casting="unsafe")
        if count not in keys:
            continue
        known = keys[count]
        if by_table:
            table = np.full(radix, len(known), np.min_scalar_type(len(known)))
            table[known] = np.arange(len(known))
            key = table.take(key)
        else:
            position = known.searchsorted(key)
            key = np.where(known.take(position, mode="clip") == key, position, len(known))
    return key


def split_combinations(keys: Combinations, numbers: Codes, sizes: Sequence[int]) -> list[Codes]:
    """The codes that make up each combination."""
    codes, key = [], numbers
    for count in range(len(sizes), 0, -1):
        key, code = np.divmod(keys[count][key] if count in keys else key, sizes[count - 1])
        codes.append(code)
    return codes[::-1]
