"""The optimum at `rho = 0`, for any number of groups and with no solver."""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.formulations.layers import Layers
from tvrepair.repair.problem import ROUNDING, TIE, checked_weights


def tv_barycenter(distributions: ArrayLike, weights: ArrayLike | str = "equal") -> Floats:
    """The distribution `Q` that minimizes `sum_s weights[s] * TV(Q, distributions[s])`.

    Parameters
    ----------
    distributions : array (groups, cells)
        Each row is scaled to sum to one, so counts serve too.
    weights : array (groups,), "equal" or "size"

    Returns
    -------
    array (cells,)
        Where several are optimal, the one that fills tied cells in proportion.

    Examples
    --------
    >>> tv_barycenter([[0.9, 0.1], [0.6, 0.4], [0.1, 0.9]], "equal").round(6).tolist()
    [0.6, 0.4]
    """
    histogram = Histogram(distributions)
    if histogram.has_labels:
        raise InputError("`distributions` must have the shape (groups, cells). Sum over labels.")
    return barycenter(histogram.distributions, checked_weights(weights, histogram))


def barycenter(distributions: Floats, weights: Floats) -> Floats:
    """Taking a layer saves the weight of its set, so take the heaviest until the mass is one."""
    layers = Layers(distributions)
    saving = layers.totals(weights)
    present = layers.thickness > 0
    savings = saving[present]
    heaviest = np.argsort(savings)[::-1]
    filled = np.cumsum(layers.thickness[present][heaviest])
    last = savings[heaviest[min(int(np.searchsorted(filled, 1.0)), len(filled) - 1)]]

    # Levels are read off and not summed, so that a group that need not move is matched exactly.
    low = layers.top.max(axis=1, where=saving > last + TIE, initial=0)
    high = layers.top.max(axis=1, where=saving >= last - TIE, initial=0)
    short, over = 1 - low.sum(), high.sum() - 1
    if min(short, over) <= ROUNDING:
        return low if short <= over else high
    return low + short / (short + over) * (high - low)
