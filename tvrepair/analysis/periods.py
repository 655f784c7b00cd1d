"""An audit's figures for each month or value of a column, with alarms that allow for chance."""

from dataclasses import dataclass, replace

import numpy as np

from tvrepair.analysis.impact import ImpactTable, defined, impact_table, is_below
from tvrepair.errors import InputError, LimitError
from tvrepair.measure.audit.groupings import Grouping
from tvrepair.measure.audit.rates import Rates, largest_gap
from tvrepair.measure.audit.selection import Selection
from tvrepair.measure.audit.terms import Terms
from tvrepair.table.values import Coded, finder, in_order

MOST_PERIODS = 500
# The shares of the risk for the periods, and for all of them together. The rest is kept back,
# since an interval for a ratio is approximate.
_RISK_OF_EACH, _RISK_OF_ALL = 0.6, 0.15


@dataclass(frozen=True)
class Period:
    """The rows with one value of `by`. A figure is None if it is undefined.

    Attributes
    ----------
    ratio, group : the least impact ratio of all the `impacts`, and whose it is
    low, high : its interval, widened for the number of periods and comparisons
    gap, least_gap : under `fail_above`, the gap, and the least that chance leaves it
    alarm, fails : whether any check fails here, and which: "ratio" or "gap". One fails if its
        figure is past the limit beyond chance, or is undefined and too few rows are not why.
    """

    name: str
    rows: int
    selection_rate: float | None
    impacts: list[ImpactTable]
    alarm: bool = False
    fails: tuple[str, ...] = ()
    ratio: float | None = None
    group: str | None = None
    low: float | None = None
    high: float | None = None
    gap: float | None = None
    least_gap: float | None = None


def periods_of(
    selection: Selection, groupings: list[Grouping], by: Coded, terms: Terms
) -> list[Period]:
    """Each period, and last all of them together. They share one cut, made on the whole table."""
    names = in_order(by.totals())
    if len(names) > MOST_PERIODS:
        raise LimitError(
            f"`by` has {len(names):,} values, past the limit of {MOST_PERIODS}. Name a column of "
            "dates, which are taken by month, or one with fewer values."
        )
    # The chance that one more row leaves a ratio undefined: it is not selected, or it is in the
    # largest group, or in none that is compared.
    usual, codes = 0.0, by.map(finder(names), np.intp)
    for grouping in groupings:
        shares = grouping.sums(selection.weights)[grouping.compared] / selection.weights.sum()
        others = shares.sum() - shares.max(initial=0)
        usual = max(usual, 1 - selection.rate * shares.sum(), 1 - others)
    periods = []
    for at, name in enumerate([*map(str, names), "(all)"]):
        is_all = at == len(names)
        part = np.flatnonzero((codes == at) | is_all)
        share = _RISK_OF_ALL if is_all else _RISK_OF_EACH / len(names)
        inside, risk = selection[part], terms.risk * share / len(groupings)
        try:
            local = [grouping.of(inside, part) for grouping in groupings]
        except InputError:  # too few rows to tell probabilities apart
            local = []
        period, undefined = _period(name, inside, local, terms, risk)
        is_few = inside.rows.any() and usual ** inside.rows.sum() >= risk
        fails = period.fails if is_few else (*period.fails, *undefined)
        periods.append(replace(period, alarm=bool(fails), fails=fails))
    return periods


def _period(
    name: str, selection: Selection, groupings: list[Grouping], terms: Terms, risk: float
) -> tuple[Period, list[str]]:
    """The period with the checks that it fails beyond chance, and those that are undefined."""
    tables = [impact_table(selection, grouping, terms) for grouping in groupings]
    period = Period(name, int(selection.rows.sum()), defined(selection.rate), tables)
    intervals, fails, undefined = [], [], []
    for grouping in groupings:
        if rates := Rates.of(selection, grouping):
            # Only the upper end raises an alarm, and of two groups only the lower can fall short.
            # Near a limit of 1, either can.
            sharing = len(rates.groups) / (1 if terms.ratio_limit > 0.9 else 2)
            group, *figures = rates.least_interval(1 - 2 * risk / sharing)
            intervals.append((*figures, grouping.titles[group]))
    if intervals:
        ratios, lows, highs, groups = zip(*intervals, strict=True)
        whose = groups[np.argmin(ratios)]
        period = replace(period, ratio=min(ratios), group=whose, low=min(lows), high=min(highs))
    if terms.checks_ratio:
        fails += ["ratio"] * is_below(period.high, terms.ratio_limit)
        undefined += ["ratio"] * (not intervals or len(intervals) < len(groupings))
    if terms.fail_above is not None:
        gaps = [
            [largest_gap(selection, g, terms.constraint, r) for r in (0, risk)] for g in groupings
        ]
        gap, least = map(defined, np.fmax.reduce([*gaps, [np.nan, np.nan]]))
        period = replace(period, gap=gap, least_gap=least)
        fails += ["gap"] * ((least or 0) > terms.fail_above)
        undefined += ["gap"] * (gap is None)
    return replace(period, fails=tuple(fails)), undefined
