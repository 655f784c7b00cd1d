"""Find the equal rows of an array."""

import numpy as np
from numpy.typing import NDArray


def distinct_rows(array: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The index of one row of each kind, and each row's kind.

    Rows are compared as bytes, which is many times quicker than `np.unique(axis=0)`.
    """
    array = np.ascontiguousarray(array)
    rows = array.view(np.dtype((np.void, array.shape[1] * array.itemsize))).ravel()
    _, first, kinds = np.unique(rows, return_index=True, return_inverse=True)
    return first, kinds
