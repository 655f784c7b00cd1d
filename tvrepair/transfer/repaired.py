"""What a shift of the raw rows can do after a repair: to every model at once, or to one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.errors import InputError, check_choice
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.parity import Parity
from tvrepair.repair.populations import Indices, Kernels, push
from tvrepair.transfer.bounds import covariate_shift_bound, label_shift_bound, tv_shift_bound
from tvrepair.transfer.budgets import label_shift, per_group, unseen_labels
from tvrepair.transfer.checks import as_masses, as_rates
from tvrepair.transfer.worst import rate_intervals

REPAIR_SHIFTS = ("tv", "variance", "label")


@dataclass(frozen=True, eq=False)
class Family:
    """Populations that the promise compares with each other: `masses` is (groups, cells)."""

    key: tuple[int, int]  # the stratum and the label
    groups: Indices
    cells: Indices
    masses: Floats


def families(parity: Parity, counts: Floats) -> Iterator[Family]:
    """The counts of each comparison that `parity` makes."""
    found = parity.populations(counts)
    for run in found.families:
        groups, cells = found.group[run], found.cells(run.start)
        parts = (found.mix[run] > 0).argmax(axis=1)
        key = int(found.stratum[run.start]), int(found.label[run.start])
        yield Family(key, groups, cells, found.parts[groups[:, None], parts[:, None], cells])


class RepairedShift:
    """The worst gap between two groups after the raw rows shift and then pass through `kernels`.

    The gap is the total variation, which covers every model. Given a `policy` (cells, outcomes),
    each repaired cell's chance of each outcome, it is that model's largest difference in the chance
    of an outcome. Budgets apply to each population that `parity` compares: a group, or its rows
    with one label or in one stratum. Kernels with fewer outputs than cells need the cells' `homes`,
    and the `policy` is then on the outputs. To compare each attribute by itself, take the arguments
    from `Routes`.
    """

    def __init__(
        self,
        counts: ArrayLike,
        kernels: Kernels,
        parity: Parity | None = None,
        policy: ArrayLike | None = None,
        homes: Indices | None = None,
    ) -> None:
        self.counts = Histogram(counts).counts
        self.kernels = kernels
        self.parity = replace(parity or Parity(), label_shift=None)
        self.policy = None if policy is None else as_rates(policy, "policy")
        self.raw_parity = self.parity if homes is None else self.parity.on_inputs(homes)
        attributes = self.parity.compared_attributes(len(self.counts))
        if len(attributes) != len(self.counts):
            raise InputError("Each group must have the value of one attribute only. Use `Routes`.")
        self.compared = (attributes[:, None] == attributes) & ~np.eye(len(attributes), dtype=bool)
        cells = kernels[0].shape[1]
        if self.policy is not None and (self.policy.ndim != 2 or len(self.policy) != cells):
            raise InputError(f"`policy` must have the shape ({cells}, outcomes).")
        self.pairs = self._pair_gaps(push(self.counts, kernels), np.arange(len(self.counts)))

    def _worst_pair(self, gaps: Floats, growth: Floats | None = None) -> float:
        total = gaps if growth is None else gaps + growth[:, None] + growth
        return min(float(total[self.compared].max(initial=0)), 1.0)

    def _pair_gaps(self, repaired: Floats, owner: Indices) -> Floats:
        """Array (groups, groups): the worst gap between rows of `repaired` with those owners."""
        worst = np.zeros((len(self.counts),) * 2)
        parity = replace(self.parity, attributes=None)  # `compared` picks the pairs
        if self.policy is None:
            gaps = parity.gaps(repaired)
            np.maximum.at(worst, (owner[gaps.first], owner[gaps.second]), gaps.tv)
        else:
            for family in families(parity, repaired):
                rates, owners = self._rates(family, self.policy), owner[family.groups]
                differences = np.abs(rates[:, None] - rates).max(axis=2)
                np.maximum.at(worst, (owners[:, None], owners), differences)
        return worst

    @staticmethod
    def _rates(family: Family, policy: Floats) -> Floats:
        return family.masses @ policy[family.cells] / family.masses.sum(axis=1, keepdims=True)

    @cached_property
    def _source(self) -> Floats:
        return push(as_masses(self.counts, "counts"), self.kernels)

    def gap(self, repaired: Floats | None = None) -> float:
        """The gap in counts that are already `repaired`, or else on the repaired source."""
        if repaired is None:
            return self._worst_pair(self.pairs)
        return self._worst_pair(self._pair_gaps(repaired, np.arange(len(repaired))))

    def bound(self, budget: ArrayLike, shift: str = "tv", *, drift: ArrayLike = 0.0) -> float:
        """The worst gap within `budget`, and a further `drift` in total variation.

        For every model, a kernel cannot raise a total variation, so a pair's grows by at most the
        sum of their shifts; a variance `V` allows a shift of `sqrt(V) / 2`. Under label shift the
        gap is convex in the base rates, and a corner attains the bound. For one model, every kind
        of budget gives the exact worst case.
        """
        check_choice("shift", shift, REPAIR_SHIFTS)
        amounts, rest = per_group(budget, len(self.counts)), per_group(drift, len(self.counts))
        if shift == "label":
            return self._worst_pair(self._corner_gaps(amounts), rest)
        if self.policy is not None:
            return self._worst_pair(self._model_gaps(self.policy, amounts, shift), rest)
        distances = amounts if shift == "tv" else np.sqrt(amounts) / 2
        return self._worst_pair(self.pairs, rest + distances)

    def _corner_gaps(self, budget: Floats) -> Floats:
        targets = label_shift(self._source, budget)
        if len(unseen_labels(self._source, budget)):
            return np.ones_like(self.pairs)
        if self.parity.needs_labels:  # rows with one label do not feel the base rates
            return self.pairs
        owner = np.repeat(np.arange(len(budget)), [len(each) for each in targets.corners])
        mixed = [c @ rows.T for c, rows in zip(targets.corners, targets.classes, strict=True)]
        return self._pair_gaps(np.vstack(mixed), owner)

    def _raw_policy(self, policy: Floats) -> Floats:
        """Array (outcomes, groups, cells): what the model gives a raw row, through the kernel."""
        return np.stack([(kernel @ policy).T for kernel in self.kernels], axis=1).clip(0, 1)

    def _model_gaps(self, policy: Floats, budget: Floats, shift: str) -> Floats:
        raw, worst = self._raw_policy(policy), np.zeros_like(self.pairs)
        if self.parity.strata is not None and (budget >= (1 if shift == "tv" else np.inf)).any():
            return worst + 1  # such a group can appear in a stratum where the source lacks it
        for family in families(self.raw_parity, self.counts):
            if len(groups := family.groups) > 1:
                local = raw[:, groups[:, None], family.cells]
                lower, upper = rate_intervals(family.masses, local, budget[groups], shift)
                gaps = (upper[:, :, None] - lower[:, None]).max(axis=0)
                np.maximum.at(worst, (groups[:, None], groups), gaps)
        return worst

    def closed_form(self, budget: ArrayLike, shift: str, *, drift: ArrayLike = 0.0) -> float | None:
        """The paper's bound on the model's worst pair, or None where the paper has none."""
        check_choice("shift", shift, REPAIR_SHIFTS)
        if self.policy is None or self.parity.options:
            return None
        pairs = np.argwhere(np.triu(self.compared))
        amounts, rest = (per_group(each, len(self.counts))[pairs] for each in (budget, drift))
        if shift != "label":
            rates = (self._source.sum(axis=2) @ self.policy).T[:, pairs]
            formula = tv_shift_bound if shift == "tv" else covariate_shift_bound
            return float((formula(rates, amounts) + rest.sum(axis=1)).max())
        base_rates = self._source.sum(axis=1)
        if base_rates.shape[1] != 2 or not base_rates.all():
            return None
        fpr, tpr = np.einsum("gcl,co->log", self._source / base_rates[:, None], self.policy)
        base = base_rates[pairs, 1]
        bounds = label_shift_bound(tpr[:, pairs], fpr[:, pairs], base, amounts, drift=rest)
        return float(bounds.max())

    def meets(self, gap: float) -> bool:
        """Whether the gap is at most `gap` with no shift, as closely as a solver works."""
        limit = as_rates(gap, "gap")
        if limit.ndim:
            raise InputError("`gap` must be one number from 0 to 1.")
        return bool(self.gap() <= limit + 1e-7)

    def tolerance(self, gap: float, shift: str = "tv") -> float:
        """The largest budget, the same for every group, whose bound is at most `gap`.

        It is infinite if no shift of that kind passes `gap`.
        """
        if not self.meets(gap):
            raise InputError(
                f"The gap is already {self.gap():.4g} with no shift, above {gap:g}. Ask for a "
                "larger gap, or repair with a smaller `rho`."
            )
        limit = max(gap, self.gap()) + 1e-12  # a gap that does not move must not fail by rounding
        if self.bound(np.inf, shift) <= limit:
            return np.inf
        low, high = 0.0, 1.0
        while self.bound(high, shift) <= limit:  # only a variance can pass 1
            if high > 1e30:  # it is finite until the target leaves the source's cells
                return high
            low, high = high, high * 4
        while high - low > 1e-9 * high and high > 1e-11:
            middle = (low + high) / 2
            low, high = (middle, high) if self.bound(middle, shift) <= limit else (low, middle)
        return low
