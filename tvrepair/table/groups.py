"""From the sensitive columns to groups."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.display import counted
from tvrepair.errors import InputError, check_choice, listing, suggestion, warn
from tvrepair.histogram import MAX_GROUPS, check_size
from tvrepair.table.adapter import Name, Table
from tvrepair.table.columns import Column
from tvrepair.table.kinds import warn_of_twins
from tvrepair.table.roles import Roles, resolve_keys
from tvrepair.table.values import (
    ALL,
    Coded,
    Codes,
    Floats,
    Values,
    as_coded,
    as_names,
    finder,
    in_order,
    meaning,
)

MISSING = "(missing)"  # the sensitive value of a row that has none, under missing_group="own"
_FIRST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Groups:
    """The protected groups. A name is a sensitive value, or a tuple of them for several columns.

    Attributes
    ----------
    columns : the sensitive columns. With none, everyone is in one group.
    cuts, pools : a numeric column's bin edges, and the pool that each value joins
    categorical : the columns that are never taken for continuous
    missing_group : what a row with a missing value is: an "error", in a group of its "own", or one
        to "skip" where groups are compared
    names, missing_rows : the groups that a fit found, and its rows with a missing value
    """

    columns: list[Name]
    cuts: dict[Name, list[float]] = field(default_factory=dict)
    pools: dict[Name, dict[Hashable, Hashable]] = field(default_factory=dict)
    categorical: list[Name] = field(default_factory=list)
    missing_group: str = "error"
    names: list[Any] = field(default_factory=list)
    missing_rows: int = 0

    @classmethod
    def declare(cls, roles: Roles, groups: object, missing_group: str = "error") -> Groups:
        """Check the options. `Source.groups` has turned any number of bins into edges."""
        check_choice("missing_group", missing_group, ["error", "own", "skip"])
        columns, cuts, pools = roles.sensitive, {}, {}
        for name, rule in resolve_keys("groups", groups, roles.names).items():
            if name not in columns:
                raise InputError(
                    f"`groups` names {name!r}, which is not sensitive. {suggestion(name, columns)}"
                )
            if isinstance(rule, Mapping):
                pools[name] = _pools(name, rule)
            elif np.ndim(rule) == 1 and len(rule) and all(map(_is_edge, rule)):
                cuts[name] = sorted({float(edge) for edge in rule})
            else:
                raise InputError(
                    f"groups[{name!r}] must be a number of bins from 2 up, a list of bin edges "
                    "such as [25], or a mapping from each pool to its values, such as "
                    "{'Other': ['A', 'B']}."
                )
        categorical = [name for name in columns if name in roles.categorical]
        return cls(columns, cuts, pools, categorical, missing_group)

    def read(self, table: Table) -> Coded:
        """Each row's group name, or None where it has none."""
        if not self.names and table.n_rows > 10 * _FIRST_ROWS:
            # Far too many groups are refused from the first rows, before a long table is read.
            rows = self._read(table, slice(_FIRST_ROWS), _FIRST_ROWS).totals()
            if len(rows) > MAX_GROUPS:
                self.fitted({name: count for name, count in rows.items() if name is not None})
        return self._read(table, ALL, table.n_rows)

    def _read(self, table: Table, rows: slice, size: int) -> Coded:
        values = [self._binned(name, table.read(name, rows)) for name in self.columns]
        if self.missing_group == "own":
            values = [_with_missing_named(column) for column in values]
        if len(values) == 1:
            return values[0]
        return reduce(_crossed, values, Coded(np.zeros(size, np.int8), [(), None]))

    def _binned(self, name: Name, values: Values) -> Coded:
        if name in self.cuts:
            numbers, edges = numbers_to_bin(name, values), self.cuts[name]
            codes = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, side="right"))
            return Coded(codes, [*_bin_names(edges), None])
        coded = as_names(values, self.values_of[name])
        if name not in self.pools:
            return coded
        find, pools = finder(list(self.pools[name])), list(self.pools[name].values())
        levels = [value if find(value) < 0 else pools[find(value)] for value in coded.levels[:-1]]
        return Coded(coded.codes, [*levels, None])

    @cached_property
    def values_of(self) -> dict[Name, set[Hashable]]:
        """Each column's values in the fitted groups."""
        parts = self.names if len(self.columns) > 1 else [(name,) for name in self.names]
        return {column: {name[at] for name in parts} for at, column in enumerate(self.columns)}

    def fitted(self, rows: Mapping[Any, float]) -> Groups:
        """The groups found in a table, from the number of rows of each."""
        if None in rows:
            raise self._missing(rows[None])
        parts = {name: name if len(self.columns) > 1 else (name,) for name in rows}
        ranks = []
        for position, column in enumerate(self.columns):
            sizes: dict[Any, float] = {}
            for name, count in rows.items():
                sizes[parts[name][position]] = sizes.get(parts[name][position], 0) + count
            _check_spelling(column, self.pools.get(column, {}), sizes)
            sizes.pop(MISSING, None)
            if column not in self.categorical:
                _check_discrete(column, sizes)
            warn_of_twins(column, sizes)
            order = _bin_names(self.cuts[column]) if column in self.cuts else in_order(sizes)
            order.append(MISSING)
            ranks.append({value: rank for rank, value in enumerate(order)})
        check_size(len(rows), 1)
        if self.columns and len(rows) < 2:
            raise InputError(
                f"There is only one group, {listing(rows)}, in {listing(self.columns)} "
                f"(n_samples = {sum(rows.values()):.0f}), so there is nothing to compare. Pass "
                "rows of two groups or more."
            )
        names = sorted(rows, key=lambda name: list(map(dict.get, ranks, parts[name])))
        return replace(self, names=names, missing_rows=self.missing_rows or missing_rows(rows))

    def _missing(self, count: float) -> InputError:
        return InputError(
            f"{count:,.0f} rows have a missing value in the sensitive {listing(self.columns)}. "
            "Pass missing_group='own' to make them a group, or missing_group='skip' to leave them "
            "out, in an audit or with blind=True. Or drop those rows."
        )

    @cached_property
    def _find(self) -> Callable[[Hashable], int]:
        return finder(self.names)

    def codes(self, named: Coded, lenient: bool = False) -> Codes:
        """Each row's position in `names`. If `lenient`, that is -1 for a row that is skipped, and
        for a new combination of known values."""
        codes = named.map(self._find, np.int16)
        if not len(codes) or codes.min() >= 0:
            return codes
        strange = named[np.flatnonzero(codes < 0)].totals()
        missing = strange.pop(None, 0)
        if missing and not (lenient and self.missing_group == "skip"):
            raise self._missing(missing)
        if unseen := [name for name in strange if not (lenient and self._has_known_values(name))]:
            raise InputError(
                f"The group {listing(in_order(unseen))} was not seen at fit; the known groups are "
                f"{listing(self.names, 50)}. Refit with its rows, or pool it with `groups`."
            )
        return codes

    def new_combinations(self, named: Coded) -> Codes:
        """The rows whose sensitive values were each seen at fit, but never together."""
        return np.flatnonzero(self.codes(named, lenient=True) < 0)

    def _has_known_values(self, name: object) -> bool:
        if len(self.columns) < 2 or not isinstance(name, tuple):
            return False
        pairs = zip(name, self.values_of.values(), strict=True)
        return all(finder(list(known))(value) >= 0 for value, known in pairs)

    def position(self, name: Any, option: str) -> int:
        """Where a group that an option names stands."""
        name = tuple(name) if isinstance(name, list) else name
        if self._find(name) < 0:
            raise InputError(
                f"`{option}` names {name!r}, which is not a group. {suggestion(name, self.names)}"
            )
        return self._find(name)

    def weights(self, weights: object) -> str | list[float]:
        """The `weights` option, with a mapping put in the groups' order."""
        if isinstance(weights, str):
            return weights
        if not hasattr(weights, "items"):
            raise InputError(
                "`weights` must be 'size', 'equal' or a mapping from each group to a weight."
            )
        placed = {self.position(name, "weights"): weight for name, weight in weights.items()}
        if lacking := [name for at, name in enumerate(self.names) if at not in placed]:
            raise InputError(
                f"`weights` has no entry for {listing(lacking)}. Give one for each group."
            )
        return [placed[at] for at in range(len(self.names))]

    @property
    def titles(self) -> list[str]:
        """The names as text for people."""
        if len(self.columns) > 1:
            return [", ".join(map(str, name)) for name in self.names]
        return [str(name) for name in self.names]


def _bin_names(edges: list[float]) -> list[str]:
    shown = [f"{edge:.15g}" for edge in edges]
    return [
        f"<{shown[0]}",
        *(f"{low} to <{high}" for low, high in pairwise(shown)),
        f">={shown[-1]}",
    ]


def missing_rows(rows: Mapping[Hashable, float]) -> int:
    """Of each group's rows, those of the groups that stand for a missing value."""
    values = {name: name if isinstance(name, tuple) else (name,) for name in rows}
    return int(sum(count for name, count in rows.items() if MISSING in values[name]))


def numbers_to_bin(name: Name, values: Values) -> Floats:
    try:
        return Column(name, "number").encode(values)
    except InputError:
        raise InputError(
            f"groups[{name!r}] asks for bins, but the column is not numeric. Pool its values "
            f"instead, as in groups={{{name!r}: {{'Other': ['A', 'B']}}}}."
        ) from None


def even_edges(name: Name, values: Floats, mass: Floats, bins: int) -> list[float]:
    """Edges that part weighted values into bins of as near equal mass as their ties allow."""
    values, ranks = np.unique(values, return_inverse=True)
    below = np.cumsum(np.bincount(ranks, mass))[:-1] / mass.sum()
    if not len(below):
        raise InputError(f"groups[{name!r}] asks for {bins} bins, but the column has one value.")
    nearest = {int(abs(below - step / bins).argmin()) for step in range(1, bins)}
    return values[1:][sorted(nearest)].tolist()


def _is_edge(edge: object) -> bool:
    return isinstance(edge, Real) and edge == edge


def _with_missing_named(values: Coded) -> Coded:
    levels = [MISSING if value is None else value for value in values.levels]
    return Coded(
        np.where(values.codes < 0, np.intp(len(levels) - 1), values.codes), [*levels, None]
    )


def _crossed(first: Coded, second: Coded) -> Coded:
    """Each row's tuple from `first`, with its value from `second` added."""
    shape = len(first.levels), len(second.levels)
    pairs = as_coded(np.ravel_multi_index((first.codes, second.codes), shape, mode="wrap"))
    names = []
    for pair in pairs.levels[:-1]:
        start, value = first.levels[pair // shape[1]], second.levels[pair % shape[1]]
        names.append(None if start is None or value is None else (*start, value))
    return Coded(pairs.codes, [*names, None])


def _pools(column: Name, rule: Mapping[Any, Any]) -> dict[Any, Any]:
    """Accept both {pool: [values]} and {value: pool}."""
    pools: dict[Any, Any] = {}
    for key, entry in rule.items():
        values, pool = (entry, key) if pd.api.types.is_list_like(entry) else ([key], entry)
        for value in values:
            if pools.setdefault(value, pool) != pool:
                raise InputError(f"groups[{column!r}] puts {value!r} in two pools. Choose one.")
    return pools


def _check_spelling(column: Name, pools: Mapping[Any, Any], found: Mapping[Any, float]) -> None:
    """A pool may list values that no row has, but not a misspelling of one that was left out."""
    listed = {str(value).strip().casefold(): value for value in pools}
    for value in found:
        meant = listed.get(str(value).strip().casefold(), value)
        if meant != value and value not in pools and value not in pools.values():
            raise InputError(f"groups[{column!r}] names {meant!r}. Did you mean {value!r}?")


def _check_discrete(column: Name, sizes: Mapping[Any, float]) -> None:
    distinct, rows = len(sizes), sum(sizes.values())
    numbers = [number for number in map(meaning, sizes) if isinstance(number, int | float)]
    if len(numbers) == distinct:
        fractional = any(not float(number).is_integer() for number in numbers)
        if (
            distinct > 60
            # Codes count up from 0 or 1, and each has its rows. Ages and amounts do neither.
            or (distinct > 20 and (min(numbers) > 1 or min(sizes.values()) < 5))
            or (fractional and distinct > min(10, max(2, rows / 2)))
        ):
            raise InputError(
                f"The sensitive column {column!r} looks continuous: it has {distinct:,} values "
                f"in {rows:,.0f} rows. Bin it, as in groups={{{column!r}: [25, 50]}} or "
                f"groups={{{column!r}: 4}}, or name it in `categorical` if each value is a group."
            )
    elif distinct > max(20, rows / 2):
        raise InputError(
            f"The sensitive column {column!r} has {distinct:,} values in {rows:,.0f} rows, which "
            "is too many to be groups. Pool them with `groups`, or choose another column."
        )


def split_by_attribute(groups: Groups) -> tuple[Codes, Groups]:
    """Array (groups, columns) of each group's position among a column's values, and those values
    as groups of their own, column after column.

    If two columns share a value, every name says which column it belongs to.
    """
    positions, values = [], list[tuple[Hashable, Hashable]]()
    for column, column_values in zip(groups.columns, zip(*groups.names, strict=True), strict=True):
        places = {value: place for place, value in enumerate(in_order(set(column_values)))}
        positions.append([places[value] for value in column_values])
        values += [(column, value) for value in places]
    names = [value for _, value in values]
    if len(set(names)) < len(names) or len(set(map(str, names))) < len(names):
        names = [f"{column} = {value}" for column, value in values]
    return np.array(positions).T, Groups(groups.columns[:1], names=names)


def warn_of_new_combinations(counts: Mapping[Hashable, float], fate: str) -> None:
    """`counts` has the rows of each such combination, and `fate` says what becomes of them."""
    rows = counted(int(sum(counts.values())), "row")
    warn(f"The fit never saw the sensitive values of {rows} together: {listing(counts)}. {fate}")
