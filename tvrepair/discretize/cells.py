"""Fitted cells: the one function from any row to a cell, and from a cell to its row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tvrepair.blocks import map_blocks
from tvrepair.discretize.base import SCORE, Split
from tvrepair.discretize.parts import Bins, Combinations, Part, joint_codes, listed
from tvrepair.discretize.representatives import choose_rows
from tvrepair.discretize.rules import Pin, Rule
from tvrepair.discretize.sample import Sample
from tvrepair.errors import InputError, listing
from tvrepair.histogram import check_size
from tvrepair.nearest import Neighbours
from tvrepair.table.adapter import Name, Table
from tvrepair.table.columns import Column, Encoded
from tvrepair.table.values import (
    ALL,
    Coded,
    Codes,
    Floats,
    Rows,
    Values,
    as_coded,
    as_series,
    in_order,
    plain,
)

HIDDEN = "(hidden)"  # what a column of text that identifies rows comes back as


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of a fitted repair.

    Attributes
    ----------
    kind : "exact", "grid", "tree", "score" or "custom"
    columns : what is known of each column that is read, by name
    parts, combinations : a cell is a combination of the parts' codes that occurred
    derived : the functions that give computed columns, such as the score
    values : each output column's value in each cell: the representatives
    given, rules : the columns that never change, and the rules on those and on others
    """

    kind: str
    columns: dict[Name, Column]
    parts: list[Part]
    combinations: Combinations
    derived: dict[Name, Callable[[Encoded], Floats]]
    values: dict[Name, Values]
    given: list[Name]
    rules: list[Rule]

    @classmethod
    def build(
        cls,
        sample: Sample,
        split: Split,
        pins: Sequence[Pin],
        outputs: Sequence[Name],
        given: Sequence[Name],
    ) -> Cells:
        """The cells that the sample's rows occupy."""
        parts = [*split.parts, *(pin.part(sample) for pin in pins)]
        codes = [part.codes(sample.data) for part in parts] or [np.zeros(len(sample), np.intp)]
        combinations, cells = Combinations.of(codes, [part.size for part in parts] or [1])
        check_size(1, len(combinations))
        pinned = {pin.name: pin for pin in pins}
        shown = [name for name in outputs if sample.columns[name].kind != "identifier"]
        rows = choose_rows(sample, cells, shown, pinned, split.boxes)
        values: dict[Name, Values] = {}
        for name in outputs:
            if name not in rows:
                values[name] = _neutral(sample.raw(name, np.arange(1)), len(combinations))
            elif name == SCORE and name not in pinned:
                weights = sample.weights + 1e-9 * sample.weights.max()
                values[name] = np.bincount(cells, weights * sample.data[name]) / np.bincount(
                    cells, weights
                )
            else:
                values[name] = sample.raw(name, rows[name])
        rules = [rule for pin in pins if (rule := pin.final_rule(sample))]
        columns = dict(sample.columns)
        return cls(
            split.kind, columns, parts, combinations, split.derived, values, list(given), rules
        )

    def __len__(self) -> int:
        return len(self.combinations)

    def __repr__(self) -> str:
        return f"Cells({len(self):,} {self.kind} cells)"

    @cached_property
    def hidden(self) -> list[Name]:
        """The columns that identify rows, and so come back as a constant."""
        return [name for name, column in self.columns.items() if column.kind == "identifier"]

    @cached_property
    def encoded(self) -> dict[Name, NDArray[Any]]:
        """The representatives, encoded."""
        shown = (name for name in self.values if name not in self.hidden)
        return {name: self.columns[name].encode(self.values[name]) for name in shown}

    def _coordinates(self, data: Any, size: int) -> Floats:
        axes = [
            self.columns[name].coordinates(data[name], own) for name, own in self.encoded.items()
        ]
        return np.hstack(axes) if axes else np.zeros((size, 1))

    @cached_property
    def points(self) -> Floats:
        """Array (cells, dimensions): where each representative lies."""
        return self._coordinates(self.encoded, len(self))

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.points)

    @cached_property
    def strata(self) -> Codes | None:
        """Each cell's combination of `given` values, as a number."""
        given = [self.encoded[name] for name in self.given]
        return joint_codes(given, len(self)) if given else None

    @cached_property
    def stratum_rules(self) -> list[str]:
        """The `given` values of each stratum, in words."""
        cells: Any = [] if self.strata is None else np.unique(self.strata, return_index=True)[1]
        return [
            " and ".join(
                listed(name, [self.columns[name].show(self.encoded[name][cell])])
                for name in self.given
            )
            for cell in cells
        ]

    def encode(self, table: Table, rows: Rows = ALL) -> Encoded:
        return Encoded(table, self.columns, rows, self.derived)

    def locate(self, table: Table, rows: Rows = ALL) -> Codes:
        """Each row's cell, or `len(self)` for a row that lies in none."""
        return self.find(self.encode(table, rows))

    def find(self, data: Encoded) -> Codes:
        """`locate`, for rows that are already encoded."""
        if not self.parts or not data.size:
            return np.zeros(data.size, np.uint8)
        return self.combinations.find(part.codes(data) for part in self.parts)

    def nearest(self, table: Table, rows: Codes) -> Codes:
        """For rows outside every cell, the nearest cell whose representative they may become."""

        def place(block: slice) -> Codes:
            data = self.encode(table, rows[block])
            lawful = (lambda row, cell: self.permits(data, row, cell)) if self.rules else None
            return self._neighbours.nearest(self._coordinates(data, data.size), lawful)

        cells = np.concatenate(map_blocks(place, len(rows), 8192))
        if cells.min() < 0:
            raise self._unplaced(self.encode(table, rows[cells < 0]))
        return cells

    def permits(self, data: Encoded, rows: Codes, cells: Codes) -> NDArray[np.bool_]:
        """Whether each row of `data` may become each cell's representative."""
        lawful: Any = np.True_
        for rule in self.rules:
            old = data[rule.name][rows]
            lawful = lawful & rule.permits(old, old, self.encoded[rule.name][cells])
        return np.asarray(lawful)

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
    def _ranges(self) -> list[tuple[Rule, Floats, Floats]]:
        """For each rule of `allowed`, the least and the greatest value that each cell takes in."""
        ranges = []
        codes = self.combinations.split(np.arange(len(self)))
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
        lawful: Any = np.True_
        for rule, least, most in self._ranges:
            new = self.encoded[rule.name][target]
            lawful = lawful & rule.permits(least[source], most[source], new)
        return np.asarray(lawful)

    def listed_moves(self, rule: Rule) -> dict[Any, list[Any]]:
        """A rule that lists its moves, as a mapping from each value to those it may become."""
        assert rule.moves is not None
        _, cells = np.unique(self.encoded[rule.name], return_index=True)
        values = [plain(value) for value in as_series(self.values[rule.name][cells])]
        return {
            old: list(compress(values, row)) for old, row in zip(values, rule.moves, strict=True)
        }

    def rules_of(self, cells: Codes) -> list[str]:
        """The condition that defines each of these cells, in words."""
        codes = [code.tolist() for code in self.combinations.split(np.asarray(cells))]
        words: list[list[str]] = [[] for _ in codes[0]]
        for part, own in zip(self.parts, codes, strict=False):
            described = {code: part.describe(code, self.columns) for code in set(own)}
            for conditions, code in zip(words, own, strict=True):
                conditions += described[code]
        return [" and ".join(conditions) or "every row" for conditions in words]

    def table(self, like: Table, private: bool = False) -> Any:
        """The representatives, in the container and types of `like`. If its rows are `private`,
        its categories are not copied, since they may have been found from those rows."""
        free = {}
        for name in self.values if private else self.hidden:
            own = self.columns[name].categories or in_order(as_coded(self.values[name]).totals())
            free[name] = [value for value in own if value is not None]
        return like.build(self.values, free)


def _neutral(example: Values, count: int) -> Values:
    if isinstance(example, Coded) and not isinstance(example.levels[0], int | float):
        return Coded(np.zeros(count, np.int8), [HIDDEN, None])
    return np.zeros(count, np.int64)
