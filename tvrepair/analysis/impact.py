"""Each group's count, selection rate and impact ratio: the table that the four-fifths rule and New
York City's Local Law 144 ask for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tvrepair.bounds.selection import impact_intervals
from tvrepair.display import Block, Grid
from tvrepair.errors import listing, rows
from tvrepair.measure.audit.groupings import Grouping, whole
from tvrepair.measure.audit.rates import FEW_ROWS, Rates, error_rates, mean_differences
from tvrepair.measure.audit.selection import Selection
from tvrepair.measure.audit.terms import Terms
from tvrepair.weighted import mid_quantiles

UNDEFINED = "undefined"
_ERRORS = {
    "true_positive_rate": "True-positive rate",
    "false_positive_rate": "False-positive rate",
    "precision": "Precision",
    "accuracy": "Accuracy",
    "rmse": "Root mean squared error",
}


def defined(value: float) -> float | None:
    """A figure as results hold it, with None for one that had nothing to divide by."""
    return None if np.isnan(value) else float(value)


def shown(value: float | None, form: str = ".3f") -> str:
    return UNDEFINED if value is None else format(value, form)


def is_below(ratio: float | None, limit: float) -> bool:
    return ratio is not None and ratio < limit - 1e-12  # 0.6 / 0.75 rounds to just below 0.8


@dataclass(frozen=True)
class GroupImpact:
    """One group against the table's `reference`. A figure is None if it is undefined.

    Attributes
    ----------
    rows, selected, unscored : the rows with a prediction, those selected, and those with none
    compared : False for a group under `min_share`, which has no ratio and is in no check
    rate, ratio, low, high : the weighted rate, that over the reference's, and its interval
    least_ratio, below : the least ratio however ties are broken, and whether it is under the limit
    p_value, deviations : Fisher's two-sided exact test, and the difference in standard deviations
    shortfall : how many more rows would be selected at the reference's rate
    mean_difference : the standardized mean difference in scores; negative if this group's are worse
    true_positive_rate, false_positive_rate, precision, accuracy, rmse : on the rows with a label
    """

    name: str
    rows: int
    selected: int
    rate: float | None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    unscored: int = 0
    compared: bool = True
    least_ratio: float | None = None
    below: bool = False
    p_value: float | None = None
    deviations: float | None = None
    shortfall: float | None = None
    mean_difference: float | None = None
    true_positive_rate: float | None = None
    false_positive_rate: float | None = None
    precision: float | None = None
    accuracy: float | None = None
    rmse: float | None = None


@dataclass(frozen=True)
class ImpactTable:
    """The groups of one attribute, or the intersections of all.

    Attributes
    ----------
    unknown : the rows that lack the attribute, and are left out
    cutoff_gap : for scores, the largest gap in rates over all cut-offs
    reference : the group that the ratios are to
    least_ratio, greatest_ratio : the range of the table's least ratio over the ways to break ties
        across the cut. They are equal with no such tie, and None if some ratio is undefined.
    estimate : "weighted" or "least squares", for groups known only as probabilities
    """

    attribute: str
    groups: list[GroupImpact]
    unknown: int
    cutoff_gap: float | None
    reference: str | None = None
    least_ratio: float | None = None
    greatest_ratio: float | None = None
    estimate: str | None = None

    @property
    def title(self) -> str:
        return f"{self.attribute} ({self.estimate})" if self.estimate else self.attribute

    def rates_grid(self, confidence: float) -> Grid:
        interval = f"{100 * confidence:g}% interval"
        grid = [[self.title, "Rows", "Selected", "Rate", "Impact ratio", interval]]
        for g in self.groups:
            ratio = shown(g.ratio) if g.compared else "left out"
            ends = "" if g.ratio is None else f"{g.low:.3f} to {g.high:.3f}"
            grid.append([g.name, f"{g.rows:,}", f"{g.selected:,}", shown(g.rate), ratio, ends])
        if self.unknown:
            grid.append(["(unknown, left out)", f"{self.unknown:,}", "", "", "", ""])
        return grid

    def differences_grid(self) -> Grid:
        """Whether chance explains each difference, and its size. Empty with no reference."""
        others = [g for g in self.groups if g.ratio is not None and g.name != self.reference]
        grid = [[f"Against {self.reference}", "Fisher's p", "Standard deviations", "Shortfall"]]
        for g in others:
            tiny = g.p_value is not None and g.p_value < 0.0001
            p_value = "<0.0001" if tiny else shown(g.p_value, ".4f")
            grid.append([g.name, p_value, shown(g.deviations, ".2f"), shown(g.shortfall, ",.0f")])
        if any(g.mean_difference is not None for g in others):
            sizes = ["Standardized mean difference", *(shown(g.mean_difference) for g in others)]
            grid = [[*line, size] for line, size in zip(grid, sizes, strict=True)]
        return grid if others else []

    def errors_grid(self) -> Grid:
        """The figures against the label. Empty without one."""
        names = [n for n in _ERRORS if any(getattr(g, n) is not None for g in self.groups)]
        lines = ([g.name, *(shown(getattr(g, n), ",.3f") for n in names)] for g in self.groups)
        return [[self.title, *(_ERRORS[name] for name in names)], *lines] if names else []

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.least_ratio != self.greatest_ratio:
            notes.append(
                f"By {self.title}, the least ratio is from {self.least_ratio:.3f} to "
                f"{self.greatest_ratio:.3f}, depending on which equal scores fill the places."
            )
        if small := [g.name for g in self.groups if not g.compared]:
            notes.append(f"Under `min_share`, and so in no ratio or check: {listing(small)}.")
        if blank := [f"{g.name!r} ({rows(g.unscored)})" for g in self.groups if g.unscored]:
            notes.append(f"With no prediction, and left out: {', '.join(blank)}.")
        for g in self.groups:
            if g.name == self.reference and g.rows < FEW_ROWS:
                notes.append(
                    f"These ratios are to {g.name!r}, which has only {rows(g.rows)}. Set "
                    "`min_share` or `reference`, or pool it with `groups`."
                )
        if ahead := [g.name for g in self.groups if g.ratio and g.ratio > 1.25]:
            notes.append(
                f"The reference has under four fifths of the rate of {listing(ahead)}. The check "
                "does not read that ratio unless you leave `reference` out."
            )
        if self.cutoff_gap is not None:
            notes.append(
                f"By {self.title}, the largest gap in rates over all cut-offs is "
                f"{self.cutoff_gap:.3f}."
            )
        return notes

    def blocks(self, confidence: float) -> list[Block]:
        grids = self.rates_grid(confidence), self.differences_grid(), self.errors_grid()
        return [*filter(None, grids), *self.notes]


@dataclass(frozen=True)
class InsideBin:
    """The largest `gap` in selection rates between two parts of one bin of an attribute. For
    scores, `cutoff_gap` is the largest between any two of its parts over all cut-offs."""

    attribute: str
    bin: str
    lowest: str
    highest: str
    gap: float
    cutoff_gap: float | None


def impact_table(selection: Selection, grouping: Grouping, terms: Terms) -> ImpactTable:
    sizes, blank = (grouping.counted.sums(part) for part in (selection.rows, selection.blank))
    selected = grouping.sums(selection.rows * selection.chosen).clip(0, sizes)
    counts = {"rows": whole(sizes), "selected": whole(selected), "unscored": whole(blank)}
    figures = error_rates(selection, grouping)
    figures["rate"] = grouping.means(selection.chosen, selection.weights).clip(0, 1)
    reference = least = greatest = None
    if rates := Rates.of(selection, grouping):
        base, (ratios, _) = rates.rates[rates.base], rates.least_ratios()
        compared = {"ratio": rates.rates / base, "least_ratio": ratios}
        ends = impact_intervals(rates.rates, rates.sizes, terms.confidence, rates.reference)
        compared["low"], compared["high"] = ends
        compared["p_value"], compared["deviations"] = rates.differences()
        compared["shortfall"] = (base - rates.rates).clip(0) * counts["rows"][rates.groups]
        if selection.scores is not None:
            differences = mean_differences(selection, grouping, rates.groups[rates.base])
            compared["mean_difference"] = differences[rates.groups]
        for name, values in compared.items():
            figures[name] = np.full(len(grouping.titles), np.nan)
            figures[name][rates.groups] = values
        reference = grouping.titles[rates.groups[rates.base]]
        if len(rates.groups) == grouping.compared.sum():
            least = float(ratios.min())
            greatest = max(least, rates.greatest_ratio(selection)) if rates.tied else least
    groups = []
    for at, title in enumerate(grouping.titles):
        fields: dict = {name: defined(values[at]) for name, values in figures.items()}
        fields |= {name: int(values[at]) for name, values in counts.items()}
        below = is_below(fields.get("least_ratio"), terms.ratio_limit)
        groups.append(
            GroupImpact(title, compared=bool(grouping.compared[at]), below=below, **fields)
        )
    unknown = int((selection.rows + selection.blank)[grouping.codes < 0].sum())
    gap = defined(selection.cutoff_gap(grouping.compared_codes))
    return ImpactTable(
        grouping.attribute, groups, unknown, gap, reference, least, greatest, grouping.estimate
    )


def inside_bins(selection: Selection, grouping: Grouping) -> Iterator[InsideBin]:
    """Compare up to four equal parts of each bin of a binned attribute."""
    if grouping.numbers is None:
        return
    for code, title in enumerate(grouping.titles):
        is_in = (grouping.codes == code) & ~np.isnan(grouping.numbers) & (selection.weights > 0)
        inside = selection[is_in]
        distinct, places = np.unique(grouping.numbers[is_in], return_inverse=True)
        count = np.bincount(places, inside.rows)
        steps = mid_quantiles(count) * np.clip(count.sum() // FEW_ROWS, 1, 4) // 1
        _, starts, parts = np.unique(steps, return_index=True, return_inverse=True)
        if len(starts) > 1:
            spans = [
                f"{span[0]:g}" if len(span) == 1 else f"{span[0]:g} to {span[-1]:g}"
                for span in np.split(distinct, starts[1:])
            ]
            rates = [inside.mean(inside.chosen, parts[places] == at) for at in range(len(spans))]
            ends = spans[np.argmin(rates)], spans[np.argmax(rates)]
            gaps = max(rates) - min(rates), defined(inside.cutoff_gap(parts[places]))
            yield InsideBin(grouping.attribute, title, *ends, *gaps)
