"""Label shift by replicator dynamics: Section 6.2 of Chen, Raab, Wang and Liu (2022).

In each step, a label's share of a group grows in proportion to the utility that its holders get
from the policy. `utilities[y][d]` is what someone with the label `y` gets from the decision `d`.
"""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError
from tvrepair.histogram import Floats
from tvrepair.transfer.bounds import label_shift_bound
from tvrepair.transfer.checks import as_budget, as_rates, count_groups


def replicator_dynamics(
    tpr: ArrayLike, fpr: ArrayLike, base_rates: ArrayLike, utilities: ArrayLike, steps: int = 1
) -> Floats:
    """The base rates (steps + 1, ..., groups) under a fixed policy, from the start (eq. 27)."""
    true, false = as_rates(tpr, "tpr"), as_rates(fpr, "fpr")
    base, gains = as_rates(base_rates, "base_rates"), as_budget(utilities, "utilities")
    count_groups(tpr=true, fpr=false, base_rates=base)
    if gains.shape != (2, 2) or not np.isfinite(gains).all():
        raise InputError("`utilities` must be finite, of the shape (2 labels, 2 decisions).")
    if not isinstance(steps, Integral) or steps < 0:
        raise InputError(f"`steps` must be a whole number from 0 up; got {steps!r}.")
    positive = gains[1, 1] * true + gains[1, 0] * (1 - true)
    negative = gains[0, 1] * false + gains[0, 0] * (1 - false)
    path = [np.broadcast_arrays(base, positive, negative)[0]]
    for _ in range(steps):
        mean = path[-1] * positive + (1 - path[-1]) * negative
        if not mean.all():
            raise InputError("A group gets no utility at all, so it has no next step. Raise them.")
        path.append(path[-1] * positive / mean)
    return np.array(path)


def replicator_bound(
    tpr: ArrayLike, fpr: ArrayLike, base_rates: ArrayLike, utilities: ArrayLike, steps: int = 1
) -> Floats:
    """The most demographic disparity after `steps` (Theorem 6.6).

    This is the label-shift bound with each base rate's change as its budget. In the paper's joint
    rates, the slope `|tpr - fpr|` is `|rho11 / Q - rho01 / (1 - Q)|`.
    """
    path = replicator_dynamics(tpr, fpr, base_rates, utilities, steps)
    return label_shift_bound(tpr, fpr, base_rates, np.abs(path[-1] - path[0]))
