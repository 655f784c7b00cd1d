"""Each group's rates, and how far apart they are however the ties across a cut are broken."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvrepair.bounds.selection import impact_intervals, rate_limits
from tvrepair.measure.audit.groupings import Grouping, divided, whole
from tvrepair.measure.audit.selection import Selection
from tvrepair.table.values import Codes, Floats

FEW_ROWS = 30
_MOST_TESTED = 1e9  # SciPy's exact test multiplies counts as 64-bit integers


def _range(selection: Selection, sure: Floats, tied: Floats, mass: Floats) -> list[Floats]:
    """The lowest and the highest rates. One group can have its lowest while any other has its
    highest, since the places then go to that one first and to this one last."""
    ends = (tied - selection.left_out).clip(0), tied.clip(0, selection.places)
    return [divided(sure + filled, mass).clip(0, 1) for filled in ends]


@dataclass(frozen=True, eq=False)
class Rates:
    """The selection rates of the groups that are compared, and what their `sizes` are worth in
    equal rows. `reference` is a position among them. `sure` and `tied` are their weight that is
    surely selected, and that lies across the cut."""

    groups: Codes
    rates: Floats
    lowest: Floats
    highest: Floats
    mass: Floats
    sizes: Floats
    reference: int | None
    sure: float
    tied: float

    @classmethod
    def of(cls, selection: Selection, grouping: Grouping) -> Rates | None:
        """None if there is no ratio: under two groups have rows, or the base has none selected."""
        weights, chosen = selection.weights, selection.chosen
        mass = grouping.sums(weights)
        groups = np.flatnonzero(grouping.compared & (mass > 0))
        sure, tied = (grouping.sums(weights * part) for part in (chosen == 1, selection.tied))
        rates = grouping.means(chosen, weights).clip(0, 1)
        base = groups if grouping.reference is None else [grouping.reference]
        if len(groups) < 2 or not (rates[base] > 0).any():
            return None
        lowest, highest = _range(selection, sure[groups], tied[groups], mass[groups])
        sizes, totals = grouping.sizes(selection)[groups], (sure[groups].sum(), tied[groups].sum())
        at = None if grouping.reference is None else int(groups.searchsorted(grouping.reference))
        return cls(groups, rates[groups], lowest, highest, mass[groups], sizes, at, *totals)

    @property
    def base(self) -> int:
        """The group that the ratios are to. Of two with the highest rate, it is the larger."""
        highest = int(np.lexsort((-self.sizes, -self.rates.round(12)))[0])
        return highest if self.reference is None else self.reference

    def least_ratios(self) -> tuple[Floats, Codes]:
        """Each group's least ratio over the ways to fill the places, and the group it is to."""
        first, second = np.argsort(-self.highest, kind="stable")[:2]
        bases = np.where(np.arange(len(self.rates)) == first, second, first)
        if self.reference is None:
            return np.fmin(divided(self.lowest, self.highest[bases]), 1), bases
        ratios = self.lowest / self.highest[self.reference]
        ratios[self.reference] = 1
        return ratios, np.full(len(ratios), self.reference)

    def least_interval(self, confidence: float) -> tuple[int, float, float, float]:
        """The group with the least ratio, that ratio, and an interval for the least of all."""
        ratios, bases = self.least_ratios()
        worst, rates = int(ratios.argmin()), self.rates.copy()
        rates[bases[worst]], rates[worst] = self.highest[bases[worst]], self.lowest[worst]
        low, high = impact_intervals(rates, self.sizes, confidence, self.reference)
        return int(self.groups[worst]), float(ratios[worst]), float(low.min()), float(high.min())

    def greatest_ratio(self, selection: Selection) -> float:
        """The least ratio if the places go where they even the rates most. Rows count as
        divisible, so whole ones may not quite reach it."""
        lowest, highest = self.lowest, self.highest.copy()
        if self.reference is not None:
            highest[self.reference] = lowest[self.reference]
        # Every group is filled up to one level. Tied rows outside them may take places or not.
        levels = np.unique([lowest, highest])
        filled = levels[:, None].clip(lowest, highest) @ self.mass - self.sure
        fewest, most = self.tied - selection.left_out, min(self.tied, selection.places)
        least, level = np.interp([fewest, most], filled, levels)
        if self.reference is None:
            level = np.clip(lowest.max(), least, level)
        rates = np.clip(level, lowest, highest)
        base = rates.max() if self.reference is None else rates[self.reference]
        return float(np.fmin(divided(rates.min(), base), 1))

    def differences(self) -> tuple[Floats, Floats]:
        """For each group against the base: the p-value of Fisher's exact test, and the difference
        in standard deviations."""
        from scipy.stats import fisher_exact

        rates, sizes, base = self.rates, self.sizes, self.base
        pooled = (rates * sizes + rates[base] * sizes[base]) / (sizes + sizes[base])
        spread = np.sqrt((pooled * (1 - pooled)).clip(0) * (1 / sizes + 1 / sizes[base]))
        selected = whole(rates * sizes)
        counts, chances = np.c_[selected, whole(sizes) - selected], np.full(len(rates), np.nan)
        for group in np.flatnonzero(sizes + sizes[base] < _MOST_TESTED):
            if group != base:
                chances[group] = fisher_exact(counts[[group, base]]).pvalue
        return chances, divided(rates - rates[base], spread)


def mean_differences(selection: Selection, grouping: Grouping, base: int) -> Floats:
    """Each group's mean score less that of group `base`, in their pooled standard deviation."""
    assert selection.scores is not None
    weights, sizes = selection.weights, grouping.sizes(selection)
    scores = selection.scores - selection.mean(selection.scores, weights > 0)
    means = grouping.means(scores, weights)
    squares = sizes * (grouping.means(scores**2, weights) - means**2)
    variances = divided(squares + squares[base], sizes + sizes[base] - 2)
    return divided(means - means[base], np.sqrt(variances * (variances > 1e-12 * scores.var())))


def error_rates(selection: Selection, grouping: Grouping) -> dict[str, Floats]:
    """Each group's figures against the label, on the rows that have one."""
    if selection.target is not None:
        errors = (selection.scores - selection.target) ** 2
        weights = selection.weights * ~np.isnan(errors)
        return {"rmse": np.sqrt(grouping.means(np.nan_to_num(errors), weights).clip(0))}
    weights = selection.weights * (selection.truth >= 0)
    if not weights.any():
        return {}
    chosen, is_good = selection.chosen, selection.truth == selection.positive
    found = {"precision": grouping.means(is_good, weights * chosen)}
    if not selection.is_one_sided:
        found["true_positive_rate"] = grouping.means(chosen, weights * is_good)
        found["false_positive_rate"] = grouping.means(chosen, weights * ~is_good)
        found["accuracy"] = grouping.means(selection.correct, weights)
    return {name: rates.clip(0, 1) for name, rates in found.items()}


def largest_gap(
    selection: Selection, grouping: Grouping, constraint: str, risk: float | None = None
) -> float:
    """The largest difference between two groups of one stratum in the rate of an outcome, among
    the rows that the constraint compares. It is NaN if some group has none beside another's.

    With a `risk` above 0, it is a lower limit for that on new rows. With any `risk`, such a group
    is passed over, as one may well be absent from a period.
    """
    among = [selection.weights > 0]
    if constraint != "demographic_parity":
        if selection.is_one_sided:
            return np.nan
        labels = np.union1d(selection.truth[selection.truth >= 0], [0, 1])
        is_one = constraint == "equal_opportunity"
        among = [selection.truth == y for y in labels if y == selection.positive or not is_one]
    gaps = [_gap(selection, grouping, part, risk and risk / len(among)) for part in among]
    return float(np.max(gaps))


def _gap(selection: Selection, grouping: Grouping, among: Codes, risk: float | None) -> float:
    weights, strata, compared = selection.weights * among, selection.strata, grouping.compared
    n_strata, outcomes = int(strata.max()) + 1, selection.outcomes
    sure = grouping.sums(weights, strata * outcomes + selection.decided, n_strata * outcomes)
    sure = sure[compared].reshape(-1, n_strata, outcomes)
    mass = sure.sum(axis=2, keepdims=True)
    meets = ((mass > 0) & ((mass > 0).sum(axis=0) > 1)).any(axis=1)
    if not meets.any() or (risk is None and not meets.all()):
        return np.nan
    tied = grouping.sums(weights * selection.tied, strata, n_strata)[compared, :, None]
    # Of two outcomes, one has the other's gap.
    lowest, highest = _range(selection, sure[..., 1:] if outcomes == 2 else sure, tied, mass)
    under = over = np.zeros_like(lowest)
    if risk:
        part = replace(selection, weights=weights, squares=selection.squares * among)
        sizes = grouping.sizes(part, strata, n_strata)[compared, :, None].clip(1e-9)
        risk /= lowest.size * (len(lowest) - 1)
        under = highest - rate_limits(highest, sizes, risk)[0]
        over = rate_limits(lowest, sizes, risk)[1] - lowest
    gaps = (
        np.delete(highest - lowest[group] - np.hypot(under, over[group]), group, axis=0)
        for group in range(len(lowest))
    )
    return max(float(np.nanmax(gap, initial=0)) for gap in gaps)
