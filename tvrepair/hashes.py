"""A number for each row, the same for equal rows. Each function has its own idea of equal.

Saved models depend on these values, so none may change. `table.hashes` reads them from tables.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finalizer: a bijection after which neighbouring integers look unrelated."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


Hashes = NDArray[np.uint64]


def rounded_hashes(columns: Iterable[NDArray[np.number]], rows: int) -> Hashes:
    """Rows are equal if they agree in single precision, as they do after a trip through a file."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        with np.errstate(over="ignore"):
            rounded = column.astype(np.float32) + np.float32(0)  # which turns -0 into 0
        rounded[np.isnan(rounded)] = np.nan
        hashes += rounded.view(np.uint32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return mix(hashes)


def exact_hashes(columns: Iterable[NDArray[np.number]], rows: int) -> Hashes:
    """Rows are equal only if they agree in every digit."""
    hashes = np.zeros(rows, np.uint64)
    for values in columns:
        hashes ^= np.add(values, 0.0, dtype=np.float64).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def chained_hashes(columns: Iterable[Hashes], rows: int) -> Hashes:
    """Rows are equal if each column, which is hashed already, has the same hash."""
    hashes = np.zeros(rows, np.uint64)
    for values in columns:
        hashes = mix(hashes + values)
    return hashes


def word_hashes(*matrices: NDArray[np.uint32]) -> Hashes:
    """Rows are equal if they have the same words in all these arrays (rows, words). It takes one
    pass, for matrices that are stored row by row."""
    ends = np.cumsum([matrix.shape[1] for matrix in matrices])
    factors = np.split(mix(np.arange(1, ends[-1] + 1, dtype=np.uint64)), ends[:-1])
    return np.add.reduce(
        [np.einsum("pw,w->p", *pair) for pair in zip(matrices, factors, strict=True)]
    )
