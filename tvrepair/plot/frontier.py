"""Draw what each `rho` costs and buys: for a repair on cells, and for one model."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tvrepair.plot.figures import GREY, colour, new_figure

_FOUR_FIFTHS = 0.8


def plot_frontier(
    table: pd.DataFrame, confidence: float, selection_rate: float, mark: float | None = None
) -> Figure:
    """The gap, the rows moved, and the best model's score and impact ratio against `rho`, with a
    line at `mark`."""
    table, held_out = table.sort_values("rho"), "bound" in table
    where, shade = ("held-out", 2) if held_out else ("fitted", 0)
    titles = {
        "disparity": "Largest gap of any model, in points",
        "moved": "Rows moved",
        "auc": f"Best model's AUC, {where} rows",
        "r2": f"Best model's R², {where} rows",
        "impact_ratio": f"Its impact ratio, accepting {100 * selection_rate:g}%",
    }
    figure, panels = _panels({name: title for name, title in titles.items() if name in table})

    def draw(panel: str, column: str, shade: int, label: str | None = None) -> None:
        panels[panel].plot(table["rho"], table[column], "o-", ms=4, c=colour(shade), label=label)

    draw("disparity", "disparity", 0, "Fitted rows")
    if held_out:
        draw("disparity", "observed", 2, "Held-out rows")
        draw("disparity", "bound", 1, f"Certified, at {100 * confidence:g}%")
    draw("moved", "moved", 0)
    for column in list(panels)[2:]:
        draw(column, column, shade)
    if ratios := panels.get("impact_ratio"):
        line = ratios.axhline(_FOUR_FIFTHS, color=GREY, linestyle=":", linewidth=1)
        ratios.legend([line], ["Four fifths"], loc="lower left", frameon=False)
        ratios.set_ylim(0, 1.05)
    for panel in figure.axes[:2]:
        is_gap = panel is panels["disparity"]
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_formatter(_in_points if is_gap else PercentFormatter(1))
        panel.update_datalim([(table["rho"].iloc[0], 0)])
    return _labelled(figure, "Gap allowed, in points", mark, "This repair")


def plot_alternatives(
    table: pd.DataFrame, titles: dict[str, str], before: dict[str, float], mark: float | None
) -> Figure:
    """A panel for each figure in `titles`, against `rho`, beside its value `before` the repair."""
    titles = {name: title + ", in points" * ("gap" in name) for name, title in titles.items()}
    figure, panels = _panels(titles)
    for name, panel in panels.items():
        ends = table[f"{name}_low"], table[f"{name}_high"]
        panel.plot(table["rho"], table[name], "o-", ms=4, c=colour(0), label="Repaired labels")
        panel.fill_between(table["rho"], *ends, color=colour(0), alpha=0.15, lw=0, label="Interval")
        panel.axhline(before[name], color=colour(1), linewidth=1, label="No repair")
        if name in ("accuracy", "largest_gap"):
            panel.yaxis.set_major_formatter(_in_points if "gap" in name else PercentFormatter(1))
    return _labelled(figure, "Gap aimed for, in points", mark, "Chosen")


def _panels(titles: dict[str, str]) -> tuple[Figure, dict[str, Axes]]:
    """A panel for each title, by its name. All share one axis of `rho`."""
    rows, columns = (2, 2) if len(titles) == 4 else (1, len(titles))
    figure, _ = new_figure(rows, columns, size=(3.9 * columns, 0.4 + 3 * rows), sharex=True)
    for panel, title in zip(figure.axes, titles.values(), strict=True):
        panel.set_title(title, fontsize=11, loc="left")
        panel.xaxis.set_major_formatter(_in_points)
    return figure, dict(zip(titles, figure.axes, strict=True))


def _labelled(figure: Figure, axis: str, mark: float | None, marked: str) -> Figure:
    """The drawn panels, with the name of their `axis`, a line at `mark` and one legend."""
    for panel in figure.axes:
        if mark is not None:
            panel.axvline(mark, color=GREY, linestyle="--", linewidth=1, label=marked)
    for panel in figure.axes[2:] if len(figure.axes) == 4 else figure.axes:
        panel.set_xlabel(axis)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure


def _in_points(share: float, _position: object) -> str:
    """A tick's label, in percentage points."""
    return f"{round(100 * share, 6) + 0:g}"
