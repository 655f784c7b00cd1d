"""Bounds for any disparity and any measure of shift, from the slopes of the worst case."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError
from tvrepair.histogram import Floats
from tvrepair.transfer.checks import as_budget, count_groups, times

_STEP = 2.0**-16  # of the budget, for the slope at zero
_SPLITS = 32


def lipschitz_bound(source_disparity: ArrayLike, slopes: ArrayLike, budget: ArrayLike) -> Floats:
    """`source_disparity + slopes . budget` (Theorem 3.2).

    `slopes` must bound the gradient of the worst case along a curve from no shift to `budget` on
    which no group's budget decreases, such as the straight line.
    """
    start = as_budget(source_disparity, "source_disparity")
    steepest, change = as_budget(slopes, "slopes"), as_budget(budget)
    count_groups(slopes=steepest, budget=change)
    growth = times(steepest, change).sum(axis=-1)
    try:
        return start + growth
    except ValueError:
        raise InputError(
            f"`source_disparity` has the shape {start.shape}, which does not broadcast with the "
            f"leading axes {growth.shape} of `slopes` and `budget`."
        ) from None


def subadditive_bound(worst: Callable[[Floats], float], budget: ArrayLike) -> float:
    """The tangent at zero of the worst case, at `budget` (Theorem 3.4).

    `worst` maps one budget per group to the worst disparity. The tangent is a bound if the growth
    `worst(b) - worst(0)` is subadditive, and concavity does not make it so. This function checks
    that on a fixed set of splits of the budget, and raises `InputError` if one fails. The result is
    infinite if a slope at zero is, as it is for variance budgets.
    """
    change = as_budget(budget)
    if change.ndim != 1 or not np.isfinite(change).all():
        raise InputError("`budget` must hold one finite number for each group.")
    groups = count_groups(budget=change)

    def value(at: Floats) -> float:
        if not (result := float(worst(at))) >= 0:
            raise InputError(f"`worst` gave {result} at {at.tolist()}, which is no disparity.")
        return result

    start = value(np.zeros(groups))
    if np.isinf(value(change)):
        return np.inf
    _check_subadditive(lambda at: value(at) - start, change)
    coarse, fine = (
        np.array([value(axis * step) - start for axis in np.diag(change)]) / step
        for step in (16 * _STEP, _STEP)
    )
    if (fine > 1.5 * coarse + 1e-9).any():  # the quotient does not settle as the step shrinks
        return np.inf
    tangent = start + float(fine.sum())
    if value(change) > tangent + 1e-7:
        raise InputError(
            "The worst case is not subadditive near zero: it passes its own tangent. Use "
            "`lipschitz_bound` or `worst_case`."
        )
    return max(tangent, value(change))


def _check_subadditive(growth: Callable[[Floats], float], budget: Floats) -> None:
    groups = len(budget)
    random = np.random.default_rng(0)
    firsts = np.vstack([np.eye(groups), np.full(groups, 0.5), random.random((_SPLITS, groups))])
    scales = np.r_[np.ones(groups + 1), random.random(_SPLITS)]
    for first, scale in zip(firsts, scales, strict=True):
        whole = budget * scale
        one, other = whole * first, whole * (1 - first)
        if growth(one) + growth(other) < growth(whole) - 1e-9:
            raise InputError(
                f"The worst case is not subadditive: it grows more under {whole.tolist()} than "
                f"under {one.tolist()} and {other.tolist()} together. Use `lipschitz_bound` or "
                "`worst_case`."
            )
