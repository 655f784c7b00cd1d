"""The search for a less discriminatory model: what each `rho` costs and buys, for one estimator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from tvrepair.analysis.model_summary import TITLES, ModelSummary, shown
from tvrepair.display import Block, Displayed, counted, percent

_MINOR = "precision", "error", "gap"  # figures that only `table` shows


@dataclass(frozen=True, eq=False)
class Alternative:
    """The model at one `rho`. If a fit would refuse it, `refused` says why."""

    rho: float
    summary: ModelSummary
    refused: str | None


@dataclass(frozen=True, eq=False)
class ModelFrontier(Displayed):
    """Every one of the `alternatives` that was tried, by rising `rho`. All are measured on the same
    rows, beside the same model trained on the true labels."""

    alternatives: list[Alternative]
    fitted_at: Callable[[float], Any] = field(repr=False)

    kind: ClassVar[str] = "alternatives"

    @property
    def verdict(self) -> str:
        first = self.alternatives[0].summary
        return (
            f"{first.model} was trained on labels that were repaired to "
            f"{counted(len(self.alternatives), 'value')} of `rho`, the largest gap aimed for "
            f"between {first.promise}."
        )

    @property
    def limits(self) -> list[str]:
        first = self.alternatives[0].summary
        return [
            f"Each interval holds on its own, at {100 * first.confidence:g}%. So a model that is "
            "chosen from this table needs new held-out rows for its bound.",
            *first.limits,
        ]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each `rho`: the share of labels `changed`, each figure of `ModelSummary.after`
        with the `_low` and `_high` ends of its interval, the `bound`, and why it was `refused`."""
        rows = []
        for each in self.alternatives:
            row: dict[str, object] = {"rho": each.rho, "changed": each.summary.changed}
            for name, figure in each.summary.after.items():
                row |= {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
            rows.append(row | {"bound": each.summary.bound, "refused": each.refused})
        return pd.DataFrame(rows)

    def repair(self, rho: float) -> Any:
        """The fitted `FairClassifier` or `FairRegressor` at any `rho`, on the same rows."""
        return self.fitted_at(rho)

    def plot(self, mark: float | None = None) -> Any:
        """A matplotlib figure of the table with its intervals, marked at the `rho` in `mark`."""
        from tvrepair.plot.frontier import plot_alternatives

        first = self.alternatives[0].summary
        titles = {name: TITLES[name] for name in first.after if name not in _MINOR}
        before = {name: first.before[name].value for name in titles}
        return plot_alternatives(self.table, titles, before, mark)

    def blocks(self) -> list[Block]:
        first = self.alternatives[0].summary
        names = [name for name in first.after if name not in _MINOR]
        tried = [("no repair", 0.0, first.before)]
        tried += [(f"{a.rho:g}", a.summary.changed, a.summary.after) for a in self.alternatives]
        table = [["rho", "Labels changed", *(TITLES[name] for name in names)]]
        for rho, changed, figures in tried:
            ends = [[shown(name, end) for end in vars(figures[name]).values()] for name in names]
            table.append([rho, percent(changed), *("{} ({} to {})".format(*e) for e in ends)])
        refusals = [f"At rho={a.rho:g}, {a.refused}." for a in self.alternatives if a.refused]
        return [self.verdict, first.measured, table, *refusals, *self.limits]
