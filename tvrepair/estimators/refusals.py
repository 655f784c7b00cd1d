"""Refuse a model that parity has made useless, or that did not reach it."""

import numpy as np

from tvrepair.analysis.model_summary import NOTICEABLE, ModelSummary
from tvrepair.errors import InfeasibleError, warn
from tvrepair.estimators.correcting import Corrector, Round
from tvrepair.measure.models import Estimate, auc, estimate
from tvrepair.repair.aim import Aim
from tvrepair.table.values import ALL, Rows

_SMALL, _POOLED = 200, "groups={'race': {'Other': ['A', 'B']}}"
_STEPS = 0.25, 0.5, 0.75  # of the way from a `rho` that fails to the model's own gap


def best_round(corrector: Corrector, aim: Aim) -> tuple[Round, ModelSummary, str | None]:
    """The best round that has no fault, or else the best, with its fault in words."""
    faulty = []
    for tried in corrector.rounds(aim):
        summary = corrector.summary(tried, aim)
        faulty.append((tried, summary, _fault(corrector, tried, summary, aim)))
        if faulty[-1][2] is None:
            return faulty[-1]
    return faulty[0]


def accepted_round(corrector: Corrector, aim: Aim) -> tuple[Round, ModelSummary]:
    """The best round, with a warning if it falls short. One with a fault is an error."""
    tried, summary, fault = best_round(corrector, aim)
    if fault is not None:
        rho = _working_rho(corrector, aim, summary)
        raise InfeasibleError(
            f"{summary.model} cannot be given {aim} by its labels: by cross-validation, {fault}. "
            "The columns tell too little of the group apart from the score, or the model is too "
            f"rigid to use that. rho={rho:g} works{', in place of `ratio`' if aim.ratio else ''}. "
            "Or use a more flexible model or more columns, pool small groups with `groups`, or use "
            "a repair that reads the group when it predicts, such as `ScoreRepair`.",
            rho,
        )
    if shortfall := summary.shortfall:
        small = ", ".join(g.name for g in summary.groups if g.rows < _SMALL)
        remedy = (
            f"Pool the small groups ({small}), as in {_POOLED}."
            if small
            else "A more flexible model, or more rows or columns, may come closer."
        )
        warn(
            f"The aim was {aim}, but by cross-validation {shortfall}. {remedy} See model.summary()."
        )
    was, now = _ranking(corrector, corrector.baseline), _ranking(corrector, tried)
    if now.low <= 0.5:
        warn(f"By cross-validation, {summary.model} may rank no better than chance on these rows.")
    elif now.value - 0.5 < (was.value - 0.5) / 2:
        warn(
            f"Parity costs {summary.model} most of its power to rank: its AUC falls from "
            f"{was.value:.2f} to {now.value:.2f}. To see what a larger `rho` would keep, call "
            "tvrepair.frontier(X, y, sensitive=..., estimator=...)."
        )
    return tried, summary


def _ranking(corrector: Corrector, tried: Round, picked: Rows = ALL) -> Estimate:
    """The AUC on some rows. For a real target, it is that for being in the upper half."""
    rows = corrector.rows
    outcomes = rows.outcomes
    if corrector.learner.classes is None:
        outcomes = outcomes > min(np.median(outcomes), np.unique(outcomes)[-2])
    figure = auc(tried.scores[picked], outcomes[picked], rows.weights[picked])
    return estimate(figure, rows.whole.people[picked], 0.95)


def _fault(corrector: Corrector, tried: Round, summary: ModelSummary, aim: Aim) -> str | None:
    if tried is not corrector.baseline:
        was, now = _ranking(corrector, corrector.baseline), _ranking(corrector, tried)
        if now.low <= 0.5 < was.low and now.value - 0.5 < (was.value - 0.5) / 2:
            return (
                f"it then ranks no better than chance (AUC {now.value:.2f}, from {was.value:.2f})"
            )
        # A model that has gone flat points either way by chance, and its folds' gaps then cancel.
        if was.low > 0.5 and any(_ranking(corrector, tried, f).high < 0.5 for f in corrector.folds):
            return "it then ranks no better than chance, and in some folds backward"
    if aim.ratio is not None:
        return summary.shortfall if summary.after["ratio"].high < aim.ratio else None
    before, after = summary.before["largest_gap"], summary.after["largest_gap"]
    if after.low - aim.rho > max((before.low - aim.rho) / 2, NOTICEABLE):
        return f"it keeps a gap of {after.value:.2f}, from {before.value:.2f}"
    return None


def _working_rho(corrector: Corrector, aim: Aim, summary: ModelSummary) -> float:
    """The first of a few larger values that is met with room to spare, so that it still works
    with other random numbers. At the model's own gap nothing needs to change."""
    gap = summary.before["largest_gap"]
    for step in _STEPS:
        easier = Aim(float(np.ceil(100 * (aim.rho + step * (gap.value - aim.rho))) / 100))
        tried, reached, fault = best_round(corrector, easier)
        is_useful = _ranking(corrector, tried).low > 0.5 + NOTICEABLE
        if fault is None and is_useful and reached.after["largest_gap"].low <= easier.rho:
            return easier.rho
    return float(np.ceil(100 * gap.high) / 100)
