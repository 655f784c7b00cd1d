"""One model on repaired rows, measured beside the bounds that hold for every model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tvrepair import bounds
from tvrepair.display import Block, Displayed
from tvrepair.errors import InputError
from tvrepair.fitted.repair import FittedRepair
from tvrepair.table.adapter import as_values
from tvrepair.table.batches import Source
from tvrepair.table.values import as_coded, in_order


@dataclass(frozen=True)
class Evaluation(Displayed):
    """Expected values over the repair's draws, between whole groups.

    The error rates need classes in `y`. `degradation` is what the moves add to the error rate of
    the discretized rows, and `discretizing` is what the cells had added to that of the raw rows
    (None if the model cannot read raw rows, as with score cells). It can be negative for a model
    that was trained on representatives, and so is at home on them.
    """

    disparate_impact: float
    disparate_impact_bound: float
    adversary_accuracy: float
    adversary_bound: float
    four_fifths_ratio: float | None = None
    four_fifths_bound: float | None = None
    error: float | None = None
    degradation: float | None = None
    degradation_bound: float | None = None
    discretizing: float | None = None

    def blocks(self) -> list[Block]:
        rows = [
            ("Disparate impact", self.disparate_impact, "at most", self.disparate_impact_bound),
            ("Adversary's accuracy", self.adversary_accuracy, "at most", self.adversary_bound),
            ("Four-fifths ratio", self.four_fifths_ratio, "at least", self.four_fifths_bound),
            ("Error rate", self.error, "", None),
            ("  added by the moves", self.degradation, "at most", self.degradation_bound),
            ("  added by the cells", self.discretizing, "", None),
        ]
        shown = (
            [title, f"{value:.4f}", "" if bound is None else f"{side} {bound:.4f}"]
            for title, value, side, bound in rows
            if value is not None
        )
        return [[["", "This model", "Any model"], *shown]]


def evaluate(fitted: FittedRepair, model: Any, source: Source) -> Evaluation:
    cells, labels = fitted.cells, fitted.labels
    if fitted.roles.keep or not source.in_memory:
        raise InputError("`evaluate` needs a table in memory, and a repair without `keep`.")
    before, after = fitted.count(source)
    (batch,) = fitted.matched(source).batches()
    predict = getattr(model, "predict", model)
    predicted = as_values(predict(fitted.representatives(batch.table)), "predictions", len(cells))
    coded = as_coded(predicted)
    outcomes = in_order(coded.totals())
    policy = np.eye(len(outcomes))[
        coded.map(lambda v: outcomes.index(v) if v in outcomes else 0, int)
    ]
    present = after.cell_counts[after.cell_counts.any(axis=1)]
    rates, tv = bounds.cell_rates(present, policy), bounds.disparate_impact_bound(present)
    figures: dict[str, float] = {}
    if labels and labels.classes and batch.target is not None:
        guesses = labels.encode(predicted)
        if (positive := fitted.parity.positive) is not None:
            accepted = bounds.cell_rates(present, guesses == positive).clip(0, 1)
            figures["four_fifths_ratio"] = bounds.four_fifths_ratio(accepted)
            figures["four_fifths_bound"] = float(bounds.four_fifths_bound(tv, accepted.max()))
        wrong, total = guesses[:, None] != np.arange(len(labels.classes)), before.counts.sum()
        discretized, error = ((tally.counts * wrong).sum() / total for tally in (before, after))
        figures["error"], figures["degradation"] = float(error), float(error - discretized)
        figures["degradation_bound"] = float(abs(after.counts - before.counts).sum() / 2 / total)
        if cells.kind != "score":
            raw = as_values(
                predict(batch.table.select(list(cells.values))), "predictions", batch.table.n_rows
            )
            missed = labels.encode(raw) != labels.encode(batch.target)
            figures["discretizing"] = float(discretized - np.average(missed, weights=batch.weights))
    return Evaluation(
        bounds.disparate_impact(rates),
        tv,
        bounds.adversary_accuracy(rates),
        float(bounds.adversary_bound(tv)),
        **figures,
    )
