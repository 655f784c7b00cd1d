"""Fit repairs on ever coarser cells, and choose the one that meets a bound on new rows."""

import warnings
from dataclasses import replace

import pandas as pd

from tvrepair.analysis.meet_bound import Choice, Goal
from tvrepair.discretize import GridDiscretizer, ScoreDiscretizer, TreeDiscretizer
from tvrepair.discretize.options import Discretizer
from tvrepair.errors import InfeasibleError, RepairWarning
from tvrepair.estimators.repair import TVRepair, holding
from tvrepair.estimators.tracing import feasible_fits
from tvrepair.fitted.cells.fit import count_on_cells
from tvrepair.fitted.cells.options import RepairOptions
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.measure.certify.best_model import best_model
from tvrepair.measure.certify.held_out import HeldOut
from tvrepair.measure.certify.people import by_person
from tvrepair.measure.certify.split import split
from tvrepair.seeds import seed_of
from tvrepair.table.batches import Source

_RHOS = 13
# The certifying rows will differ from the choosing ones. This share of the certificate's own
# margin is about one standard deviation of that difference, and is left free for it.
_CUSHION = 0.6


def choose(
    repair: TVRepair,
    options: RepairOptions,
    source: Source,
    held: Source,
    goal: Goal,
    confidence: float,
) -> Choice[TVRepair]:
    """Half of the `held` people choose the cells and `rho`, and the other half certify that."""
    seed = seed_of(repair.random_state)
    source = source.matched(options.roles, options.groups)
    first = count_on_cells(source, options, seed)
    HeldOut.of(first, held)  # shared rows show more plainly in all of them than in a half
    choosing, certifying = split(by_person(first, held), options, 0.5, seed or 0, "certifying")
    with warnings.catch_warnings(action="ignore", category=RepairWarning):  # the first gave them
        coarser = [
            count_on_cells(source, replace(options, discretizer=discretizer), seed)
            for discretizer in _coarser(first)
        ]
    rows, fits = [], []
    for counted in [first, *coarser]:
        judged, cells = HeldOut.of(counted, choosing), len(counted.cells)
        try:
            feasible = feasible_fits(counted, 0.0, goal.bound, _RHOS)
        except InfeasibleError:
            if counted is first:
                raise
            continue  # coarser cells can leave too few ways to move
        for fitted in feasible:
            after = judged.repaired(fitted)
            seen = judged.certificate(fitted, confidence, after)
            expected = seen.bound + _CUSHION * (seen.bound - seen.observed)
            row = {"cells": cells, "rho": fitted.plan.rho, "expected": expected}
            rows.append(row | best_model(fitted, after, goal.selection_rate or 0.5))
            fits.append(fitted)
    candidates = pd.DataFrame(rows)
    passing = candidates[candidates.expected <= goal.bound]
    if passing.empty:
        raise goal.out_of_reach(min(1.0, candidates.expected.min()))
    # Not accuracy: on unbalanced labels it is the same for every repair.
    merits = [name for name in ("auc", "r2", "cells", "rho") if name in candidates]
    chosen = fits[passing.sort_values(merits).index[-1]]
    certificate = HeldOut.of(chosen, certifying).certificate(chosen, confidence)
    repair = holding(repair, chosen).set_params(discretizer=chosen.options.discretizer)
    return Choice(repair, chosen, certificate, goal, candidates)


def _coarser(first: FittedRepair) -> list[Discretizer]:
    """Ever coarser discretizers of the first fit's kind, unless the user has fixed the cells."""
    kind, size, columns = first.cells.kind, len(first.cells), len(first.cells.encoded)
    if not isinstance(first.options.discretizer, str) or first.options.kind == "exact":
        return []
    sizes = [size >> halvings for halvings in range(1, size.bit_length() - 1)]
    if kind == "grid" or (kind == "exact" and columns <= 3):
        bins = {int(size ** (1 / columns)) for size in sizes} - {1}
        return [GridDiscretizer(count) for count in sorted(bins, reverse=True)]
    return [(ScoreDiscretizer if kind == "score" else TreeDiscretizer)(size) for size in sizes]
