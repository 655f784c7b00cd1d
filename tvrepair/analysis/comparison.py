"""What a repair did to a table, as figures and in words. `compare` measures it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from tvrepair.display import Block, Displayed, Grid, counted, percent, quantity
from tvrepair.errors import listing
from tvrepair.measure.compare.original import SMALL_GROUP
from tvrepair.measure.compare.outcome import Outcome
from tvrepair.measure.compare.paired_column import Gap, Rates, Shift
from tvrepair.plot.bars import Lost
from tvrepair.table.adapter import Name

_MOST_LINES = 30  # of columns or groups in the text; `to_dict` and the report have them all
_MOST_LOSSES = 8


@dataclass(frozen=True)
class ColumnComparison:
    """`unchanged` is the share of rows that keep their value. `constant` says that the column had
    several values and now has one.

    `lost` is None if a sampled table has too many distinct values to tell. A column that
    identifies rows has no `bars`, `shift` or `gap`, and none of its values is named. `by_group` has
    None for a group of under five rows, whose figures would show its people. `rates` need a label.
    """

    unchanged: float
    lost: Lost | None
    constant: bool
    bars: list[str]
    shift: Shift | None
    by_group: list[Shift | None]
    gap: Gap | None
    rates: Rates | None

    def largest_rate_change(self, rows: int) -> tuple[str, float, float] | None:
        """The bar on which the label's rate moves most, with that rate before and after. Bars that
        hold few of the `rows` count only if all do, since chance would set their rates."""
        if self.rates is None or self.shift is None:
            return None
        bars = zip(self.bars, self.rates.before, self.rates.after, self.shift.before, strict=True)
        changes = [
            (share * rows >= SMALL_GROUP, abs(after - before), (bar, before, after))
            for bar, before, after, share in bars
            if before is not None and after is not None
        ]
        return max(changes)[2] if changes else None


@dataclass(frozen=True)
class GroupComparison:
    """`rows` counts the group's rows among those measured. Unless `in_gaps`, it is left out of the
    columns' gaps: it is unknown, or so small beside the others that chance would set them."""

    name: str
    rows: int
    rows_unchanged: float
    values_unchanged: float
    in_gaps: bool


@dataclass(frozen=True)
class Person:
    """One real row, as text, by column. `row` is its position in the table, from 0; the words
    count from 1."""

    row: int
    group: str | None
    before: dict[Name, str]
    after: dict[Name, str]


@dataclass(frozen=True)
class Comparison(Displayed):
    """A repaired table against the original.

    Shares are those of `measured` rows, which are a random sample if fewer than `rows`. A value
    is called lost, and a column constant, only after a look at every row of the output. `dropped`
    and `added` are the columns that only one of the tables has, apart from the `sensitive` ones.
    """

    rows: int
    measured: int
    weighted: bool
    rows_unchanged: float
    values_unchanged: float
    columns: dict[Name, ColumnComparison]
    constant: list[Name]
    dropped: list[Name]
    added: list[Name]
    sensitive: list[Name]
    groups: list[GroupComparison]
    people: list[Person]
    outcome: Outcome | None

    kind: ClassVar[str] = "comparison"

    @property
    def lost(self) -> dict[Name, Lost]:
        """The values that each column lost, if any."""
        losses = {name: column.lost for name, column in self.columns.items()}
        return {name: lost for name, lost in losses.items() if lost and lost.count}

    @property
    def uncounted(self) -> list[Name]:
        """The columns of which it is not known whether they lost a value."""
        return [name for name, column in self.columns.items() if column.lost is None]

    @property
    def gap_note(self) -> str:
        """Which groups the gaps leave out, if any."""
        if left_out := [group.name for group in self.groups if not group.in_gaps]:
            return (
                f"Gaps leave out {listing(left_out)}: with under {SMALL_GROUP} rows measured, or "
                "no known group, they would show little but chance."
            )
        return ""

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [
            f"Against the original table of {counted(self.rows, 'row')}, "
            f"{percent(self.rows_unchanged)} of rows and {percent(self.values_unchanged)} of "
            f"values are unchanged{', by weight' if self.weighted else ''}."
        ]
        if self.measured < self.rows:
            blocks.append(
                f"Shares, means and gaps are those of a random sample of {self.measured:,} rows."
            )
        blocks += losses_in_words(self.lost, self.constant)
        if self.uncounted:
            blocks.append(
                f"Too many distinct values to tell if one is lost: {listing(self.uncounted)}."
            )
        if self.columns and not self.lost and len(self.uncounted) < len(self.columns):
            blocks.append(f"No {'other ' if self.uncounted else ''}column loses a value.")
        for title, names in (("Dropped", self.dropped), ("Added", self.added)):
            if names:
                blocks.append(f"{title}: {listing(names)}.")
        if self.columns:
            blocks += self._column_blocks()
        if self.groups:
            blocks.append(self._group_grid())
        blocks += self.label_blocks()
        for person in self.people:
            blocks.append(_person_in_words(person))
        return blocks

    def _column_blocks(self) -> list[Block]:
        most_changed = sorted(self.columns, key=lambda name: self.columns[name].unchanged)
        grid = [["Column", "Unchanged", "Shift", "Mean before", "after"]]
        key = "Shift is the total variation (TV) between a column's values before and after."
        if any(column.gap for column in self.columns.values()):
            grid[0] += ["Gap before", "after", "by chance"]
            key += f" Gap is the largest TV between two groups. {self.gap_note}".rstrip()
        for name in most_changed[:_MOST_LINES]:
            column = self.columns[name]
            line = [str(name), percent(column.unchanged)]
            if shift := column.shift:
                line += [f"{shift.tv:.3f}", quantity(shift.mean_before), quantity(shift.mean_after)]
            if gap := column.gap:
                line += [f"{gap.before:.3f}", f"{gap.after:.3f}", f"{gap.chance:.3f}"]
            grid.append(line + [""] * (len(grid[0]) - len(line)))
        if len(most_changed) > _MOST_LINES:
            key += f" The other {counted(len(most_changed) - _MOST_LINES, 'column')} changed less."
        return [grid, key]

    def label_blocks(self) -> list[Block]:
        """How the label's relation to each column changed, and what a model makes of it."""
        outcome = self.outcome
        if outcome is None or outcome.before is None or outcome.after is None:
            return []
        is_real = outcome.favourable is None
        show = quantity if is_real else percent
        rate = "The label's mean" if is_real else f"The share of the label {outcome.favourable!r}"
        changes = [
            (name, *change)
            for name, column in self.columns.items()
            if (change := column.largest_rate_change(self.measured))
        ]
        changes.sort(key=lambda change: -abs(change[3] - change[2]))
        blocks: list[Block] = [
            f"{rate} is {show(outcome.before)} before and {show(outcome.after)} after. Among rows "
            "with one value of a column, it changes most here:",
            [["Column", "Value", "Before", "after"]]
            + [[str(name), bar, *map(show, rates)] for name, bar, *rates in changes[:_MOST_LINES]],
        ]
        if model := outcome.model:
            blocks.append(
                f"A model trained on the repaired table has a gap of {model.repaired:.3f} between "
                f"the groups' acceptance rates on repaired rows, and {model.raw:.3f} on raw rows. "
                f"One trained on the original has {model.original:.3f}."
            )
        return blocks

    def _group_grid(self) -> Grid:
        rows = "Rows" if self.measured == self.rows else "Rows sampled"
        grid = [["Group", rows, "Rows unchanged", "Values unchanged", "Largest shift"]]
        for at, group in enumerate(self.groups[:_MOST_LINES]):
            tv, name = self.largest_shift(at)
            unchanged = percent(group.rows_unchanged), percent(group.values_unchanged)
            largest = f"{tv:.3f} in {name}" if tv else ""
            grid.append([group.name, f"{group.rows:,}", *unchanged, largest])
        if len(self.groups) > _MOST_LINES:
            grid.append([f"({len(self.groups) - _MOST_LINES:,} more)", "", "", "", ""])
        return grid

    def largest_shift(self, group: int) -> tuple[float, str]:
        """The TV and the name of the column that changed most for the group at this position."""
        shifts = (
            (shift.tv, str(name))
            for name, column in self.columns.items()
            if column.by_group and (shift := column.by_group[group])
        )
        return max(shifts, default=(0.0, ""))


def losses_in_words(lost: Mapping[Name, Lost], constant: list[Name]) -> list[Block]:
    """The columns made constant, then the lost values, from the column that lost the commonest."""
    lines: list[Block] = []
    if constant:
        lines.append(f"Made constant: {listing(constant)}.")
    if lost:
        lines.append("Values that are lost, and the commonest of them:")
    worst = sorted(lost, key=lambda name: -lost[name].largest)
    lines += [f"- {name}: {lost[name]}" for name in worst[:_MOST_LOSSES]]
    if worst[_MOST_LOSSES:]:
        lines.append(f"- and some of {listing(worst[_MOST_LOSSES:])}")
    return lines


def _person_in_words(person: Person) -> str:
    changes = [
        f"{name} {person.before.get(name, '(none)')} -> {person.after.get(name, '(none)')}"
        for name in person.before | person.after
        if person.before.get(name) != person.after.get(name)
    ]
    group = "" if person.group is None else f" ({person.group})"
    return f"Row {person.row + 1:,}{group}: {'; '.join(changes) or 'unchanged'}"
