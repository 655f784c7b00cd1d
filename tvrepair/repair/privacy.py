"""Locally private kernels: randomized response, and the one that moves the fewest rows.

Both send a row to a uniformly drawn *target* cell, unless the row is already in a target and a coin
keeps it there. That takes memory in proportion to the cells, never to their square.
"""

import os
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tvrepair.errors import InputError, LimitError, check_choice
from tvrepair.histogram import Floats, check_size
from tvrepair.repair.populations import Indices

MECHANISMS = ("randomized_response", "fewest_moves")
MAX_DENSE_CELLS = 10_000


def check_epsilon(epsilon: float) -> float:
    if isinstance(epsilon, bool) or not isinstance(epsilon, Real) or not epsilon >= 0:
        raise InputError(f"`epsilon` must be a number, zero or more; got {epsilon!r}.")
    return float(epsilon)


def shuffled_share(epsilon: ArrayLike, targets: ArrayLike) -> Floats:
    """The chance that a row in a target is drawn anew: `j / (e^epsilon + j - 1)`, of `j`."""
    odds = np.exp(-np.asarray(epsilon, dtype=np.float64))  # this way round it cannot overflow
    return np.minimum(np.multiply(targets, odds) / (1 + np.subtract(targets, 1) * odds), 1.0)


@dataclass(frozen=True, eq=False)
class PrivateKernel:
    """A kernel under which no output is over `e^epsilon` times likelier from one cell than another.

    `masses @ kernel` pushes masses through it, as with a matrix. `targets` are sorted cell indices.
    """

    n_cells: int
    epsilon: float
    targets: Indices

    __array_ufunc__ = None  # makes `array @ kernel` defer to `__rmatmul__`

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_cells, self.n_cells

    @property
    def shuffled(self) -> float:
        return float(shuffled_share(self.epsilon, len(self.targets)))

    @property
    def contraction(self) -> float:
        """The most that any total variation is multiplied by."""
        return 1 - self.shuffled

    @cached_property
    def _is_target(self) -> NDArray[np.bool_]:
        mask = np.zeros(self.n_cells, bool)
        mask[self.targets] = True
        return mask

    def move_chance(self, cells: NDArray[np.integer] | slice = slice(None)) -> Floats:
        """The chance that a row leaves each of these cells."""
        return np.where(self._is_target[cells], self.shuffled * (1 - 1 / len(self.targets)), 1.0)

    def __rmatmul__(self, masses: ArrayLike) -> Floats:
        masses = np.asarray(masses, dtype=np.float64)
        drawn = masses @ np.where(self._is_target, self.shuffled, 1.0)
        arriving = np.expand_dims(drawn, -1) / len(self.targets)
        return (masses * self.contraction + arriving) * self._is_target

    def toarray(self) -> Floats:
        """The dense matrix, for small domains."""
        if self.n_cells > MAX_DENSE_CELLS:
            raise LimitError(
                f"A dense kernel takes up to {MAX_DENSE_CELLS:,} cells; this has {self.n_cells:,}. "
                "Use `masses @ kernel`."
            )
        return np.eye(self.n_cells) @ self

    def draw(self, cells: NDArray[np.integer], rng: np.random.Generator | None = None) -> Indices:
        """Each row's output cell, drawn independently.

        The bits come from the operating system, unless `rng` is given for an experiment.
        """
        cells = np.asarray(cells)
        if cells.size and not (cells.min() >= 0 and cells.max() < self.n_cells):
            raise InputError(f"`cells` must hold indices from 0 to {self.n_cells - 1}.")
        # The coin rounds toward drawing anew, so rounding can only add privacy.
        threshold = np.uint64(max(np.ceil(self.shuffled * 2.0**53), self.epsilon < np.inf))
        coins = _words(cells.size, rng).reshape(cells.shape) >> np.uint64(11)
        anew = (coins < threshold) | ~self._is_target[cells]
        output = cells.astype(np.intp)
        output[anew] = self.targets[_uniform(len(self.targets), int(anew.sum()), rng)]
        return output


def _words(count: int, rng: np.random.Generator | None) -> NDArray[np.uint64]:
    return np.frombuffer((os.urandom if rng is None else rng.bytes)(8 * count), np.uint64)


def _uniform(size: int, count: int, rng: np.random.Generator | None) -> Indices:
    """Exactly uniform integers below `size`: words past its last whole multiple are drawn again."""
    words = _words(count, rng)
    drawn = (words % np.uint64(size)).astype(np.intp)
    again = words > np.uint64(2**64 - 2**64 % size - 1)
    if again.any():
        drawn[again] = _uniform(size, int(again.sum()), rng)
    return drawn


def randomized_response(n_cells: int, epsilon: float) -> PrivateKernel:
    """Keep a row with chance `e^epsilon / (e^epsilon + n - 1)`; else move it to any other cell."""
    if not isinstance(n_cells, Integral) or n_cells < 1:
        raise InputError(f"`n_cells` must be a positive integer; got {n_cells!r}.")
    check_size(1, n_cells)
    return PrivateKernel(int(n_cells), check_epsilon(epsilon), np.arange(n_cells))


def fewest_moves(masses: ArrayLike, epsilon: float) -> PrivateKernel:
    """The private kernel that moves the least of `masses`, which must be public.

    It is randomized response over the `j` heaviest cells, with all other cells sent uniformly to
    those, where `j` maximizes `mass(top j) * e^epsilon / (e^epsilon + j - 1)`.
    """
    epsilon, masses = check_epsilon(epsilon), np.asarray(masses, dtype=np.float64)
    if masses.ndim != 1 or not ((masses >= 0).all() and 0 < masses.sum() < np.inf):
        raise InputError("`masses` must hold one finite, non-negative mass a cell, not all zero.")
    if epsilon == np.inf:
        return randomized_response(len(masses), epsilon)
    order = np.argsort(-masses, kind="stable")
    kept = np.cumsum(masses[order]) / (1 + np.arange(len(masses)) * np.exp(-epsilon))
    return PrivateKernel(len(masses), epsilon, np.sort(order[: kept.argmax() + 1]))


def private_kernel(mechanism: str, masses: ArrayLike, epsilon: float) -> PrivateKernel:
    """The kernel of a named mechanism. Randomized response reads only the length of `masses`."""
    check_choice("mechanism", mechanism, MECHANISMS)
    if mechanism == "fewest_moves":
        return fewest_moves(masses, epsilon)
    return randomized_response(np.size(masses), epsilon)
