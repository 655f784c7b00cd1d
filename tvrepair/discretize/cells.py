"""Fitted cells: the one function from any row to a cell, and from a cell to its row."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from tvrepair.blocks import map_blocks
from tvrepair.discretize.parts import (
    Bins,
    Combinations,
    Part,
    find_combinations,
    joint_codes,
    split_combinations,
)
from tvrepair.discretize.refinement import Refinement
from tvrepair.discretize.rules import ColumnRule
from tvrepair.errors import InputError, listing
from tvrepair.learn.conditions import listed
from tvrepair.nearest import nearest
from tvrepair.table.adapter import Name, Table
from tvrepair.table.batches import Batch
from tvrepair.table.columns import Column, Encoded
from tvrepair.table.output import build
from tvrepair.table.values import (
    ALL,
    Codes,
    Floats,
    Rows,
    Values,
    as_coded,
    as_series,
    in_order,
    plain,
)


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of a fitted repair.

    Attributes
    ----------
    kind : "exact", "grid", "tree", "score", "custom" or "declared"
    columns : what is known of each column that is read, by name
    parts, keys : a cell is one of the combinations of the parts' codes that occurred
    derived : the functions that give computed columns, such as the score
    values : each output column's value in each cell: the representatives
    given, rules : the columns that never change, and the rules on those and on others
    refinement : finer *input* cells, which the repair reads; without one it reads these
    chances : for a score of several classes, the columns that are written in its place
    spares : a value for each column that some representative lacks, should no other be written
    """

    kind: str
    columns: dict[Name, Column]
    parts: list[Part]
    keys: Combinations
    derived: dict[Name, Callable[[Encoded], Floats]]
    values: dict[Name, Values]
    given: list[Name]
    rules: list[ColumnRule]
    refinement: Refinement | None = None
    chances: dict[Name, Floats] = field(default_factory=dict)
    spares: dict[Name, Values] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.keys[len(self._sizes)])

    @cached_property
    def _sizes(self) -> list[int]:
        return [part.size for part in self.parts] or [1]

    def part_codes(self, cells: Codes) -> list[Codes]:
        """For each part, its code in each of these cells."""
        return split_combinations(self.keys, cells, self._sizes)

    def __repr__(self) -> str:
        return f"Cells({len(self):,} {self.kind} cells)"

    @cached_property
    def hidden(self) -> list[Name]:
        """The columns that identify rows, and so come back as a constant."""
        return [name for name, column in self.columns.items() if column.kind == "identifier"]

    @cached_property
    def encoded(self) -> dict[Name, Floats]:
        """The representatives, encoded."""
        shown = (name for name in self.values if name not in self.hidden)
        return {name: self.columns[name].encode(self.values[name]) for name in shown}

    def _coordinates(self, data: Mapping[Name, Floats], size: int) -> Floats:
        axes = [
            self.columns[name].coordinates(data[name], anchors)
            for name, anchors in self.encoded.items()
        ]
        return np.hstack(axes) if axes else np.zeros((size, 1))

    @cached_property
    def points(self) -> Floats:
        """Array (cells, dimensions): where each representative lies."""
        return self._coordinates(self.encoded, len(self))

    @cached_property
    def _neighbours(self) -> KDTree:
        return KDTree(self.points)

    @cached_property
    def strata(self) -> Codes | None:
        """Each cell's combination of `given` values, as a number."""
        given = [self.encoded[name] for name in self.given]
        return joint_codes(given, len(self)) if given else None

    @property
    def n_strata(self) -> int:
        return 1 if self.strata is None else int(self.strata.max()) + 1

    def strata_of(self, batch: Batch) -> Codes:
        """Each row's stratum. Without `given`, all are in the first."""
        if self.strata is None:
            return np.zeros(batch.table.n_rows, np.int8)
        return self.strata[self.homes][batch.once(self.place_inputs)[0]]

    @cached_property
    def stratum_rules(self) -> list[str]:
        """The `given` values of each stratum, in words."""
        if self.strata is None:
            return []
        _, cells = np.unique(self.strata, return_index=True)
        return [
            " and ".join(
                listed(name, [self.columns[name].show(self.encoded[name][cell])])
                for name in self.given
            )
            for cell in cells
        ]

    def encode(self, table: Table, rows: Rows = ALL) -> Encoded:
        return Encoded(table, self.columns, rows, self.derived)

    def find(self, data: Encoded) -> Codes:
        """Each encoded row's cell, or `len(self)` for a row that lies in none."""
        if not self.parts or not data.size:
            return np.zeros(data.size, np.uint8)
        return find_combinations(self.keys, (part.codes(data) for part in self.parts), self._sizes)

    def locate(self, table: Table) -> tuple[Codes, Codes]:
        """`find` for a whole table, and the rows that lie outside every cell."""
        count = len(self)
        codes = np.empty(table.n_rows, np.min_scalar_type(count))

        def work(block: slice) -> None:
            codes[block] = self.find(self.encode(table, block))

        map_blocks(work, table.n_rows)
        return codes, (codes == count).nonzero()[0]

    def place(self, table: Table) -> tuple[Codes, Codes]:
        """Each row's cell, and the rows that lay outside every cell and joined the nearest."""
        codes, outside = self.locate(table)
        if len(outside) and self.kind == "declared":
            raise self._undeclared(self.encode(table, outside))
        if len(outside):
            codes[outside] = self._nearest(table, outside)
        return codes, outside

    @cached_property
    def homes(self) -> Codes:
        """The cell in which each input cell lies."""
        homes = np.arange(len(self)) if self.refinement is None else self.refinement.homes
        return homes.astype(np.min_scalar_type(len(self)))

    @cached_property
    def input_points(self) -> Floats:
        return self.points if self.refinement is None else self.refinement.points(self.points)

    def place_inputs(self, table: Table) -> tuple[Codes, Codes]:
        """`place`, with each row's input cell."""
        if (refinement := self.refinement) is None:
            return self.place(table)

        def work(block: slice) -> tuple[Codes, Codes]:
            data = self.encode(table, block)  # shared, so that the score is computed once
            cells = self.find(data)
            if len(outside := np.flatnonzero(cells == len(self))):
                cells = cells.astype(np.intp)
                cells[outside] = self._nearest(table, outside + block.start)
            return refinement.find(data, cells), outside + block.start

        inputs, outside = zip(*map_blocks(work, table.n_rows), strict=True)
        return np.concatenate(inputs), np.concatenate(outside)

    def _undeclared(self, data: Encoded) -> InputError:
        faults, last_codes = [], self.part_codes(np.array([len(self) - 1]))
        for name, part, last in zip(self.columns, self.parts, last_codes, strict=True):
            if count := np.count_nonzero(part.codes(data) > last):
                faults.append(f"{name!r} in {count:,} rows")
        # The values themselves are private, and messages end up in logs.
        return InputError(
            f"The table has values outside the declared `domain`: {', '.join(faults)}. Declare "
            "every value that can occur, with None for a missing one, or clip the column first."
        )

    def _nearest(self, table: Table, rows: Codes) -> Codes:
        """For rows outside every cell, the nearest cell whose representative they may become."""

        def place(block: slice) -> Codes:
            data = self.encode(table, rows[block])
            lawful = (lambda row, cell: self.permits(data, row, cell)) if self.rules else None
            return nearest(self._neighbours, self._coordinates(data, data.size), lawful)

        cells = np.concatenate(map_blocks(place, len(rows), 8192))
        if cells.min() < 0:
            raise self._unplaced(self.encode(table, rows[cells < 0]))
        return cells

    def permits(self, data: Encoded, rows: Codes, cells: Codes) -> NDArray[np.bool_]:
        """Whether each row of `data` may become each cell's representative."""
        lawful = np.array(True)
        for rule in self.rules:
            old = data[rule.name][rows]
            lawful = lawful & rule.permits(old, old, self.encoded[rule.name][cells])
        return lawful

    def _unplaced(self, data: Encoded) -> InputError:
        for name in self.given:
            old, known = data[name], self.encoded[name]
            unseen = ~(np.isin(old, known) | (np.isnan(old) & np.isnan(known).any()))
            if unseen.any():
                return InputError(
                    f"{unseen.sum():,} rows have a value in the `given` column {name!r} that was "
                    "not seen at fit. Refit with such rows, or leave them out."
                )
        names = [rule.name for rule in self.rules]
        return InputError(
            f"{data.size:,} rows have no lawful output: no fitted cell obeys the rules on "
            f"{listing(names)} for their values. Refit with such rows, or loosen `allowed` or "
            "`given`."
        )

    @cached_property
    def _ranges(self) -> list[tuple[ColumnRule, Floats, Floats]]:
        """For each rule of `allowed`, the least and the greatest value that each cell takes in."""
        ranges = []
        codes = self.part_codes(np.arange(len(self)))
        for rule in self.rules:
            least = most = self.encoded[rule.name]
            for part, code in zip(self.parts, codes, strict=True):
                if isinstance(part, Bins) and part.strict and part.name == rule.name:
                    least, most = (np.r_[ends, np.nan][code] for ends in (part.low, part.high))
            if rule.name not in self.given:
                ranges.append((rule, least, most))
        return ranges

    @property
    def restricts_moves(self) -> bool:
        return len(self.rules) > len(self.given)

    def allows(self, source: Codes, target: Codes) -> NDArray[np.bool_]:
        """Whether every row of each source cell may become each target's representative."""
        lawful = np.array(True)
        for rule, least, most in self._ranges:
            new = self.encoded[rule.name][target]
            lawful = lawful & rule.permits(least[source], most[source], new)
        return lawful

    def prices(self, cost: Mapping[Name, float]) -> Callable[[Codes, Codes], Floats]:
        """A move costs as much as the dearest column that it changes. Other columns cost 1."""
        priced = [(joint_codes([self.encoded[name]], len(self)), cost[name]) for name in cost]
        if others := [values for name, values in self.encoded.items() if name not in cost]:
            priced.append((joint_codes(others, len(self)), 1.0))
        least = np.array(min(column_price for _, column_price in priced))

        def price(source: Codes, target: Codes) -> Floats:
            total = least
            for values, column_price in priced:
                changes = values[source] != values[target]
                total = np.maximum(total, np.where(changes, column_price, 0))
            return total

        return price

    def listed_moves(self, rule: ColumnRule) -> dict[object, list[object]]:
        """A rule that lists its moves, as a mapping from each value to those it may become."""
        assert rule.moves is not None
        _, cells = np.unique(self.encoded[rule.name], return_index=True)
        typed = self.columns[rule.name].typed(self.values[rule.name][cells])
        values = [plain(value) for value in as_series(typed)]
        return {
            old: list(compress(values, row)) for old, row in zip(values, rule.moves, strict=True)
        }

    def rules_of(self, cells: Codes) -> list[str]:
        """The condition that defines each of these cells, in words."""
        codes = [code.tolist() for code in self.part_codes(np.asarray(cells))]
        words: list[list[str]] = [[] for _ in codes[0]]
        for part, part_codes in zip(self.parts, codes, strict=False):
            described = {code: part.describe(code, self.columns) for code in set(part_codes)}
            for conditions, code in zip(words, part_codes, strict=True):
                conditions += described[code]
        return [" and ".join(conditions) or "every row" for conditions in words]

    def emptied(self, used: NDArray[np.bool_]) -> list[Name]:
        """The columns in which all the `used` cells' representatives lack a value."""
        return [name for name in self.spares if as_series(self.values[name])[used].isna().all()]

    def written(self, emptied: Collection[Name] = ()) -> dict[Name, Values]:
        """Each written column's value in each cell. An `emptied` one has its spare throughout."""
        shown = {name: self.values[name] for name in self.given} if self.chances else self.values
        spares = {name: self.spares[name][np.zeros(len(self), np.intp)] for name in emptied}
        return {**self.chances, **shown, **spares}

    def table(self, like: Table, private: bool = False, emptied: Collection[Name] = ()) -> Any:
        """The representatives, in the container and types of `like`. If its rows are `private`,
        its categories are not copied, since they may have been found from those rows."""
        free = {}
        for name in (name for name in self.values if private or name in self.hidden):
            known = self.columns[name].categories or in_order(as_coded(self.values[name]).totals())
            free[name] = [value for value in known if value is not None]
        written = {}
        for name, values in self.written(emptied).items():
            column = self.columns.get(name) or Column(name, "number")
            # How a file spells its values was found from its rows, too.
            is_secret = private and name in like.names and like.form(name)
            written[name] = column.typed(values) if is_secret else column.written(values, like)
        return build(like, written, free)
