"""One model on repaired rows, measured beside the bounds that hold for every model."""

from dataclasses import dataclass, replace

import numpy as np

from tvrepair import bounds
from tvrepair.bounds.selection import cutoff_gap, lowest_selected
from tvrepair.discretize.tally import Tally
from tvrepair.display import Block, Displayed, rounded_up
from tvrepair.errors import InputError, checked_share
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.measure.certify.best_model import by_attribute, mean_squared_error
from tvrepair.measure.certify.held_out import TRAINING_ROWS, holds_fitted_rows
from tvrepair.measure.predictions import Model, predicted, predicted_classes
from tvrepair.table.batches import Batch, Source
from tvrepair.table.labels import Labels
from tvrepair.table.values import Codes, Floats, Values, as_series


@dataclass(frozen=True)
class Evaluation(Displayed):
    """Expected values over the repair's draws, between whole groups, on the rows that were given.

    Attributes
    ----------
    four_fifths_bound : it holds for models that accept some group at `highest_rate` or more
    selection_rate, highest_rate : this model's share of acceptances overall, and in the group
        where that is highest (under across="each", the least over the attributes). Scores are cut
        at the median, or at the rate that was asked for.
    cutoff_gap : for scores, the largest disparate impact over all cut-offs
    error, rmse : the error rate against classes, or the root mean squared error against numbers
    degradation : what the moves add to the error rate of the discretized rows
    discretizing : what the cells had added to that of the raw rows; None if the model cannot read
        those. It can be negative for a model that was trained on representatives.
    has_training_rows : whether the rows were recognized as those of the fit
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
    selection_rate: float | None = None
    highest_rate: float | None = None
    cutoff_gap: float | None = None
    rmse: float | None = None
    has_training_rows: bool = False

    def blocks(self) -> list[Block]:
        def at_most(bound: float | None) -> str:
            return f"at most {rounded_up(bound or 0, 4)}"

        least = max(np.floor((self.four_fifths_bound or 0) * 1e4 + 1e-3) / 1e4, 0)
        ratio = (
            f"at least {least:.4f}, if its highest group's rate is "
            f"{rounded_up(self.highest_rate or 0, 4)} or more"
        )
        rows = [
            ("Disparate impact", self.disparate_impact, at_most(self.disparate_impact_bound)),
            ("  at the worst cut-off", self.cutoff_gap, at_most(self.disparate_impact_bound)),
            ("Adversary's accuracy", self.adversary_accuracy, at_most(self.adversary_bound)),
            ("Selection rate", self.selection_rate, ""),
            ("Four-fifths ratio", self.four_fifths_ratio, ratio),
            ("Root mean squared error", self.rmse, ""),
            ("Error rate", self.error, ""),
            ("  added by the moves", self.degradation, at_most(self.degradation_bound)),
            ("  added by the cells", self.discretizing, ""),
        ]
        shown = (
            [title, f"{figure:,.4f}", bound] for title, figure, bound in rows if figure is not None
        )
        blocks: list[Block] = [
            [["", "This model", "Any model"], *shown],
            "These figures compare whole groups on the given rows, averaged over any lots. They "
            "cover models that read only the repaired columns. `certify` bounds new rows.",
        ]
        return [*blocks, TRAINING_ROWS] if self.has_training_rows else blocks


def evaluate(
    fitted: FittedRepair, model: Model, source: Source, selection_rate: float | None = None
) -> Evaluation:
    if fitted.roles.keep or not source.in_memory:
        raise InputError("`evaluate` needs a table in memory, and a repair without `keep`.")
    if selection_rate is not None:
        checked_share(selection_rate, "selection_rate")
    source, pos_label = source.matched(fitted.roles, fitted.groups), fitted.options.pos_label
    before, after = fitted.count(source)
    (batch,) = source.batches()
    outputs = fitted.representatives(batch.table)
    said = predicted(model, outputs, len(fitted.cells), selection_rate is not None, pos_label)
    present = by_attribute(fitted, after)

    outcomes = predicted_classes(said, fitted.labels, selection_rate is not None)
    if outcomes is None:
        found = _of_scores(as_series(said).to_numpy(float), present, after, selection_rate)
    else:
        guesses = outcomes.encode(said)
        found = _of_decisions(guesses, outcomes.positive(pos_label), present)
        if outcomes is fitted.labels and batch.target is not None:
            raw = _raw_error(fitted, model, batch.weighted(), outcomes)
            found = _with_errors(found, guesses, before.through(fitted.unmoved), after, raw)
    return replace(found, has_training_rows=holds_fitted_rows(fitted, source, before))


def _of_decisions(decided: Codes, positive: int | None, compared: list[Floats]) -> Evaluation:
    """From each cell's outcome. Each figure is the worst over the sets of `compared` groups."""
    rates = [
        bounds.cell_rates(counts, decided[:, None] == np.unique(decided)) for counts in compared
    ]
    tv = max(map(bounds.disparate_impact_bound, compared))
    found = Evaluation(
        max(map(bounds.disparate_impact, rates)),
        tv,
        max(map(bounds.adversary_accuracy, rates)),
        float(bounds.adversary_bound(tv)),
    )
    if positive is None:
        return found
    accepted = [bounds.cell_rates(counts, decided == positive) for counts in compared]
    highest = float(min(group_rates.max() for group_rates in accepted))
    return replace(
        found,
        four_fifths_ratio=min(map(bounds.four_fifths_ratio, accepted)),
        four_fifths_bound=float(bounds.four_fifths_bound(tv, highest)),
        selection_rate=float(np.average(accepted[0], weights=compared[0].sum(axis=1))),
        highest_rate=highest,
    )


def _of_scores(
    scores: Floats, compared: list[Floats], after: Tally, rate: float | None
) -> Evaluation:
    distinct, ranks = np.unique(scores, return_inverse=True)
    mass = np.bincount(ranks, after.cell_counts.sum(axis=0))
    first = lowest_selected(mass, rate) if len(distinct) > 1 else 0
    gaps = []
    for counts in compared:
        groups, cells = counts.nonzero()
        gaps.append(cutoff_gap(ranks[cells], groups, counts[groups, cells]))
    found = _of_decisions((ranks >= first).astype(np.intp), 1, compared)
    found = replace(found, cutoff_gap=max(gaps))
    if after.moments is None:
        return found
    return replace(found, rmse=float(np.sqrt(mean_squared_error(scores, after))))


def _raw_error(fitted: FittedRepair, model: Model, batch: Batch, labels: Labels) -> float | None:
    if fitted.cells.kind == "score" or batch.target is None:
        return None
    table = batch.table.select(list(fitted.cells.values))
    said: Values = predicted(model, table, batch.table.n_rows, False, None)
    missed = labels.encode(said) != labels.encode(batch.target)
    return float(np.average(missed, weights=batch.weights))


def _with_errors(
    found: Evaluation, guesses: Codes, before: Tally, after: Tally, raw: float | None
) -> Evaluation:
    wrong, total = guesses[:, None] != np.arange(after.counts.shape[2]), after.counts.sum()
    discretized, error = (float((tally.counts * wrong).sum() / total) for tally in (before, after))
    return replace(
        found,
        error=error,
        degradation=error - discretized,
        degradation_bound=float(abs(after.counts - before.counts).sum() / 2 / total),
        discretizing=None if raw is None else discretized - raw,
    )
