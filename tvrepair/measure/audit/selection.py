"""Who counts as selected: those with the favourable decision, or those on one side of a cut."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from tvrepair.blocks import ranked
from tvrepair.bounds.selection import cutoff_gap
from tvrepair.errors import InputError, check_choice, checked_share, rows
from tvrepair.measure.audit.entries import Entries, combinations, known_values, present, read_labels
from tvrepair.measure.predictions import predicted_classes
from tvrepair.table.columns import Column
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import effective_size, mid_quantiles

_BEYOND_CHANCE = 2.33  # standard deviations, which chance passes once in a hundred times


@dataclass(frozen=True)
class Rule:
    """The options that say who is selected. Any of them makes the predictions scores."""

    select: str | None = None
    selection_rate: float | None = None
    top: int | None = None
    cutoff: Any = None

    @classmethod
    def each(cls, select: str | None, **cuts: Any) -> list[Rule]:
        """The checked options, as one rule for each entry of a list."""
        if select is not None:
            check_choice("select", select, ["high", "low"])
        given = {name: value for name, value in cuts.items() if value is not None}
        if len(given) > 1:
            raise InputError("Pass only one of `selection_rate`, `top` and `cutoff`.")
        if not given:
            return [cls(select)]
        ((name, value),) = given.items()
        values = list(value) if np.ndim(value) and len(value) else [value]
        return [cls(select, **{name: _checked(name, each)}) for each in values]

    @property
    def sign(self) -> int:
        """What turns the scores so that the highest are selected."""
        return -1 if self.select == "low" else 1

    def last_selected(self, selection: Selection) -> float | None:
        scores = np.asarray(selection.scores)[(selection.chosen > 0) & (selection.weights > 0)]
        return float(self.sign * scores.min()) if len(scores) else None

    def in_words(self, name: str, last: float | None) -> str:
        end, side, way = (
            ("lowest", "below", "down") if self.sign < 0 else ("highest", "above", "up")
        )
        reach = "" if last is None else f", from {last:.6g} {way}"
        if isinstance(self.cutoff, Real):
            return f"Selected: the rows where {name} is at or {side} {float(self.cutoff):.15g}."
        if self.top or self.selection_rate:
            many = rows(self.top) if self.top else f"{100 * (self.selection_rate or 0):g}% of rows"
            return f"Selected: the {many} where {name} is {end}{reach}."
        return f"Selected: the rows where {name} is {side} its median{reach}."


def _checked(name: str, value: Any) -> Any:
    if name == "selection_rate":
        return checked_share(value, name)
    if name == "top":
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
            raise InputError(f"`top` must be a whole number from 1 up; got {value!r}.")
    elif value != "median" and not (isinstance(value, Real) and np.isfinite(float(value))):
        raise InputError(f"`cutoff` must be a score or 'median'; got {value!r}.")
    return value


@dataclass(frozen=True, eq=False)
class Selection:
    """Entries, with what was decided of them. Those with no prediction have no weight here.

    Attributes
    ----------
    rows, weights, squares : as in `Entries`
    blank : the rows with no prediction
    strata : the values of the `given` columns, numbered
    truth : the label's position among the `outcomes`, or -1
    decided : the outcome. Under a cut it is 1 for those who are surely selected, and otherwise 0.
    positive : the favourable outcome, if it is known
    chosen : 1 if selected and 0 if not. Equal scores across the cut share the places left.
    places, left_out : the most weight of those equal scores that can be selected, and not be
    scores, ranks : turned so that the highest are selected, and numbered in that order
    target : a real-valued label, turned likewise
    precision : the scores' own type. A 32-bit score of 0.7 is below the 64-bit 0.7.
    """

    rows: Floats
    weights: Floats
    squares: Floats
    blank: Floats
    strata: Codes
    truth: Codes
    decided: Codes
    chosen: Floats
    outcomes: int = 2
    positive: int | None = 1
    places: float = 0.0
    left_out: float = 0.0
    scores: Floats | None = None
    ranks: Codes | None = None
    target: Floats | None = None
    precision: type = float

    def __getitem__(self, entries: Codes) -> Selection:
        arrays = {n: v[entries] for n, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)

    @property
    def tied(self) -> Codes:
        return (self.chosen > 0) & (self.chosen < 1)

    @property
    def rate(self) -> float:
        return self.mean(self.chosen, self.weights > 0)

    @property
    def correct(self) -> Floats:
        """Each entry's chance that its decision is its label."""
        by_lot = np.where(self.truth == 1, self.chosen, 1 - self.chosen)
        return np.where(self.tied, by_lot, self.truth == self.decided)

    def mean(self, values: Floats, among: Codes) -> float:
        """The weighted mean of some entries' values, or NaN if they have no weight."""
        weights = self.weights[among]
        return float(values[among] @ weights / weights.sum()) if weights.any() else np.nan

    @property
    def is_one_sided(self) -> bool:
        """Whether labels are known almost only for the selected, or only for the others. Every
        group's true-positive rate would then be 1, or 0, whatever the decisions were."""
        shares = [self.mean(self.truth >= 0, self.chosen == side) for side in (0, 1)]
        return bool(np.min(shares) < 0.1 * np.max(shares))

    def cutoff_gap(self, groups: Codes) -> float:
        """The largest gap in rates over all cut-offs between some groups, of which -1 is none."""
        is_in = (groups >= 0) & (self.weights > 0)
        if self.ranks is None or not is_in.any():
            return np.nan
        return cutoff_gap(ranked(self.ranks[is_in])[1], groups[is_in], self.weights[is_in])

    def leaning(self) -> int:
        """1 if the label rises with the scores or decisions beyond chance, -1 if it falls."""
        label = self.target
        if label is None:
            label = np.where(self.truth < 0, np.nan, self.truth == self.positive)
        known = ~np.isnan(label) & (self.weights > 0)
        if self.positive is None or not known.any():
            return 0
        said, weights = self.chosen[known], self.weights[known]
        if self.ranks is not None:
            said = mid_quantiles(np.bincount(self.ranks[known], weights))[self.ranks[known]]
        if not (np.ptp(said) and np.ptp(label[known])):
            return 0
        (first, shared), (_, second) = np.cov(said, label[known], aweights=weights, ddof=0)
        size = effective_size(weights.sum(), self.squares[known].sum())
        return int(np.sign(shared) * (shared**2 * size > _BEYOND_CHANCE**2 * first * second))


def selection_of(entries: Entries, rule: Rule, pos_label: Hashable) -> tuple[Selection, Hashable]:
    """The selection, and the prediction that stands for it if the predictions are classes. Scores
    are yet to be `cut`."""
    said, given = entries.values["predicted"], entries.of("given")
    has_one, known = present(said), known_values(said)
    if not has_one.any():
        raise InputError("The predictions are missing in every row.")
    labels, target = None, np.full(len(said), np.nan)
    if "label" in entries.values:
        labels, target = read_labels(entries.values["label"])
    nobody = np.zeros(len(said), np.intp)
    selection = Selection(
        entries.rows * has_one,
        entries.weights * has_one,
        entries.squares * has_one,
        blank=entries.rows * ~has_one,
        strata=combinations(given) if given else nobody,
        truth=nobody - 1,
        decided=nobody,
        chosen=nobody * 1.0,
    )
    outcomes = predicted_classes(known, labels, rule != Rule(), entries.rows[has_one])
    if outcomes is not None and outcomes.classes is not None:
        decided = nobody.copy()
        decided[has_one] = outcomes.encode(known)
        positive = outcomes.positive(pos_label)
        if labels and labels.classes:
            # A stray prediction does not change which label is the favourable one.
            positive = labels.positive(None) if positive is None else positive
            selection = replace(selection, truth=np.nan_to_num(target, nan=-1).astype(np.intp))
        chosen = (decided == positive) * 1.0
        selection = replace(selection, decided=decided, chosen=chosen, positive=positive)
        favourable = None if positive is None else outcomes.classes[positive]
        return replace(selection, outcomes=len(outcomes.classes)), favourable

    sign, scores = rule.sign, np.zeros(len(said))
    scores[has_one] = sign * Column("predictions", "number").encode(known)
    scores[~has_one] = scores[has_one].min()
    if isinstance(known, np.ndarray) and known.dtype.kind == "f":
        selection = replace(selection, precision=known.dtype.type)
    if labels and labels.classes is None:
        selection = replace(selection, target=sign * target)
    elif labels and (positive := labels.positive(pos_label)) is not None:
        selection = replace(selection, truth=np.where(np.isnan(target), -1, target == positive))
    return replace(selection, scores=scores, ranks=np.unique(scores, return_inverse=True)[1]), None


def cut(selection: Selection, rule: Rule) -> Selection:
    """Select the highest of the turned scores."""
    scores, ranks = selection.scores, selection.ranks
    assert scores is not None and ranks is not None
    if isinstance(rule.cutoff, Real):
        chosen = scores >= rule.sign * float(selection.precision(rule.cutoff))
        return replace(selection, chosen=chosen * 1.0, decided=chosen.astype(np.intp))
    if not ranks.any():
        raise InputError(
            f"Every score is {rule.sign * scores[0]:g}, so no cut selects only some rows."
        )
    mass = np.bincount(ranks, selection.rows if rule.top else selection.weights)
    total, count = mass.sum(), np.bincount(ranks, selection.rows)
    above = total - np.cumsum(mass)
    if rule.top and rule.top >= total:
        raise InputError(f"top={rule.top} would select all {rows(total)}. Pass a lower number.")
    if rule.top or rule.selection_rate:
        places = rule.top or total * (rule.selection_rate or 0)
        if (count == mass).all():
            places = np.floor(places + 0.5)
        shares = ((places - above) / mass).clip(0, 1)
        # One row cannot be parted, and a sum of weights is exact only to rounding.
        is_whole = (count == 1) | (abs(shares - shares.round()) < 1e-9)
        shares = np.where(is_whole, shares.round(), shares)
    else:
        shares = (above + mass <= total * (0.5 + 1e-12)) * 1.0
    selection = replace(selection, chosen=shares[ranks], decided=(shares == 1)[ranks] * 1)
    tie = selection[selection.tied & (selection.weights > 0)]
    if not len(tie.rows):
        return selection
    # `top` counts rows, so its places hold the most weight if the heaviest rows fill them.
    weight = tie.rows.sum() * (tie.weights / tie.rows).max() if rule.top else tie.weights.sum()
    return replace(selection, places=weight * tie.chosen[0], left_out=weight * (1 - tie.chosen[0]))
