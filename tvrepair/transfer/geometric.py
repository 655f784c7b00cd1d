"""Appendix D's bound on true-positive rates under covariate shift."""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError
from tvrepair.histogram import Floats
from tvrepair.transfer.bounds import interval_bound
from tvrepair.transfer.checks import as_budget, as_masses, as_policy, count_groups
from tvrepair.transfer.shifts import Counts, positive_chances


def norm_weights(masses: Floats, positive: int, outcomes: ArrayLike | None) -> Floats:
    """The weights of Appendix D's inner product, which must all be positive."""
    chances = positive_chances(masses, positive, outcomes)
    if not chances.all():
        group, cell = np.argwhere(chances == 0)[0]
        raise InputError(
            f"Appendix D's norm needs a chance of the positive label in every cell, and group "
            f"{group} has none in cell {cell}. Merge cells, or pass smoothed `outcomes`."
        )
    return chances


def geometric_intervals(
    source: Counts,
    policy: ArrayLike,
    budget: ArrayLike,
    *,
    positive: int = 1,
    outcomes: ArrayLike | None = None,
) -> tuple[Floats, Floats]:
    """Lower and upper bounds (..., groups) on each true-positive rate (Theorem D.1).

    With `s` each cell's chance of the positive label and `<a, b> = sum s a b`, a target `r` has the
    rate `<r, policy> / <r, 1>`. It lies within `budget` of the source in that norm, and sums to
    one. The extreme rates are where the plane `<r, policy - rate> = 0` touches that disc, which is
    the extreme signed angle of the theorem and the two roots of a quadratic. They are clipped to
    [0, 1], and are all of it if the disc reaches `<r, 1> <= 0`.

    The disc holds negative masses too. `rate_intervals` with `shift="norm"` leaves those out.
    """
    masses = as_masses(source, "source")
    weights = norm_weights(masses, positive, outcomes)
    chances, radius = as_policy(policy, masses), as_budget(budget)
    count_groups(policy=chances[..., 0], budget=radius)

    positives = masses.sum(axis=2) * weights
    base = positives.sum(axis=1)
    rate = np.einsum("...gc,gc->...g", chances, positives) / base
    # Inner products within the plane of distributions, of `policy - rate` and of 1.
    centred, cells, normal = chances - rate[..., None], masses.shape[1], (1 / weights).sum(axis=1)
    total = centred.sum(axis=-1)
    squares = np.einsum("...gc,...gc,gc->...g", centred, centred, weights)
    variance = (squares - total**2 / normal).clip(0)
    mixed = np.einsum("...gc,gc->...g", centred, weights) - total * cells / normal
    unit = (weights.sum(axis=1) - cells**2 / normal).clip(0)

    squared = np.where(np.isinf(radius), 0, radius) ** 2
    room = base**2 - squared * unit
    bounded = (room > 0) & np.isfinite(radius)
    room = np.where(bounded, room, 1)
    middle = rate - squared * mixed / room
    half = np.sqrt((squared * mixed) ** 2 + room * squared * variance) / room
    lower, upper = np.where(bounded, middle - half, 0), np.where(bounded, middle + half, 1)
    return lower.clip(0, 1), upper.clip(0, 1)


def geometric_bound(
    source: Counts,
    policy: ArrayLike,
    budget: ArrayLike,
    *,
    positive: int = 1,
    outcomes: ArrayLike | None = None,
) -> Floats:
    """The most equal-opportunity disparity under covariate shift (Theorems D.1 and 4.3)."""
    ends = geometric_intervals(source, policy, budget, positive=positive, outcomes=outcomes)
    return interval_bound(*ends)
