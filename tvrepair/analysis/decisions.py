"""A model's decisions or scores, group by group and period by period."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tvrepair.analysis.impact import (
    ImpactTable,
    InsideBin,
    defined,
    impact_table,
    is_below,
    shown,
)
from tvrepair.bounds.selection import auc, cutoff_gap
from tvrepair.display import Block, Grid, percent
from tvrepair.errors import InputError, LimitError, rows
from tvrepair.measure.audit.entries import Entries
from tvrepair.measure.audit.groupings import Grouping
from tvrepair.measure.audit.rates import Rates, largest_gap, quarters
from tvrepair.measure.audit.selection import Selection
from tvrepair.table.values import Coded, Floats, as_coded, finder, in_order

FOUR_FIFTHS = 0.8
ALL_PERIODS = "(all)"
MOST_PERIODS = 500
GAPS = {
    "demographic_parity": "parity_gap",
    "equalized_odds": "equalized_odds_gap",
    "equal_opportunity": "equal_opportunity_gap",
}
_FIGURES = {
    "selection_rate": "Selection rate",
    "four_fifths_ratio": "Least impact ratio",
    "parity_gap": "Parity gap",
    "cutoff_gap": "Largest gap over all cut-offs",
    "equalized_odds_gap": "Equalized-odds gap",
    "equal_opportunity_gap": "Equal-opportunity gap",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "rmse": "Root mean squared error",
}


@dataclass(frozen=True)
class Terms:
    """What the decisions are held to. `risk` is the chance of a false alarm that all the periods
    of one selection share, in each check."""

    confidence: float
    risk: float
    constraint: str
    ratio_limit: float
    gap_limit: float | None


@dataclass(frozen=True)
class Period:
    """The rows with one value of `by`. A figure is None if it is undefined.

    Attributes
    ----------
    ratio, group : the least impact ratio of all the `impacts`, and whose it is
    low, high : its interval, widened for the number of periods and comparisons
    alarm : whether that lies wholly below the limit, or there is no ratio and chance is not why
    gap, least_gap : under `fail_above`, the gap, and the least that chance leaves it
    """

    name: str
    rows: int
    selection_rate: float | None
    alarm: bool
    ratio: float | None = None
    group: str | None = None
    low: float | None = None
    high: float | None = None
    gap: float | None = None
    least_gap: float | None = None
    impacts: list[ImpactTable] = field(default_factory=list)


@dataclass(frozen=True)
class Decisions:
    """Gaps are the largest between two groups of any table, for any outcome and however ties are
    broken. With `given`, they are the largest within one of its values. A figure is None where the
    audit lacks what it needs, and is named in `undefined` too if it had nothing to divide by.

    Attributes
    ----------
    rule : who counts as selected, in words
    rates : each group's share of the favourable outcome, as in the last of the `impacts`
    four_fifths_ratio : the least impact ratio of all the tables, however ties are broken
    selection_rate : that share among all rows
    impacts : the rates and ratios by each attribute, and last by their intersections
    inside_bins : the gaps that remain inside each bin of a binned attribute
    accuracy, equalized_odds_gap, equal_opportunity_gap : against classes in `y`
    cutoff : for scores, the last that is selected
    cutoff_gap : for scores, the largest parity gap over all cut-offs
    auc : of scores, against the favourable class
    rmse : of scores, against a real-valued `y`
    unscored, unlabelled : the rows with no prediction, and those with one but no label
    periods, all_periods : with `by`, the figures for each of its values, and for all together
    """

    parity_gap: float | None
    confidence: float
    rule: str = ""
    rates: list[float | None] | None = None
    four_fifths_ratio: float | None = None
    selection_rate: float | None = None
    impacts: list[ImpactTable] = field(default_factory=list)
    inside_bins: list[InsideBin] = field(default_factory=list)
    accuracy: float | None = None
    equalized_odds_gap: float | None = None
    equal_opportunity_gap: float | None = None
    cutoff: float | None = None
    cutoff_gap: float | None = None
    auc: float | None = None
    rmse: float | None = None
    unscored: int = 0
    unlabelled: int = 0
    undefined: list[str] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    all_periods: Period | None = None
    notes: list[str] = field(default_factory=list)

    def figures_grid(self) -> Grid:
        names = [n for n in _FIGURES if getattr(self, n) is not None or n in self.undefined]
        lines = ([_FIGURES[name], shown(getattr(self, name), ",.4f")] for name in names)
        return [["The decisions", ""], *lines]

    def periods_grid(self) -> Grid:
        """Empty without `by`."""
        if self.all_periods is None:
            return []
        grid = [["Period", "Rows", "Rate", "Least ratio", "Whose", "Allowing for chance", "Alarm"]]
        periods = [*self.periods, self.all_periods]
        for p in periods:
            ends = "" if p.ratio is None else f"{p.low:.3f} to {p.high:.3f}"
            figures = [shown(p.selection_rate), shown(p.ratio), p.group or "", ends]
            grid.append([p.name, f"{p.rows:,}", *figures, "yes" if p.alarm else ""])
        if any(p.gap is not None for p in periods):
            gaps = [["Gap", "At least"], *([shown(p.gap), shown(p.least_gap)] for p in periods)]
            grid = [line + more for line, more in zip(grid, gaps, strict=True)]
        return grid

    def bins_grid(self) -> Grid:
        """Empty with no binned attribute."""
        heading = ["Inside the bin", "Selected least", "Selected most", "Gap"]
        lines = [
            [f"{inside.attribute} {inside.bin}", inside.lowest, inside.highest, f"{inside.gap:.3f}"]
            for inside in self.inside_bins
        ]
        return [heading, *lines] if lines else []

    def blocks(self) -> list[Block]:
        tables = [block for table in self.impacts for block in table.blocks(self.confidence)]
        grids = self.periods_grid(), self.bins_grid(), self.figures_grid()
        return [*tables, *filter(None, grids), *self.notes]


def decisions_of(
    selection: Selection, groupings: list[Grouping], entries: Entries, terms: Terms
) -> Decisions:
    """All the figures of one selection. A row of unknown group counts towards the cut, the overall
    figures, and the tables of the attributes that it does have."""
    weights, labelled, found = selection.weights, selection.truth >= 0, {}
    constraints = ["demographic_parity"]
    if labelled.any():
        constraints += ["equalized_odds"] + ["equal_opportunity"] * (selection.positive is not None)
        is_known = labelled & (not selection.is_one_sided)
        found["accuracy"] = selection.mean(selection.correct, is_known)
    for constraint in constraints:
        found[GAPS[constraint]] = np.max([largest_gap(selection, g, constraint) for g in groupings])
    if selection.target is not None:
        labelled = ~np.isnan(selection.target)
        found["rmse"] = selection.mean((selection.scores - selection.target) ** 2, labelled) ** 0.5
    elif selection.ranks is not None and labelled.any():
        found["auc"] = auc(selection.ranks, *(weights * (selection.truth == y) for y in (1, 0)))
    more: dict = {"unscored": int(selection.blank.sum())}
    more["unlabelled"] = int(selection.rows[~labelled].sum()) if labelled.any() else 0
    if selection.positive is not None:
        tables = _tables(selection, groupings, terms)
        ratios = np.array([table.least_ratio for table in tables], float)
        found |= {"selection_rate": selection.rate, "four_fifths_ratio": ratios.min()}
        more |= {"impacts": tables, "rates": [group.rate for group in tables[-1].groups]}
        more["inside_bins"] = _inside_bins(selection, groupings, entries)
        if "period" in entries.values:
            by = as_coded(entries.values["period"])
            *more["periods"], more["all_periods"] = _periods(selection, groupings, by, terms)
    if selection.ranks is not None and not groupings[0].estimate:
        found["cutoff_gap"] = max(_cutoff_gap(selection, grouping) for grouping in groupings)
    more |= {name: defined(value) for name, value in found.items()}
    return Decisions(
        confidence=terms.confidence,
        undefined=[name for name, value in found.items() if np.isnan(value)],
        notes=_notes(selection, more["unlabelled"]),
        **more,
    )


def _tables(selection: Selection, groupings: list[Grouping], terms: Terms) -> list[ImpactTable]:
    return [impact_table(selection, g, terms.confidence, terms.ratio_limit) for g in groupings]


def _cutoff_gap(selection: Selection, grouping: Grouping) -> float:
    assert selection.ranks is not None
    is_in = np.flatnonzero(
        np.r_[grouping.compared, False][grouping.codes] & (selection.weights > 0)
    )
    strata = (
        is_in[at] for at in pd.Series(is_in).groupby(selection.strata[is_in]).indices.values()
    )
    gaps = (cutoff_gap(selection.ranks[s], grouping.codes[s], selection.weights[s]) for s in strata)
    return max(gaps, default=np.nan)


def _inside_bins(
    selection: Selection, groupings: list[Grouping], entries: Entries
) -> list[InsideBin]:
    found = []
    numbers = {
        str(k[1]): v for k, v in entries.values.items() if isinstance(k, tuple) and k[0] == "number"
    }
    for grouping in (grouping for grouping in groupings if grouping.attribute in numbers):
        values: Floats = np.asarray(numbers[grouping.attribute])
        for code, title in enumerate(grouping.titles):
            is_in = (grouping.codes == code) & ~np.isnan(values) & (selection.weights > 0)
            inside = selection[is_in]
            spans, parts = quarters(inside, values[is_in]) if is_in.any() else ([], is_in)
            if len(spans) > 1:
                rates = np.array(
                    [inside.mean(inside.chosen, parts == at) for at in range(len(spans))]
                )
                gap = (
                    None
                    if inside.ranks is None
                    else cutoff_gap(inside.ranks, parts, inside.weights)
                )
                ends = spans[rates.argmin()], spans[rates.argmax()]
                found.append(InsideBin(grouping.attribute, title, *ends, float(np.ptp(rates)), gap))
    return found


def _periods(
    selection: Selection, groupings: list[Grouping], by: Coded, terms: Terms
) -> list[Period]:
    """Each period, and last all of them together. They share one cut, made on the whole table."""
    names = in_order(by.totals())
    if len(names) > MOST_PERIODS:
        raise LimitError(
            f"`by` has {len(names):,} values, past the limit of {MOST_PERIODS}. Name a column of "
            "dates, which are taken by month, or one with fewer values."
        )
    codes, risk = by.map(finder(names), np.intp), terms.risk / (len(names) + 1) / len(groupings)
    parts = [np.flatnonzero(codes == at) for at in range(len(names))] + [np.arange(len(codes))]
    # The chance that one row leaves a ratio undefined: it is not selected, or in the largest group.
    shares = [g.sums(selection.weights)[g.compared] / selection.weights.sum() for g in groupings]
    usual = max(
        1 - selection.rate * min(s.sum() for s in shares), *(1 - s.sum() + s.max() for s in shares)
    )
    periods = []
    for name, part in zip([*map(str, names), ALL_PERIODS], parts, strict=True):
        inside = selection[part]
        try:
            local = [grouping.of(inside, part) for grouping in groupings]
        except InputError:  # too few rows to tell probabilities apart
            local = []
        is_chance = bool(inside.rows.any() and usual ** inside.rows.sum() >= risk)
        periods.append(_period(name, inside, local, terms, risk, is_chance))
    return periods


def _period(
    name: str,
    selection: Selection,
    groupings: list[Grouping],
    terms: Terms,
    risk: float,
    is_chance: bool,
) -> Period:
    found: dict = {"impacts": _tables(selection, groupings, terms), "alarm": not is_chance}
    intervals = []
    for grouping in groupings:
        if rates := Rates.of(selection, grouping):
            # Only the upper end raises an alarm, and of two groups only the lower can fall short.
            # Near a limit of 1, either can.
            sharing = len(rates.groups) / 2 * (2 if terms.ratio_limit > 0.9 else 1)
            group, *figures = rates.least_interval(1 - 2 * risk / sharing)
            intervals.append((*figures, grouping.titles[group]))
    if intervals:
        ratios, lows, highs, groups = zip(*intervals, strict=True)
        found |= {"ratio": min(ratios), "low": min(lows), "high": min(highs)}
        found["group"] = groups[np.argmin(ratios)]
        is_whole = is_chance or len(intervals) == len(groupings)
        found["alarm"] = is_below(min(highs), terms.ratio_limit) or not is_whole
    if terms.gap_limit is not None and groupings:
        here = [
            replace(g, compared=g.compared & (g.sums(selection.weights) > 0)) for g in groupings
        ]
        for key, allowed in (("gap", None), ("least_gap", risk)):
            gaps = [largest_gap(selection, g, terms.constraint, allowed) for g in here]
            found[key] = defined(np.fmax.reduce(gaps))
    return Period(name, int(selection.rows.sum()), defined(selection.rate), **found)


def _notes(selection: Selection, unlabelled: int) -> list[str]:
    notes = []
    if tied := selection.rows[selection.tied].sum():
        notes.append(
            f"{rows(tied)} have the score at the cut, and only "
            f"{percent(selection.chosen[selection.tied][0])} of them can be selected. The tables "
            "show what a lottery gives on average, and the verdict takes the worst way to choose."
        )
    if unlabelled and selection.is_one_sided:
        notes.append(
            f"The label is blank in {rows(unlabelled)}, which still count in the rates. It is "
            "known on hardly more than one side of the decision, so the error rates are undefined."
        )
    elif unlabelled:
        notes.append(
            f"The label is blank in {rows(unlabelled)}. They count in the selection rates, and "
            "not in the error rates."
        )
    if selection.strata.any():
        notes.append(
            "The gaps are within each value of `given`. The rates and ratios are of whole groups."
        )
    if selection.leaning() < 0:
        notes.append(
            "The selected rows have the favourable label less often than the others. Check "
            "`pos_label`, and `select` if the predictions are scores."
        )
    return notes
