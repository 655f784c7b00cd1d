"""How differently a policy treats groups: Definition 2.2 of Chen, Raab, Wang and Liu (2022).

Every sum is over unordered pairs of groups.
"""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tvrepair.errors import InputError, check_choice
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.parity import CONSTRAINTS
from tvrepair.transfer.checks import as_masses, as_policy, as_rates, count_groups, need_labels

# Up to here there are at most 20 corners to try, and a whole grid of policies tries them at once.
_FEW_GROUPS = 6


def rank_weights(groups: int) -> Floats:
    """The sum of gaps over pairs is the product of these with the sorted rates."""
    return np.arange(1.0 - groups, groups, 2)


def sum_of_gaps(rates: Floats) -> Floats:
    """The sum of `|a - b|` over the pairs of the last axis."""
    groups = rates.shape[-1]
    # Each step between neighbours counts once for every pair that it parts. Steps keep equal
    # rates at exactly zero, and two rates need no sort.
    steps = np.abs(np.diff(np.sort(rates) if groups > 2 else rates))
    return steps @ (np.arange(1.0, groups) * np.arange(groups - 1.0, 0, -1))


def disparity(rates: ArrayLike, *, batch: bool = False) -> Floats | float:
    """The sum, over pairs of groups, of the difference in their rates.

    `rates` has the shape (groups,) or (groups, classes). Acceptance rates give demographic
    parity, and true-positive rates give equal opportunity. Classes are summed too, so each
    predicted class's rate gives multi-class parity (with two classes, twice the first form), and
    the acceptance rate under each true label gives equalized odds.

    With `batch=True`, `rates` is a grid of the shape (..., groups), and so is the result without
    its last axis.
    """
    values = as_rates(rates, "rates")
    if not batch and values.ndim not in (1, 2):
        raise InputError(
            f"`rates` must have the shape (groups,) or (groups, classes); got {values.shape}. "
            "For a grid of policies with the groups last, pass batch=True."
        )
    values = values if batch else values.T
    count_groups(rates=values)
    return sum_of_gaps(values) if batch else float(sum_of_gaps(values).sum())


def compared_labels(masses: Floats, constraint: str, positive: int) -> list[int]:
    """The labels within which `constraint` compares groups: none for demographic parity."""
    check_choice("constraint", constraint, CONSTRAINTS)
    if constraint == "demographic_parity":
        return []
    need_labels(masses, f"constraint={constraint!r}", positive)
    labels = [positive] if constraint == "equal_opportunity" else list(range(masses.shape[2]))
    if len(lacking := np.argwhere(masses[..., labels].sum(axis=1) == 0)):
        group, label = lacking[0]
        raise InputError(
            f"Group {group} has no mass with label {labels[label]}, so its rate under "
            f"constraint={constraint!r} is undefined. Pool the group or leave it out."
        )
    return labels


def group_rates(
    counts: ArrayLike | Histogram,
    policy: ArrayLike,
    *,
    constraint: str = "demographic_parity",
    positive: int = 1,
) -> Floats:
    """The rates that `constraint` compares, ready for `disparity`.

    `policy` is each cell's chance of acceptance, of the shape (cells,) or (..., groups, cells).
    The result has the shape (..., groups), or (..., groups, labels) for equalized odds.
    """
    masses = as_masses(counts, "counts")
    labels = compared_labels(masses, constraint, positive)
    populations = masses[..., labels] if labels else masses.sum(axis=2, keepdims=True)
    accepted = np.einsum("...gc,gcl->...gl", as_policy(policy, masses), populations)
    rates = (accepted / populations.sum(axis=1)).clip(0, 1)
    return rates if constraint == "equalized_odds" else rates[..., 0]


def largest_disparity(groups: int) -> int:
    """The most that one rate per group can give, at most `groups**2 / 4` (Corollary 4.4)."""
    if groups < 2:
        raise InputError(f"A disparity needs two or more groups; got {groups}.")
    return groups**2 // 4


def worst_corner(lower: Floats, upper: Floats) -> NDArray[np.bool_]:
    """Which groups take their upper rate where the disparity is largest. Groups are last.

    The disparity gives the top half of the ranks a positive weight, so half of the groups go up.
    Choosing them is an assignment of groups to ranks.
    """
    groups = lower.shape[-1]
    if groups <= _FEW_GROUPS:
        halves = combinations(range(groups), groups // 2)
        corners = np.array([[group in half for group in range(groups)] for half in halves])
        values = [sum_of_gaps(np.where(corner, upper, lower)) for corner in corners]
        return corners[np.argmax(values, axis=0)]

    from scipy.optimize import linear_sum_assignment

    weights = rank_weights(groups)
    raised = np.empty(lower.shape, dtype=bool)
    for at in np.ndindex(lower.shape[:-1]):
        gains = np.maximum(np.outer(lower[at], weights), np.outer(upper[at], weights))
        raised[at] = weights[linear_sum_assignment(gains, maximize=True)[1]] > 0
    return raised
