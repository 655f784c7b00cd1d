"""Bound against realized disparity, over a grid of two groups' thresholds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from tvrepair import transfer
from tvrepair.histogram import Floats
from tvrepair.plot.figures import GREY, colour, new_figure, plain
from tvrepair.report.experiments.result import Experiment

_ROUNDING = 1e-9
_MAPS = {"realized": "Realized", "exact": "Exact worst case", "paper": "Closed-form bound"}


def crossed(values: Floats) -> Floats:
    """Array (first's threshold, second's threshold, 2) from each group's own (thresholds, 2)."""
    return np.stack(np.broadcast_arrays(values[:, None, 0], values[None, :, 1]), axis=-1)


def grid_table(
    setting: str,
    comparison: str,
    thresholds: Floats,
    *,
    before: Floats,
    after: Floats,
    intervals: Sequence[Floats],
    paper: Floats,
    drift: float = 0.0,
) -> pd.DataFrame:
    """One row for each two thresholds.

    The rates `before` and `after` and the exact `intervals` have the shape (thresholds, 2), and
    `paper` is the paper's bound on the crossed grid. `drift` is what the paper's assumption leaves
    unexplained, summed over both groups.
    """
    first, second = np.meshgrid(thresholds, thresholds, indexing="ij")
    columns = {
        "first_threshold": first,
        "second_threshold": second,
        "source": transfer.disparity(crossed(before), batch=True),
        "realized": transfer.disparity(crossed(after), batch=True),
        "exact": transfer.interval_bound(*map(crossed, intervals)),
        "paper": paper,
    }
    return pd.DataFrame(
        {"setting": setting, "comparison": comparison}
        | {name: np.ravel(values) for name, values in columns.items()}
        | {"drift": drift, "bound": paper.ravel() + drift}
    )


def grid_experiment(
    name: str, title: str, groups: Sequence[str], tables: Sequence[pd.DataFrame]
) -> Experiment:
    """Summarize and draw the tables, with one row of panels for each setting."""
    table = pd.concat(tables, ignore_index=True)
    settings = [rows for _, rows in table.groupby("setting", sort=False)]
    figure, _ = new_figure(size=(14, 0.4 + 3.6 * len(settings)))
    figure.clear()
    figure.suptitle(plain(title, 160), fontweight="bold")
    bands = figure.subfigures(len(settings), squeeze=False)[:, 0]
    for band, rows in zip(bands, settings, strict=True):
        setting, shown = rows[["setting", "comparison"]].iloc[0]
        band.suptitle(plain(f"{setting} (maps: {shown})", 160))
        *maps, points = band.subplots(1, 4)
        _draw_maps(band, maps, rows[rows["comparison"] == shown], groups)
        _draw_points(points, rows)
    return Experiment(name, table, pd.DataFrame(map(_summary, settings)), figure)


def _summary(rows: pd.DataFrame) -> dict[str, object]:
    """Growth is the mean rise of the disparity over the source's, where the bound is finite."""
    finite = rows[np.isfinite(rows["paper"])]
    realized, exact, paper = ((finite[name] - finite["source"]).mean() for name in _MAPS)
    return {
        "setting": rows["setting"].iloc[0],
        "points": len(rows),
        "unbounded": len(rows) - len(finite),
        "above bound": int((rows["realized"] > rows["bound"] + _ROUNDING).sum()),
        "above without drift": int((rows["realized"] > rows["paper"] + _ROUNDING).sum()),
        "realized growth": realized,
        "exact growth": exact,
        "paper growth": paper,
        "tighter by": f"{max(1 - exact / paper, 0):.1%}" if paper > _ROUNDING else "-",
    }


def _draw_maps(
    band: SubFigure, panels: Sequence[Axes], rows: pd.DataFrame, groups: Sequence[str]
) -> None:
    thresholds = rows["first_threshold"].unique()
    growth = {
        title: np.ma.masked_invalid((rows[name] - rows["source"]).to_numpy())
        for name, title in _MAPS.items()
    }
    most = max(np.abs(values.filled(0)).max() for values in growth.values()) or 1
    for panel, (title, values) in zip(panels, growth.items(), strict=True):
        square = values.reshape(len(thresholds), -1).T
        mesh = panel.pcolormesh(
            thresholds, thresholds, square, cmap="RdBu_r", vmin=-most, vmax=most
        )
        panel.set_title(title, fontsize=10)
        panel.set_xlabel(f"Threshold, {plain(groups[0])}")
        if values.mask.all():
            panel.text(0.5, 0.5, "Infinite: new support", ha="center", transform=panel.transAxes)
    panels[0].set_ylabel(f"Threshold, {plain(groups[1])}")
    band.colorbar(mesh, ax=panels, label="Growth of the disparity", pad=0.015)


def _draw_points(panel: Axes, rows: pd.DataFrame) -> None:
    realized = rows["realized"] - rows["source"]
    series = {"paper": "Closed-form bound"}
    if rows["drift"].any():
        series["bound"] = "With drift"
    for index, (name, label) in enumerate(series.items()):
        allowed = rows[name] - rows["source"]
        panel.plot(allowed, realized, ".", ms=2, alpha=0.4, color=colour(index), label=label)
    panel.axline((0, 0), slope=1, color=GREY, linewidth=1, label="Realized = bound")
    panel.set(xlabel="Growth allowed", ylabel="Growth realized")
    count = rows["comparison"].nunique()
    panel.set_title("Every policy" + (f" of {count} comparisons" if count > 1 else ""), fontsize=10)
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8, markerscale=5)
