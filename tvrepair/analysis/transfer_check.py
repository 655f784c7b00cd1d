"""Check a fitted repair against a shifted table, or against budgets of shift."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tvrepair.analysis.held_out import holds_fitted_rows
from tvrepair.analysis.predictions import Model
from tvrepair.analysis.transfer_report import ModelTransfer, TransferCheck
from tvrepair.discretize.tally import Tally
from tvrepair.errors import InputError, check_choice, listing
from tvrepair.fitted.repair import FittedRepair
from tvrepair.histogram import Floats
from tvrepair.repair.parity import Parity
from tvrepair.table.adapter import Native, as_table
from tvrepair.table.batches import Source, is_in_parts
from tvrepair.transfer import RepairedShift, measure_shift
from tvrepair.transfer.budgets import per_group, unseen_labels
from tvrepair.transfer.measured import Sample, population_drift, population_shift
from tvrepair.transfer.repaired import REPAIR_SHIFTS
from tvrepair.transfer.routes import Routes

Budget = ArrayLike | Mapping[Hashable, float]

_MOST_OUTCOMES = 200


@dataclass
class _Shifts:
    """Each group's shift of each kind, and the further total variation that each bound must add."""

    sizes: dict[str, Floats]
    drifts: dict[str, Floats]
    broken: dict[str, str] = field(default_factory=dict)
    repaired: Floats | None = None
    has_training_rows: bool = False


def check_transfer(
    fitted: FittedRepair,
    X: Native,
    y: object,
    sample_weight: object,
    budget: Budget | None,
    shift: str | None,
    model: Model,
    gap: float,
) -> TransferCheck:
    """`TVRepair.check_transfer`, which describes the parameters."""
    if X is not None and budget is not None:
        raise InputError("Pass a target `X` or a `budget`, not both: a target's shift is measured.")
    if X is None and (y is not None or sample_weight is not None):
        raise InputError("`y` and `sample_weight` describe a target. Pass its `X` too.")
    has_labels = fitted.histogram.has_labels and (X is None or y is not None)
    if shift is None:
        shift = "label" if has_labels and fitted.parity.label_shift is not None else "tv"
    check_choice("shift", shift, REPAIR_SHIFTS)
    if shift == "label" and not has_labels:
        raise InputError("shift='label' needs classes in `y`, both at fit and for a target.")

    routes = Routes(fitted.plan.kernels, fitted.cells.homes, fitted.parity)
    solved = routes.counts(fitted.histogram.counts), routes.kernels, routes.parity
    every = RepairedShift(*solved, homes=routes.homes)
    tolerated = every.tolerance(gap, shift) if every.meets(gap) else None
    one = None if model is None else RepairedShift(*solved, _policy(fitted, model, X), routes.homes)
    if X is None:
        found = _budgeted(fitted, 0.0 if budget is None else budget, shift)
    else:
        found = _measured(fitted, routes, every, Source(X, y, sample_weight), shift)

    source, observed, bound, bounds = _figures(every, found, shift)
    return TransferCheck(
        source,
        observed,
        bound,
        shift,
        bounds,
        fitted.compared.titles,
        {kind: sizes.tolist() for kind, sizes in found.sizes.items()},
        found.broken,
        every.parity.promise,
        float(gap),
        tolerated,
        ModelTransfer(*_figures(one, found, shift), _closed_forms(one, found)) if one else None,
        found.has_training_rows,
        every,
        one,
    )


def _figures(
    analysis: RepairedShift, found: _Shifts, shift: str
) -> tuple[float, float | None, float, dict[str, float]]:
    """The gap on the source and on the target, the bound that holds, and each kind's bound."""
    bounds = {
        kind: analysis.bound(found.sizes[kind], kind, drift=drift)
        for kind, drift in found.drifts.items()
    }
    if found.repaired is None:
        return analysis.gap(), None, bounds[shift], bounds
    if "variance" in found.broken:
        bounds["variance"] = np.inf
    bound = min(bounds[shift], bounds["tv"]) if shift in found.broken else bounds[shift]
    return analysis.gap(), analysis.gap(found.repaired), bound, bounds


def _closed_forms(one: RepairedShift, found: _Shifts) -> dict[str, float]:
    forms = {k: one.closed_form(found.sizes[k], k, drift=d) for k, d in found.drifts.items()}
    return {kind: value for kind, value in forms.items() if value is not None}


def _named(fitted: FittedRepair, chosen: ArrayLike) -> str:
    return listing(fitted.compared.names[group] for group in np.flatnonzero(chosen))


def _budgeted(fitted: FittedRepair, budget: Budget, shift: str) -> _Shifts:
    groups = fitted.compared
    if isinstance(budget, Mapping):
        placed = {groups.position(name, "budget"): amount for name, amount in budget.items()}
        if any(missing := [group not in placed for group in range(len(groups.names))]):
            raise InputError(
                f"`budget` leaves out {_named(fitted, missing)}. Give every group one, with 0 for "
                "a group that does not shift."
            )
        budget = [placed[group] for group in sorted(placed)]
    amounts = per_group(budget, len(groups.names))
    found = _Shifts({shift: amounts}, {shift: np.zeros(len(amounts))})
    if shift == "label":
        _note_unseen_labels(fitted, found)
    return found


def _note_unseen_labels(fitted: FittedRepair, found: _Shifts) -> None:
    if len(unseen := unseen_labels(fitted.pooled(fitted.tally).counts, found.sizes["label"])):
        group, label = unseen[0]
        found.broken["label"] = (
            f"The group {fitted.compared.names[group]!r} had no fitted row with the label "
            f"{fitted.classes[label]!r}. Such rows could lie anywhere, so label shift bounds "
            "nothing."
        )


def _sample(tally: Tally, routes: Routes) -> Sample:
    squares = None if tally.squares is None else routes.counts(tally.squares)
    return Sample(routes.counts(tally.counts), squares)


def _measured(
    fitted: FittedRepair, routes: Routes, every: RepairedShift, rows: Source, shift: str
) -> _Shifts:
    parity = every.raw_parity
    if not rows.has_y and parity.needs_labels:
        raise InputError(f"{parity.options[0]} compares rows by label. Pass `y` too.")
    rows = fitted.comparable(rows)
    before, after = fitted.count(rows)
    source, target = _sample(fitted.tally, routes), _sample(before, routes)
    for group, label in parity.populations(target.counts).lacking:
        which = "" if label < 0 else f" with the label {fitted.classes[label]!r}"
        raise InputError(
            f"The target has no row of the group {fitted.compared.names[group]!r}{which}, so its "
            "shift is unknown. Pass rows of every fitted group, or use `budget`."
        )
    moved = population_shift(source, target, parity)
    is_new = (moved.unseen > 0) | (fitted.pooled(before).outside > 0)
    # A row outside every cell stays put if its move could break `allowed`, which no kernel shows.
    planned, after = fitted.pooled(before.through(fitted.plan.kernels)), fitted.pooled(after)
    held = population_shift(Sample(planned.counts), Sample(after.counts), every.parity).tv
    found = _Shifts(
        {
            "tv": moved.tv,
            "noise": moved.noise,
            "variance": np.where(is_new, np.inf, moved.variance),
        },
        {"tv": held, "variance": held},
        repaired=after.counts,
        has_training_rows=holds_fitted_rows(fitted, rows, before),
    )
    if is_new.any():
        found.broken["variance"] = (
            f"New support: the target has rows of {_named(fitted, is_new)} where the fitted table "
            "had none. The variance of the density ratio is infinite and bounds nothing; the bound "
            "from total variation still holds."
        )
    # The corners of many base rates take long to compare, so those wait until they are asked for.
    shape = target.counts.shape
    if len(shape) == 3 and shape[2] > 1 and (shift == "label" or shape[0] * 2 ** shape[2] <= 400):
        _add_label_shift(fitted, parity, source, target, found)
    return found


def _add_label_shift(
    fitted: FittedRepair, parity: Parity, source: Sample, target: Sample, found: _Shifts
) -> None:
    drift = population_drift(source, target, parity)
    found.sizes |= {"label": measure_shift(source.counts, target.counts, "label"), "drift": drift}
    found.drifts["label"] = drift + found.drifts["tv"]
    if (changed := population_shift(source, target, Parity("equalized_odds")).real).any():
        found.broken["label"] = (
            f"This is not label shift alone: within a label, the features of "
            f"{_named(fitted, changed)} changed by more than sampling explains. The label-shift "
            "bound holds only with that drift added, as it is here."
        )
    _note_unseen_labels(fitted, found)


def _predictions(fitted: FittedRepair, model: Model, X: Native) -> ArrayLike:
    if not callable(predict := getattr(model, "predict", model)):
        return model
    if keep := [name for name in fitted.roles.keep if name not in fitted.roles.side_columns]:
        raise InputError(
            f"The columns in `keep`, {listing(keep)}, are outside the promise, so a model's shift "
            "cannot be bounded. Fit the repair without `keep`."
        )
    like = pd.DataFrame() if X is None or is_in_parts(X) else X
    return predict(fitted.representatives(as_table(like)))


def _policy(fitted: FittedRepair, model: Model, X: Native) -> Floats:
    """Array (cells, outcomes): the chance that the model gives each outcome in each cell."""
    outcomes = np.asarray(_predictions(fitted, model, X))
    cells = len(fitted.cells)
    if outcomes.shape not in ((cells,), (cells, 1)):
        raise InputError(
            f"`model` must give one outcome for each of the {cells} cells, and gave the shape "
            f"{outcomes.shape}. Pass a fitted model, a function of a table or such an array."
        )
    outcomes = outcomes.reshape(cells, 1)
    if outcomes.dtype.kind in "biuf" and ((outcomes >= 0) & (outcomes <= 1)).all():
        return outcomes.astype(float)
    classes = np.unique(outcomes)
    if len(classes) > _MOST_OUTCOMES or (classes.dtype.kind == "f" and (classes % 1 != 0).any()):
        raise InputError(
            f"`model` must give up to {_MOST_OUTCOMES} classes, or chances from 0 to 1. For a "
            "regression, pass a function that compares its prediction with a threshold."
        )
    return (outcomes == classes).astype(float)
