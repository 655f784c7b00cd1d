"""Repair the ACS excerpt of one region and year, and check the promise on the others."""

from os import PathLike

import numpy as np
import pandas as pd

from tvrepair.errors import check_choice
from tvrepair.estimators.repair import TVRepair
from tvrepair.histogram import Histogram
from tvrepair.plot.figures import GREY, colour, new_figure, plain
from tvrepair.report.experiments.acs_files import load_excerpts
from tvrepair.report.experiments.result import Experiment

_BARS = {
    "unrepaired": ("Without the repair", "#BBBBBB"),
    "observed": ("Repaired", colour(0)),
    "model_observed": ("Repaired, one model", colour(2)),
}


def repair_experiment(
    path: str | PathLike[str], source: str | None = None, rho: float = 0.05
) -> Experiment:
    """Fit on `source`, such as "ma2018" (by default the largest file), with sex as the group.

    The model accepts a cell if most of the repaired source's rows in it have a high income.
    """
    tables = {f"{region}{year}": table for (region, year), table in load_excerpts(path).items()}
    source = source or max(tables, key=lambda name: len(tables[name]))
    check_choice("source", source, tables)
    roles = {"y": "income", "sample_weight": "PWGTP"}
    fitted = tables.pop(source)
    program = {"objective": "tv", "weights": "equal", "deterministic": False}
    repair = TVRepair("SEX", rho=rho, random_state=0).set_params(**program).fit(fitted, **roles)
    model = repair.count(fitted, **roles)[1].counts.sum(axis=0).argmax(axis=1)

    rows = []
    for name, table in tables.items():
        check = repair.check_transfer(table, "income", sample_weight="PWGTP", model=model)
        assert check.model is not None
        rows.append(
            {
                "source": source,
                "target": name,
                "shift": sum(check.shifts["tv"]),
                "noise": sum(check.shifts["noise"]),
                "unrepaired": Histogram(repair.count(table, **roles)[0].counts).disparity,
                "observed": check.observed,
                "bound": min(check.bounds.values()),
                "model_observed": check.model.observed,
                "model_bound": min(check.model.bounds.values()),
            }
        )
    table = pd.DataFrame(rows)

    figure, panel = new_figure(size=(9, 4.2))
    places = np.arange(len(table))
    for offset, (column, (label, shade)) in zip((-0.27, 0, 0.27), _BARS.items(), strict=True):
        panel.bar(places + offset, table[column], 0.25, color=shade, label=label)
    for offset, column, index, label in [
        (0, "bound", 0, "Bound for every model"),
        (0.27, "model_bound", 2, "Bound for that model"),
    ]:
        panel.vlines(places + offset, 0, table[column], color=colour(index), linewidth=0.8)
        panel.plot(places + offset, table[column], "v", color=colour(index), label=label)
    panel.axhline(rho, color=GREY, linestyle="--", linewidth=1, label=f"rho = {rho:g}")
    panel.set_xticks(places, map(plain, table["target"]))
    panel.grid(visible=False, axis="x")
    panel.set(xlabel="Target", ylabel="Gap between the sexes")
    panel.set_title(f"A repair fitted on {plain(source)}, used elsewhere")
    figure.legend(loc="outside right upper", frameon=False)
    return Experiment("repair", table, table.drop(columns="source"), figure)
