"""The ways to part the entries into groups: one for each table of an audit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tvrepair.bounds.probabilities import gram, least_squares_means
from tvrepair.errors import InputError, suggestion
from tvrepair.histogram import check_size, count_codes
from tvrepair.measure.audit.entries import Entries
from tvrepair.measure.audit.selection import Selection
from tvrepair.table.groups import Groups
from tvrepair.table.values import Coded, Codes, Floats, as_coded, finder, in_order
from tvrepair.weighted import effective_size

WEIGHTED, LEAST_SQUARES = "weighted", "least squares"


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups of one attribute, or the intersections of all.

    Attributes
    ----------
    codes : each entry's position in `titles`, or -1 if its group is unknown
    compared : whether each group is large enough for the ratios and the check
    reference : the group that the others are compared with, or None for the one selected most
    numbers : each entry's own value, if the groups are bins of a number
    estimate, chances, members : for groups known only as probabilities: how the rates are
        estimated, those probabilities, and what each entry counts for in each group's sums
    """

    attribute: str
    titles: list[str]
    codes: Codes
    compared: Codes
    reference: int | None = None
    numbers: Floats | None = None
    estimate: str | None = None
    chances: Floats | None = None
    members: Floats | None = None

    def sums(self, values: Floats, kinds: Codes | None = None, size: int = 1) -> Floats:
        """Each group's sum, or an array (groups, size) of its sum in each of some `kinds`."""
        if kinds is None:
            return self.sums(values, np.zeros(len(values), np.intp))[:, 0]
        check_size(len(self.titles), size)
        if self.members is not None:
            return np.array([np.bincount(kinds, values * part, size) for part in self.members.T])
        return count_codes((len(self.titles) + 1, size), [self.codes + 1, kinds], values)[1:]

    def means(self, values: Floats, weights: Floats) -> Floats:
        """Each group's weighted mean, which is NaN with nothing to divide by."""
        return divided(self.sums(values * weights), self.sums(weights))

    def sizes(self, selection: Selection, kinds: Codes | None = None, size: int = 1) -> Floats:
        """How many equal rows each of the `sums` is worth."""
        mass = self.sums(selection.weights, kinds, size)
        if self.members is None:
            return effective_size(mass, self.sums(selection.squares, kinds, size))
        squares = replace(self, members=self.members**2).sums(selection.squares, kinds, size)
        # Least-squares estimates err in opposite directions, which widens their difference.
        shared = self.members.T @ (self.members * selection.squares[:, None])
        opposed = -np.nanmin(divided(shared, np.outer(*[shared.diagonal() ** 0.5] * 2)), initial=0)
        return effective_size(mass, squares) / (1 + opposed)

    def of(self, selection: Selection, entries: Codes | slice = slice(None)) -> Grouping:
        """The same groups among some entries, of which `selection` is made."""
        if self.chances is None:
            return replace(self, codes=self.codes[entries])
        members = chances = self.chances[entries]
        if self.estimate == LEAST_SQUARES:
            solved = least_squares_means(gram(chances, selection.weights), chances.T)
            members = solved.T * (selection.weights @ chances)
        return replace(self, codes=self.codes[entries], chances=chances, members=members)

    @property
    def compared_codes(self) -> Codes:
        """The `codes`, with -1 for a group that is not compared or is only probable."""
        is_in = np.r_[self.compared, False][self.codes] & (self.chances is None)
        return np.where(is_in, self.codes, -1)

    @property
    def counted(self) -> Grouping:
        """The grouping by which rows are counted. Least squares gives rates, and no counts."""
        return replace(self, members=self.chances)


def whole(counts: Floats) -> Codes:
    """The nearest whole numbers. A half goes one way, whatever order the sums were taken in."""
    return np.rint(counts.round(6))


def divided(top: Floats, bottom: Floats) -> Floats:
    """The quotients, or NaN with nothing to divide by. An estimated total can be below zero."""
    return top / np.where(bottom > 0, bottom, np.nan)


def groupings_of(
    entries: Entries, groups: Groups, min_share: float, reference: Any
) -> list[Grouping]:
    """By each attribute and then, if there are several, by their intersections. With no fitted
    names, the columns of `groups` are probabilities, and there is one for each estimate."""
    found = []

    def add(attribute: str, titles: list[Any], codes: Codes, at: int | None, **more: Any) -> None:
        grouping = Grouping(attribute, list(map(str, titles)), codes, codes, at, **more)
        mass = grouping.sums(entries.weights)
        compared = (mass >= (min_share - 1e-12) * mass.sum()) | (np.arange(len(mass)) == at)
        found.append(replace(grouping, compared=compared))

    if (chances := entries.values.get("chances")) is not None:
        (at,) = _references(reference, ["group"], [groups.columns])
        codes = np.zeros(len(chances), int)
        for how in (WEIGHTED, LEAST_SQUARES):
            add("Group", groups.columns, codes, at, estimate=how, chances=chances, members=chances)
        return found
    group = as_coded(entries.values["group"])
    columns = [as_coded(values) for values in entries.of("attribute") or [group]]
    numbers = [entries.values.get(("number", name)) for name in groups.columns]
    orders = list(map(_in_order, columns, numbers))
    named = _references(reference, groups.columns, orders)
    for at, name in enumerate(groups.columns):
        codes = columns[at].map(finder(orders[at]), np.intp)
        add(str(name), orders[at], codes, named[at], numbers=numbers[at])
    if len(found) > 1:
        values = None if None in named else list(map(list.__getitem__, orders, named))
        both = None if values is None else groups.position(values, "reference")
        codes = groups.codes(group, lenient=True).astype(np.intp)
        add(" and ".join(map(str, groups.columns)), groups.titles, codes, both)
    return found


def _in_order(column: Coded, numbers: Any) -> list[Any]:
    """An attribute's values. Bins go by the numbers in them."""
    if numbers is None:
        return in_order(column.totals().keys() - {None})
    rising = dict.fromkeys(column.codes[np.argsort(numbers)].tolist())
    return [column.levels[code] for code in rising if column.levels[code] is not None]


def _references(reference: Any, names: list[Any], orders: list[list[Any]]) -> list[Any]:
    """Each attribute's position of the reference, which is a value of one or of each."""
    if isinstance(reference, Mapping):
        if strange := [name for name in reference if name not in names]:
            raise InputError(f"`reference` names {strange[0]!r}. {suggestion(strange[0], names)}")
        reference = [reference.get(name) for name in names]
    values = list(reference) if isinstance(reference, list | tuple) else [reference]
    found: list[Any] = [None] * len(orders)
    for at, value in enumerate(values):
        among = [at] if len(values) == len(orders) else range(len(orders))
        holders = [each for each in among if finder(orders[each])(value) >= 0]
        if value is not None and not holders:
            hint = suggestion(value, (known for each in among for known in orders[each]))
            raise InputError(f"`reference` names {value!r}, which is not a group. {hint}")
        if len(holders) > 1 or any(found[each] is not None for each in holders):
            raise InputError("`reference` must give one value for each sensitive column, in order.")
        for each in holders:
            found[each] = finder(orders[each])(value)
    return found
