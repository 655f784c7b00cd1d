"""The repair problem: its options checked, its measures, and its closed form for two groups."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError, check_choice
from tvrepair.histogram import Floats, Histogram, pairwise_tv
from tvrepair.repair.moves import Moves
from tvrepair.repair.parity import Parity

# Each group's mass in a program. Solvers work to 1e-7, so a share of 1e-12 still counts.
MASS = 1e6
# Total variations this close are equal but for rounding.
ROUNDING = 1e-14
# Sums of weights this close are tied: they differ by the order in which they were added.
TIE = 1e-13


class Problem(NamedTuple):
    """All that `solve_repair` is asked for, but `rho`. The `weights` sum to one."""

    histogram: Histogram
    weights: Floats
    reference: int | None
    parity: Parity
    moves: Moves


def checked_problem(
    histogram: object, weights: str | ArrayLike, reference: int | None, parity: Parity, moves: Moves
) -> Problem:
    if not isinstance(histogram, Histogram):
        raise InputError(
            f"Expected a Histogram, not {type(histogram).__name__}. Pass `Histogram(counts)`."
        )
    groups = histogram.n_groups
    if groups < 2:
        raise InputError("The histogram has only one group, and a repair needs two or more.")
    if not np.isfinite(histogram.sizes.sum()):
        raise InputError("The sum of `counts` overflows. Divide them all by a constant.")
    is_index = isinstance(reference, Integral) and not isinstance(reference, bool)
    if reference is not None and not (is_index and reference in range(groups)):
        raise InputError(
            f"reference={reference!r} must be a group's index, from 0 to {groups - 1}."
        )
    if not (isinstance(parity, Parity) and isinstance(moves, Moves)):
        raise InputError("`parity` must be a `Parity`, and `moves` must be a `Moves`.")
    return Problem(histogram, checked_weights(weights, histogram), reference, parity, moves)


def checked_rho(rho: object) -> float:
    if isinstance(rho, bool) or not isinstance(rho, Real) or not 0 <= float(rho) <= 1:
        raise InputError(
            f"rho={rho!r} must be a number from 0 to 1: the largest total variation allowed "
            "between two groups."
        )
    return float(rho)


def checked_weights(weights: str | ArrayLike, histogram: Histogram) -> Floats:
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


def _tv_from_first(distributions: Floats) -> float:
    """The largest total variation from the first row: a lower bound on `worst_tv`, in one pass."""
    from scipy.spatial.distance import cdist

    return float(cdist(distributions[:1], distributions[1:], "cityblock").max()) / 2


def worst_tv(distributions: Floats) -> float:
    """The largest total variation between two rows, in linear time if the rows agree."""
    from_first = _tv_from_first(distributions)
    if len(distributions) == 2 or from_first <= ROUNDING:
        return from_first
    return float(pairwise_tv(distributions).max())


def is_within(distributions: Floats, rho: float) -> bool:
    """Whether every two rows are within `rho`. One pass usually shows that they are not."""
    most = rho + ROUNDING
    return _tv_from_first(distributions) <= most and worst_tv(distributions) <= most


def moved_shares(before: Floats, after: Floats) -> Floats:
    """The share of each group's rows that must move to turn `before` into `after`."""
    loss = before - after
    moved = np.maximum(loss, 0, out=loss).sum(axis=1)
    return np.where(moved > ROUNDING, moved, 0)


def two_groups(problem: Problem, closed: float) -> Floats:
    """Two groups, with the share `closed` of the gap between them closed at the least cost.

    The lighter group moves, unless it is the reference. Equal weights split the move evenly.
    """
    first, second = problem.histogram.distributions
    if problem.reference is not None:
        part = float(problem.reference == 1)
    else:
        lighter_by = problem.weights[1] - problem.weights[0]
        part = 0.5 if abs(lighter_by) <= TIE else float(lighter_by > 0)
    one, other = closed * part, closed * (1 - part)
    return np.array([(1 - one) * first + one * second, other * first + (1 - other) * second])
