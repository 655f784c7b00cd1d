"""Each group's count, selection rate and impact ratio: the table that the four-fifths rule and New
York City's Local Law 144 ask for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tvrepair.bounds.selection import cutoff_gap, impact_intervals
from tvrepair.display import Block
from tvrepair.errors import rows
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import effective_size, mid_quantiles

FEW_ROWS = 30


@dataclass(frozen=True)
class GroupImpact:
    """`ratio` is the group's `rate` over the highest group's, with the interval `low` to `high`.
    `rows` and `selected` count rows, and the rate is weighted."""

    name: str
    rows: int
    selected: int
    rate: float
    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class ImpactTable:
    """The groups of one attribute, or the intersections of all. `unknown` rows lack the attribute
    and are left out. For scores, `cutoff_gap` is the largest gap in rates over all cut-offs."""

    attribute: str
    groups: list[GroupImpact]
    unknown: int
    cutoff_gap: float | None

    def blocks(self, confidence: float) -> list[Block]:
        interval = f"{100 * confidence:g}% interval"
        grid = [[self.attribute, "Rows", "Selected", "Rate", "Impact ratio", interval]]
        for g in self.groups:
            figures = [f"{g.rate:.3f}", f"{g.ratio:.3f}", f"{g.low:.3f} to {g.high:.3f}"]
            grid.append([g.name, f"{g.rows:,}", f"{g.selected:,}", *figures])
        if self.unknown:
            grid.append(["(unknown, left out)", f"{self.unknown:,}", "", "", "", ""])
        blocks: list[Block] = [grid]
        highest = max(self.groups, key=lambda group: group.rate)
        if highest.rows < FEW_ROWS:
            blocks.append(
                f"These ratios are to {highest.name!r}, which has only {rows(highest.rows)}. Pool "
                "it with `groups`, or leave its rows out."
            )
        if self.cutoff_gap is not None:
            blocks.append(
                f"By {self.attribute}, the largest gap in rates over all cut-offs is "
                f"{self.cutoff_gap:.3f}."
            )
        return blocks


@dataclass(frozen=True)
class InsideBin:
    """The largest `gap` in selection rates between two parts of one bin of an attribute. For
    scores, `cutoff_gap` is the largest between any two of its parts over all cut-offs."""

    attribute: str
    bin: str
    lowest: str
    highest: str
    gap: float
    cutoff_gap: float | None


@dataclass(frozen=True, eq=False)
class Selection:
    """Entries that each stand for some `rows`, and whether they were `selected`. `squares` sums
    their squared weights. `ranks` numbers their distinct scores, if they have scores."""

    rows: Floats
    weights: Floats
    squares: Floats
    selected: Codes
    ranks: Codes | None

    def __getitem__(self, entries: Codes) -> Selection:
        return Selection(
            self.rows[entries],
            self.weights[entries],
            self.squares[entries],
            self.selected[entries],
            None if self.ranks is None else self.ranks[entries],
        )

    def rates(self, groups: Codes) -> Floats:
        return np.bincount(groups, self.weights * self.selected) / np.bincount(groups, self.weights)

    def cutoff_gap(self, groups: Codes) -> float | None:
        return None if self.ranks is None else cutoff_gap(self.ranks, groups, self.weights)

    def table(
        self, attribute: str, groups: Codes, titles: Sequence[str], confidence: float
    ) -> ImpactTable:
        """`groups` are positions in `titles`, and -1 where the attribute is unknown."""
        known, unknown = self[groups >= 0], int(self.rows[groups < 0].sum())
        groups = groups[groups >= 0]
        rates = known.rates(groups).clip(0, 1)
        sizes = effective_size(
            np.bincount(groups, known.weights), np.bincount(groups, known.squares)
        )
        columns = (
            np.bincount(groups, known.rows).round().astype(int),
            np.bincount(groups, known.rows * known.selected).round().astype(int),
            rates,
            rates / rates.max() if rates.any() else np.ones(len(rates)),
            *impact_intervals(rates, sizes, confidence),
        )
        lines = zip(titles, *(column.tolist() for column in columns), strict=True)
        impacts = [GroupImpact(*line) for line in lines]
        return ImpactTable(attribute, impacts, unknown, known.cutoff_gap(groups))

    def inside(self, attribute: str, title: str, values: Floats) -> InsideBin | None:
        """Compare the quarters of one bin, whose entries have these `values` of the attribute."""
        distinct, places = np.unique(values, return_inverse=True)
        count = np.bincount(places, self.rows)
        middles = mid_quantiles(count)
        wanted = np.clip(count.sum() // FEW_ROWS, 1, 4)
        _, starts, parts = np.unique(middles * wanted // 1, return_index=True, return_inverse=True)
        if len(starts) < 2:
            return None
        spans = [
            f"{part[0]:g}" if len(part) == 1 else f"{part[0]:g} to {part[-1]:g}"
            for part in np.split(distinct, starts[1:])
        ]
        rates = self.rates(parts[places])
        lowest, highest = spans[rates.argmin()], spans[rates.argmax()]
        gaps = float(np.ptp(rates)), self.cutoff_gap(parts[places])
        return InsideBin(attribute, title, lowest, highest, *gaps)
