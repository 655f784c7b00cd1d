"""Counts by group, cell and label. Histograms of parts of a table add up to that of the whole."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tvrepair.errors import InputError, LimitError

Floats = NDArray[np.float64]

MAX_GROUPS = 1_000
MAX_CELLS = 20_000_000
MAX_ENTRIES = 200_000_000


def check_size(groups: int, cells: int, labels: int = 1) -> None:
    """Refuse a histogram past the stated limits, before it is allocated."""
    if groups > MAX_GROUPS:
        raise LimitError(
            f"{groups:,} groups are past the limit of {MAX_GROUPS:,}. Pool or bin them with "
            "`groups`, or cross fewer sensitive columns."
        )
    if cells > MAX_CELLS or groups * cells * labels > MAX_ENTRIES:
        raise LimitError(
            f"{groups:,} groups by {cells:,} cells by {labels:,} labels are past the limit of "
            f"{MAX_CELLS:,} cells and {MAX_ENTRIES:,} counts. Use coarser cells or fewer groups."
        )


def count_codes(
    shape: tuple[int, ...], codes: Sequence[NDArray[np.integer]], weights: Floats | None = None
) -> Floats:
    """An array of this shape, in which each row adds its weight at the place its codes give."""
    flat = codes[0].astype(np.intp)
    for size, more in zip(shape[1:], codes[1:], strict=True):
        flat *= size
        flat += more
    return np.bincount(flat, weights, math.prod(shape)).astype(np.float64).reshape(shape)


def as_numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be a rectangular array of numbers: {error}") from None


class Histogram:
    """The mass of each group in each cell, and optionally under each label.

    Parameters
    ----------
    counts : array (groups, cells) or (groups, cells, labels)
        Counts or weights. Their sums give the groups' sizes.
    points : array (cells, dimensions), optional
        Where each cell lies. They are used as given, to choose where moved rows go.

    Examples
    --------
    >>> histogram = Histogram([[60, 40], [10, 30]])
    >>> (histogram + histogram).counts.tolist()
    [[120.0, 80.0], [20.0, 60.0]]
    """

    def __init__(self, counts: ArrayLike, points: ArrayLike | None = None) -> None:
        shape = getattr(counts, "shape", ())
        if len(shape) in (2, 3):
            check_size(*shape)
        self.counts = as_numbers(counts, "counts")
        if self.counts.ndim not in (2, 3) or self.counts.size == 0:
            raise InputError(
                "`counts` must have the shape (groups, cells) or (groups, cells, labels), with "
                f"no empty axis; got {self.counts.shape}."
            )
        if not (self.counts.min() >= 0 and self.counts.max() < np.inf):
            raise InputError("`counts` holds a negative, infinite or NaN value; remove it.")
        self.points = None if points is None else self._checked_points(points)

    def _checked_points(self, points: ArrayLike) -> Floats:
        array = as_numbers(points, "points")
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2 or len(array) != self.n_cells or array.shape[1] == 0:
            raise InputError(
                f"`points` must have the shape ({self.n_cells}, dimensions); got {array.shape}."
            )
        if not np.isfinite(array).all():
            raise InputError("`points` holds an infinite or NaN value; give each cell a position.")
        return array

    @classmethod
    def from_codes(
        cls,
        shape: tuple[int, ...],
        *codes: NDArray[np.integer],
        weights: Floats | None = None,
    ) -> Histogram:
        """Count rows from their group, cell and (for a shape of three) label codes."""
        check_size(*shape)
        return cls(count_codes(shape, codes, weights))

    @property
    def n_groups(self) -> int:
        return int(self.counts.shape[0])

    @property
    def n_cells(self) -> int:
        return int(self.counts.shape[1])

    @property
    def has_labels(self) -> bool:
        return self.counts.ndim == 3

    @cached_property
    def cell_counts(self) -> Floats:
        """Array (groups, cells): the counts summed over labels."""
        return self.counts.sum(axis=2) if self.has_labels else self.counts

    @cached_property
    def sizes(self) -> Floats:
        """Each group's total mass."""
        return self.cell_counts.sum(axis=1)

    @property
    def shares(self) -> Floats:
        """Each group's share of all the mass: `pi_s`."""
        return self.sizes / self.sizes.sum()

    @cached_property
    def distributions(self) -> Floats:
        """Array (groups, cells) whose rows sum to one: `Q_s`."""
        if not self.sizes.all():
            empty = np.flatnonzero(self.sizes == 0).tolist()
            raise InputError(f"Groups {empty} have no mass. Leave them out of `counts`.")
        return self.cell_counts / self.sizes[:, None]

    @property
    def disparity(self) -> float:
        """The largest total variation between two groups."""
        return float(pairwise_tv(self.distributions).max())

    def __add__(self, other: Histogram) -> Histogram:
        if not isinstance(other, Histogram):
            return NotImplemented
        if self.counts.shape != other.counts.shape:
            raise InputError(
                f"Histograms of shapes {self.counts.shape} and {other.counts.shape} do not add. "
                "Count both over the same groups, cells and labels."
            )
        points = [part.points for part in (self, other) if part.points is not None]
        if len(points) == 2 and not np.array_equal(points[0], points[1]):
            raise InputError("Histograms with different points do not add. Use the same cells.")
        return Histogram(self.counts + other.counts, points[0] if points else None)

    def __radd__(self, other: int) -> Histogram:
        return self if other == 0 else NotImplemented  # lets `sum` add histograms

    def __repr__(self) -> str:
        axes = zip(self.counts.shape, ("groups", "cells", "labels"), strict=False)
        return f"Histogram({', '.join(f'{size:,} {name}' for size, name in axes)})"


def pairwise_tv(distributions: Floats) -> Floats:
    """Array (groups, groups): the total variation between each two rows."""
    from scipy.spatial.distance import pdist, squareform

    return squareform(pdist(distributions, "cityblock") / 2)
