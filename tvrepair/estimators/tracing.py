"""Solve a repair on cells at several values of `rho`, and measure each."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from tvrepair.analysis.frontier import Frontier, Repair
from tvrepair.errors import InfeasibleError, InputError, checked_share
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.measure.certify.best_model import best_model
from tvrepair.measure.certify.held_out import HeldOut
from tvrepair.table.batches import Source

_POINTS = 11


def trace(
    counted: FittedRepair,
    rhos: Sequence[float] | None,
    source: Source | None,
    confidence: float,
    selection_rate: float,
    as_repair: Callable[[FittedRepair], Repair],
) -> Frontier[Repair]:
    """The frontier on a repair's cells. `source` has the held-out rows."""
    checked_share(selection_rate, "selection_rate")
    held = None if source is None else HeldOut.of(counted, source)
    if rhos is None:
        before = counted.parity.gaps(counted.histogram.counts, counted.unmoved).worst
        fits = feasible_fits(counted, 0.0, np.ceil(before * 100) / 100, _POINTS)
    elif not (fits := counted.solved(np.ravel(rhos).tolist())):
        raise InputError("`rhos` is empty. Give values from 0 to 1, or leave it out.")
    rows, conditions = [], None
    for fitted in fits:
        plan = fitted.plan
        moved = counted.histogram.shares @ plan.moved
        row = {"rho": plan.rho, "disparity": plan.disparity, "change": plan.change, "moved": moved}
        tested = held.repaired(fitted) if held else counted.tally.through(plan.kernels)
        row |= best_model(fitted, tested, selection_rate)
        if held:
            certificate = held.certificate(fitted, confidence, tested)
            row |= {"observed": certificate.observed, "bound": certificate.bound}
            conditions = certificate.conditions
        rows.append(row)
    table, promise = pd.DataFrame(rows), counted.parity.promise
    return Frontier(
        table, promise, bool(held), confidence, selection_rate, conditions, fits, as_repair
    )


def feasible_fits(counted: FittedRepair, low: float, high: float, count: int) -> list[FittedRepair]:
    """Repairs at evenly spaced `rho`, from `low` or else from the least that the options allow."""
    # Less than the label shift would erase the labels' signal.
    low = max(low, min(counted.parity.label_shift or 0, high))
    rhos = np.unique(np.linspace(low, high, count).round(6)).tolist()
    try:
        return counted.solved(rhos)
    except InfeasibleError as error:
        least = error.smallest_rho
        if least is None or not low < least + 1e-5 < high:
            raise
        return feasible_fits(counted, least + 1e-5, high, count)
