"""Each column's distribution by group, before and after, in the form that the report draws."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tvrepair.analysis.comparison import SMALL_GROUP, Comparison
from tvrepair.fitted.cells.original import on_bars
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.measure.compare import original
from tvrepair.plot.bars import bar_labels, drawn
from tvrepair.repair.populations import Gaps
from tvrepair.table.rare import FEWEST_ROWS
from tvrepair.table.values import Floats

_MOST_LABELS = 3


@dataclass(frozen=True, eq=False)
class View:
    """`shares` is an array (2, groups, bars), before and after, for the rows with the `label` of
    this index, or for all if None."""

    label: int | None
    shares: Floats

    @property
    def excess(self) -> Floats:
        """Each share less the groups' mean."""
        return self.shares - self.shares.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Profile:
    """One column. `before` and `after` are the largest TV between two of the `groups` that are
    drawn, if they are several. `means` has each group's, before and after. A group of under five
    rows is never drawn, since its plot would show its people."""

    name: str
    labels: list[str]
    groups: list[str]
    before: float | None
    after: float | None = None
    views: list[View] = field(default_factory=list)
    means: list[tuple[float | None, float | None]] = field(default_factory=list)


class Change(NamedTuple):
    """The share of a group's rows that have one value of a column, before and after."""

    column: str
    value: str
    before: float
    after: float


def are_large(rows: Sequence[float]) -> NDArray[np.bool_]:
    """The groups that are large enough to speak of, or all if that would not leave two."""
    is_large = np.asarray(rows) >= SMALL_GROUP
    return is_large | (is_large.sum() < 2)


def by_size(groups: Sequence[Any], rows: Sequence[float] = ()) -> dict[str, list[str]]:
    """The names of the `large` and of the `small` ones among a summary's groups. The `tiny` ones
    are all that have few `rows`, even if that leaves no two to speak of."""
    sizes = np.array(rows or [group.rows for group in groups])
    names, is_large = np.array([group.name for group in groups], object), are_large(sizes.tolist())
    kinds = {"large": is_large, "small": ~is_large, "tiny": sizes < SMALL_GROUP}
    return {kind: names[chosen].tolist() for kind, chosen in kinds.items()}


def widest_gaps(gaps: Gaps, is_large: NDArray[np.bool_]) -> Floats:
    """Each group's largest TV to another. A small group does not set a large one's."""
    widest = np.zeros(len(is_large))
    for side, other in ((gaps.first, gaps.second), (gaps.second, gaps.first)):
        counts = is_large[other] | ~is_large[side]
        np.maximum.at(widest, side[counts], gaps.tv[counts])
    return widest


def profiles_of_tables(comparison: Comparison) -> list[Profile]:
    """Every column that has bars, starting with the widest gap, or else the largest shift."""
    ranked = []
    for name, column in comparison.columns.items():
        if column.shift is None:
            continue
        by_group = zip(comparison.groups, column.by_group, strict=False)
        shown = [(group.name, shift) for group, shift in by_group if shift and group.in_gaps]
        groups, shifts = zip(*shown or [("All rows", column.shift)], strict=True)
        shares = np.array([[shift.before, shift.after] for shift in shifts]).swapaxes(0, 1)
        means = [(shift.mean_before, shift.mean_after) for shift in shifts]
        gap = column.gap
        profile = Profile(
            str(name),
            column.bars,
            list(groups),
            before=gap.before if gap else None,
            after=gap.after if gap else None,
            views=[View(None, shares)],
            means=[] if column.shift.mean_before is None else means,
        )
        ranked.append((gap.before if gap else column.shift.tv, profile))
    return [profile for _, profile in sorted(ranked, key=lambda pair: -pair[0])]


def largest_changes(comparison: Comparison) -> list[Change | None]:
    """For each group, the value whose share moved most in the column that shifted most."""
    columns = {str(name): column for name, column in comparison.columns.items()}
    found: list[Change | None] = [None] * len(comparison.groups)
    for group in range(len(found)):
        tv, name = comparison.largest_shift(group)
        if tv and (shift := columns[name].by_group[group]):
            bar = int(np.abs(np.subtract(shift.before, shift.after)).argmax())
            found[group] = Change(
                name, columns[name].bars[bar], shift.before[bar], shift.after[bar]
            )
    return found


def profiles_of_plan(fitted: FittedRepair) -> list[Profile]:
    """Every column that is read or written, starting with the widest gap. "After" is the plan."""
    pooled, repaired = fitted.parity.pooled, original.counts_through(fitted, fitted.plan.kernels)
    rows, profiles = pooled(fitted.tally.rows).sum(axis=1), []
    is_drawn = are_large(rows.tolist()) & (rows >= FEWEST_ROWS)
    groups = [fitted.compared.titles[group] for group in np.flatnonzero(is_drawn)]
    for key, spread in original.spreads(fitted).items():
        name, gap = str(key), original.column_gap(fitted, spread.counts)
        labels = bar_labels(fitted.cells.columns[key], spread.ends, spread.more)
        if spread.outputs is None:
            profiles.append(Profile(name, labels, groups, gap))
            continue
        after = on_bars(repaired, spread.outputs, spread.counts.shape[1])
        both = np.stack([pooled(spread.counts)[is_drawn], pooled(after)[is_drawn]])
        views = [
            View(label, drawn(both.sum(axis=3) if label is None else both[..., label], labels))
            for label in _compared_labels(fitted)
            if groups
        ]
        profiles.append(
            Profile(name, labels, groups, gap, original.column_gap(fitted, after), views)
        )
    return sorted(profiles, key=lambda profile: -(profile.before or 0))


def _compared_labels(fitted: FittedRepair) -> list[int | None]:
    """The commonest labels that the promise compares apart, or None for all rows together."""
    parity = fitted.parity
    if parity.constraint == "equal_opportunity":
        return [parity.positive]
    if parity.constraint == "equalized_odds":
        totals = fitted.tally.counts.sum(axis=(0, 1))
        return sorted(np.argsort(-totals, kind="stable")[:_MOST_LABELS].tolist())
    return [None]
