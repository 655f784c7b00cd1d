"""Each group's mean of a value, where groups are known only as probabilities.

`chances` is an array (rows, groups). With `G` for it, the least-squares means of `d` are
`(G'G)^-1 G'd`. They are the ordinary means when every chance is 0 or 1. They are right if the
chances are calibrated, and tell nothing of `d` beyond what the true group does.
"""

import numpy as np

from tvrepair.errors import InputError
from tvrepair.histogram import Floats

_WORST_CONDITION = 1e8


def gram(chances: Floats, weights: Floats | None = None) -> Floats:
    """Array (groups, groups): `G'G`. Those of the parts of a table add up to that of the whole."""
    return chances.T @ (chances if weights is None else chances * weights[:, None])


def least_squares_means(products: Floats, sums: Floats) -> Floats:
    """The means (groups, ...), from `gram` and the sums `G'd` of the same shape."""
    scales = np.sqrt(products.diagonal())
    if not scales.all() or np.linalg.cond(products / np.outer(scales, scales)) > _WORST_CONDITION:
        raise InputError(
            "`group_probabilities` cannot tell the groups apart: a column is zero throughout, or "
            "follows from the others. Add rows, or add such a column to another."
        )
    means = np.linalg.solve(products, sums.reshape(len(sums), -1))
    return np.asarray(means, np.float64).reshape(sums.shape)


def row_shares(chances: Floats, weights: Floats | None = None) -> Floats:
    """Array (groups, rows): what each row counts for in each group's mean. A group's shares sum to
    1, and some are negative."""
    weighted = chances if weights is None else chances * weights[:, None]
    return least_squares_means(gram(chances, weights), weighted.T)
