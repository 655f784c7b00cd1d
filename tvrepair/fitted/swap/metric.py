"""How far apart two records are, on scales that no heavy tail can dominate."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tvrepair.blocks import map_blocks, map_threads
from tvrepair.hashes import mix
from tvrepair.learn.scale import Scale
from tvrepair.repair.swap.points import Points
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.hashes import value_hashes
from tvrepair.table.sample import Sample

_CHANGE = 0.5  # the cost of any other value, be it a category or a number
_SPAN = 1.4  # the distance from a column's least value to its greatest
_CACHED_ROWS = 1 << 15
_TIED = 0.002  # the chance that two rows share a number, from which keeping it is worth a search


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
            scales[name] = Scale.of(values, mass, sample.holders(name))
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
            return mix(value_hashes(data, name)).astype(np.uint32)

        def place(rows: slice) -> None:
            for at, (name, scale) in enumerate(self.scales.items()):
                numbers[rows, at] = scale(columns[at][rows]) * (_SPAN * price(name) ** 0.5)

        columns = map_threads(data.__getitem__, list(self.scales))
        numbers = np.empty((data.size, len(columns)), np.float32)
        map_blocks(place, data.size, _CACHED_ROWS)
        codes = np.array(map_threads(code, self.coded), np.uint32).reshape(-1, data.size)
        prices = np.array([_CHANGE * price(name) for name in self.coded], np.float32)
        return Points(numbers, np.ascontiguousarray(codes.T), prices)
