"""Draw what each `rho` costs and buys for one model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from tvrepair.plot.figures import GREY, colour, in_points, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_alternatives(
    table: pd.DataFrame, titles: dict[str, str], before: dict[str, float], mark: float | None
) -> Figure:
    """A panel for each figure in `titles`, against `rho`, beside its value `before` the repair."""
    from matplotlib.ticker import PercentFormatter

    rows, columns = (2, 2) if len(titles) == 4 else (1, len(titles))
    figure, _ = new_figure(rows, columns, size=(3.9 * columns, 0.4 + 3 * rows), sharex=True)
    for (name, title), panel in zip(titles.items(), figure.axes, strict=True):
        ends = table[f"{name}_low"], table[f"{name}_high"]
        panel.plot(table["rho"], table[name], "o-", ms=4, c=colour(0), label="Repaired labels")
        panel.fill_between(table["rho"], *ends, color=colour(0), alpha=0.15, lw=0, label="Interval")
        panel.axhline(before[name], color=colour(1), linewidth=1, label="No repair")
        if mark is not None:
            panel.axvline(mark, color=GREY, linestyle="--", linewidth=1, label="Chosen")
        if name in ("accuracy", "largest_gap"):
            panel.yaxis.set_major_formatter(in_points if "gap" in name else PercentFormatter(1))
        panel.xaxis.set_major_formatter(in_points)
        panel.set_title(title + ", in points" * ("gap" in name), fontsize=11, loc="left")
    for panel in figure.axes[-columns:]:
        panel.set_xlabel("Gap aimed for, in points")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure
