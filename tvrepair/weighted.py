"""A few figures of weighted rows that every layer needs."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def divide(top: NDArray, bottom: NDArray, otherwise: float = 0.0) -> NDArray[np.float64]:
    """`top / bottom`, and `otherwise` where `bottom` is zero."""
    result = np.full(np.broadcast_shapes(top.shape, bottom.shape), float(otherwise))
    return np.divide(top, bottom, out=result, where=bottom != 0)


def mid_quantiles(mass: NDArray[np.number]) -> NDArray[np.float64]:
    """For sorted values of this `mass`: the share of it below each, with half of its own."""
    return (np.cumsum(mass) - mass / 2) / mass.sum()


def effective_size(weights: ArrayLike, squares: ArrayLike) -> NDArray[np.float64]:
    """Kish's number of equal rows that some weighted ones are worth, from the sums of their
    weights and of their squared weights. It is 0 where there are none."""
    return np.square(weights) / np.where(np.greater(squares, 0), squares, 1)
