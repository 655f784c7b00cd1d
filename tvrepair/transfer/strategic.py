"""Covariate shift by strategic response: Section 6.1 of Chen, Raab, Wang and Liu (2022).

A policy accepts scores from its group's threshold up. Someone at `x`, less than their group's
`reach` below the threshold, gets over it with the chance `1 - (threshold - x) / reach`, and lands
uniformly between the threshold and `x + reach`. (The paper's `tau` and `m`.)
"""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError
from tvrepair.histogram import Floats, as_numbers
from tvrepair.transfer.bounds import covariate_shift_bound
from tvrepair.transfer.budgets import per_group
from tvrepair.transfer.checks import as_budget, as_masses, as_rates, count_groups
from tvrepair.transfer.shifts import Counts
from tvrepair.weighted import divide


def _uniform_setting(thresholds: ArrayLike, reach: ArrayLike) -> tuple[Floats, Floats]:
    cuts, distance = as_rates(thresholds, "thresholds"), as_budget(reach, "reach")
    if cuts.ndim or distance.ndim:
        count_groups(thresholds=cuts, reach=distance)
    if (distance > np.minimum(cuts, 1 - cuts) + 1e-12).any():
        raise InputError(
            "With scores uniform on [0, 1], `reach` must be at most min(threshold, 1 - threshold), "
            "or people would move from or to scores that do not exist. Use `strategic_response`."
        )
    return cuts + np.zeros_like(distance), distance + np.zeros_like(cuts)


def strategic_ratio(scores: ArrayLike, threshold: float, reach: float) -> Floats:
    """The density ratio at `scores`, for one group that was uniform on [0, 1] (Lemma F.3)."""
    cut, distance = _uniform_setting(float(threshold), float(reach))
    above = as_rates(scores, "scores") - cut
    nearness = 1 - divide(np.abs(above), distance, 1).clip(0, 1)
    return 1 + np.where(above < 0, -nearness, nearness)


def strategic_variance(thresholds: ArrayLike, reach: ArrayLike) -> Floats:
    """The variance of that density ratio: `2 reach / 3`."""
    return 2 * _uniform_setting(thresholds, reach)[1] / 3


def strategic_rates(thresholds: ArrayLike, reach: ArrayLike) -> Floats:
    """The acceptance rates after the response, from uniform scores: `1 - threshold + reach / 2`."""
    cuts, distance = _uniform_setting(thresholds, reach)
    return 1 - cuts + distance / 2


def strategic_bound(thresholds: ArrayLike, reach: ArrayLike) -> Floats:
    """The most demographic disparity after the response, from uniform scores (Proposition 6.5).

    disparity on the source + (k - 1) * sum_g sqrt(threshold_g * (1 - threshold_g) * 2 reach_g / 3)
    """
    cuts, distance = _uniform_setting(thresholds, reach)
    return covariate_shift_bound(1 - cuts, strategic_variance(cuts, distance))


def strategic_response(
    source: Counts, scores: ArrayLike, thresholds: ArrayLike, reach: ArrayLike
) -> Floats:
    """The distributions (..., groups, cells) after the response, from any source.

    `scores` (cells,) rise, `thresholds` has the shape (..., groups), and `reach` is a scalar or one
    per group. A new score is rounded up to the next cell, or down to the last one. Nobody moves if
    no cell is accepted.
    """
    before = as_masses(source, "source").sum(axis=2)
    at, cuts = as_numbers(scores, "scores"), as_numbers(thresholds, "thresholds")
    if at.shape != before.shape[1:] or not (np.isfinite(at).all() and (np.diff(at) > 0).all()):
        raise InputError(f"`scores` must be {before.shape[1]} finite numbers in rising order.")
    distance = per_group(as_budget(reach, "reach"), len(before))[:, None]
    if not (np.isfinite(cuts).all() and np.isfinite(distance).all()):
        raise InputError("`thresholds` and `reach` must be finite.")
    count_groups(source=before[:, 0], thresholds=cuts)

    cuts = cuts[..., None] + np.zeros_like(distance)
    span = np.where((at < cuts) & (cuts <= at[-1]), at + distance - cuts, 0).clip(0)
    density = before * divide((span > 0).astype(float), distance)  # of each cell's landings
    leaving = density * span
    # By the score z, cells up to z - reach have landed in full, and the others up to z.
    done = np.array([np.searchsorted(at + each, at, side="right") for each in distance])
    sums = np.pad(np.stack([leaving, density]), [(0, 0)] * leaving.ndim + [(1, 0)]).cumsum(axis=-1)
    whole, rate = np.take_along_axis(sums, np.broadcast_to(done, (2, *leaving.shape)), axis=-1)
    landed = whole + (sums[1, ..., -1:] - rate) * (at - cuts).clip(0)
    landed[..., -1] = sums[0, ..., -1]
    return (before - leaving + np.diff(landed, prepend=0)).clip(0)
