"""What each `rho` costs and buys, on one set of cells."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.analysis.frontier_plot import plot_frontier
from tvrepair.analysis.held_out import HeldOut, split_rows
from tvrepair.display import Block, Displayed, jsonable
from tvrepair.errors import InfeasibleError, InputError
from tvrepair.estimators.repair import TVRepair
from tvrepair.fitted.tally import Tally
from tvrepair.repair.plan import RepairPlan

_POINTS = 11


@dataclass(frozen=True, eq=False)
class Frontier(Displayed):
    """`table` has a row for each `rho`:

    - `disparity`, `change` and `moved`: the plan's TV between groups, its change to the data and
      the share of rows that it moves;
    - `accuracy` (with classes) or `r2` (with a real target): the expected score of the model that
      predicts each cell's likeliest label or mean after the repair;
    - `observed` and `bound`, with held-out rows: their TV and the certificate. Each bound holds on
      its own. To choose `rho` by them and still have a certificate, use `meet_bound`.
    """

    table: pd.DataFrame
    promise: str
    held_out: bool
    confidence: float
    plans: list[RepairPlan] = field(repr=False)
    fitted: TVRepair = field(repr=False)

    def repair(self, rho: float) -> TVRepair:
        """The fitted repair at any `rho`, on the same cells."""
        known = {plan.rho: plan for plan in self.plans}
        return self.fitted._with_plan(known[rho]) if rho in known else self.fitted.with_rho(rho)

    def plot(self, mark: float | None = None) -> Any:
        """A matplotlib figure of the table, with a line at the `rho` in `mark`."""
        return plot_frontier(self, mark)

    def blocks(self) -> list[Block]:
        rows = ([f"{value:.4f}" for value in row] for row in self.table.itertuples(index=False))
        notes = [f"Disparity is the TV between {self.promise}."]
        if score := next((name for name in ("accuracy", "r2") if name in self.table), None):
            where = "held-out" if self.held_out else "fitted"
            notes.append(f"The {score} is that of the best model on the cells, on {where} rows.")
        if self.held_out:
            notes.append(f"Each bound holds for new rows with {self.confidence:.0%} confidence.")
        return [[list(self.table), *rows], *notes]

    def to_dict(self) -> dict[str, Any]:
        return {
            "promise": self.promise,
            "held_out": self.held_out,
            "confidence": self.confidence,
            "points": jsonable(self.table.to_dict("records")),
        }


def frontier(
    X: Any,
    y: Any = None,
    *,
    sensitive: Any,
    rhos: Any = None,
    holdout: float | None = 0.25,
    X_test: Any = None,
    y_test: Any = None,
    sample_weight: Any = None,
    test_weight: Any = None,
    confidence: float = 0.95,
    **options: Any,
) -> Frontier:
    """Change, accuracy and bound against `rho`, from one discretization.

    Parameters
    ----------
    rhos : sequence, optional
        By default, 11 values from 0 to the table's own TV.
    holdout : float or None
        The share of rows kept out of the fit, for the accuracy and the bound, unless `X_test` is
        given. With None every row is fitted, and there is no bound.
    **options
        Any parameter of `TVRepair`.
    """
    # At rho = 1 nothing moves, so the fit only makes and counts the cells.
    repair = TVRepair(sensitive, **{**options, "rho": 1.0})
    fitted, held = (X, y, sample_weight), (X_test, y_test, test_weight)
    if X_test is None and holdout:
        fitted, held = split_rows(repair, *fitted, holdout, repair.random_state or 0)
    return trace(repair.fit(*fitted), rhos, *held, confidence=confidence)


def trace(
    repair: TVRepair, rhos: Any, X: Any, y: Any, sample_weight: Any = None, confidence: float = 0.95
) -> Frontier:
    """The frontier on a fitted repair's cells."""
    problem = repair.model_.problem
    held = None if X is None else HeldOut.of(repair.model_, X, y, sample_weight)
    if rhos is None:
        before = problem.parity.gaps(problem.histogram.counts).worst
        plans = feasible_plans(repair, 0.0, np.ceil(before * 100) / 100, _POINTS)
    elif not (plans := repair._solve(problem, np.ravel(rhos).tolist())):
        raise InputError("`rhos` is empty. Give values from 0 to 1, or leave it out.")
    rows = []
    for plan in plans:
        moved = problem.histogram.shares @ plan.moved
        row = {"rho": plan.rho, "disparity": plan.disparity, "change": plan.change, "moved": moved}
        trained = problem.counted.tally.through(plan.kernels)
        tested = held.repaired(plan) if held else trained
        row |= best_score(trained, tested)
        if held:
            certificate = held.certificate(plan, confidence, tested)
            row |= {"observed": certificate.observed, "bound": certificate.bound}
        rows.append(row)
    return Frontier(
        pd.DataFrame(rows), problem.parity.promise, bool(held), confidence, plans, repair
    )


def feasible_plans(repair: TVRepair, low: float, high: float, count: int) -> list[RepairPlan]:
    """Plans at evenly spaced `rho`, from `low` or else from the least that the options allow."""
    problem = repair.model_.problem
    low = max(
        low, min(problem.parity.label_shift or 0, high)
    )  # less would erase the labels' signal
    try:
        return repair._solve(problem, np.unique(np.linspace(low, high, count).round(6)).tolist())
    except InfeasibleError as error:
        least = error.smallest_rho
        if least is None or not low < least + 1e-5 < high:
            raise
        return feasible_plans(repair, least + 1e-5, high, count)


def best_score(trained: Tally, tested: Tally) -> dict[str, float]:
    """How well the best predictor on the `trained` rows' cells does on the `tested` ones."""
    if trained.counts.ndim == tested.counts.ndim == 3:
        known, met = trained.counts.sum(axis=0), tested.counts.sum(axis=0)
        guess = (known + 1e-9 * known.sum(axis=0) / known.sum()).argmax(axis=1)
        return {"accuracy": float(met[np.arange(len(met)), guess].sum() / met.sum())}
    if trained.moments is None or tested.moments is None:
        return {}
    mass, sums = trained.counts.sum(axis=0), trained.moments.sum(axis=0)[:, 0]
    guess = np.divide(sums, mass, out=np.full(len(mass), sums.sum() / mass.sum()), where=mass > 0)
    mass, (sums, squares) = tested.counts.sum(axis=0), tested.moments.sum(axis=0).T
    spread = squares.sum() - sums.sum() ** 2 / mass.sum()
    return {"r2": float(1 - (squares - 2 * guess * sums + guess**2 * mass).sum() / spread)}
