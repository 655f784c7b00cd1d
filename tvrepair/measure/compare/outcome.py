"""How a label relates to the columns before and after a repair, and what a model learns of it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tvrepair.measure.compare.paired_column import MeasuredRows, PairedColumn
from tvrepair.table.columns import Column
from tvrepair.table.labels import Labels
from tvrepair.table.values import Codes, Floats, Values, as_names, finder

_TRAINED_ROWS, _TESTED_ROWS, _FEWEST_ROWS = 10_000, 20_000, 200
_ROUNDS = 30
_SETTINGS = {"num_leaves": 15, "learning_rate": 0.2, "num_threads": 1, "verbosity": -1}


@dataclass(frozen=True)
class ModelGaps:
    """The largest gap in acceptance rates of boosted trees, on rows that they did not learn from.

    `original` is that of a model of the original table, on original rows. A model of the repaired
    table has the gap `raw` on original rows, and `repaired` on repaired ones. Each accepts as many
    rows as have the label, or for a real label half of them.
    """

    original: float
    raw: float
    repaired: float


@dataclass(frozen=True)
class Outcome:
    """The label's rate in all rows, `before` and `after`. That is the share of the class
    `favourable`, or the label's mean if that is None. `model` is None for a short table, or one
    without groups or with other columns."""

    favourable: str | None
    before: float | None
    after: float | None
    model: ModelGaps | None


def as_outcomes(both: Sequence[Values], pos_label: Hashable) -> tuple[str | None, list[Floats]]:
    """The favourable class, which is by default the last, and both tables' labels as numbers."""
    found = {value for values in both for value in as_names(values[:5000]).totals()}
    labels = Labels.of(found - {None})
    if not labels.classes:
        return None, [Column("label", "number").encode(values) for values in both]
    positive = labels.positive(pos_label)
    positive = len(labels.classes) - 1 if positive is None else positive
    find = finder(labels.classes)

    def number(value: Hashable) -> float:
        return np.nan if value is None else find(value) == positive

    numbers = [as_names(values, labels.classes).map(number, float) for values in both]
    return str(labels.classes[positive]), numbers


def model_gaps(
    columns: Sequence[PairedColumn], old: MeasuredRows, new: MeasuredRows, keys: Floats
) -> ModelGaps | None:
    """`keys` put the rows in a random order."""
    import lightgbm

    assert old.labels is not None and new.labels is not None
    columns = [paired for paired in columns if not paired.identifies]
    order = np.argsort(keys)
    order = order[
        np.isfinite(old.labels + new.labels)[order] & (old.weights * new.weights > 0)[order]
    ]
    trained, tested = np.split(order, [min(len(order) // 2, _TRAINED_ROWS)])
    tested = tested[old.in_gaps[old.groups[tested]]][:_TESTED_ROWS]
    if len(order) < _FEWEST_ROWS or not columns or len(np.unique(old.groups[tested])) < 2:
        return None
    codes = [at for at, paired in enumerate(columns) if paired.column.is_category]
    rate = old.labels[order].mean() if np.isin(old.labels[order], (0, 1)).all() else 0.5

    def matrix(measured: MeasuredRows, rows: Codes) -> Floats:
        sides = (paired.before if measured is old else paired.after for paired in columns)
        return np.column_stack([positions[rows] for positions in sides]).astype(np.float32)

    def gaps(taught: MeasuredRows, *scored: MeasuredRows) -> list[float]:
        assert taught.labels is not None
        weights = taught.weights[trained] / taught.weights[trained].mean()
        data = lightgbm.Dataset(
            matrix(taught, trained),
            taught.labels[trained],
            weight=weights,
            categorical_feature=codes,
        )
        model = lightgbm.train(_SETTINGS, data, _ROUNDS)
        return [gap(rows, model.predict(matrix(rows, tested), num_threads=1)) for rows in scored]

    def gap(measured: MeasuredRows, scores: object) -> float:
        # Equal scores share the places that are left, as they would by lot.
        low, high = (pd.Series(scores).rank(method=end).to_numpy() for end in ("min", "max"))
        accepted = ((high - (1 - rate) * len(tested)) / (high - low + 1)).clip(0, 1)
        groups, weights = measured.groups[tested], measured.weights[tested]
        sums, totals = np.bincount(groups, weights * accepted), np.bincount(groups, weights)
        return float(np.ptp(sums[totals > 0] / totals[totals > 0]))

    return ModelGaps(*gaps(old, old), *gaps(new, old, new))
