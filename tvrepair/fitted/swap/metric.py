"""How far apart two records are, on scales that no heavy tail can dominate."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tvrepair.blocks import map_blocks, map_threads, take
from tvrepair.discretize.parts import count_below
from tvrepair.repair.draws import mix
from tvrepair.repair.swap.points import Points
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.sample import Sample
from tvrepair.table.values import Floats, as_coded

Keys = NDArray[np.uint64]

_CHANGE = 0.5  # the cost of any other value, be it a category or a number
_SPAN = 1.4  # the distance from a column's least value to its greatest
_KNOTS = 33
_CACHED_ROWS = 1 << 15
_TIED = 0.002  # the chance that two rows share a number, from which keeping it is worth a search


@dataclass(frozen=True, eq=False)
class Scale:
    """A column's values as quantiles from 0 to 1, which are linear between the `knots`."""

    knots: Floats
    quantiles: Floats

    @classmethod
    def of(cls, values: Floats, mass: Floats) -> Scale:
        """From sorted values and their weights. A tie counts for the root of its weight, so that a
        column of mostly zeros still tells its small amounts from its large ones."""
        finite = np.isfinite(values)
        if not finite.any():
            return cls(np.zeros(1), np.full(1, 0.5))
        values, mass = values[finite], np.sqrt(mass[finite])
        quantiles = (np.cumsum(mass) - mass / 2) / mass.sum()
        picked = quantiles.searchsorted(np.linspace(0, 1, _KNOTS)).clip(max=len(values) - 1)
        return cls(values[np.unique(picked)], quantiles[np.unique(picked)])

    def __call__(self, values: Floats) -> Floats:
        """`np.interp` without its slow binary search, and with a half for missing values.

        Values past the knots, such as a later year's dates, stay in order and within 1 of the ends.
        """
        inside = values.clip(self.knots[0], self.knots[-1])
        (outside,) = (inside != values).nonzero()
        piece = count_below(self.knots[1:], inside).astype(np.intp)
        with np.errstate(all="ignore"):
            slopes = np.append(np.diff(self.quantiles) / np.diff(self.knots), 0)
            quantiles = inside - self.knots.take(piece, mode="clip")
            quantiles *= slopes.take(piece, mode="clip")
            quantiles += self.quantiles.take(piece, mode="clip")
            quantiles[outside] += np.tanh((values[outside] - inside[outside]) / np.ptp(self.knots))
        quantiles[~np.isfinite(quantiles)] = 0.5
        return quantiles


@dataclass(frozen=True, eq=False)
class Metric:
    """Each column in `scales` costs the square of its change in quantile, and each in `coded` a
    fixed amount for any change. `prices` multiply both, and are 1 where they are not given."""

    scales: dict[Name, Scale]
    coded: list[Name]
    prices: dict[Name, float]

    @classmethod
    def learned(cls, sample: Sample, names: list[Name], prices: Mapping[Name, float]) -> Metric:
        scales, coded = {}, []
        for name in names:
            if sample.columns[name].is_category:
                coded.append(name)
                continue
            values, mass, ranks = sample.distinct(name)
            scales[name] = Scale.of(values, mass)
            counts = np.bincount(ranks)
            if len(counts) > len(values) or counts @ (counts - 1) >= _TIED * len(ranks) ** 2:
                coded.append(name)
        return cls(scales, coded, dict(prices))

    @property
    def unit(self) -> float:
        """What one unit of a point's cost stands for, so that no price can overflow."""
        return max([1.0, *self.prices.values()])

    def points(self, data: Encoded) -> Points:
        def price(name: Name) -> float:
            return self.prices.get(name, 1.0) / self.unit

        def code(name: Name) -> NDArray[np.uint32]:
            return mix(value_keys(data, name)).astype(np.uint32)

        def place(rows: slice) -> None:
            for at, (name, scale) in enumerate(self.scales.items()):
                numbers[rows, at] = scale(columns[at][rows]) * (_SPAN * price(name) ** 0.5)

        columns = map_threads(data.__getitem__, list(self.scales))
        numbers = np.empty((data.size, len(columns)), np.float32)
        map_blocks(place, data.size, _CACHED_ROWS)
        codes = np.array(map_threads(code, self.coded), np.uint32).reshape(-1, data.size)
        prices = np.array([_CHANGE * price(name) for name in self.coded], np.float32)
        return Points(numbers, np.ascontiguousarray(codes.T), prices)


def value_keys(data: Encoded, name: Name, as_spelled: bool = False) -> Keys:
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
    texts = np.array([_as_text(level) for level in coded.levels], object)
    return take(pd.util.hash_array(texts, categorize=False), coded.codes)


def record_keys(data: Encoded, names: list[Name], as_spelled: bool = False) -> Keys:
    """A hash of each row's values in these columns."""
    keys = np.zeros(data.size, np.uint64)
    for name in names:
        keys = mix(keys + value_keys(data, name, as_spelled))
    return keys


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else ascii(str(value))
