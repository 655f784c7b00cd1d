"""Farokhi's experiment on Adult: the optimal repair against local differential privacy."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from tvrepair.bounds import PrivacyCurve, privacy_curve
from tvrepair.datasets import load_adult
from tvrepair.display import Block, Displayed, jsonable
from tvrepair.estimators.repair import TVRepair
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.solve import solve_frontier
from tvrepair.report.experiments.adult_figures import (
    METHODS,
    plot_histograms,
    plot_privacy,
    plot_tradeoff,
)
from tvrepair.report.experiments.result import write_files
from tvrepair.table.adapter import Name

COLUMNS = ("hours_per_week", "education_num")
LABEL = "income"
_HALVINGS = 24


@dataclass(frozen=True, eq=False)
class AdultExperiment(Displayed):
    """`table` has the repaired columns and the label, in the order of `load_adult("all")`.

    `optimal` has the `disparity` and `change` of the best repair at each `rho`, and `exact_parity`
    each group's distribution at zero. `private` has each mechanism's curve, and `comparison` the
    cheapest point of each method that meets the repair's `rho`.
    """

    repair: TVRepair
    table: pd.DataFrame
    optimal: pd.DataFrame
    exact_parity: Floats
    private: dict[str, PrivacyCurve]
    comparison: pd.DataFrame

    def blocks(self) -> list[Block]:
        rows = (
            [
                METHODS[method],
                "-" if np.isnan(epsilon) else f"{epsilon:.2f}",
                f"{impact:.4f}",
                f"{utility:.4f}",
                f"{moved:.1%}",
            ]
            for method, epsilon, impact, utility, moved in self.comparison.itertuples(index=False)
        )
        # Groups weigh by size here, as in the utility bound, so there is no choice of who moves.
        summary = self.repair.summary()
        notes = [note for note in summary.notes if "`weights`" not in note]
        return [
            *replace(summary, notes=notes).blocks(),
            "",
            f"The least that each method costs at rho = {self.repair.plan_.rho:g}:",
            [["Method", "Epsilon", "Disparate-impact bound", "Utility bound", "Moved"], *rows],
        ]

    def to_dict(self) -> dict[str, object]:
        tables = {"comparison": self.comparison, "optimal": self.optimal, "private": self.private}
        return jsonable({"summary": self.repair.summary(), **tables})

    def write(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the table and the three figures into `folder`, and return their paths."""
        figures = {
            "figure1_privacy.png": plot_privacy(self.private, len(self.repair.cells_)),
            "figure2_histograms.png": plot_histograms(self.repair, self.exact_parity),
            "figure3_tradeoff.png": plot_tradeoff(self.optimal, self.private, self.repair.plan_),
        }
        return write_files(folder, {"repaired.csv": self.table.to_csv(index=False), **figures})


def adult_experiment(
    sensitive: object = "sex",
    columns: object = COLUMNS,
    rho: float = 0.1,
    *,
    groups: Mapping[Name, object] | None = None,
    discretizer: object = "exact",
    random_state: int | None = 0,
) -> AdultExperiment:
    """Repair all of Adult, and trace what each method costs. The options are `TVRepair`'s."""
    adult = load_adult("all")
    repair = TVRepair(
        sensitive,
        rho=rho,
        objective="tv",
        deterministic=False,
        columns=columns,
        groups=groups,
        discretizer=discretizer,
        random_state=random_state,
    )
    table = repair.fit_transform(adult, LABEL).assign(**{LABEL: adult[LABEL]})

    # The curve does not depend on where moved rows go, so it is solved without the cells' points.
    histogram = Histogram(repair.histogram_.counts)
    plans = solve_frontier(histogram, np.linspace(0, histogram.disparity, 21).tolist())
    optimal = pd.DataFrame(
        [(plan.rho, plan.disparity, plan.change) for plan in plans],
        columns=["rho", "disparity", "change"],
    )
    # Randomized response keeps most rows only once e^epsilon is well past the number of cells.
    epsilons = np.linspace(0, np.ceil(np.log(histogram.n_cells) + 7), 141)
    mechanisms = [method for method in METHODS if method != "optimal"]
    private = {name: privacy_curve(histogram.counts, epsilons, name) for name in mechanisms}

    plan = repair.plan_
    rows = [("optimal", np.nan, plan.disparity, plan.change, float(histogram.shares @ plan.moved))]
    rows += [_cheapest(histogram, name, curve, plan.rho) for name, curve in private.items()]
    titles = ["method", "epsilon", "disparate_impact", "utility_degradation", "moved"]
    comparison = pd.DataFrame(rows, columns=titles)
    return AdultExperiment(repair, table, optimal, plans[0].repaired, private, comparison)


def _cheapest(
    histogram: Histogram, name: str, curve: PrivacyCurve, rho: float
) -> tuple[str, float, float, float, float]:
    """The mechanism's figures at the largest `epsilon` that keeps disparate impact within `rho`."""
    if rho >= histogram.disparity:
        return name, np.inf, histogram.disparity, 0.0, 0.0
    most = rho + 1e-12
    last = np.flatnonzero(curve.disparate_impact <= most)[-1]
    low, high = np.r_[curve.epsilon, 2 * curve.epsilon[-1]][last : last + 2]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        meets = privacy_curve(histogram.counts, middle, name).disparate_impact[0] <= most
        low, high = (middle, high) if meets else (low, middle)
    found = privacy_curve(histogram.counts, low, name)
    return name, low, found.disparate_impact[0], found.utility_degradation[0], found.moved[0]
