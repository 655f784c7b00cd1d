"""The exact worst disparity within a budget (Definition 3.1), and the target that attains it."""

from dataclasses import dataclass
from itertools import permutations, product
from math import lgamma, log

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError, LimitError
from tvrepair.histogram import Floats, check_size
from tvrepair.transfer.budgets import CellShift, LabelShift, allowed_targets
from tvrepair.transfer.checks import as_masses, as_policy, as_rates
from tvrepair.transfer.disparities import (
    compared_labels,
    disparity,
    group_rates,
    rank_weights,
    worst_corner,
)
from tvrepair.transfer.shifts import Counts, positive_chances

MAX_ORDERINGS = 200_000


@dataclass(frozen=True, eq=False)
class WorstCase:
    """The largest `disparity` within a budget, the `target` that has it, and that target's `rates`.

    Each group of `target` sums to one. It has an axis of labels if the source has one, or if
    `outcomes` were given.
    """

    disparity: float
    target: Floats
    rates: Floats


def _prepare(
    source: Counts, positive: int, outcomes: ArrayLike | None
) -> tuple[Floats, int, Floats | None]:
    """The source's masses, positive label and outcomes. Given outcomes replace its own labels."""
    masses = as_masses(source, "source")
    if outcomes is None:
        return masses, positive, None
    chances = positive_chances(masses, positive, outcomes)
    return masses.sum(axis=2)[..., None] * np.stack([1 - chances, chances], axis=-1), 1, chances


def _ends(
    targets: CellShift | LabelShift, policy: Floats, label: int | None
) -> tuple[Floats, Floats, Floats]:
    """Each group's lowest and highest rate, and the two choices of target that give them."""
    values, choices = targets.highest(np.stack([-policy, policy]), label)
    return (0 - values[0]).clip(0, 1), values[1].clip(0, 1), choices


def rate_intervals(
    source: Counts,
    policy: ArrayLike,
    budget: ArrayLike,
    shift: str = "tv",
    *,
    label: int | None = None,
    positive: int = 1,
    outcomes: ArrayLike | None = None,
) -> tuple[Floats, Floats]:
    """The exact lowest and highest acceptance rate (..., groups) within `budget`.

    The rate is over a group's rows with `label`, or over all of them. `policy` may be a grid of
    the shape (..., groups, cells), and `interval_bound` of the result is then each policy's exact
    worst case. The other arguments are those of `worst_case`.
    """
    masses, positive, outcomes = _prepare(source, positive, outcomes)
    if label is not None:
        compared_labels(masses, "equal_opportunity", label)
    # Only Appendix D's norm reads `positive`. Elsewhere an empty cell takes the label in question.
    favoured = positive if label is None or shift == "norm" else label
    targets = allowed_targets(masses, budget, shift, favoured, outcomes)
    return _ends(targets, as_policy(policy, masses), label)[:2]


def worst_case(
    source: Counts,
    policy: ArrayLike,
    budget: ArrayLike,
    shift: str = "tv",
    *,
    constraint: str = "demographic_parity",
    positive: int = 1,
    outcomes: ArrayLike | None = None,
) -> WorstCase:
    """Maximize the disparity of `policy` over all targets within `budget` of `source`.

    Parameters
    ----------
    source : counts (groups, cells) or (groups, cells, labels), or a Histogram
    policy : array (cells,) or (groups, cells), or (groups, cells, classes)
        Each cell's chance of acceptance, or of each class for multi-class demographic parity.
    budget : scalar or array (groups,)
        The most that `measure_shift` may give for each group.
    shift : "tv", "variance", "norm" or "label"
        The first three are covariate shifts: each cell keeps its mix of labels. Under "label",
        each label keeps its distribution over cells.
    constraint : "demographic_parity", "equal_opportunity" or "equalized_odds"
        Equalized odds has an exact worst case only under label shift, which leaves it unchanged.
    positive : int
        The position of the favourable label.
    outcomes : array (groups, cells), optional
        Each cell's chance of the favourable label, in place of the source's own labels.

    Examples
    --------
    >>> worst = worst_case([[50, 50], [50, 50]], policy=[0, 1], budget=0.1, shift="tv")
    >>> round(worst.disparity, 6)
    0.2
    """
    masses, positive, outcomes = _prepare(source, positive, outcomes)
    labels = compared_labels(masses, constraint, positive)
    targets = allowed_targets(masses, budget, shift, positive, outcomes)
    chances = as_rates(policy, "policy")
    if chances.ndim > 2:
        if labels:
            raise InputError(f"constraint={constraint!r} takes a policy (groups, cells).")
        target, rates = _worst_classes(targets, chances, masses)
    elif constraint == "equalized_odds":
        if shift != "label":
            raise InputError(
                "Under covariate shift one target moves both rates of equalized odds, and the "
                "worst case is no convex problem. For a bound, add the `interval_bound` of "
                "`rate_intervals(..., label=y)` over the labels."
            )
        target, rates = masses, group_rates(masses, chances, constraint=constraint)
    else:
        label = labels[0] if labels else None
        lower, upper, choices = _ends(targets, as_policy(chances, masses), label)
        raised = worst_corner(lower, upper)
        target = targets.target(np.where(raised[:, None], choices[1], choices[0]))
        rates = np.where(raised, upper, lower)
    target = target if target.shape[2] > 1 else target[..., 0]
    return WorstCase(float(disparity(rates)), target, rates)


def _worst_classes(
    targets: CellShift | LabelShift, policy: Floats, masses: Floats
) -> tuple[Floats, Floats]:
    """Once each class has an order of the groups the disparity is linear, so try every order."""
    groups, cells, classes = *masses.shape[:2], policy.shape[-1]
    if policy.shape[:-1] != (groups, cells) or not np.allclose(policy.sum(axis=2), 1):
        raise InputError(
            f"A multi-class `policy` must have the shape ({groups}, {cells}, classes) and sum to "
            f"one over the classes; got {policy.shape}. For a grid, use `rate_intervals`."
        )
    if classes * lgamma(groups + 1) > log(MAX_ORDERINGS):
        raise LimitError(
            f"{groups} groups and {classes} classes have more than {MAX_ORDERINGS:,} orderings. "
            "For a bound, add the `interval_bound` of `rate_intervals` over the classes."
        )
    check_size(groups, cells, groups**classes)
    weights = np.array(list(product(rank_weights(groups), repeat=classes)))
    values, choices = targets.highest(np.einsum("wy,gcy->wgc", weights, policy), None)
    orders = np.array(list(product(permutations(range(groups)), repeat=classes)))
    rows = np.ravel_multi_index(tuple(orders.swapaxes(0, 1)), (groups,) * classes)
    each = np.arange(groups)
    target = targets.target(choices[rows[values[rows, each].sum(axis=1).argmax()], each])
    return target, np.einsum("gcl,gcy->gy", target, policy).clip(0, 1)
