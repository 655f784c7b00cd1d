"""How far any table, and any model's decisions on it, set the groups apart."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from tvrepair.analysis.decisions import Decisions, judge
from tvrepair.analysis.impact import defined, shown
from tvrepair.analysis.periods import Period
from tvrepair.analysis.verdict import Verdict, verdict_on_columns, verdict_on_decisions
from tvrepair.display import Block, Displayed, Grid
from tvrepair.errors import InputError, listing, rows
from tvrepair.measure.audit.columns import measure_columns
from tvrepair.measure.audit.entries import Entries, read_labels
from tvrepair.measure.audit.groupings import Grouping, divided, groupings_of
from tvrepair.measure.audit.reading import Reading
from tvrepair.measure.audit.selection import Rule
from tvrepair.measure.audit.terms import FOUR_FIFTHS, Terms
from tvrepair.measure.predictions import Model
from tvrepair.plot.periods import plot_periods
from tvrepair.repair.parity import Parity
from tvrepair.seeds import seed_of
from tvrepair.table.adapter import Name, Native
from tvrepair.table.groups import MISSING

_SHOWN_COLUMNS = 8
_SHOWN_LABELS = 6


@dataclass(frozen=True)
class GroupAudit:
    """`label_rates` has the share of each class, or the mean of a real target under "mean", among
    the rows that have a label."""

    name: str
    rows: int
    share: float
    label_rates: dict[Hashable, float | None]


@dataclass(frozen=True)
class Audit(Displayed):
    """What `audit` found, on the rows that it was given.

    Attributes
    ----------
    verdict : whether the checks pass, and why. It is None with no decisions and no limit.
    decisions, selections : the first, and all, of the figures for each rate or cut asked for
    sensitive, label, predictions, weight, by : the columns examined, where they have names
    weighted : whether the rates and shares use weights
    favourable : the favourable label or decision, if it is known
    unknown : the rows with a missing sensitive value, which `missing_group` skips or groups
    tv : the largest total variation on `cells` cells or on any one column. Finer detail can hide
        more, which the adversary looks for. It is None if the table has no other columns.
    columns : each column's own TV, largest first
    noise, column_noise : the means of those figures when groups are dealt to the rows at random
    uncompared : the groups that `given` or the constraint leaves out of the TV
    identifiers : columns that tell rows apart. One that gives the group away is in `columns` too.
    """

    kind: ClassVar[str] = "audit"

    verdict: Verdict | None
    decisions: Decisions | None
    selections: list[Decisions]
    groups: list[GroupAudit]
    sensitive: list[Name]
    label: str | None
    predictions: str | None
    weight: str | None
    by: str | None
    weighted: bool
    favourable: Hashable
    unknown: int
    promise: str
    tv: float | None = None
    noise: float | None = None
    cells: int = 0
    adversary_auc: float | None = None
    columns: list[tuple[Name, float]] = field(default_factory=list)
    column_noise: dict[Name, float] = field(default_factory=dict)
    uncompared: list[str] = field(default_factory=list)
    identifiers: list[Name] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def periods(self) -> list[Period]:
        """With `by`, the figures of the first selection for each of its values."""
        return self.decisions.periods if self.decisions else []

    def plot(self) -> Any:
        """With `by`, a matplotlib figure of each period's least impact ratio and its interval."""
        if not self.periods:
            raise InputError("Only an audit with `by` has a plot. Name a column of dates there.")
        limit = self.verdict.ratio.limit if self.verdict and self.verdict.ratio else FOUR_FIFTHS
        return plot_periods(
            {found.rule: found.periods for found in self.selections}, limit, self.by
        )

    @property
    def examined(self) -> str:
        """The rows, the label and the weights, in words."""
        count = sum(group.rows for group in self.groups)
        words = f"The groups of {listing(self.sensitive)} have {rows(count)}."
        if self.unknown:
            has_group = any(MISSING in group.name for group in self.groups)
            fate = f"They stand under {MISSING}" if has_group else "They are left out of the groups"
            words += f" The group is unknown in {rows(self.unknown)}. {fate}."
        if self.groups[0].label_rates and self.favourable is not None:
            label = _named(self.label, "the label")
            words += f" The favourable value of {label} is {self.favourable!r}."
        if self.weighted:
            words += f" Rates and shares are weighted by {_named(self.weight, '`sample_weight`')}."
        return words

    @property
    def limits(self) -> list[str]:
        """What the figures do not show, in plain words."""
        limits, tables = [], self.decisions.impacts if self.decisions else []
        if tables:
            limits.append(
                "An impact ratio is a group's rate over the reference's, by default the highest. "
                "Each interval and p-value holds by itself, for new rows from the same source, if "
                "every row is a different person. They are no legal finding."
            )
        if tables and tables[0].estimate:
            limits.append(
                "The groups are known only as probabilities, so each rate has two estimates, and "
                "the check takes the worse. For two groups the true gap lies between them, if the "
                "probabilities are calibrated, and if the decision's covariances with the "
                "probability within a group, and with the group at one probability, both have the "
                "gap's sign. Counts are expected ones, and intervals are approximate."
            )
        return limits

    def groups_grid(self) -> Grid:
        """Each group's size, and its rates of the favourable label or the six commonest."""
        labels = list(self.groups[0].label_rates)
        if len(labels) == 2 and self.favourable in labels:
            labels = [self.favourable]
        elif len(labels) > _SHOWN_LABELS:
            labels.sort(key=lambda y: -sum(g.share * (g.label_rates[y] or 0) for g in self.groups))
        labels = labels[:_SHOWN_LABELS]
        titles = ("Mean label" if label == "mean" else f"Label {label}" for label in labels)
        grid = [["Group", "Rows", "Share", *titles]]
        for group in self.groups:
            rates = (shown(group.label_rates[label]) for label in labels)
            grid.append([group.name, f"{group.rows:,}", f"{group.share:.1%}", *rates])
        return grid

    def columns_grid(self) -> Grid:
        """The columns whose TV is furthest above what chance gives. Empty if there are none."""
        ranked = sorted(self.columns, key=lambda c: self.column_noise[c[0]] - c[1])[:_SHOWN_COLUMNS]
        lines = [[str(name), f"{tv:.3f}", f"{self.column_noise[name]:.3f}"] for name, tv in ranked]
        return [["Gives the group away most", "TV", "By chance"], *lines] if lines else []

    def table_blocks(self) -> list[Block]:
        """What the table itself shows: the groups, their labels, and the columns."""
        blocks: list[Block] = [self.groups_grid()]
        if (more := len(self.groups[0].label_rates) - _SHOWN_LABELS) > 0:
            blocks.append(f"These are the largest classes of the label. It has {more:,} more.")
        if self.tv is not None:
            blocks.append(
                f"Total variation (TV) between {self.promise}: {self.tv:.4f}, on {self.cells:,} "
                f"cells or any one column. Groups dealt at random would give about "
                f"{self.noise:.3f}. Finer detail can hide more, so this is no bound."
            )
        if self.adversary_auc is not None:
            blocks.append(
                f"A model trained to guess the group has an AUC of {self.adversary_auc:.3f} "
                "(0.5 is chance, 1 is certain)."
            )
        return [*blocks, *self.notes, *filter(None, [self.columns_grid()])]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [found.rule for found in self.selections]
        blocks += [self.verdict.sentence, self.examined] if self.verdict else [self.examined]
        for found in self.selections:
            blocks += [found.rule] * (len(self.selections) > 1) + found.blocks()
        return [*blocks, *self.limits, *self.table_blocks()]


def audit(
    X: Native,
    y: object = None,
    *,
    sensitive: object = None,
    group_probabilities: object = None,
    model: Model = None,
    predictions: object = None,
    select: str | None = None,
    selection_rate: float | list[float] | None = None,
    top: int | list[int] | None = None,
    cutoff: float | str | list[float | str] | None = None,
    min_share: float = 0.0,
    reference: object = None,
    by: object = None,
    fail_ratio_below: float | None = None,
    fail_above: float | None = None,
    confidence: float = 0.95,
    sample_weight: object = None,
    random_state: object = 0,
    **options: object,
) -> Audit:
    """Measure how a model's decisions differ by group, and how far the columns give it away.

    Parameters
    ----------
    y : array or column name, optional
        The true outcome, which may be blank. In a table with nothing else, it is the decision.
    sensitive : column, list of columns, or each row's values
    group_probabilities : list of columns
        In place of `sensitive`: each row's probability of each group.
    model : fitted estimator or function, optional
    predictions : array or column name, optional
        Decisions in the label's form, or scores. Rows with none are counted and left out.
    select : "high" or "low", optional
        Which end of the scores is selected. Risks and ranks are "low". Without it the highest are,
        unless the label says otherwise or, with no label, the verdict depends on it.
    selection_rate, top, cutoff : number or list, optional
        Select that share of the rows, that many, or those at or past that score. The default is
        cutoff="median": strictly past the median. With any of these or `select`, the predictions
        are scores, and a classifier gives its scores.
    min_share : float
        Groups with a smaller share of the rows are listed, but are in no ratio, gap or check.
    reference : value, or one for each sensitive column, optional
        The group to compare with. By default it is the one selected most.
    by : column name or array, optional
        Adds the ratios for each of its values, or for each month of a date. A check then fails
        only where chance cannot explain the figure.
    fail_ratio_below, fail_above : float, optional
        The limits of the `verdict`: on the least impact ratio, and on the decisions' gap under
        `constraint` or, with no decisions, on the TV. With neither, the ratio is held to 0.8.
    confidence : float
        That of each interval, and of all the periods together.
    **options
        `constraint`, `given`, `groups`, `missing_group`, `pos_label`, `columns`, `categorical`,
        `discretizer` and `weight_kind`, as for `TVRepair`. `columns=[]` examines only decisions.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 50, "years": [1, 2, 3, 5] * 25})
    >>> found = audit(X, sensitive="sex", predictions="years", select="high", selection_rate=0.75)
    >>> found.decisions.rates, found.decisions.four_fifths_ratio, found.verdict.passed
    ([0.5, 1.0], 0.5, False)
    """
    rules = Rule.each(select, selection_rate=selection_rate, top=top, cutoff=cutoff)
    reading = Reading(
        X, y, sample_weight, sensitive, group_probabilities, model, predictions, by, options
    )
    if not reading.decides and (rules != [Rule()] or by is not None or reference is not None):
        raise InputError(
            "`select`, a cut, `reference` and `by` are about decisions or scores. Pass them as "
            "`predictions`."
        )
    constraint, pos_label = reading.options.constraint, reading.options.pos_label
    terms = Terms(confidence, constraint, min_share or 0, fail_ratio_below, fail_above, len(rules))
    entries, groups = reading.entries(rules[0])
    groupings = groupings_of(entries, groups, terms.min_share, reference)
    found: dict[str, Any] = {"promise": Parity(constraint).promise}
    if reading.has_columns:
        is_in = groupings[-1].compared | (groupings[-1].compared.sum() < 2)
        source, of_cells = reading.for_cells(entries, set(compress(groups.names, ~is_in)))
        titles = list(compress(groups.titles, is_in))
        found = measure_columns(source, of_cells, titles, seed_of(random_state) or 0)
    if reading.decides:
        selections, selecting, is_unclear = judge(reading, entries, groupings, rules, terms)
        verdict = verdict_on_decisions(selections, terms)
        if verdict and is_unclear:
            turned = [replace(rule, select="low") for rule in rules]
            others = judge(reading, entries, groupings, turned, terms)[0]
            verdict = verdict.either_way(verdict_on_decisions(others, terms))
    else:
        selections, selecting, verdict = [], None, verdict_on_columns(found, terms)
    everyone = groupings[-1].counted
    favourable, label_rates = _label_rates(entries, everyone, pos_label)
    sizes, mass = everyone.sums(entries.rows), everyone.sums(entries.weights)
    return Audit(
        verdict=verdict,
        decisions=selections[0] if selections else None,
        selections=selections,
        groups=[
            GroupAudit(title, round(sizes[g]), float(mass[g] / mass.sum()), label_rates[g])
            for g, title in enumerate(everyone.titles)
        ],
        sensitive=groups.columns,
        weighted=sample_weight is not None,
        favourable=selecting if favourable is None else favourable,
        unknown=groups.missing_rows,
        **reading.names | found,
    )


def _named(name: str | None, otherwise: str) -> str:
    return otherwise if name is None else repr(name)


def _label_rates(
    entries: Entries, grouping: Grouping, pos_label: Hashable
) -> tuple[Hashable, list[dict[Hashable, float | None]]]:
    """The favourable label, and each group's `label_rates`."""
    if "label" not in entries.values:
        return None, [{} for _ in grouping.titles]
    labels, target = read_labels(entries.values["label"])
    weights, target = entries.weights * ~np.isnan(target), np.nan_to_num(target)
    if labels.classes is None:
        return None, [{"mean": defined(mean)} for mean in grouping.means(target, weights)]
    counts = grouping.sums(weights, target.astype(np.intp), len(labels.classes))
    rates, positive = divided(counts, counts.sum(axis=1, keepdims=True)), labels.positive(pos_label)
    by_group = [dict(zip(labels.classes, map(defined, line), strict=True)) for line in rates]
    return None if positive is None else labels.classes[positive], by_group
