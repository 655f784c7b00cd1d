"""A column's values on the scale of their quantiles, which no heavy tail can dominate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tvrepair.learn.binning import count_below
from tvrepair.table.rare import without_extremes
from tvrepair.table.values import Floats
from tvrepair.weighted import mid_quantiles

_KNOTS = 33


@dataclass(frozen=True, eq=False)
class Scale:
    """A column's values as quantiles from 0 to 1, which are linear between the `knots`."""

    knots: Floats
    quantiles: Floats

    @classmethod
    def of(cls, values: Floats, mass: Floats, holders: Floats) -> Scale:
        """From sorted values, their weights and their rows. A tie counts for the root of its
        weight, so that a column of zeros still tells its small amounts from its large ones."""
        finite = np.isfinite(values)
        if not finite.any():
            return cls(np.zeros(1), np.full(1, 0.5))
        inner = without_extremes(holders[finite])
        values, quantiles = values[finite][inner], mid_quantiles(np.sqrt(mass[finite]))[inner]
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
