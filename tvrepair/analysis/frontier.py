"""What each `rho` costs and buys, on one set of cells."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import pandas as pd

from tvrepair.display import Block, Displayed, rounded_up
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.repair.plan import RepairPlan

Repair = TypeVar("Repair")  # the estimator that holds a fit for its user


@dataclass(frozen=True, eq=False)
class Frontier(Displayed, Generic[Repair]):
    """`table` has a row for each `rho`:

    - `disparity`, `change` and `moved`: the plan's TV between groups, its change to the data and
      the share of rows that it moves;
    - `accuracy` and `auc` (with classes) or `r2` (with a real target): the expected scores of the
      model that predicts each cell's chances of the labels, or its mean, after the repair;
    - `impact_ratio`: that model's lowest group's rate over its highest, when it accepts the best
      `selection_rate` of the rows. It needs a favourable label or a real target;
    - `observed` and `bound`, with held-out rows: their TV and the certificate. Each bound holds on
      its own. To choose `rho` by them and still have a certificate, use `meet_bound`.
    """

    table: pd.DataFrame
    promise: str
    held_out: bool
    confidence: float
    selection_rate: float
    conditions: str | None
    fits: list[FittedRepair] = field(repr=False)
    as_repair: Callable[[FittedRepair], Repair] = field(repr=False)

    @property
    def plans(self) -> list[RepairPlan]:
        return [fitted.plan for fitted in self.fits]

    def repair(self, rho: float) -> Repair:
        """The fitted repair at any `rho`, on the same cells."""
        known = [replace(fitted) for fitted in self.fits if fitted.plan.rho == rho]
        return self.as_repair((known or self.fits[0].solved([rho]))[0])

    def plot(self, mark: float | None = None) -> Any:
        """A matplotlib figure of the table, with a line at the `rho` in `mark`."""
        from tvrepair.plot.frontier import plot_frontier

        return plot_frontier(self.table, self.confidence, self.selection_rate, mark)

    def blocks(self) -> list[Block]:
        rows = (
            [
                rounded_up(value, 4) if name == "bound" else f"{value:.4f}"
                for name, value in row.items()
            ]
            for row in self.table.to_dict("records")
        )
        notes = [f"Disparity is the TV between {self.promise}."]
        if scores := [name for name in ("accuracy", "auc", "r2") if name in self.table]:
            where = "held-out" if self.held_out else "fitted"
            notes.append(
                f"The best model on the cells gives {' and '.join(scores)}, on {where} rows."
            )
        if "impact_ratio" in self.table:
            notes.append(
                f"Its impact ratio is between whole groups, when {100 * self.selection_rate:g}% "
                "are accepted and a lottery parts equal scores. Other rates give other ratios."
            )
        elif "accuracy" in self.table:
            notes.append("For an impact ratio, name the favourable label in `pos_label`.")
        if self.held_out:
            notes.append(
                f"Each bound holds for new rows from the same source, with "
                f"{100 * self.confidence:g}% confidence. {self.conditions} So a `rho` that is "
                "chosen from this table needs new held-out rows."
            )
        return [[list(self.table), *rows], *notes]

    def to_dict(self) -> dict[str, object]:
        figures = super().to_dict()
        figures["points"] = figures.pop("table")
        return figures
