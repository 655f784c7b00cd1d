"""What a repair did, in plain words."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from tvrepair.analysis.comparison import losses_in_words
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.rules import same
from tvrepair.discretize.sizing import MOST_ERROR, sampling_error
from tvrepair.display import Block, Displayed, percent, rounded_up
from tvrepair.errors import listing, rows
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.measure.compare import original
from tvrepair.plot.bars import Lost
from tvrepair.repair.deterministic import TOLERANCE
from tvrepair.repair.populations import Gaps
from tvrepair.table.adapter import Name
from tvrepair.table.values import Floats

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
    drawn : the share of rows whose output is left to chance
    lost, constant : the values that the cells erase, and the columns that are left with one value
    sampled : the rows on which the original table was measured, if not all
    """

    promise: str
    rho: float
    deterministic: bool
    drawn: float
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
    lost: dict[Name, Lost]
    constant: list[Name]
    sampled: int | None
    groups: list[GroupSummary]
    moves: list[Move]
    notes: list[str]

    def blocks(self) -> list[Block]:
        averaged = "" if self.deterministic else ", on average over the lots"
        written = "" if self.tv_written is None else f", {self.tv_written:.4f} in the rows written"
        blocks: list[Block] = [
            f"On these {self.rows:,} rows, no model's acceptance rates differ by more than "
            f"{rounded_up(self.tv_planned, 4)} between {self.promise}{averaged}. That covers any "
            "model that reads only the repaired columns.",
            f"The repair has {self.cells:,} {self.discretizer} cells and rho = {self.rho:g}. The "
            f"largest gap that a model could have on them (the total variation, TV) is "
            f"{self.tv_before:.4f} before, {self.tv_planned:.4f} planned{written}.",
        ]
        if self.widest_column:
            name, tv = self.widest_column
            blocks.append(
                f"The original table allowed a larger gap: the column {name!r} alone has "
                f"{'about ' if self.sampled else ''}{tv:.4f}."
            )
        grid = [["Group", "Rows", "Share", "Moved", "Sampling error"]]
        for g in self.groups:
            grid.append(
                [g.name, f"{g.rows:,}", percent(g.share), percent(g.moved), f"{g.error:.3f}"]
            )
        blocks.append(self._changes())
        if self.constant:
            blocks.append(f"Made constant: {listing(self.constant, len(self.constant))}.")
        blocks += [*losses_in_words(self.lost, []), grid]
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
        sample = f" in a sample of {self.sampled:,}" if self.sampled else ""
        return (
            f"{moved} Moved or not, a row comes back as its cell's typical row, from which "
            f"{percent(self.rewritten)} of rows{sample} differ."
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
    inputs = histogram.cell_counts
    is_drawn = fitted.sampler.is_drawn[: inputs.size].reshape(inputs.shape)
    drawn = (inputs * is_drawn).sum(axis=1) / inputs.sum()
    sampled = fitted.original.sampled if fitted.original else None
    return Summary(
        promise=fitted.parity.promise,
        rho=plan.rho,
        deterministic=not fitted.draws_lots,
        drawn=float(drawn.sum()),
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
        lost=original.lost_values(fitted),
        constant=original.made_constant(fitted),
        sampled=None if sampled is None else int(sampled.sum()),
        groups=groups,
        moves=largest_moves(fitted, most_moves),
        notes=[_of_lots(fitted, drawn), *_notes(fitted, groups, before)],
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
    if cells.chances:
        chances = cells.chances
        old, new = (max(chances, key=lambda name: chances[name][at]) for at in (source, target))
        return [f"the highest column {old} -> {new}"]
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


def _of_lots(fitted: FittedRepair, drawn: Floats) -> str:
    """Whether lots are drawn, and why. `drawn` has each group's drawn rows, as a share of all."""
    options = fitted.options
    if not fitted.draws_lots:
        words = "No lots are drawn: equal rows get equal outputs."
        if options.deterministic and fitted.is_monotone:
            within = ", and a value of the given columns" if fitted.roles.given else ""
            words += f" Within a group{within}, a higher score never gets a lower output."
        return words
    if options.deterministic:
        names = listing(compress(fitted.groups.names, drawn > 0))
        why = (
            f"no useful plan without lots came within {TOLERANCE:g} of `rho`. Too many rows "
            f"of {names} are alike, a group is too small, or the constraint needs them"
        )
    elif fitted.cells.kind == "exact":
        why = "the cells are exact, and equal rows can be parted in no other way"
    elif fitted.labels is None:
        why = "there is no label by which to choose the rows that move"
    else:
        why = "the options ask for them"
    return (
        f"Lots are drawn for {percent(drawn.sum())} of rows, since {why}. To give a person the "
        "same output each time, pass `row_ids`."
    )


def _notes(fitted: FittedRepair, groups: list[GroupSummary], before: Gaps) -> list[str]:
    notes, roles, cells = [], fitted.roles, fitted.cells
    if (used := np.count_nonzero(fitted.plan.repaired.any(axis=0))) < len(cells):
        notes.append(f"Only {used:,} of the {len(cells):,} cells hold rows after the repair.")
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
            f"{worst.name!r} has {rows(worst.rows)}, too few for {len(cells):,} cells ({floor}): "
            f"new rows will differ by about {worst.error:.2f} from sampling alone. Pool small "
            "groups with `groups`, or add rows."
        )
    elif worst.error > max(2 * best.error, MOST_ERROR / 2) and cells.kind in ("tree", "grid"):
        notes.append(f"The small group {worst.name!r} limits how many cells suit new rows.")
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
