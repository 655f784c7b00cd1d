"""A model's decisions or scores, group by group and period by period."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tvrepair.analysis.impact import (
    ImpactTable,
    InsideBin,
    defined,
    impact_table,
    inside_bins,
    shown,
)
from tvrepair.analysis.periods import Period, periods_of
from tvrepair.bounds.selection import auc
from tvrepair.display import Block, Grid, percent
from tvrepair.errors import InputError, rows
from tvrepair.measure.audit.entries import Entries
from tvrepair.measure.audit.groupings import Grouping
from tvrepair.measure.audit.rates import largest_gap
from tvrepair.measure.audit.reading import Reading
from tvrepair.measure.audit.selection import Rule, Selection, cut, selection_of
from tvrepair.measure.audit.terms import Terms
from tvrepair.table.values import as_coded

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

    def figures_grid(self, show_gap: Callable[[float], str] = "{:.4f}".format) -> Grid:
        grid = [["The decisions", ""]]
        for name, title in _FIGURES.items():
            if (value := getattr(self, name)) is not None or name in self.undefined:
                is_gap = name.endswith("_gap") and value is not None
                grid.append([title, show_gap(value) if is_gap else shown(value, ",.4f")])
        return grid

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


def judge(
    reading: Reading, entries: Entries, groupings: list[Grouping], rules: list[Rule], terms: Terms
) -> tuple[list[Decisions], Hashable, bool]:
    """The figures under each rule, the decision that selects a row if there is one, and whether
    nothing says which end of the scores is selected."""
    entries, name = reading.decided(entries), reading.said
    selection, selecting = selection_of(entries, rules[0], reading.options.pos_label)
    groupings = [grouping.of(selection) for grouping in groupings]
    if selection.scores is None:
        words = f"Selected: the rows where {name} is {selecting!r}."
        if selection.positive is None:
            words = (
                f"No value of {name} is known to be the favourable one. For selection rates and "
                "impact ratios, name it with `pos_label`, or set `select` for scores."
            )
            if "period" in entries.values:
                raise InputError(f"`by` compares selection rates. {words}")
        found = _decisions(selection, groupings, entries, terms)
        return [replace(found, rule=words)], selecting, False
    is_unclear, selections = reading.is_unclear(rules[0], selection.leaning()), []
    for rule in rules:
        chosen = cut(selection, rule)
        found, last = _decisions(chosen, groupings, entries, terms), rule.last_selected(chosen)
        selections.append(replace(found, rule=rule.in_words(name, last), cutoff=last))
    return selections, None, is_unclear


def _decisions(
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
        tables = [impact_table(selection, grouping, terms) for grouping in groupings]
        ratios = np.array([table.least_ratio for table in tables], float)
        found |= {"selection_rate": selection.rate, "four_fifths_ratio": ratios.min()}
        more |= {"impacts": tables, "rates": [group.rate for group in tables[-1].groups]}
        more["inside_bins"] = [each for g in groupings for each in inside_bins(selection, g)]
        if "period" in entries.values:
            by = as_coded(entries.values["period"])
            *more["periods"], more["all_periods"] = periods_of(selection, groupings, by, terms)
    if selection.ranks is not None and not groupings[0].estimate:
        strata = pd.Series(selection.strata).groupby(selection.strata).indices.values()
        codes = [grouping.compared_codes for grouping in groupings]
        gaps = [selection[part].cutoff_gap(each[part]) for part in strata for each in codes]
        found["cutoff_gap"] = np.fmax.reduce(gaps)
    more |= {name: defined(value) for name, value in found.items()}
    notes = _notes(selection, more["unlabelled"])
    if "label" in entries.values and not labelled.any():
        notes.append("For the error rates, name the favourable label with `pos_label`.")
    return Decisions(
        confidence=terms.confidence,
        undefined=[name for name, value in found.items() if np.isnan(value)],
        notes=notes,
        **more,
    )


def _notes(selection: Selection, unlabelled: int) -> list[str]:
    notes = []
    if tied := selection.rows[selection.tied].sum():
        notes.append(
            f"{rows(tied)} have the score at the cut, and only "
            f"{percent(selection.chosen[selection.tied][0])} of them can be selected. The tables "
            "show what a lottery gives on average, and the verdict takes the worst way to choose."
        )
    if unlabelled:
        notes.append(
            f"The label is blank in {rows(unlabelled)}, which count in the selection rates."
        )
    is_turned = selection.leaning() < 0
    if unlabelled and selection.is_one_sided:
        is_of_selected = selection.mean(selection.chosen, selection.truth >= 0) > selection.rate
        is_turned |= not is_of_selected
        notes.append(
            f"Outcomes are known almost only for rows that are {'not ' * (not is_of_selected)}"
            "selected, so the error rates are undefined."
        )
    if selection.strata.any():
        notes.append(
            "The gaps are within each value of `given`. The rates and ratios are of whole groups."
        )
    if is_turned:
        notes.append(
            "The selection may be the wrong way round, since the favourable label goes more often "
            "with the other rows. Check `pos_label`, and `select` if the predictions are scores."
        )
    return notes
