"""Parts: functions from a row to a small integer. A cell is a combination of parts that occurs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from tvrepair.blocks import ranked
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Column, Encoded
from tvrepair.table.values import Codes, Floats

Columns = Mapping[Name, Column]

Keys = dict[int, Codes]  # the sorted keys that occur after so many parts

_LARGEST_TABLE = 1 << 21
_LARGEST_KEY = 1 << 62


class Part(Protocol):
    @property
    def size(self) -> int:
        """One more than the largest code."""

    def codes(self, data: Encoded) -> Codes: ...

    def describe(self, code: int, columns: Columns) -> list[str]:
        """The conditions that a row with this code meets."""


def midpoints(below: Floats, above: Floats) -> Floats:
    """For each pair, an edge with `below <= edge < above`, even beside an infinity."""
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    return np.where((below <= middle) & (middle < above), middle, below)


def count_below(edges: Floats, values: Floats) -> Codes:
    """How many of the sorted edges lie below each value."""
    if len(edges) > 200 or len(values) < 100 * len(edges):
        return edges.searchsorted(values)
    # Comparisons run in SIMD; a binary search mispredicts a branch at every step.
    counts = np.zeros(len(values), np.uint8)
    for edge in edges.tolist():
        counts += (values > edge).view(np.uint8)
    return counts


def cut(mass: Floats, bins: int) -> Codes:
    """A rising bin number for each sorted value, for at most `bins` bins of near equal mass.

    A value that fills a bin gets one to itself, and the other values share the rest.
    """
    if len(mass) <= bins:
        return np.arange(len(mass))
    heavy, light = np.empty(0, np.intp), mass.astype(np.float64)
    while True:
        level = light.sum() / (bins - len(heavy))
        (more,) = (light >= level).nonzero()
        if not len(more) or len(heavy) + len(more) >= bins:
            break
        heavy, light[more] = np.append(heavy, more), 0
    middles = (light.cumsum() - light / 2) / (level or 1)
    starts = np.unique(
        np.concatenate([middles.searchsorted(np.arange(bins + 1)), heavy, heavy + 1])
    )
    starts = starts[starts < len(mass)]
    while len(starts) > bins:  # a heavy value can split a bin of light ones in two
        sizes = np.add.reduceat(mass, starts)
        starts = np.delete(starts, np.argmin(sizes[1:] + sizes[:-1]) + 1)
    return np.repeat(np.arange(len(starts)), np.append(starts[1:], len(mass)) - starts)


def bin_starts(numbers: Codes) -> Codes:
    """Where each bin starts among rising bin numbers, and then where the last one ends."""
    return numbers.searchsorted(np.arange(numbers[-1] + 2 if len(numbers) else 1))


def listed(name: Name, values: Sequence[str], inside: bool = True, most: int = 8) -> str:
    """A condition that a column holds one of some values or, unless `inside`, none of them."""
    negation = "" if inside else "not "
    if values == ["missing"]:
        return f"{name} is {negation}missing"
    if len(values) == 1:
        return f"{name} {'=' if inside else '!='} {values[0]}"
    if len(values) > most + 1:
        values = [*values[:most], f"and {len(values) - most} more"]
    return f"{name} {negation}in {{{', '.join(values)}}}"


def ranged(column: Column, low: float, high: float) -> str:
    """A condition that a column lies from `low` to `high`, either of which may be infinite."""
    if low == high:
        return f"{column.name} = {column.show(low)}"
    if low == -np.inf:
        return (
            f"{column.name} is present"
            if high == np.inf
            else f"{column.name} <= {column.show(high)}"
        )
    if high == np.inf:
        return f"{column.name} >= {column.show(low)}"
    return f"{column.show(low)} <= {column.name} <= {column.show(high)}"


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


def number_combinations(codes: Sequence[Codes], sizes: Sequence[int]) -> tuple[Keys, Codes]:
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


def find_combinations(keys: Keys, codes: Iterable[Codes], sizes: Sequence[int]) -> Codes:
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


def split_combinations(keys: Keys, numbers: Codes, sizes: Sequence[int]) -> list[Codes]:
    """The codes that make up each combination."""
    codes, key = [], numbers
    for count in range(len(sizes), 0, -1):
        key, code = np.divmod(keys[count][key] if count in keys else key, sizes[count - 1])
        codes.append(code)
    return codes[::-1]
