"""Closed-form bounds on a policy's disparity after a shift.

Groups are the last axis and leading axes broadcast, so one call takes a whole grid of policies. A
budget is a scalar or one number per group.
"""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError
from tvrepair.histogram import Floats
from tvrepair.transfer.checks import as_budget, as_rates, count_groups, times
from tvrepair.transfer.disparities import sum_of_gaps, worst_corner


def covariate_shift_bound(rates: ArrayLike, budget: ArrayLike, *, classes: bool = False) -> Floats:
    """The most demographic disparity on the target (Theorem 4.1 and Corollary 4.2).

        disparity(rates) + (k - 1) * sum_g sqrt(rate_g * (1 - rate_g) * budget_g)

    `rates` are the k groups' acceptance rates on the source, and `budget` bounds the variance of
    each group's density ratio. A target with mass where the source has none has an infinite
    variance, and the bound is then infinite.

    With `classes=True`, `rates` has the shape (..., groups, classes) and the classes are summed.
    """
    values, variance = as_rates(rates, "rates"), as_budget(budget)
    if classes:
        if values.ndim < 2:
            raise InputError("With classes=True, `rates` needs the shape (..., groups, classes).")
        values = values.swapaxes(-1, -2)
        variance = variance[..., None, :] if variance.ndim else variance
    groups = count_groups(rates=values, budget=variance)
    unlimited = np.isinf(variance)
    growth = np.sqrt(values * (1 - values) * np.where(unlimited, 0, variance))
    if unlimited.any():  # new cells can move even a rate of 0 or 1
        growth = np.where(unlimited, np.inf, growth)
    bound = sum_of_gaps(values) + growth @ np.full(groups, groups - 1.0)
    return bound.sum(axis=-1) if classes else bound


def tv_shift_bound(rates: ArrayLike, budget: ArrayLike) -> Floats:
    """The most disparity if each group moves by at most `budget` in total variation.

    No rate moves by more than the total variation, so this assumes nothing about the shift.
    """
    values, distance = as_rates(rates, "rates"), as_budget(budget)
    count_groups(rates=values, budget=distance)
    return interval_bound((values - distance).clip(0, 1), (values + distance).clip(0, 1))


def label_shift_slopes(tpr: ArrayLike, fpr: ArrayLike) -> Floats:
    """How fast each group's base rate can raise the disparity (Theorem 5.1)."""
    true, false = as_rates(tpr, "tpr"), as_rates(fpr, "fpr")
    return (count_groups(tpr=true, fpr=false) - 1) * np.abs(true - false)


def label_shift_bound(
    tpr: ArrayLike,
    fpr: ArrayLike,
    base_rates: ArrayLike,
    budget: ArrayLike,
    *,
    drift: ArrayLike = 0.0,
) -> Floats:
    """The most demographic disparity after each base rate moves by `budget` (Theorem 5.2).

        disparity on the source + (k - 1) * sum_g (budget_g * |tpr_g - fpr_g| + drift_g)

    The theorem assumes that the features given the label do not change. Where they do, pass
    `drift`, from `label_shift_drift`, and the bound still holds.
    """
    true, false = as_rates(tpr, "tpr"), as_rates(fpr, "fpr")
    base, change = as_rates(base_rates, "base_rates"), as_budget(budget)
    rest = as_budget(drift, "drift")
    groups = count_groups(tpr=true, fpr=false, base_rates=base, budget=change, drift=rest)
    slope = true - false
    rates, growth = np.broadcast_arrays(false + base * slope, times(np.abs(slope), change) + rest)
    return sum_of_gaps(rates) + growth @ np.full(groups, groups - 1.0)


def interval_bound(lower: ArrayLike, upper: ArrayLike) -> Floats:
    """The most disparity if each group's rate lies in an interval (Theorem 4.3).

    The disparity is convex in the rates, so it is largest at a corner. For equalized odds, add
    the bounds from the true-positive and the false-positive rates.
    """
    low, high = as_rates(lower, "lower"), as_rates(upper, "upper")
    count_groups(lower=low, upper=high)
    if (low > high + 1e-9).any():
        raise InputError("`lower` is above `upper` for some group. Pass the lower ends first.")
    low, high = np.broadcast_arrays(low, high)
    return sum_of_gaps(np.where(worst_corner(low, high), high, low))
