"""Draw what each `rho` costs and buys."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from tvrepair.plot.figures import GREY, colour, in_points, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FOUR_FIFTHS = 0.8


def plot_frontier(
    table: pd.DataFrame, confidence: float, selection_rate: float, mark: float | None = None
) -> Figure:
    """The gap, the rows moved, and the best model's score and impact ratio against `rho`, with a
    line at `mark`."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    table, held_out = table.sort_values("rho"), "bound" in table
    where, shade = ("held-out", 2) if held_out else ("fitted", 0)
    titles = {
        "disparity": "Largest gap of any model, in points",
        "moved": "Rows moved",
        "auc": f"Best model's AUC, {where} rows",
        "r2": f"Best model's R², {where} rows",
        "impact_ratio": f"Its impact ratio, accepting {100 * selection_rate:g}%",
    }
    shown = [column for column in titles if column in table]
    rows, columns = (2, 2) if len(shown) == 4 else (1, len(shown))
    figure, _ = new_figure(rows, columns, size=(3.9 * columns, 0.4 + 3 * rows), sharex=True)
    panels = dict(zip(shown, figure.axes, strict=True))

    def draw(panel: str, column: str, shade: int, label: str | None = None) -> None:
        panels[panel].plot(table["rho"], table[column], "o-", ms=4, c=colour(shade), label=label)

    draw("disparity", "disparity", 0, "Fitted rows")
    if held_out:
        draw("disparity", "observed", 2, "Held-out rows")
        draw("disparity", "bound", 1, f"Certified, at {100 * confidence:g}%")
    draw("moved", "moved", 0)
    for column in shown[2:]:
        draw(column, column, shade)
    if ratios := panels.get("impact_ratio"):
        line = ratios.axhline(_FOUR_FIFTHS, color=GREY, linestyle=":", linewidth=1)
        ratios.legend([line], ["Four fifths"], loc="lower left", frameon=False)
        ratios.set_ylim(0, 1.05)
    for column, panel in panels.items():
        panel.set_title(titles[column], fontsize=11, loc="left")
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        panel.xaxis.set_major_formatter(in_points)
        if mark is not None:
            panel.axvline(mark, color=GREY, linestyle="--", linewidth=1, label="This repair")
    for panel in figure.axes[-columns:]:
        panel.set_xlabel("Gap allowed, in points")
    for panel in figure.axes[:2]:
        is_gap = panel is panels["disparity"]
        panel.yaxis.set_major_formatter(in_points if is_gap else PercentFormatter(1))
        panel.update_datalim([(table["rho"].iloc[0], 0)])
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure
