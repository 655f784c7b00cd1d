"""Draw the README's picture of a repair: python -m docs.scripts.picture"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from tvrepair import SwapRepair
from tvrepair.datasets import load_adult

PICTURE = Path(__file__).parents[1] / "images" / "repair.png"
SEXES = [("Female", "Women", "#d55e00", -0.19), ("Male", "Men", "#0072b2", 0.19)]
JOBS = {
    "Adm-clerical": "Clerical",
    "Other-service": "Service",
    "Exec-managerial": "Managerial",
    "Craft-repair": "Craft",
    "Transport-moving": "Transport",
}


def hours(table):
    names = ["Under 25", "25 to 39", "40", "41 to 55", "Over 55"]
    return pd.cut(table.hours_per_week, [0, 24, 39, 40, 55, 99], labels=names)


def jobs(table):
    return table.occupation.astype(object).map(JOBS).astype(pd.CategoricalDtype(JOBS.values()))


def shares(values):
    return values.value_counts(sort=False) / len(values)


def draw_panel(axes, values, sex):
    everyone = shares(values)
    places = np.arange(len(everyone))
    for value, name, colour, offset in SEXES:
        axes.barh(places + offset, shares(values[sex == value]), 0.38, color=colour, label=name)
    axes.vlines(everyone, places - 0.46, places + 0.46, color="black", label="The whole table")
    axes.set(yticks=places, yticklabels=everyone.index, ylim=(len(places) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=3)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)


def main():
    table = load_adult("train").drop(columns="fnlwgt")
    y = table.pop("income")
    fair = SwapRepair("sex", random_state=0).fit_transform(table, y)
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    panels = figure.subplots(2, 2, sharex="row", sharey="row")
    for row, title, column in zip(panels, ["Hours a week", "Job"], [hours, jobs], strict=True):
        draw_panel(row[0], column(table), table.sex)
        draw_panel(row[1], column(fair), table.sex)
        row[0].set_ylabel(title, weight="bold")
    panels[0, 0].set_title("Before: the groups differ", loc="left")
    panels[0, 1].set_title("After: alike, with the same totals", loc="left")
    handles, names = panels[0, 0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=3, frameon=False)
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    main()
