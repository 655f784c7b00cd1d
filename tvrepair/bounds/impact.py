"""How differently a model treats the groups: measured for one model, and bounded for all.

A measured value is a function of the groups' *rates*, which come from a policy on cells
(`cell_rates`) or from predictions on rows (`row_rates`). A bound is a function of the total
variation alone.
"""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.bounds.checks import numbers, row_weights
from tvrepair.errors import InputError
from tvrepair.histogram import Floats, Histogram, check_size, pairwise_tv


def cell_rates(counts: ArrayLike, policy: ArrayLike) -> Floats:
    """Each group's chance of acceptance, or of each outcome.

    `counts` are the groups' counts or distributions over cells. `policy` is the chance of
    acceptance in each cell (cells,), or of each outcome (cells, outcomes).
    """
    histogram = Histogram(counts)
    policy = numbers(policy, "policy", 0, 1)
    if policy.ndim not in (1, 2) or len(policy) != histogram.n_cells:
        cells = histogram.n_cells
        raise InputError(
            f"`policy` must have the shape ({cells},) or ({cells}, outcomes); got {policy.shape}."
        )
    return np.minimum(histogram.distributions @ policy, 1.0)


def row_rates(
    predictions: ArrayLike, groups: ArrayLike, weights: ArrayLike | None = None
) -> Floats:
    """Each group's chance of acceptance, or of each outcome. A group with no rows gets NaN.

    `predictions` are each row's decision or chance of acceptance (rows,), or its chance of each
    outcome (rows, outcomes). `groups` are codes from 0.
    """
    predictions, groups = numbers(predictions, "predictions", 0, 1), np.asarray(groups)
    if predictions.ndim not in (1, 2) or groups.shape != predictions.shape[:1]:
        raise InputError(
            f"`groups` needs one code for each row of `predictions`; got the shapes {groups.shape} "
            f"and {predictions.shape}."
        )
    if groups.dtype.kind not in "iub" or groups.min() < 0:
        raise InputError("`groups` must hold integer codes from 0.")
    check_size(int(groups.max()) + 1, 1)
    weights = row_weights(weights, len(groups))
    columns = predictions.reshape(len(groups), -1).T
    sums = [np.bincount(groups, each if weights is None else each * weights) for each in columns]
    sizes = np.bincount(groups, weights)
    rates = np.minimum(np.array(sums) / np.where(sizes > 0, sizes, np.nan), 1.0).T
    return rates[:, 0] if predictions.ndim == 1 else rates


def _known(rates: ArrayLike) -> Floats:
    """Array (groups, outcomes), without the groups that have no rows."""
    array = np.asarray(rates, dtype=np.float64)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError("`rates` must have the shape (groups,) or (groups, outcomes).")
    array = array.reshape(len(array), -1)
    return numbers(array[~np.isnan(array).all(axis=1)], "rates", 0, 1)


def disparate_impact(rates: ArrayLike) -> float:
    """The largest difference between two groups in the chance of an outcome."""
    return float(np.ptp(_known(rates), axis=0).max())


def disparate_impact_bound(counts: ArrayLike) -> float:
    """The most disparate impact of any model: the largest total variation between two groups."""
    return Histogram(counts).disparity


def worst_policy(counts: ArrayLike) -> Floats:
    """The policy that attains the bounds on disparate impact and on the adversary's accuracy."""
    distributions = Histogram(counts).distributions
    tv = pairwise_tv(distributions)
    first, second = np.unravel_index(tv.argmax(), tv.shape)
    return (distributions[first] > distributions[second]).astype(np.float64)


def four_fifths_ratio(rates: ArrayLike) -> float:
    """The lowest group's acceptance rate over the highest's; 1 if nobody is accepted."""
    known = _known(rates)
    if known.shape[1] != 1:
        raise InputError(
            "The four-fifths ratio takes the rates of one outcome: the favourable one."
        )
    return float(known.min() / known.max()) if known.any() else 1.0


def four_fifths_bound(tv: ArrayLike, rate: ArrayLike) -> Floats:
    """The least ratio to a group that is accepted at `rate`, for any model: `1 - tv / rate`."""
    tv, rate = numbers(tv, "tv", 0, 1), numbers(rate, "rate", 0, 1)
    return np.maximum(1 - tv / np.maximum(rate, np.finfo(float).tiny), 0.0)


def adversary_accuracy(rates: ArrayLike) -> float:
    """The balanced accuracy of telling two groups apart by the outcome, for the easiest two."""
    known = _known(rates)
    outcomes = np.hstack([known, 1 - known]) if known.shape[1] == 1 else known
    return float(1 + pairwise_tv(outcomes).max()) / 2


def adversary_bound(tv: ArrayLike) -> Floats:
    """The best balanced accuracy of any guess between two groups: `(1 + tv) / 2`."""
    return (1 + numbers(tv, "tv", 0, 1)) / 2
