"""Each group's shift, as measured on a table or as a budget allows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.discretize.tally import Tally
from tvrepair.errors import InputError, listing
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.histogram import Floats
from tvrepair.measure.certify.held_out import holds_fitted_rows
from tvrepair.repair.parity import Parity
from tvrepair.table.batches import Source
from tvrepair.transfer import RepairedShift, measure_shift
from tvrepair.transfer.budgets import per_group, unseen_labels
from tvrepair.transfer.measured import Counted, population_drift, population_shift
from tvrepair.transfer.routes import Routes

Budget = ArrayLike | Mapping[Hashable, float]


@dataclass
class Shifts:
    """Each group's shift of each kind, and the further total variation that each bound must add."""

    sizes: dict[str, Floats]
    drifts: dict[str, Floats]
    broken: dict[str, str] = field(default_factory=dict)
    repaired: Counted | None = None
    rows: int | None = None
    has_training_rows: bool = False


def _named(fitted: FittedRepair, chosen: ArrayLike) -> str:
    return listing(fitted.compared.names[group] for group in np.flatnonzero(chosen))


def compares_all(fitted: FittedRepair) -> bool:
    """Whether every group met another at fit. `given` can leave one alone in its strata."""
    gaps = fitted.parity.on_inputs(fitted.cells.homes).gaps(fitted.histogram.counts)
    return not gaps.uncompared(len(fitted.compared.names))


def budgeted_shifts(fitted: FittedRepair, budget: Budget, shift: str) -> Shifts:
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
    found = Shifts({shift: amounts}, {shift: np.zeros(len(amounts))})
    if shift == "label":
        _note_unseen_labels(fitted, found)
    return found


def _note_unseen_labels(fitted: FittedRepair, found: Shifts) -> None:
    if len(unseen := unseen_labels(fitted.pooled(fitted.tally).counts, found.sizes["label"])):
        group, label = unseen[0]
        found.broken["label"] = (
            f"The group {fitted.compared.names[group]!r} had no fitted row with the label "
            f"{fitted.classes[label]!r}. Such rows could lie anywhere, so label shift bounds "
            "nothing."
        )


def _counted(tally: Tally, routes: Routes) -> Counted:
    squares = None if tally.squares is None else routes.counts(tally.squares)
    return Counted(routes.counts(tally.counts), squares)


def measured_shifts(
    fitted: FittedRepair, routes: Routes, every: RepairedShift, rows: Source, shift: str
) -> Shifts:
    parity = every.raw_parity
    if not rows.has_y and parity.needs_labels:
        raise InputError(f"{parity.options[0]} compares rows by label. Pass `y` too.")
    rows = fitted.comparable(rows)
    before, after = fitted.count(rows)
    source, target = _counted(fitted.tally, routes), _counted(before, routes)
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
    held = population_shift(Counted(planned.counts), Counted(after.counts), every.parity).tv
    found = Shifts(
        {
            "tv": moved.tv,
            "noise": moved.noise,
            "variance": np.where(is_new, np.inf, moved.variance),
        },
        {"tv": held, "variance": held},
        repaired=Counted(after.counts, after.squares),
        rows=round(before.rows.sum()),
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
    fitted: FittedRepair, parity: Parity, source: Counted, target: Counted, found: Shifts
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
