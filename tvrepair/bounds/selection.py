"""From scores to selections: where to cut, how far groups differ at any cut, and impact ratios."""

import numpy as np
from numpy.typing import NDArray

from tvrepair.histogram import Floats
from tvrepair.repair.populations import Indices
from tvrepair.weighted import mid_quantiles


def lowest_selected(mass: NDArray[np.number], selection_rate: float | None) -> int:
    """The first selected of two or more distinct scores in rising order, which have this `mass`.

    Equal scores are never parted, so the rate is the nearest that a cut can give. With None, the
    scores above the median are selected. Some are always selected, and some are not.
    """
    below = np.cumsum(mass)[:-1] / mass.sum()
    if selection_rate is None:
        return 1 + min(int(np.searchsorted(below, 0.5 - 1e-12)), len(below) - 1)
    return 1 + int(np.abs(1 - below - selection_rate).argmin())


def top_share(scores: Floats, mass: Floats, selection_rate: float) -> Floats:
    """The policy that accepts the best `selection_rate` of the cells' `mass`. Where the cut falls
    among equal scores, each gets the same chance."""
    _, ranks = np.unique(-scores, return_inverse=True)
    tied = np.bincount(ranks, mass)
    room = selection_rate * mass.sum() - (np.cumsum(tied) - tied)
    return (room.clip(0, tied) / np.where(tied > 0, tied, 1))[ranks]


def cutoff_gap(ranks: Indices, groups: Indices, weights: Floats) -> float:
    """The largest difference between two groups' selection rates, over all cut-offs.

    `ranks` number the rows' distinct scores in rising order.
    """
    size = int(ranks.max()) + 1
    lowest, highest = np.ones(size), np.zeros(size)
    for group in np.flatnonzero(np.bincount(groups, weights)):
        members = groups == group
        below = np.bincount(ranks[members], weights[members], size).cumsum()
        below /= below[-1]
        np.minimum(lowest, below, out=lowest)
        np.maximum(highest, below, out=highest)
    return float((highest - lowest).max())


def auc(ranks: Indices, positive: Floats, negative: Floats) -> float:
    """The chance that a positive outranks a negative, with ties as half. NaN without both.

    Each entry has a rank, as for `cutoff_gap`, and a weight of each kind.
    """
    above, below = np.bincount(ranks, positive), np.bincount(ranks, negative)
    return (
        float(above @ mid_quantiles(below) / above.sum()) if above.any() and below.any() else np.nan
    )


def impact_intervals(
    rates: Floats, sizes: Floats, confidence: float, reference: int | None = None
) -> tuple[Floats, Floats]:
    """The ends of an interval for each group's rate over the highest rate, or the `reference`'s.

    That ratio is the least of the group's ratios to the others. Its lower end needs only the
    comparison with the group that is truly highest, whichever that is. The upper end picks the
    least of many, and so shares its risk among them.
    """
    risk, others = (1 - confidence) / 2, max(len(rates) - 1, 1) if reference is None else 1
    low = _least_ratios(rates, sizes, risk)
    with np.errstate(divide="ignore"):
        high = 1 / _least_ratios(rates, sizes, risk / others).T
    np.fill_diagonal(low, 1)
    np.fill_diagonal(high, 1)
    if reference is not None:
        return low[:, reference], high[:, reference]
    return low.min(axis=1), high.min(axis=1)


def rate_limits(rates: Floats, sizes: Floats, risk: float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's lower and upper limits, each of which fails with this `risk`."""
    from scipy.special import betaincinv

    selected, others = rates * sizes, (1 - rates) * sizes
    low = np.where(selected > 0, betaincinv(selected, others + 1, risk), 0.0)
    return low, np.where(others > 0, betaincinv(selected + 1, others, 1 - risk), 1.0)


def _least_ratios(rates: Floats, sizes: Floats, risk: float) -> Floats:
    """Array (groups, groups): a lower limit for each rate over each other, by Donner and Zou's
    recovery of variances from the rates' own Clopper-Pearson limits."""
    low, high = rate_limits(rates, sizes, risk)
    product = np.outer(rates, rates)
    top, bottom = low * (2 * rates - low), high * (2 * rates - high)
    root = np.sqrt((product**2 - np.outer(top, bottom)).clip(0))
    return top[:, None] / (product + root).clip(1e-300)
