"""Draw an audit's least impact ratio, period by period."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tvrepair.plot.figures import GREY, colour, new_figure, plain

_MOST_TICKS = 24


def plot_periods(selections: Mapping[str, Sequence[Any]], limit: float, by: str | None) -> Any:
    """A panel for each selection's periods: their ratios and intervals, against the `limit`."""
    figure, _ = new_figure(len(selections), size=(8, 0.6 + 3 * len(selections)), sharex=True)
    for panel, (rule, periods) in zip(figure.axes, selections.items(), strict=True):
        ratio, low, high = np.array([[p.ratio, p.low, p.high] for p in periods], float).T
        places, alarms = np.arange(len(periods)), np.array([p.alarm for p in periods])
        for shade, (shape, label) in enumerate([("o", "No alarm"), ("X", "Alarm")]):
            if (these := alarms == shade).any():
                panel.vlines(places[these], low[these], high[these], colour(shade))
                panel.plot(places[these], ratio[these], shape, c=colour(shade), label=label)
        for at in np.flatnonzero(np.isnan(ratio)).tolist():
            shade = int(alarms[at])
            panel.text(at, 0.03, "undefined", rotation=90, ha="center", c=colour(shade))
        panel.axhline(limit, c=GREY, ls="--", label=f"Limit, {limit:g}")
        panel.set(ylim=(0, 1.05), xlim=(-0.5, len(periods) - 0.5))
        panel.set_ylabel("Least impact ratio,\nand what chance allows")
        panel.set_title(plain(rule, 90), loc="left", fontsize="medium")
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ticks = places[:: -(-len(places) // _MOST_TICKS)]
    panel.set_xticks(ticks, [plain(periods[at].name, 20) for at in ticks], rotation=45, ha="right")
    panel.set_xlabel(plain(by or "Period"))
    return figure
