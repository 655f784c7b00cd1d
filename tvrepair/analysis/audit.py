"""How far any table, and any model's decisions on it, set the groups apart."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tvrepair.analysis.decisions import Decisions, judge
from tvrepair.analysis.impact import FEW_ROWS
from tvrepair.bounds.selection import checked_share
from tvrepair.discretize.fit import fit_cells, sample_for_cells
from tvrepair.discretize.options import CellOptions
from tvrepair.discretize.tally import Tally
from tvrepair.display import Block, Displayed
from tvrepair.errors import InputError, listing, rows
from tvrepair.measure.audit.adversary import adversary_auc
from tvrepair.measure.audit.proxies import neighbour_gaps, table_gaps
from tvrepair.measure.audit.side_values import with_groups, with_predictions
from tvrepair.measure.predictions import Model, predicted
from tvrepair.repair.parity import Gaps, Parity
from tvrepair.seeds import seed_of
from tvrepair.table.adapter import Name, Native, as_values
from tvrepair.table.batches import Batch, Source
from tvrepair.table.groups import MISSING
from tvrepair.table.roles import resolve
from tvrepair.table.sample import Sample
from tvrepair.table.values import Values

_OPTIONS = (
    "constraint",
    "given",
    "groups",
    "missing_group",
    "pos_label",
    "columns",
    "categorical",
    "discretizer",
    "weight_kind",
)
_SHOWN_COLUMNS = 8
_SHOWN_GROUPS = 6
_SHOWN_LABELS = 6
_MUCH_NOISE = 0.1


@dataclass(frozen=True)
class GroupAudit:
    """`label_rates` has the share of each class, or the mean of a real target under "mean"."""

    name: str
    rows: int
    share: float
    label_rates: dict[Hashable, float]


@dataclass(frozen=True)
class Audit(Displayed):
    """What `audit` found, on the rows that it was given.

    Attributes
    ----------
    tv : the largest total variation on `cells` cells or on any one column. Finer detail can hide
        more, which the adversary looks for.
    noise : the mean of that figure when the groups are dealt to the rows at random
    columns : each column's own TV, largest first
    identifiers : columns that tell rows apart. One that gives the group away is in `columns` too.
    unknown : the rows with a missing sensitive value, which `missing_group` skips or groups
    decisions : there if a model or predictions were given
    favourable : the favourable label, if it is known
    """

    promise: str
    groups: list[GroupAudit]
    tv: float
    noise: float
    cells: int
    adversary_auc: float | None
    columns: list[tuple[Name, float]]
    identifiers: list[Name]
    decisions: Decisions | None
    unknown: int
    notes: list[str]
    favourable: Hashable = None

    def blocks(self) -> list[Block]:
        blocks = self._group_blocks()
        blocks.append(
            f"Total variation (TV) between {self.promise}: {self.tv:.4f}, on {self.cells:,} cells "
            f"or any one column. Groups dealt at random would give about {self.noise:.3f}. Finer "
            "detail can hide more, so this is no bound."
        )
        if self.adversary_auc is not None:
            blocks.append(
                f"A model trained to guess the group has an AUC of {self.adversary_auc:.3f} "
                "(0.5 is chance, 1 is certain)."
            )
        blocks += self.notes
        if self.columns:
            shown = ([str(name), f"{tv:.3f}"] for name, tv in self.columns[:_SHOWN_COLUMNS])
            blocks.append([["Gives the group away most", "TV"], *shown])
        return blocks + (self.decisions.blocks() if self.decisions else [])

    def _group_blocks(self) -> list[Block]:
        labels = list(self.groups[0].label_rates)
        shown = [self.favourable] if len(labels) == 2 and self.favourable is not None else labels
        if len(labels) > _SHOWN_LABELS:
            shares = {y: sum(g.share * g.label_rates[y] for g in self.groups) for y in labels}
            shown = sorted(labels, key=lambda label: -shares[label])[:_SHOWN_LABELS]
        titles = ("Mean label" if label == "mean" else f"Label {label}" for label in shown)
        grid = [["Group", "Rows", "Share", *titles]]
        for group in self.groups:
            rates = (f"{group.label_rates[label]:.3f}" for label in shown)
            grid.append([group.name, f"{group.rows:,}", f"{group.share:.1%}", *rates])
        blocks: list[Block] = [grid]
        if len(labels) > _SHOWN_LABELS:
            blocks.append(
                f"These are the {len(shown)} largest classes of the label. It has "
                f"{len(labels) - len(shown):,} more."
            )
        if self.unknown:
            is_own = any(MISSING in group.name for group in self.groups)
            fate = f"They stand under {MISSING}" if is_own else "They are left out of the groups"
            blocks.append(f"The group is unknown in {rows(self.unknown)}. {fate}.")
        return blocks


def audit(
    X: Native,
    y: object = None,
    *,
    sensitive: object,
    model: Model = None,
    predictions: object = None,
    selection_rate: float | None = None,
    confidence: float = 0.95,
    sample_weight: object = None,
    random_state: object = 0,
    **options: object,
) -> Audit:
    """Measure group sizes, label rates, TV, an adversary and the columns that give the group away.

    Parameters
    ----------
    sensitive : column, list of columns, or each row's values
        Pass the values themselves for a repaired table, which no longer has the column.
    model : fitted estimator or function, optional
    predictions : array or column name, optional
        Decisions or scores. With either, the audit adds each group's selection rate and impact
        ratio, by each attribute and by intersection, the gaps, and the error against `y`.
    selection_rate : float, optional
        The share of rows, those with the highest scores, that are selected. A classifier then
        gives its scores. By default, the scores above the median are selected.
    confidence : float
        That of each impact ratio's interval.
    **options
        `constraint`, `given`, `groups`, `missing_group`, `pos_label`, `columns`, `categorical`,
        `discretizer` and `weight_kind`, as for `TVRepair`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 50, "years": [1, 2, 3, 5] * 25})
    >>> found = audit(X, sensitive="sex", predictions=X.years * 1.5, selection_rate=0.75)
    >>> found.decisions.rates, found.decisions.four_fifths_ratio
    ([0.5, 1.0], 0.5)
    """
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise InputError(f"`audit` does not take {listing(unknown)}; it takes {listing(_OPTIONS)}.")
    if model is not None and predictions is not None:
        raise InputError("Pass `model` or `predictions`, not both.")
    is_judged = model is not None or predictions is not None
    checked_share(confidence, "confidence")
    if selection_rate is not None:
        checked_share(selection_rate, "selection_rate")
        if not is_judged:
            raise InputError("`selection_rate` cuts scores. Pass them as `predictions`.")
    X, sensitive = with_groups(X, sensitive)
    source, predictions = _source(X, y, sample_weight, sensitive, predictions)
    checked = CellOptions.checked(source, sensitive=sensitive, **options)
    if Parity(checked.constraint).needs_labels and y is None:
        raise InputError(f"constraint={checked.constraint!r} compares rows by label. Pass `y` too.")
    source = source.matched(checked.roles, checked.groups)
    drawn = sample_for_cells(source, checked)
    sample = drawn.merged()
    cells, tally = fit_cells(source, sample, checked)
    parity = Parity(checked.constraint, checked.positive(sample.labels), cells.strata)
    binned = table_gaps(source, sample, cells, tally, parity)
    columns = dict(binned.columns)
    for name, gaps in neighbour_gaps(drawn, cells.given, parity).items():
        if name not in columns or gaps.worst > columns[name].worst:
            columns[name] = gaps
    groups, every_gap = _groups(sample, tally), [binned.cells, *columns.values()]
    decisions = None
    if is_judged:
        predict = partial(_predicted, checked, model, predictions, selection_rate is not None)
        decisions = judge(
            source, predict, checked, sample.groups, sample.labels, selection_rate, confidence
        )
    notes = _size_notes(groups, every_gap, binned.noise) + _identifier_notes(cells.hidden, columns)
    classes = (sample.labels.classes or []) if sample.labels else []
    if is_judged and len(classes) == 2 and parity.positive is None:
        notes.append(
            f"Set `pos_label` to the favourable one of {listing(classes)} for the figures that "
            "need it, and check that higher scores stand for that label."
        )
    return Audit(
        promise=parity.promise,
        groups=groups,
        # Cells can hide what one column shows plainly, and the table's TV is at least either's.
        tv=max(gaps.worst for gaps in every_gap),
        noise=binned.noise,
        cells=len(cells),
        adversary_auc=adversary_auc(drawn, parity, cells.given, seed_of(random_state) or 0),
        columns=sorted(((name, gaps.worst) for name, gaps in columns.items()), key=lambda c: -c[1]),
        identifiers=cells.hidden,
        decisions=decisions,
        unknown=sample.groups.missing_rows,
        notes=notes,
        favourable=None if parity.positive is None else classes[parity.positive],
    )


def _source(
    X: Native, y: object, weights: object, sensitive: object, predictions: object
) -> tuple[Source, object]:
    """The source, and the predictions as values or a column's name. They are examined as a feature
    only if the table has no other, as in a list of groups and scores."""
    source = Source(X, y, weights)
    features = {*source.names} - {
        *source.side_columns,
        *resolve("sensitive", sensitive, source.names),
    }
    if predictions is None:
        return source, None
    if not isinstance(predictions, str) and not (source.in_memory and features):
        X, name = with_predictions(X, predictions)
        source, predictions = Source(X, y, weights), name if source.named else predictions
    if isinstance(predictions, str) and features - {predictions}:
        source.side_columns += resolve("predictions", predictions, source.names)
    return source, predictions


def _predicted(
    options: CellOptions, model: Model, predictions: object, wants_scores: bool, batch: Batch
) -> Values:
    table, roles = batch.table, options.roles
    if isinstance(predictions, str):
        return table.read(predictions)
    if model is None:
        return as_values(predictions, "predictions", table.n_rows)
    names = list(getattr(model, "feature_names_in_", []))
    if not names or not set(names) <= set(table.names):
        reads_all = getattr(model, "n_features_in_", None) == len(roles.names)
        names = roles.names if reads_all else roles.features
    return predicted(model, table.select(names), table.n_rows, wants_scores, options.pos_label)


def _groups(sample: Sample, tally: Tally) -> list[GroupAudit]:
    mass, rates = tally.cell_counts.sum(axis=1), {}
    if sample.labels is not None and sample.labels.classes is not None:
        rates = dict(zip(sample.labels.classes, tally.counts.sum(axis=1).T / mass, strict=True))
    elif tally.moments is not None:
        rates = {"mean": tally.moments[..., 0].sum(axis=1) / mass}
    return [
        GroupAudit(
            title,
            int(tally.rows[g].sum()),
            float(mass[g] / mass.sum()),
            {label: float(by_group[g]) for label, by_group in rates.items()},
        )
        for g, title in enumerate(sample.groups.titles)
    ]


def _size_notes(groups: list[GroupAudit], every_gap: list[Gaps], noise: float) -> list[str]:
    """Name the smallest groups, if they set the TV or its noise."""
    sizes = np.array([group.rows for group in groups])
    is_small = sizes < FEW_ROWS
    if noise > _MUCH_NOISE:
        is_small[sizes.argmin()] = True
    worst = max(gaps.worst for gaps in every_gap)
    rest = max(g.tv[~is_small[g.first] & ~is_small[g.second]].max(initial=0) for g in every_gap)
    if not is_small.any() or (rest == worst and noise <= _MUCH_NOISE):
        return []
    small = [group for group, is_few in zip(groups, is_small, strict=True) if is_few]
    named = ", ".join(f"{group.name!r} ({rows(group.rows)})" for group in small[:_SHOWN_GROUPS])
    if len(small) > _SHOWN_GROUPS:
        named += f" and {len(small) - _SHOWN_GROUPS:,} more"
    note = f"Chance alone raises the TV of so small a group as {named}."
    if len(groups) > 2:
        note += " Correct a stray value, pool small groups with `groups`, or add rows."
    else:
        note += " Read it beside the figure for random groups, or add rows."
    if np.count_nonzero(~is_small) >= 2:
        note += f" Between the other groups the TV is {rest:.4f}."
    return [note]


def _identifier_notes(identifiers: list[Name], columns: dict[Name, Gaps]) -> list[str]:
    notes = []
    if telling := [name for name in identifiers if name in columns]:
        notes.append(
            f"{listing(telling)}: identifies rows, but rows with like values share a group, so it "
            "counts towards the TV. If no model will read it, leave it out with `columns`."
        )
    if harmless := [name for name in identifiers if name not in columns]:
        notes.append(
            f"{listing(harmless)}: identifies rows, and like values share a group no more often "
            "than by chance."
        )
    return notes
