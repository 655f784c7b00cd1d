"""One pass over a table, for all that the figures of its groups and decisions read."""

import datetime as dt
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tvrepair.discretize.parts import number_combinations
from tvrepair.errors import InputError
from tvrepair.table.batches import Batch, Source
from tvrepair.table.groups import MISSING
from tvrepair.table.labels import Labels, distinct_labels
from tvrepair.table.values import Coded, Codes, Floats, Values, as_coded, as_names, meaning

Reader = Callable[[Batch], Values]

_DAYS = (32_874, 54_789), (19_900_000, 20_500_000)  # 1990 to 2050, as a spreadsheet's and as digits


@dataclass(frozen=True, eq=False)
class Entries:
    """Each entry stands for some `rows` with the same `values`. `squares` sums their squared
    weights. Under frequency weights, a row counts as that many rows of weight 1."""

    rows: Floats
    weights: Floats
    squares: Floats
    values: dict[Hashable, Values]

    def of(self, role: str) -> list[Values]:
        """The values of a role that several columns have, each under the role and its name."""
        return [v for key, v in self.values.items() if isinstance(key, tuple) and key[0] == role]


def read_entries(
    source: Source, readers: Mapping[Hashable, Reader], survey_weights: bool, merges: bool
) -> Entries:
    """What each reader gives of the rows that have some weight, those of unknown group too."""
    parts = []
    for batch in source.batches():
        if not batch.table.n_rows:
            continue
        values = {role: read(batch) for role, read in readers.items()}
        weights = np.ones(batch.table.n_rows) if batch.weights is None else batch.weights
        sums = [weights] * 3
        if survey_weights and batch.weights is not None:
            sums = [(weights > 0) * 1.0, weights, weights**2]
        first = np.arange(len(weights))
        if merges:
            kinds = combinations(list(values.values()))
            sums = [np.bincount(kinds, each) for each in sums]
            rows, first = first, np.empty(len(sums[0]), np.intp)
            first[kinds] = rows
        counts = sums[1] > 0
        values = {role: column[first[counts]] for role, column in values.items()}
        parts.append(([each[counts] for each in sums], values))
    if not sum(len(sums[0]) for sums, _ in parts):
        raise InputError("The table is empty, or every sample weight is zero. Pass some rows.")
    values = {role: _stacked([columns[role] for _, columns in parts]) for role in readers}
    rows, weights, squares = np.hstack([sums for sums, _ in parts])
    return Entries(rows, weights, squares, values)


def combinations(columns: list[Values]) -> Codes:
    """A number for each row, equal for rows that have the same codes or values in all columns."""
    keys = [values.codes if isinstance(values, Coded) else values for values in columns]
    codes = [pd.factorize(key, use_na_sentinel=False)[0] for key in keys]
    return number_combinations(codes, [int(each.max()) + 1 for each in codes])[1]


def _stacked(parts: list[Values]) -> Values:
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)  # type: ignore[arg-type]
    places: dict[Hashable, int] = {}

    def place(level: Hashable) -> int:
        return -1 if level is None else places.setdefault(level, len(places))

    codes = [as_coded(part).compact().map(place, np.intp) for part in parts]
    return Coded(np.concatenate(codes), [*places, None])


def present(values: Values) -> Codes:
    """Whether each row has a value."""
    if isinstance(values, Coded):
        return as_names(values).map(lambda level: level is not None, bool)
    return values == values


def known_values(values: Values) -> Values:
    """Those that are `present`. Whole numbers that a blank has made floats are integers again."""
    known = values[np.flatnonzero(present(values))]
    if isinstance(known, Coded) or known.dtype.kind != "f":
        return known
    return (
        known.astype(int)
        if (known.astype(float).clip(-1e15, 1e15).round() == known).all()
        else known
    )


def read_labels(values: Values) -> tuple[Labels, Floats]:
    """The labels, and each entry's position among them or its number. It is NaN if blank."""
    known = known_values(values)
    if not len(known):
        raise InputError("`y` is blank in every row. Leave it out.")
    labels, target = Labels.of(distinct_labels(known)), np.full(len(values), np.nan)
    target[present(values)] = labels.encode(known)
    return labels, target


def as_periods(values: Values, are_codes: bool) -> Coded:
    """Each row's value, or its month if that is a date."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and not are_codes:
        days = np.unique(values[present(values)])
        if (np.diff(days) < 28).any() and any(a < days[0] and days[-1] < b for a, b in _DAYS):
            raise InputError(
                f"`by` holds numbers such as {days[0]:.0f}, which may stand for days. Write them "
                "as dates, or name the column in `categorical` if each value is a period."
            )
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        values = values.astype("M8[M]").astype("M8[s]")
    coded = as_names(values)
    names = [
        f"{moment:%Y-%m}" if isinstance(moment := meaning(level), dt.date) else level
        for level in coded.levels
    ]
    names = [MISSING if name is None else name for name in names]
    return Coded(coded.codes.astype(np.intp) % len(names), [*names, None])
