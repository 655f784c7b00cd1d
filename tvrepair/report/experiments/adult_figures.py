"""The three figures of Farokhi's experiment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tvrepair.bounds import PrivacyCurve, private_impact_bound, private_utility_bound
from tvrepair.estimators.repair import TVRepair
from tvrepair.histogram import Floats, pairwise_tv
from tvrepair.plot.bars import Bars, bar_labels, drawn
from tvrepair.plot.figures import GREY, PALETTE, colour, new_figure, plain
from tvrepair.repair.plan import RepairPlan

METHODS = {
    "optimal": "Optimal repair",
    "randomized_response": "Randomized response",
    "fewest_moves": "Private, fewest moves",
}
_IMPACT, _UTILITY = "Bound on disparate impact", "Bound on utility degradation"
_MOST_BARS = 16


def _line(method: str) -> dict[str, Any]:
    return {"color": colour(list(METHODS).index(method)), "label": METHODS[method], "linewidth": 2}


def plot_privacy(curves: Mapping[str, PrivacyCurve], cells: int) -> Figure:
    """Figure 1: both bounds against `epsilon`, on this table and on the worst possible one."""
    figure, (impact, utility) = new_figure(1, 2, size=(10, 4.3), sharex=True)
    for method, curve in curves.items():
        impact.plot(curve.epsilon, curve.disparate_impact, **_line(method))
        utility.plot(curve.epsilon, curve.utility_degradation, **_line(method))
    epsilon = curves["randomized_response"].epsilon
    worst = _line("randomized_response") | {"linewidth": 1, "linestyle": "--"}
    worst["label"] = "Randomized response, worst table"
    impact.plot(epsilon, private_impact_bound(epsilon, cells), **worst)
    utility.plot(epsilon, private_utility_bound(epsilon, cells), **worst)
    anything = "Any private kernel, worst table"
    impact.plot(epsilon, private_impact_bound(epsilon), ":", color=GREY, label=anything)
    for panel, title in ((impact, _IMPACT), (utility, _UTILITY)):
        panel.set(xlabel="Privacy budget ε", ylabel=title, ylim=(-0.02, 1.02))
    figure.suptitle(f"Local differential privacy on Adult, over {cells:,} cells")
    figure.legend(handles=impact.get_lines(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def plot_histograms(repair: TVRepair, exact_parity: Floats) -> Figure:
    """Figure 2: each column by group, as it is, at the repair's `rho` and at zero."""
    cells, histogram, names = repair.cells_, repair.histogram_, repair.groups_.titles
    stages = {
        "Original" if cells.kind == "exact" else "Original, as cells": histogram.distributions,
        f"$\\rho$ = {repair.plan_.rho:g}": repair.plan_.repaired,
        "$\\rho$ = 0": exact_parity,
    }
    height = 0.8 + 3.3 * len(cells.encoded) + 0.25 * np.ceil(len(names) / 5)
    figure, rows = new_figure(
        len(cells.encoded), len(stages), size=(14, height), sharey="row", squeeze=False
    )
    for panels, (name, encoded) in zip(rows, cells.encoded.items(), strict=True):
        column = cells.columns[name]
        values, ranks = np.unique(encoded, return_inverse=True)
        mass = np.bincount(ranks, histogram.cell_counts.sum(axis=0))
        bars = Bars.of(column, values, mass, mass, _MOST_BARS)
        labels = [plain(text, 22) for text in bar_labels(column, bars.ends, bars.more)]
        slant = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
        for panel, distributions in zip(panels, stages.values(), strict=True):
            counts = np.array([np.bincount(bars.codes[ranks], row) for row in distributions])
            _draw_groups(panel, drawn(counts, labels), names)
            crowded = max(map(len, labels)) * len(labels) > 40
            panel.set_xticks(range(len(labels)), labels, fontsize=9, **(slant if crowded else {}))
            panel.set_xlabel(plain(name))
            panel.grid(visible=False, axis="x")
        panels[0].set_ylabel("Share of the group")
        panels[0].yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for panel, (title, distributions) in zip(rows[0], stages.items(), strict=True):
        panel.set_title(f"{title} (TV {pairwise_tv(distributions).max():.3f})")
    handles, labels = rows[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    return figure


def _draw_groups(panel: Axes, shares: Floats, names: list[str]) -> None:
    places, width = np.arange(shares.shape[1]), 0.84 / len(names)
    for group, (group_shares, name) in enumerate(zip(shares, names, strict=True)):
        shifted = places + (group + 0.5) * width - 0.42
        shade, label = colour(group), plain(name)
        if len(names) <= len(PALETTE):
            panel.bar(shifted, group_shares, width, color=shade, label=label)
        else:
            marker = "o^sDvP*"[group // len(PALETTE) % 7]
            panel.plot(shifted, group_shares, marker, markersize=3.5, color=shade, label=label)


def plot_tradeoff(
    optimal: pd.DataFrame, curves: Mapping[str, PrivacyCurve], plan: RepairPlan
) -> Figure:
    """Figure 3: what each method's bound on disparate impact costs in utility."""
    figure, panel = new_figure(size=(7, 4.8))
    for method, curve in curves.items():
        panel.plot(curve.disparate_impact, curve.utility_degradation, **_line(method))
    panel.plot(optimal["disparity"], optimal["change"], **_line("optimal"))
    panel.plot(plan.disparity, plan.change, "o", color=colour(0))
    panel.annotate(
        f"$\\rho$ = {plan.rho:g}: {plan.change:.3f}",
        (plan.disparity, plan.change),
        xytext=(0, 8),
        textcoords="offset points",
        color=colour(0),
    )
    panel.set(xlabel=_IMPACT, ylabel=_UTILITY, title="The price of fairness on Adult")
    panel.legend(frameon=False)
    return figure
