"""Checks of the arrays that the evaluators take."""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError
from tvrepair.histogram import Floats, as_numbers


def numbers(values: ArrayLike, name: str, low: float = -np.inf, high: float = np.inf) -> Floats:
    """`values` as floats, none NaN and all from `low` to `high`."""
    array = as_numbers(values, name)
    if not (array.size and array.min() >= low and array.max() <= high):
        raise InputError(f"`{name}` must hold numbers from {low:g} to {high:g}, and no NaN.")
    return array


def row_weights(weights: ArrayLike | None, rows: int) -> Floats | None:
    if weights is None:
        return None
    array = numbers(weights, "weights", 0)
    if array.shape != (rows,) or not 0 < array.sum() < np.inf:
        raise InputError(f"`weights` must hold {rows:,} finite numbers, not all zero.")
    return array
