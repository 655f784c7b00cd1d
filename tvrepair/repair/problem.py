"""The repair problem, with its options checked."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from tvrepair.errors import InputError, check_choice
from tvrepair.histogram import Floats, Histogram, pairwise_tv

# Each group's mass in a program. Solvers work to 1e-7, so a share of 1e-12 still counts.
MASS = 1e6
# Total variations this close are equal but for rounding.
ROUNDING = 1e-14


def checked_rho(rho: Any) -> float:
    if isinstance(rho, bool) or not isinstance(rho, Real) or not 0 <= float(rho) <= 1:
        raise InputError(
            f"rho={rho!r} must be a number from 0 to 1: the largest total variation allowed "
            "between two groups."
        )
    return float(rho)


def checked_weights(weights: Any, histogram: Histogram) -> Floats:
    """One positive weight for each group, summing to one."""
    groups = histogram.n_groups
    if isinstance(weights, str):
        check_choice("weights", weights, ["size", "equal"])
        return histogram.shares if weights == "size" else np.full(groups, 1 / groups)
    try:
        array = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.shape != (groups,) or not (array.min() > 0 and array.max() < np.inf):
        raise InputError(
            f"`weights` must be 'size', 'equal' or {groups} positive numbers, one for each group; "
            f"got {weights!r}. To keep a group from moving, make it the `reference`."
        )
    array = array / array.max()
    return array / array.sum()


def tv_from_first(distributions: Floats) -> float:
    """The largest total variation from the first row: a lower bound on `worst_tv`, in one pass."""
    from scipy.spatial.distance import cdist

    return float(cdist(distributions[:1], distributions[1:], "cityblock").max()) / 2


def worst_tv(distributions: Floats) -> float:
    """The largest total variation between two rows, in linear time if the rows agree."""
    from_first = tv_from_first(distributions)
    if len(distributions) == 2 or from_first <= ROUNDING:
        return from_first
    return float(pairwise_tv(distributions).max())


@dataclass(frozen=True, eq=False)
class Problem:
    """All of a repair problem but `rho`, which a frontier varies."""

    histogram: Histogram
    distributions: Floats
    weights: Floats
    reference: int | None

    @classmethod
    def checked(cls, histogram: Any, weights: Any, reference: Any) -> Problem:
        if not isinstance(histogram, Histogram):
            raise InputError(
                f"Expected a Histogram, not {type(histogram).__name__}. Pass `Histogram(counts)`."
            )
        groups = histogram.n_groups
        if groups < 2:
            raise InputError("The histogram has only one group, and a repair needs two or more.")
        if not np.isfinite(histogram.sizes.sum()):
            raise InputError("The sum of `counts` overflows. Divide them all by a constant.")
        if reference is not None:
            is_index = isinstance(reference, Integral) and not isinstance(reference, bool)
            if not (is_index and 0 <= reference < groups):
                raise InputError(
                    f"reference={reference!r} must be a group's index, from 0 to {groups - 1}."
                )
            reference = int(reference)
        distributions = histogram.distributions
        return cls(histogram, distributions, checked_weights(weights, histogram), reference)

    def moved(self, repaired: Floats) -> Floats:
        """The share of each group's rows that must move to give `repaired`."""
        loss = self.distributions - repaired
        moved = np.maximum(loss, 0, out=loss).sum(axis=1)
        return np.where(moved > ROUNDING, moved, 0)
