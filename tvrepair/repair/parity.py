"""The promise of a repair: which populations must lie within `rho` of each other."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError, check_choice
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.populations import (
    Gaps,
    Indices,
    Kernels,
    Populations,
    push,
    shift_corners,
    stratum_sums,
)

__all__ = ["CONSTRAINTS", "Gaps", "LackingLabelError", "Parity"]

CONSTRAINTS = ("demographic_parity", "equal_opportunity", "equalized_odds")


class LackingLabelError(InputError):
    """A group has no row with a label that the promise needs. `group` and `label` are indices."""

    def __init__(self, message: str, group: int = -1, label: int = -1) -> None:
        super().__init__(message)
        self.group, self.label = group, label


@dataclass(frozen=True, eq=False)
class Parity:
    """Which populations are compared.

    Parameters
    ----------
    constraint : "demographic_parity", "equal_opportunity" or "equalized_odds"
        Compare whole groups, their rows with the `positive` label, or their rows with each label.
    positive : int, optional
        The index of the favourable label. Equal opportunity needs it.
    strata : int array (cells,), optional
        Each output cell's value of the `given` columns. Groups are compared within each value.
    label_shift : float, optional
        Compare the groups at all base rates within this distance of their own. The total
        variation is largest at the corners of that box, so those are the populations.
    attributes : int array (groups, attributes), optional
        Each group's value of each attribute, numbered from 0, or -1 to leave the group out of that
        attribute. The *compared groups* are then those values, attribute after attribute, and only
        values of one attribute are compared. By default they are the groups themselves.
    """

    constraint: str = "demographic_parity"
    positive: int | None = None
    strata: Indices | None = None
    label_shift: float | None = None
    attributes: Indices | None = None

    def __post_init__(self) -> None:
        check_choice("constraint", self.constraint, CONSTRAINTS)
        if self.strata is not None:
            strata = np.asarray(self.strata)
            if strata.ndim != 1 or strata.dtype.kind not in "iub" or (strata < 0).any():
                raise InputError("`strata` must hold one non-negative integer for each cell.")
            object.__setattr__(self, "strata", strata.astype(np.intp, copy=False))
        if self.attributes is not None:
            values = np.asarray(self.attributes)
            if values.ndim != 2 or values.dtype.kind != "i" or (values.max(axis=0) < 0).any():
                raise InputError("`attributes` must be integers of shape (groups, attributes).")
            object.__setattr__(self, "attributes", values.astype(np.intp, copy=False))
        shift = self.label_shift
        if shift is None:
            return
        if isinstance(shift, bool) or not isinstance(shift, Real) or not 0 <= shift <= 1:
            raise InputError(f"`label_shift` must be a number from 0 to 1; got {shift!r}.")
        if self.constraint != "demographic_parity":
            raise InputError(
                f"`label_shift` conflicts with constraint={self.constraint!r}, which compares rows "
                "with the same label and so already holds at every base rate. Drop one of them."
            )

    @property
    def needs_labels(self) -> bool:
        return self.constraint != "demographic_parity" or self.label_shift is not None

    @property
    def is_plain(self) -> bool:
        """Whether the groups are compared whole, as they are."""
        return not self.needs_labels and self.strata is None and self.attributes is None

    @property
    def promise(self) -> str:
        """What is compared, in plain words."""
        words = "any two groups" if self.attributes is None else "any two groups of one attribute"
        if self.constraint == "equal_opportunity":
            words += ", among rows with the favourable label"
        if self.constraint == "equalized_odds":
            words += ", among rows with the same label"
        if self.strata is not None:
            words += ", within each value of the given columns"
        if self.label_shift is not None:
            words += f", at all base rates within {self.label_shift:g} of their own"
        return words

    @property
    def label_option(self) -> str:
        """The option that decides how labels count, as the user wrote it."""
        shifts = self.label_shift is not None
        return f"label_shift={self.label_shift}" if shifts else f"constraint={self.constraint!r}"

    @property
    def options(self) -> list[str]:
        """The options that are set, as the user wrote them."""
        options = [self.label_option] if self.needs_labels else []
        return options if self.strata is None else [*options, "`given`"]

    def on_inputs(self, homes: Indices) -> Parity:
        """The same promise, for counts on input cells that have these `homes` among the outputs."""
        return self if self.strata is None else replace(self, strata=self.strata[homes])

    def members(self, groups: int) -> Floats:
        """Array (compared groups, groups): 1 where a group is part of a compared group."""
        if self.attributes is None:
            return np.eye(groups)
        if len(self.attributes) != groups:
            raise InputError(
                f"`attributes` has {len(self.attributes):,} rows for {groups:,} groups. Give one "
                "for each group."
            )
        each = [np.arange(values.max() + 1)[:, None] == values for values in self.attributes.T]
        return np.vstack(each).astype(np.float64)

    def compared_attributes(self, groups: int) -> Indices:
        """The attribute of each compared group."""
        if self.attributes is None:
            return np.zeros(groups, np.intp)
        return np.repeat(np.arange(self.attributes.shape[1]), self.attributes.max(axis=0) + 1)

    def pooled(self, sums: Floats) -> Floats:
        """Sums (groups, ...) as sums (compared groups, ...)."""
        return sums if self.attributes is None else np.tensordot(self.members(len(sums)), sums, 1)

    def gaps(
        self,
        counts: ArrayLike,
        kernels: Kernels | None = None,
        base_rates: ArrayLike | None = None,
    ) -> Gaps:
        """The total variation of each constrained pair.

        `counts` (groups, cells[, labels]) pass exactly through the `kernels`, if any are given.
        `base_rates` (compared groups, labels) centre the `label_shift` box; by default, those of
        `counts`.
        """
        if kernels is not None:
            counts = push(Histogram(counts).counts, kernels)
        return self.populations(counts, base_rates).gaps()

    def parts(self, counts: ArrayLike) -> Floats:
        """Array (groups, parts, cells): the counts, split by label as far as the promise needs."""
        histogram = Histogram(counts)
        if self.strata is not None and len(self.strata) != histogram.n_cells:
            raise InputError(
                f"`strata` has {len(self.strata):,} entries for {histogram.n_cells:,} cells. Give "
                "one for each cell."
            )
        if not self.needs_labels:
            return histogram.cell_counts[:, None]
        if not histogram.has_labels:
            raise InputError(
                f"{self.label_option} needs labels. Pass `y`, or counts of shape (groups, cells, "
                "labels)."
            )
        by_label = histogram.counts.transpose(0, 2, 1)
        if self.constraint != "equal_opportunity":
            return by_label
        labels = by_label.shape[1]
        if not isinstance(self.positive, Integral) or not 0 <= self.positive < labels:
            raise InputError(
                "constraint='equal_opportunity' needs the favourable label. Pass `pos_label`, or "
                f"`positive` from 0 to {labels - 1}; got {self.positive!r}."
            )
        return by_label[:, [int(self.positive)]]

    def populations(self, counts: ArrayLike, base_rates: ArrayLike | None = None) -> Populations:
        """The populations that have rows in `counts`, and a list of those that have none."""
        own_parts = self.parts(counts)
        parts, attribute = self.pooled(own_parts), self.compared_attributes(len(own_parts))
        strata, sums = stratum_sums(parts, self.strata)
        group, label, mix, lacking = self._mixes(sums.sum(axis=0), base_rates)
        mass = np.einsum("smp,mp->sm", sums[:, group], mix)
        where, which = np.nonzero(mass)

        # Absent means missing from a comparison in which another group takes part.
        labels, family = np.unique(label, return_inverse=True)
        found = np.zeros((len(strata), len(labels), len(parts)), bool)
        found[where, family[which], group[which]] = True
        skipped = (found @ (attribute[:, None] == attribute) & ~found).any(axis=1)
        absent = [(int(g), int(strata[s])) for g, s in np.argwhere(skipped.T)]
        return Populations(
            parts,
            self.strata,
            group[which],
            strata[where],
            label[which],
            attribute[group[which]],
            mix[which] / mass[where, which, None],
            absent,
            lacking,
        )

    def _mixes(
        self, totals: Floats, base_rates: ArrayLike | None
    ) -> tuple[Indices, Indices, Floats, list[tuple[int, int]]]:
        """Each population's group, label and weight on a row of each part; and what is lacking."""
        groups, parts = totals.shape
        if self.label_shift is None:
            part, group = np.divmod(np.arange(groups * parts), groups)
            labels = {"equalized_odds": part, "equal_opportunity": self.positive}
            label = np.zeros_like(part) + labels.get(self.constraint, -1)
            empty = totals[group, part] == 0
            lacking = list(zip(group[empty].tolist(), label[empty].tolist(), strict=True))
            return group, label, np.eye(parts)[part], lacking

        rates = totals if base_rates is None else _checked_rates(base_rates, totals.shape)
        owners, mixes, lacking = [], [np.empty((0, parts))], []
        for index, total in enumerate(totals):
            if not total.any():
                lacking.append((index, -1))
                continue
            corners = shift_corners(rates[index] / rates[index].sum(), self.label_shift)
            lacking += [(index, int(y)) for y in np.flatnonzero(corners.any(axis=0) & (total == 0))]
            known = corners[~corners[:, total == 0].any(axis=1)]
            mixes.append(known / np.where(total > 0, total, 1))
            owners += [index] * len(known)
        return np.array(owners, np.intp), np.full(len(owners), -1), np.vstack(mixes), lacking


def _checked_rates(base_rates: ArrayLike, shape: tuple[int, ...]) -> Floats:
    rates = np.asarray(base_rates, dtype=np.float64)
    if rates.shape != shape or not ((rates >= 0).all() and np.allclose(rates.sum(axis=1), 1)):
        raise InputError(
            f"`base_rates` must have the shape {shape}, with each group's rates non-negative and "
            "summing to one."
        )
    return rates
