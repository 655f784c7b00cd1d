"""What a repair did, in plain words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tvrepair.analysis.comparison import losses_in_words
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.rules import same
from tvrepair.discretize.sizing import MOST_ERROR, sampling_error
from tvrepair.display import Block, Displayed, percent
from tvrepair.errors import listing, rows
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.measure.compare import original
from tvrepair.plot.bars import Lost
from tvrepair.repair.populations import Gaps
from tvrepair.table.adapter import Name

_ROUNDING = 1e-4  # a TV is printed to this


@dataclass(frozen=True)
class GroupSummary:
    """`error` is the TV that sampling alone would put between these rows and their population."""

    name: str
    rows: int
    share: float
    moved: float
    error: float


@dataclass(frozen=True)
class Move:
    """`share` of the group's rows go from one cell to another, which alters `changes`."""

    group: str
    share: float
    source: str
    target: str
    changes: list[str]


@dataclass(frozen=True)
class Summary(Displayed):
    """What a repair on cells promises for the fitted rows, and what it does to them.

    Attributes
    ----------
    tv_before, tv_planned, tv_written : the worst TV on the cells, over the pairs that the promise
        compares. The last is None until rows have been written.
    widest_column : an original column whose own TV is above `tv_before`, with that TV
    rewritten : the share of rows that differ from their cell's representative
    rows_unchanged, values_unchanged : about what share comes back as it was in the original table;
        None for a model of saved format 1 that did not record it
    lost, constant : the values that the cells erase, and the columns that are left with one value
    sampled : the rows on which the original table was measured, if not all
    """

    promise: str
    rho: float
    deterministic: bool
    rows: int
    discretizer: str
    cells: int
    tv_before: float
    tv_planned: float
    tv_written: float | None
    widest_column: tuple[Name, float] | None
    moved: float
    change: float
    rewritten: float
    rows_unchanged: float | None
    values_unchanged: float | None
    lost: dict[Name, Lost]
    constant: list[Name]
    sampled: int | None
    groups: list[GroupSummary]
    moves: list[Move]
    notes: list[str]

    def blocks(self) -> list[Block]:
        written = "" if self.tv_written is None else f", {self.tv_written:.4f} in the rows written"
        rates = "acceptance rates" if self.deterministic else "expected acceptance rates"
        blocks: list[Block] = [
            f"Repaired {self.rows:,} rows on {self.cells:,} {self.discretizer} cells, at rho = "
            f"{self.rho:g}.",
            f"On these rows, no model's {rates} differ by more than {self.tv_planned:.4f} between "
            f"{self.promise}, if it reads only the repaired columns.",
            f"Total variation (TV) on the cells: {self.tv_before:.4f} before, "
            f"{self.tv_planned:.4f} planned{written}.",
        ]
        if self.widest_column:
            name, tv = self.widest_column
            blocks.append(
                f"The original table's TV is larger: the column {name!r} alone has "
                f"{'about ' if self.sampled else ''}{tv:.4f}."
            )
        grid = [["Group", "Rows", "Share", "Moved", "Sampling error"]]
        for g in self.groups:
            grid.append(
                [g.name, f"{g.rows:,}", percent(g.share), percent(g.moved), f"{g.error:.3f}"]
            )
        blocks += [self._changes(), *losses_in_words(self.lost, self.constant), grid]
        if self.moves:
            blocks.append("The largest moves:")
        for move in self.moves:
            blocks.append(
                f"- {percent(move.share)} of {move.group}, where {move.source}: "
                f"{'; '.join(move.changes)}"
            )
        return blocks + [f"Note: {note}" for note in self.notes]

    def _changes(self) -> str:
        moved = f"{percent(self.moved)} of rows move to another cell."
        if self.discretizer == "score":
            return f"{moved} Moved or not, a row comes back as a score in place of its columns."
        if not self.rewritten:
            return f"{moved} The others come back untouched."
        moved += " Moved or not, a row comes back as its cell's representative"
        if self.rows_unchanged is None or self.values_unchanged is None:
            return f"{moved}, which alters {percent(self.rewritten)} of rows."
        sample = f", in a sample of {self.sampled:,} rows" if self.sampled else ""
        return (
            f"{moved}. So {percent(self.rows_unchanged)} of rows and about "
            f"{self.values_unchanged:.0%} of values are as in the original table{sample}."
        )


def summarize(fitted: FittedRepair, most_moves: int = 5) -> Summary:
    plan, histogram, written = fitted.plan, fitted.histogram, fitted.written
    on_cells = fitted.tally.through(fitted.unmoved)
    tally, moved = fitted.pooled(on_cells), fitted.parity.pooled(histogram.sizes * plan.moved)
    sizes, masses = tally.sizes, tally.cell_counts.sum(axis=1)
    # Rows that all fall in one cell show no spread, yet the next row may differ.
    groups = [
        GroupSummary(
            name,
            int(tally.rows[g].sum()),
            float(masses[g] / histogram.sizes.sum()),
            float(moved[g] / masses[g]),
            max(sampling_error(tally.cell_counts[[g]], sizes[[g]]), 1 / (1 + sizes[g])),
        )
        for g, name in enumerate(fitted.compared.titles)
    ]
    before = fitted.parity.gaps(on_cells.counts)
    rows_unchanged = values_unchanged = None
    if original.is_known(fitted):
        rows_unchanged, by_column = original.unchanged(fitted)
        values_unchanged = float(np.mean(list(by_column.values())))
    sampled = fitted.original.sampled if fitted.original else None
    return Summary(
        promise=fitted.parity.promise,
        rho=plan.rho,
        deterministic=not fitted.draws_lots,
        rows=int(on_cells.rows.sum()),
        discretizer=fitted.cells.kind,
        cells=len(fitted.cells),
        tv_before=before.worst,
        tv_planned=plan.disparity,
        tv_written=None if written is None else written.worst,
        widest_column=original.widest_column(fitted, before.worst + _ROUNDING),
        moved=float(histogram.shares @ plan.moved),
        change=plan.change,
        rewritten=fitted.rewritten,
        rows_unchanged=rows_unchanged,
        values_unchanged=values_unchanged,
        lost=original.lost_values(fitted),
        constant=original.made_constant(fitted),
        sampled=None if sampled is None else int(sampled.sum()),
        groups=groups,
        moves=largest_moves(fitted, most_moves),
        notes=_notes(fitted, groups, before),
    )


def largest_moves(fitted: FittedRepair, most: int) -> list[Move]:
    """The moves that carry the most rows."""
    cells, titles = fitted.cells, fitted.compared.titles
    groups, sources, targets, mass = fitted.flows()
    shares = mass / fitted.parity.pooled(fitted.histogram.sizes)[groups]
    moves = [move for move in np.argsort(-mass, kind="stable")[:most] if mass[move] > 0]
    rules = zip(cells.rules_of(sources[moves]), cells.rules_of(targets[moves]), strict=True)
    return [
        Move(
            titles[groups[at]], float(shares[at]), *pair, _changes(cells, sources[at], targets[at])
        )
        for at, pair in zip(moves, rules, strict=True)
    ]


def _changes(cells: Cells, source: int, target: int, most: int = 4) -> list[str]:
    changes = []
    for name, values in cells.encoded.items():
        column, ends = cells.columns[name], values[[source, target]]
        if not same(*ends):
            length = np.square(np.subtract(*column.coordinates(ends, ends))).sum()
            changes.append((-length, f"{name} {column.show(ends[0])} -> {column.show(ends[1])}"))
    words = [text for _, text in sorted(changes)]
    if len(words) > most:
        return [*words[:most], f"and {len(words) - most} more"]
    return words


def _deterministic_notes(fitted: FittedRepair) -> list[str]:
    notes = ["No lots are drawn: equal rows get equal outputs."]
    if fitted.cells.kind == "score" and not fitted.roles.blind:
        within = ", and a value of the given columns" if fitted.roles.given else ""
        notes[0] += f" Within a group{within}, a higher score never gets a lower output."
    if (used := np.count_nonzero(fitted.plan.repaired.any(axis=0))) < len(fitted.cells):
        notes.append(
            f"To meet `rho`, only {used:,} of the {len(fitted.cells):,} cells are written."
        )
    return notes


def _notes(fitted: FittedRepair, groups: list[GroupSummary], before: Gaps) -> list[str]:
    plan, notes = fitted.plan, []
    roles, cells = fitted.roles, fitted.cells
    if fitted.options.deterministic and not fitted.draws_lots:
        notes += _deterministic_notes(fitted)
    if roles.blind:
        notes.append(
            "The repair does not read the sensitive columns, but it acts on what the others tell "
            "of the group. Some rules forbid that."
        )
    still = [group.name for group in groups if not group.moved]
    if 0 < len(still) < len(groups):
        notes.append(
            f"No row of {listing(still)} moves. `weights` and `reference` choose who moves."
        )
    worst = max(groups, key=lambda group: group.error)
    best = min(groups, key=lambda group: group.error)
    if worst.error > MOST_ERROR:
        floor = "they are already the fewest that are chosen" if len(cells) <= 8 else "use fewer"
        notes.append(
            f"{worst.name!r} has {worst.rows:,} rows, too few for {len(cells):,} cells ({floor}): "
            f"new rows will differ by about {worst.error:.2f} from sampling alone. Pool small "
            "groups with `groups`, or add rows."
        )
    has_fixed_bands = cells.kind == "score" and cells.refinement is not None
    if (
        cells.kind != "exact"
        and not has_fixed_bands
        and worst.error > max(2 * best.error, MOST_ERROR / 2)
    ):
        notes.append(
            f"The small group {worst.name!r} limits the detail for everyone: {best.name!r} alone "
            f"would support about {(worst.error / best.error) ** 2:,.0f} times as many cells."
        )
    if abs(plan.change - plan.weights @ plan.moved) > 1e-6:
        notes.append(
            f"Some moves cancel: the data changes by {plan.change:.4f} in TV, while a weighted "
            f"{plan.weights @ plan.moved:.4f} of rows move."
        )
    if before.absent:
        absent = sorted({groups[group].name for group, _ in before.absent})
        notes.append(
            f"In {len({stratum for _, stratum in before.absent}):,} values of the given columns, "
            f"{listing(absent)} had no rows and so was not compared."
        )
    if blank := fitted.groups.missing_rows:
        is_skipped = fitted.groups.missing_group == "skip"
        fate = "repaired, but outside the promise" if is_skipped else "compared as '(missing)'"
        notes.append(f"The group is missing in {rows(blank)}: {fate}.")
    if cells.hidden:
        notes.append(f"{listing(cells.hidden)}: identifies rows, so it comes back as a constant.")
    if roles.keep:
        notes.append(f"Kept as they are, outside the promise: {listing(roles.keep)}.")
    return notes
