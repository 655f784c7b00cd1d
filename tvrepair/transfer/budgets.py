"""The targets that a budget allows, and the one among them that is best for a score."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError, check_choice
from tvrepair.histogram import Floats
from tvrepair.repair.populations import Indices, shift_corners
from tvrepair.transfer.checks import as_budget, need_labels
from tvrepair.transfer.extremes import highest_ratio, within_ellipsoid, within_tv
from tvrepair.transfer.geometric import norm_weights
from tvrepair.transfer.shifts import SHIFTS, positive_chances
from tvrepair.weighted import divide


def per_group(budget: ArrayLike, groups: int) -> Floats:
    """One budget for each group, from that or from a scalar."""
    amounts = as_budget(budget)
    if groups < 2:
        raise InputError(f"A disparity needs two or more groups; got {groups}.")
    if amounts.shape not in ((), (groups,)):
        raise InputError(
            f"`budget` must be a scalar or one number for each of the {groups} groups; got the "
            f"shape {amounts.shape}."
        )
    return np.broadcast_to(amounts, groups)


@dataclass(frozen=True)
class CellShift:
    """Targets that reweight the cells, each of which keeps its mix of labels."""

    source: Floats  # (groups, cells)
    mix: Floats  # (groups, cells, labels)
    budget: Floats  # (groups, 1)
    freedom: Floats | None  # the axes of the ellipsoid; None for total variation

    def _maximize(self, score: Floats) -> Floats:
        source = np.broadcast_to(self.source, score.shape)
        if self.freedom is None:
            return within_tv(score, source, self.budget)
        unlimited = np.isinf(self.budget)
        target = within_ellipsoid(score, source, self.freedom, np.where(unlimited, 0, self.budget))
        if unlimited.any():
            return np.where(unlimited, within_tv(score, source, self.budget), target)
        return target

    def highest(self, score: Floats, label: int | None) -> tuple[Floats, Floats]:
        """The highest mean of `score` (..., groups, cells), over rows with `label` if one is given.

        The second result is the choice that attains it, for `target`.
        """
        if label is None:
            cells = self._maximize(score)
            return np.vecdot(cells, score), cells
        weights = self.mix[..., label]
        cells = highest_ratio(self._maximize, score, weights, self.source)
        return np.vecdot(cells * weights, score) / np.vecdot(cells, weights), cells

    def target(self, choice: Floats) -> Floats:
        """Array (groups, cells, labels) for one choice of each group."""
        return choice[..., None] * self.mix


@dataclass(frozen=True)
class LabelShift:
    """Targets that reweight the labels, each of which keeps its distribution over cells."""

    classes: Floats  # (groups, cells, labels); each label's cells sum to one
    base_rates: Floats  # (groups, labels)
    corners: list[Floats]  # for each group, (corners, labels)

    def highest(self, score: Floats, label: int | None) -> tuple[Floats, Floats]:
        """As `CellShift.highest`. A mean is linear in the base rates, so a corner attains it."""
        means = np.einsum("...gc,gcl->...gl", score, self.classes)
        if label is not None:
            return means[..., label], np.broadcast_to(self.base_rates, means.shape)
        best = [
            corners[(means[..., group, :] @ corners.T).argmax(axis=-1)]
            for group, corners in enumerate(self.corners)
        ]
        rates = np.stack(best, axis=-2)
        return np.vecdot(rates, means), rates

    def target(self, choice: Floats) -> Floats:
        return self.classes * choice[:, None]


def label_shift(masses: Floats, budget: Floats) -> LabelShift:
    """Every target whose base rates are within `budget` (groups,) of those of `masses`."""
    need_labels(masses, "shift='label'")
    base_rates = masses.sum(axis=1)
    corners = [shift_corners(*each) for each in zip(base_rates, budget.clip(0, 1), strict=True)]
    return LabelShift(divide(masses, base_rates[:, None]), base_rates, corners)


def unseen_labels(masses: Floats, budget: Floats) -> Indices:
    """The (group, label) pairs that `budget` can reach and whose cells the source does not show."""
    return np.argwhere((masses.sum(axis=1) == 0) & (budget[:, None] > 0))


def allowed_targets(
    masses: Floats, budget: ArrayLike, shift: str, positive: int, outcomes: ArrayLike | None
) -> CellShift | LabelShift:
    """The targets within `budget` of `masses` (groups, cells, labels)."""
    check_choice("shift", shift, SHIFTS)
    amounts = per_group(budget, len(masses))
    if shift == "label":
        if len(unseen := unseen_labels(masses, amounts)):
            raise InputError(
                "Group {} has no mass with label {}, so a label shift could put those rows in any "
                "cell. Use shift='tv', or give that group a budget of 0.".format(*unseen[0])
            )
        return label_shift(masses, amounts)

    source = masses.sum(axis=2)
    if outcomes is None:
        mix = divide(masses, source[..., None])
        # An empty cell's labels are unknown. All positive, they move a true-positive rate most.
        mix[source == 0, positive if positive in range(masses.shape[2]) else 0] = 1
    else:
        chances = positive_chances(masses, positive, outcomes)
        mix = np.stack([1 - chances, chances], axis=-1)
    if shift == "norm":
        freedom = 1 / norm_weights(masses, positive, outcomes)
        return CellShift(source, mix, amounts[:, None] ** 2, freedom)
    return CellShift(source, mix, amounts[:, None], source if shift == "variance" else None)
