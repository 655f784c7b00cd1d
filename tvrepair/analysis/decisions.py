"""A model's decisions or scores, group by group."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tvrepair import bounds
from tvrepair.analysis.impact import ImpactTable, InsideBin, Selection
from tvrepair.bounds.selection import auc, lowest_selected
from tvrepair.discretize.options import CellOptions
from tvrepair.display import Block
from tvrepair.errors import InputError, rows
from tvrepair.histogram import check_size, count_codes
from tvrepair.measure.predictions import predicted_classes
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import Column
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.values import Codes, Floats, Values, as_series, in_order

_MISSED_RATE = 0.01  # ties that move the selection rate by more than this are spelled out


@dataclass(frozen=True)
class Decisions:
    """Gaps are the largest between two groups, for any outcome. With `given`, they are the largest
    within one of its values. A figure is None where the audit lacks what it needs.

    Attributes
    ----------
    rates, four_fifths_ratio : each group's share of the favourable outcome, and least over most
    selection_rate : that share among all rows
    impacts : the rates and ratios by each attribute, and last by their intersections
    inside_bins : the gaps that remain inside each bin of a binned attribute
    accuracy, equalized_odds_gap, equal_opportunity_gap : against classes in `y`
    cutoff : for scores, the lowest that is selected
    cutoff_gap : for scores, the largest parity gap over all cut-offs
    auc : of scores, against the favourable class
    rmse : of scores, against a real-valued `y`
    """

    parity_gap: float
    confidence: float
    rates: list[float] | None = None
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
    notes: list[str] = field(default_factory=list)

    def blocks(self) -> list[Block]:
        figures = {
            "Selection rate": self.selection_rate,
            "Four-fifths ratio at that rate": self.four_fifths_ratio,
            "Parity gap": self.parity_gap,
            "Largest gap over all cut-offs": self.cutoff_gap,
            "Equalized-odds gap": self.equalized_odds_gap,
            "Equal-opportunity gap": self.equal_opportunity_gap,
            "Accuracy": self.accuracy,
            "AUC": self.auc,
            "Root mean squared error": self.rmse,
        }
        shown = ([title, f"{value:,.4f}"] for title, value in figures.items() if value is not None)
        blocks: list[Block] = [[["The decisions", ""], *shown], *self.notes]
        for table in self.impacts:
            blocks += table.blocks(self.confidence)
        if self.impacts:
            blocks.append(
                "An impact ratio is a group's rate over the highest one. Each interval holds by "
                "itself, for this rule on new rows from the same source, if every row is a "
                "different person."
            )
        if self.inside_bins:
            grid = [["Inside the bin", "Lowest rate", "Highest rate", "Gap"]]
            for inside in self.inside_bins:
                grid.append(
                    [
                        f"{inside.attribute} {inside.bin}",
                        inside.lowest,
                        inside.highest,
                        f"{inside.gap:.3f}",
                    ]
                )
            blocks.append(grid)
        return blocks


def judge(
    source: Source,
    predict: Callable[[Batch], Values],
    options: CellOptions,
    groups: Groups,
    labels: Labels | None,
    selection_rate: float | None,
    confidence: float,
) -> Decisions:
    """The figures of what `predict` says of each batch. A row of unknown group counts towards the
    cut, the overall figures, and the tables of the attributes that it does have."""
    parts = (_entries(batch, predict(batch), options, groups, labels) for batch in source.batches())
    entries = pd.concat([part for part in parts if len(part)], ignore_index=True)
    codes, distinct = pd.factorize(entries.predicted, use_na_sentinel=False)
    counts, weights, squares = entries[["rows", "weights", "squares"]].to_numpy(float).T
    selection = Selection(counts, weights, squares, np.zeros(len(entries), bool), None)
    truth = entries.label.to_numpy() if labels and labels.classes else None
    found = Decisions(0.0, confidence)

    outcomes = predicted_classes(distinct.tolist(), labels, selection_rate)
    if outcomes is not None:
        decided = outcomes.encode(distinct.to_numpy())[codes]
        positive = outcomes.positive(options.pos_label)
        selection = replace(selection, selected=decided == positive)
    else:
        found, selection = _cut(found, selection, entries.predicted.to_numpy(float), selection_rate)
        decided, positive = selection.selected.astype(np.intp), 1
        if labels and labels.classes is None:
            found = replace(found, rmse=float(entries.errors.sum() / weights.sum()) ** 0.5)
        truth = _is_favourable(truth, labels, options.pos_label)

    group = entries.group.to_numpy()
    strata = _numbered(entries, [f"given {at}" for at in range(len(options.roles.given))])
    found = _with_gaps(found, selection, strata, group, truth, decided, positive)
    if options.roles.given:
        note = (
            "The gaps are within each value of `given`. The rates and ratios are of whole groups."
        )
        found = replace(found, notes=[*found.notes, note])
    if positive is None:
        note = (
            "For selection rates and impact ratios, set `pos_label` to the favourable outcome, or "
            "set `selection_rate` if the predictions are scores."
        )
        return replace(found, notes=[*found.notes, note])
    return _with_impacts(found, selection, entries, groups)


def _entries(
    batch: Batch, predictions: Values, options: CellOptions, groups: Groups, labels: Labels | None
) -> pd.DataFrame:
    """A batch's sums, for each combination of the values that any figure reads."""
    batch = replace(batch, skips=False)
    if (counted := batch.counted) is not None:
        batch, predictions = batch.subset(counted), predictions[counted]
    table, positions = batch.table, {name: at for at, name in enumerate(groups.names)}
    keys = {
        "predicted": as_series(predictions),
        "group": batch.group_names.map(lambda name: positions.get(name, -1), np.int16),
    }
    for at, name in enumerate(groups.columns):
        keys[f"attribute {at}"] = as_series(replace(groups, columns=[name]).read(table))
        if name in groups.cuts:
            keys[f"value {at}"] = Column(name, "number").encode(table.read(name))
    for at, name in enumerate(options.roles.given):
        keys[f"given {at}"] = as_series(table.read(name))
    weights = np.ones(table.n_rows) if batch.weights is None else batch.weights
    sums = {"rows": weights, "weights": weights, "squares": weights}
    if options.survey_weights:
        sums |= {"rows": np.ones(table.n_rows), "squares": weights**2}
    if labels and batch.target is not None:
        target = labels.encode(batch.target)
        if labels.classes:
            keys["label"] = target
        else:
            numbers = pd.to_numeric(keys["predicted"], errors="coerce")
            sums["errors"] = weights * (numbers - target) ** 2
    grouped = pd.DataFrame(keys | sums).groupby(list(keys), sort=False, dropna=False)
    return grouped.sum().reset_index()


def _numbered(entries: pd.DataFrame, names: list[str]) -> Codes:
    if not names:
        return np.zeros(len(entries), np.intp)
    return entries.groupby(names, sort=False, dropna=False).ngroup().to_numpy()


def _is_favourable(truth: Codes | None, labels: Labels | None, pos_label: Hashable) -> Codes | None:
    if truth is None or labels is None or (positive := labels.positive(pos_label)) is None:
        return None
    return (truth == positive).astype(np.intp)


def _cut(
    found: Decisions, selection: Selection, scores: Floats, asked: float | None
) -> tuple[Decisions, Selection]:
    """Select the highest scores, and say how."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    if len(distinct) < 2:
        raise InputError(f"Every score is {distinct[0]:g}, so no cut selects only some rows.")
    mass = np.bincount(ranks, selection.weights)
    first = lowest_selected(mass, asked)
    rate, wanted = mass[first:].sum() / mass.sum(), 0.5 if asked is None else asked
    rule = "the cut at the median" if asked is None else f"the cut nearest to a rate of {asked:g}"
    notes = [
        f"Higher scores count as better. Those from {distinct[first]:.6g} up are selected: {rule}."
    ]
    if abs(rate - wanted) > _MISSED_RATE:
        tied = first if rate > wanted else first - 1
        other = rate + np.sign(wanted - rate) * mass[tied] / mass.sum()
        notes.append(
            f"{rows(selection.rows[ranks == tied].sum())} share the score {distinct[tied]:.6g}, "
            f"and equal scores are not parted. So {rate:.1%} are selected, and with those rows on "
            f"the other side it would be {abs(other):.1%}."
        )
    found = replace(found, cutoff=float(distinct[first]), notes=notes)
    return found, replace(selection, selected=ranks >= first, ranks=ranks)


def _with_gaps(
    found: Decisions,
    selection: Selection,
    strata: Codes,
    groups: Codes,
    truth: Codes | None,
    decided: Codes,
    positive: int | None,
) -> Decisions:
    known, weights = groups >= 0, selection.weights
    axes = [strata, groups, np.zeros_like(decided) if truth is None else truth, decided]
    shape = tuple(int(axis.max()) + 1 for axis in axes)
    check_size(shape[1], shape[0], shape[2] * shape[3])
    counts = count_codes(shape, [axis[known] for axis in axes], weights[known])
    found = replace(found, parity_gap=_gap(counts.sum(axis=2)))
    if selection.ranks is not None:
        members = pd.Series(strata).groupby(np.where(known, strata, np.nan)).indices
        gaps = (
            selection[members_of].cutoff_gap(groups[members_of]) or 0.0
            for members_of in members.values()
        )
        found = replace(found, cutoff_gap=max(gaps))
    if truth is None:
        return found
    by_label = {label: _gap(counts[:, :, label]) for label in range(shape[2])}
    if selection.ranks is not None:
        found = replace(found, auc=auc(selection.ranks, weights * truth, weights * (1 - truth)))
    return replace(
        found,
        accuracy=float(np.average(truth == decided, weights=weights)),
        equalized_odds_gap=max(by_label.values()),
        equal_opportunity_gap=None if positive is None else by_label.get(positive),
    )


def _gap(counts: Floats) -> float:
    """For counts (strata, groups, outcomes), the worst disparate impact within a stratum."""
    with np.errstate(invalid="ignore"):
        rates = (
            stratum / stratum.sum(axis=1, keepdims=True) for stratum in counts if stratum.any()
        )
        return max(map(bounds.disparate_impact, rates), default=0.0)


def _with_impacts(
    found: Decisions, selection: Selection, entries: pd.DataFrame, groups: Groups
) -> Decisions:
    tables, inside = [], []
    for at, name in enumerate(groups.columns):
        values = entries[f"attribute {at}"]
        if name in groups.cuts:
            numbers = entries[f"value {at}"]
            order = numbers.groupby(values).min().sort_values().index.tolist()
        else:
            order = in_order(values.dropna().unique())
        codes = pd.Index(order, dtype=object).get_indexer(values)
        tables.append(selection.table(str(name), codes, list(map(str, order)), found.confidence))
        for code, title in enumerate(order if name in groups.cuts else ()):
            in_bin = (codes == code) & numbers.notna().to_numpy()
            inside.append(selection[in_bin].inside(str(name), title, numbers[in_bin].to_numpy()))
    title = " and ".join(map(str, groups.columns))
    joint = selection.table(title, entries.group.to_numpy(), groups.titles, found.confidence)
    return replace(
        found,
        rates=[group.rate for group in joint.groups],
        four_fifths_ratio=min(group.ratio for group in joint.groups),
        selection_rate=float(np.average(selection.selected, weights=selection.weights)),
        impacts=[*tables, joint] if len(tables) > 1 else [joint],
        inside_bins=[gap for gap in inside if gap],
    )
