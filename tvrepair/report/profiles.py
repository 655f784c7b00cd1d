"""A fitted repair column by column and group by group, from its counts alone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tvrepair.discretize.rules import same
from tvrepair.fitted.repair import FittedRepair
from tvrepair.histogram import pairwise_tv
from tvrepair.repair.populations import Gaps, push
from tvrepair.report.bars import Bars
from tvrepair.table.values import Floats

MOST_BARS = 10
MOST_LABELS = 3
MOST_FLOWS = 3


@dataclass(frozen=True, eq=False)
class View:
    """Arrays (groups, bars), for the rows with the `label` of this index, or for all if None."""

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
    """One column. `before` and `after` are the largest TV between two groups over its bars, and
    `changed` is the share of all rows in which a move alters it. `flows` has a list a group."""

    name: str
    labels: list[str]
    views: list[View]
    before: float
    after: float
    changed: float
    flows: list[list[Flow]]


def profile_columns(fitted: FittedRepair) -> list[Profile]:
    """Every repaired column, starting with the one that set the groups furthest apart."""
    cells, compared = fitted.cells, _compared_rows(fitted)
    pooled = np.bincount(cells.homes, fitted.histogram.cell_counts.sum(axis=0))
    sizes = fitted.parity.pooled(fitted.histogram.sizes)
    attributes = fitted.parity.compared_attributes(len(fitted.groups.names))
    pairs = attributes[:, None] == attributes
    groups, sources, targets, mass = fitted.flows()
    shares = mass / sizes[groups]
    profiles = []
    for name, encoded in cells.encoded.items():
        bars = Bars.of(cells.columns[name], encoded, pooled, MOST_BARS)
        views = [View(label, *map(bars.shares, pair)) for label, pair in compared.items()]
        size = len(bars.labels)
        slots = (groups * size + bars.codes[sources]) * size + bars.codes[targets]
        flows = np.bincount(slots, shares, len(sizes) * size**2).reshape(-1, size, size)
        profiles.append(
            Profile(
                str(name),
                bars.labels,
                views,
                before=max(pairwise_tv(view.before)[pairs].max() for view in views),
                after=max(pairwise_tv(view.after)[pairs].max() for view in views),
                changed=mass @ ~same(encoded[sources], encoded[targets]) / sizes.sum(),
                flows=[_largest(str(name), bars.labels, own) for own in flows],
            )
        )
    return sorted(profiles, key=lambda profile: -profile.before)


def _compared_rows(fitted: FittedRepair) -> dict[int | None, tuple[Floats, Floats]]:
    """Counts (groups, cells) before and after, for the commonest labels that the promise splits."""
    parity, histogram = fitted.parity, fitted.histogram
    counts: dict[int | None, Floats] = {None: histogram.cell_counts}
    if parity.constraint == "equal_opportunity":
        counts = {parity.positive: histogram.counts[..., parity.positive]}
    elif parity.constraint == "equalized_odds":
        commonest = np.argsort(-histogram.counts.sum(axis=(0, 1)), kind="stable")[:MOST_LABELS]
        counts = {label: histogram.counts[..., label] for label in sorted(commonest.tolist())}
    return {
        label: (
            parity.pooled(push(own, fitted.unmoved)),
            parity.pooled(push(own, fitted.plan.kernels)),
        )
        for label, own in counts.items()
    }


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
    flows = (flow for profile in profiles for flow in profile.flows[group])
    return sorted(flows, reverse=True)[:MOST_FLOWS]


def widest_gaps(gaps: Gaps, groups: int) -> Floats:
    """Each group's largest TV to another, over the pairs that the promise compares."""
    widest = np.zeros(groups)
    for side in (gaps.first, gaps.second):
        np.maximum.at(widest, side, gaps.tv)
    return widest
