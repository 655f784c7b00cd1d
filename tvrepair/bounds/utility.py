"""How far a repair changes a fixed model's expected loss: measured, and bounded for all models.

These compare the repaired rows with the discretized ones. What the cells themselves lose is a
second figure: `row_utility_degradation` of the raw rows and their representatives.
Kernels with fewer outputs than cells need the `homes` of `Moves`.
"""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.bounds.checks import numbers, row_weights
from tvrepair.errors import InputError
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.populations import Indices, Kernels, joint_shift, joint_tv


def _mass_shift(counts: ArrayLike, kernels: Kernels, homes: Indices | None) -> Floats:
    """Array (groups, outputs[, labels]): the change in each entry's share of all rows."""
    histogram = Histogram(counts)
    shift = joint_shift(histogram, kernels, homes) * histogram.shares[:, None, None]
    return shift if histogram.has_labels else shift[:, :, 0]


def utility_bound(
    counts: ArrayLike, kernels: Kernels, loss_range: float = 1.0, *, homes: Indices | None = None
) -> float:
    """The most that any model's expected loss changes: `loss_range * sum_s pi_s TV(P~_s, P_s)`."""
    histogram = Histogram(counts)
    change = histogram.shares @ joint_tv(histogram, kernels, homes)
    return float(numbers(loss_range, "loss_range", 0) * change) if change else 0.0


def utility_degradation(
    counts: ArrayLike, kernels: Kernels, loss: ArrayLike, *, homes: Indices | None = None
) -> float:
    """The size of the change in one model's expected loss.

    `loss` is the model's loss in each output under each label: it has the shape of the repaired
    counts, with or without the axis of groups.
    """
    shift, loss = _mass_shift(counts, kernels, homes), numbers(loss, "loss")
    if loss.shape not in (shift.shape, shift.shape[1:]) or not np.isfinite(loss).all():
        raise InputError(
            f"`loss` must be finite, in the shape {shift.shape[1:]} or {shift.shape}; got "
            f"{loss.shape}."
        )
    return float(abs((shift * loss).sum()))


def worst_loss(counts: ArrayLike, kernels: Kernels, *, homes: Indices | None = None) -> Floats:
    """The 0-1 loss, in the shape of the repaired counts, that attains `utility_bound`."""
    return (_mass_shift(counts, kernels, homes) > 0).astype(np.float64)


def row_utility_degradation(
    before: ArrayLike, after: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """The size of the change in mean loss, from each row's loss `before` and `after`."""
    before, after = numbers(before, "before"), numbers(after, "after")
    if before.ndim != 1 or before.shape != after.shape or not np.isfinite([before, after]).all():
        raise InputError("`before` and `after` must each hold one finite loss for every row.")
    return float(abs(np.average(after - before, weights=row_weights(weights, len(before)))))
