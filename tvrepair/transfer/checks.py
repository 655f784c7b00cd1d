"""Turn the arguments of the transfer functions into arrays, or say what is wrong with them."""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError
from tvrepair.histogram import Floats, Histogram, as_numbers, check_size

# Rates are often sums of rounded products, which can land a little outside [0, 1].
_ROUNDING = 1e-9


def as_rates(values: ArrayLike, name: str) -> Floats:
    """Probabilities, of any shape."""
    rates = as_numbers(values, name)
    low, high = rates.min(initial=0), rates.max(initial=1)
    if low >= 0 and high <= 1:
        return rates
    if low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return rates.clip(0, 1)
    raise InputError(
        f"`{name}` must lie in [0, 1], and holds {high if low >= 0 else low:g}. Give "
        "probabilities, not percentages or counts."
    )


def as_budget(values: ArrayLike, name: str = "budget") -> Floats:
    """Amounts of shift, of any shape. Infinity means no limit."""
    budget = as_numbers(values, name)
    if not (lowest := budget.min(initial=0)) >= 0:
        raise InputError(f"`{name}` must not be negative or NaN, and holds {lowest:g}.")
    return budget


def count_groups(**arrays: Floats) -> int:
    """The length of the last axis, which the arrays must share unless they are scalars."""
    shapes = ", ".join(f"`{name}` has the shape {array.shape}" for name, array in arrays.items())
    lengths = {array.shape[-1] for array in arrays.values() if array.ndim}
    if len(lengths) != 1 or min(lengths) < 2:
        raise InputError(
            f"The last axis must hold the same two or more groups throughout, but {shapes}."
        )
    try:
        np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        raise InputError(f"The leading axes do not broadcast: {shapes}.") from None
    return lengths.pop()


def as_masses(counts: ArrayLike | Histogram, name: str) -> Floats:
    """Array (groups, cells, labels) in which each group sums to one. No labels count as one."""
    histogram = counts if isinstance(counts, Histogram) else Histogram(counts)
    if not histogram.sizes.all():
        empty = np.flatnonzero(histogram.sizes == 0).tolist()
        raise InputError(f"Groups {empty} have no mass in `{name}`. Leave them out.")
    return np.atleast_3d(histogram.counts) / histogram.sizes[:, None, None]


def as_policy(policy: ArrayLike, masses: Floats) -> Floats:
    """Array (..., groups, cells): each cell's chance of acceptance."""
    chances = as_rates(policy, "policy")
    groups, cells = masses.shape[:2]
    if chances.shape != (cells,) and chances.shape[-2:] not in ((groups, cells), (1, cells)):
        raise InputError(
            f"`policy` must have the shape ({cells},) or (..., {groups}, {cells}) to match the "
            f"groups and cells of the counts; got {chances.shape}."
        )
    check_size(groups, cells, int(np.prod(chances.shape[:-2])))
    return np.broadcast_to(chances, (*chances.shape[:-2], groups, cells))


def need_labels(masses: Floats, purpose: str, positive: int | None = None) -> None:
    """Refuse counts with no axis of labels, or without the label `positive`."""
    labels = masses.shape[2]
    if labels < 2:
        raise InputError(f"{purpose} needs counts of the shape (groups, cells, labels).")
    if positive is not None and positive not in range(labels):
        raise InputError(f"positive={positive!r} must be a label's position, below {labels}.")


def times(slope: Floats, budget: Floats) -> Floats:
    """The product, in which zero times infinity is zero: no shift, or no effect."""
    with np.errstate(invalid="ignore"):
        return np.fmax(slope * budget, 0)
