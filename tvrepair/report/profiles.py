"""Each column's distribution by group, before and after, in the form that the report draws."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tvrepair.analysis.comparison import Comparison
from tvrepair.fitted.cells.original import on_bars
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.measure.compare import original
from tvrepair.plot.bars import bar_labels, drawn
from tvrepair.repair.populations import Gaps
from tvrepair.table.rare import FEWEST_ROWS
from tvrepair.table.values import Floats

MOST_LABELS = 3
MOST_FLOWS = 3


@dataclass(frozen=True, eq=False)
class View:
    """Arrays (groups, bars), for the rows with the `label` of this index, or for all if None. A
    group of under five rows is left out, since its plot would show its people."""

    label: int | None
    before: Floats
    after: Floats

    @property
    def highest(self) -> float:
        return float(max(self.before.max(), self.after.max()))

    @property
    def excess(self) -> Floats:
        """Array (2, groups, bars): before and after, each share less the groups' mean."""
        both = np.stack([self.before, self.after])
        return both - both.mean(axis=1, keepdims=True)


class Flow(NamedTuple):
    """`share` of a group's rows go from one bar of a column to another."""

    share: float
    column: str
    source: str
    target: str


@dataclass(frozen=True, eq=False)
class Profile:
    """One column. A figure is None, and a list empty, where there is nothing to show.

    `before` and `after` are the largest TV between two groups. `means` has each group's, before
    and after, and `flows` has a list for each group.
    """

    name: str
    labels: list[str]
    unchanged: float | None
    before: float | None
    after: float | None = None
    views: list[View] = field(default_factory=list)
    means: list[tuple[float | None, float | None]] = field(default_factory=list)
    flows: list[list[Flow]] = field(default_factory=list)


def profiles_of_tables(comparison: Comparison) -> list[Profile]:
    """Every column that has bars, starting with the widest gap, or else the largest shift."""
    ranked = []
    for name, column in comparison.columns.items():
        if column.shift is None:
            continue
        shifts, gap = [shift for shift in column.by_group if shift] or [column.shift], column.gap
        before, after = np.array([[shift.before, shift.after] for shift in shifts]).swapaxes(0, 1)
        has_means = column.shift.mean_before is not None
        profile = Profile(
            str(name),
            column.bars,
            column.unchanged,
            before=gap.before if gap else None,
            after=gap.after if gap else None,
            views=[View(None, before, after)],
            means=[(shift.mean_before, shift.mean_after) for shift in shifts] if has_means else [],
        )
        ranked.append((gap.before if gap else column.shift.tv, profile))
    return [profile for _, profile in sorted(ranked, key=lambda pair: -pair[0])]


def profiles_of_repair(fitted: FittedRepair) -> list[Profile]:
    """Every column that is read or written, starting with the widest gap. "After" is the plan."""
    pooled, repaired = fitted.parity.pooled, original.counts_through(fitted, fitted.plan.kernels)
    unchanged = original.unchanged(fitted)[1] if original.is_known(fitted) else {}
    groups, sources, targets, mass = fitted.flows()
    sizes, profiles = pooled(fitted.histogram.sizes), []
    is_drawn = pooled(fitted.tally.rows).sum(axis=1) >= FEWEST_ROWS
    for key, spread in original.spreads(fitted).items():
        name, gap = str(key), original.column_gap(fitted, spread.counts)
        labels = bar_labels(fitted.cells.columns[key], spread.ends, spread.more)
        if spread.outputs is None:
            profiles.append(Profile(name, labels, unchanged.get(key), gap))
            continue
        after = on_bars(repaired, spread.outputs, spread.counts.shape[1])
        both = pooled(spread.counts)[is_drawn], pooled(after)[is_drawn]
        views = [
            View(label, *(drawn(_of_label(counts, label), labels) for counts in both))
            for label in _compared_labels(fitted)
            if is_drawn.any()
        ]
        bars = spread.outputs.clip(0, len(labels) - 1)
        shares = np.zeros((len(sizes), len(labels), len(labels)))
        np.add.at(shares, (groups, bars[sources], bars[targets]), mass / sizes[groups])
        profiles.append(
            Profile(
                name,
                labels,
                unchanged.get(key),
                before=gap,
                after=original.column_gap(fitted, after),
                views=views,
                flows=[_largest(name, labels, group_shares) for group_shares in shares],
            )
        )
    return sorted(profiles, key=lambda profile: -(profile.before or 0))


def _compared_labels(fitted: FittedRepair) -> list[int | None]:
    """The commonest labels that the promise compares apart, or None for all rows together."""
    parity = fitted.parity
    if parity.constraint == "equal_opportunity":
        return [parity.positive]
    if parity.constraint == "equalized_odds":
        totals = fitted.tally.counts.sum(axis=(0, 1))
        return sorted(np.argsort(-totals, kind="stable")[:MOST_LABELS].tolist())
    return [None]


def _of_label(counts: Floats, label: int | None) -> Floats:
    return counts.sum(axis=2) if label is None else counts[..., label]


def _largest(name: str, labels: list[str], shares: Floats) -> list[Flow]:
    shares = shares * (1 - np.eye(len(labels)))
    sources, targets = np.divmod(np.argsort(-shares, axis=None)[:MOST_FLOWS], len(labels))
    return [
        Flow(float(shares[source, target]), name, labels[source], labels[target])
        for source, target in zip(sources, targets, strict=True)
        if shares[source, target] > 0
    ]


def largest_flows(profiles: list[Profile], group: int) -> list[Flow]:
    """The changes of one column's value that most of a group's rows undergo."""
    flows = (flow for profile in profiles if profile.flows for flow in profile.flows[group])
    return sorted(flows, reverse=True)[:MOST_FLOWS]


def widest_gaps(gaps: Gaps, groups: int) -> Floats:
    """Each group's largest TV to another, over the pairs that the promise compares."""
    widest = np.zeros(groups)
    for side in (gaps.first, gaps.second):
        np.maximum.at(widest, side, gaps.tv)
    return widest
