"""Draw what each `rho` costs and buys."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from tvrepair.analysis.figures import GREY, colour, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCORES = {"accuracy": "Accuracy", "r2": "Variance explained (R²)"}


def plot_frontier(table: pd.DataFrame, confidence: float, mark: float | None = None) -> Figure:
    """The gap, the rows moved and the best model's score against `rho`, with a line at `mark`."""
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    table, held_out = table.sort_values("rho"), "bound" in table
    score = next((name for name in _SCORES if name in table), None)
    count = 3 if score else 2
    figure, panels = new_figure(1, count, size=(3.5 * count, 3.5), sharex=True)
    lines = [
        (0, "disparity", "Fitted rows", 0),
        (0, "observed", "Held-out rows", 2),
        (0, "bound", f"Certified, at {100 * confidence:g}%", 1),
        (1, "moved", None, 0),
        (2, score, None, 2 if held_out else 0),
    ]
    for place, column, label, shade in lines:
        if column in table:
            panels[place].plot("rho", column, "o-", data=table, ms=4, c=colour(shade), label=label)
    where = "held-out" if held_out else "fitted"
    titles = ["Largest gap of any model", "Rows moved", f"{_SCORES.get(score or '')}, {where} rows"]
    for panel, title in zip(panels, titles, strict=False):
        panel.set_title(title, fontsize=11, loc="left")
        panel.set_xlabel("Gap allowed (rho)")
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_formatter(
            FuncFormatter(lambda share, _: f"{round(100 * share, 4):g}%")
        )
        if mark is not None:
            panel.axvline(mark, color=GREY, linestyle="--", linewidth=1, label="This repair")
    for panel in panels[:2]:
        panel.update_datalim([(table["rho"].iloc[0], 0)])
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure
