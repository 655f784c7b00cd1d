"""How far each group moved from a source to a target, and how much of that is sampling noise."""

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError, check_choice
from tvrepair.histogram import Floats, Histogram, as_numbers
from tvrepair.transfer.checks import as_masses, as_rates, need_labels
from tvrepair.weighted import divide

SHIFTS = ("variance", "tv", "label", "norm")

Counts = ArrayLike | Histogram


def positive_chances(masses: Floats, positive: int, outcomes: ArrayLike | None) -> Floats:
    """Array (groups, cells): the chance of the label `positive`, zero in an empty cell."""
    if outcomes is None:
        need_labels(masses, "Without `outcomes`, Appendix D's norm", positive)
        return divide(masses[..., positive], masses.sum(axis=2))
    chances = as_rates(outcomes, "outcomes")
    if chances.shape not in (masses.shape[:2], masses.shape[1:2]):
        raise InputError(f"`outcomes` must have the shape {masses.shape[:2]}; got {chances.shape}.")
    return np.broadcast_to(chances, masses.shape[:2])


def _both(source: Counts, target: Counts, labels: str | None) -> tuple[Floats, Floats]:
    before, after = as_masses(source, "source"), as_masses(target, "target")
    if labels:
        need_labels(before, labels)
    axes = 3 if labels else 2
    if before.shape[:axes] != after.shape[:axes]:
        raise InputError(
            f"`source` has {before.shape} groups, cells and labels, and `target` has "
            f"{after.shape}. Count both on the same ones."
        )
    return before, after


def measure_shift(
    source: Counts,
    target: Counts,
    shift: str = "tv",
    *,
    positive: int = 1,
    outcomes: ArrayLike | None = None,
) -> Floats:
    """Each group's shift, from counts of the shape (groups, cells) or (groups, cells, labels).

    With `p` and `q` a group's distributions over the cells of the source and the target:

    - `"variance"`: the variance of the density ratio, `sum (q - p)^2 / p`. It is infinite if the
      target has mass where the source has none.
    - `"tv"`: `sum |q - p| / 2`.
    - `"label"`: the largest change in the base rate of a label.
    - `"norm"`: Appendix D's `sqrt(sum s (q - p)^2)`. `s` is the cell's chance of the label
      `positive` on the source, or `outcomes` if that is given.

    Sampling noise raises all four on average: see `sampling_noise`.
    """
    check_choice("shift", shift, SHIFTS)
    before, after = _both(source, target, "shift='label'" if shift == "label" else None)
    if shift == "label":
        return np.abs(after.sum(axis=1) - before.sum(axis=1)).max(axis=1)
    cells = before.sum(axis=2)
    change = after.sum(axis=2) - cells
    if shift == "tv":
        return np.abs(change).sum(axis=1) / 2
    if shift == "norm":
        return np.sqrt((positive_chances(before, positive, outcomes) * change**2).sum(axis=1))
    unseen = ((cells == 0) & (change > 0)).any(axis=1)
    return np.where(unseen, np.inf, divide(change**2, cells).sum(axis=1))


def sampling_noise(
    source: Counts,
    source_rows: ArrayLike,
    target_rows: ArrayLike,
    shift: str = "tv",
    *,
    positive: int = 1,
    outcomes: ArrayLike | None = None,
) -> Floats:
    """About what `measure_shift` gives for two samples of one population, with no true shift.

    The rows are each group's sample sizes (for weighted rows, Kish's effective sizes). With
    `e = 1 / source_rows + 1 / target_rows`, a share `p` is off by a nearly normal error of variance
    `p (1 - p) e`. So the variance reads `(cells - 1) e`, the total variation
    `sum sqrt(p (1 - p) e / (2 pi))`, a base rate `sqrt(2 p (1 - p) e / pi)` and the norm
    `sqrt(sum s p (1 - p) e)`. These need several rows in each cell.
    """
    check_choice("shift", shift, SHIFTS)
    masses = as_masses(source, "source")
    rows = [as_numbers(source_rows, "source_rows"), as_numbers(target_rows, "target_rows")]
    if not all(size.shape in ((), masses.shape[:1]) and (size > 0).all() for size in rows):
        raise InputError(f"The rows must be positive: a scalar, or one for each of {len(masses)}.")
    error = 1 / rows[0] + 1 / rows[1]
    if shift == "label":
        need_labels(masses, "shift='label'")
    shares = masses.sum(axis=1 if shift == "label" else 2).clip(0, 1)
    spread = shares * (1 - shares)
    if shift == "label":
        return np.sqrt(2 / np.pi * spread.max(axis=1) * error)
    if shift == "tv":
        return np.sqrt(spread).sum(axis=1) * np.sqrt(error / (2 * np.pi))
    if shift == "norm":
        return np.sqrt((positive_chances(masses, positive, outcomes) * spread).sum(axis=1) * error)
    return (np.count_nonzero(shares, axis=1) - 1) * error


def label_shift_drift(source: Counts, target: Counts) -> Floats:
    """What label shift leaves unexplained, for each group. It is zero under pure label shift.

    This is the total variation, over cells, between the target and the source reweighted to the
    target's base rates. No acceptance rate differs by more between the two.
    """
    before, after = _both(source, target, "Label shift")
    reweighted = before * divide(after.sum(axis=1), before.sum(axis=1))[:, None]
    # A label that the source lacks leaves `reweighted` short. Only this side counts all of that.
    return (after - reweighted).sum(axis=2).clip(0).sum(axis=1)


def covariate_shift_drift(
    source: Counts, target: Counts, *, positive: int = 1, outcomes: ArrayLike | None = None
) -> Floats:
    """What covariate shift leaves unexplained, for each group: zero if that is all there is.

    This is the total variation between the target's rows with the label `positive`, and those that
    it would have if each cell kept the source's chance of that label. No true-positive rate differs
    by more between the two. It is 1 for a group that has no such rows.
    """
    before, after = _both(source, target, None)
    need_labels(after, "The drift from covariate shift", positive)
    expected, actual = (
        divide(masses, masses.sum(axis=1, keepdims=True))
        for masses in (
            after.sum(axis=2) * positive_chances(before, positive, outcomes),
            after[..., positive],
        )
    )
    return (1 - np.minimum(expected, actual).sum(axis=1)).clip(0)
