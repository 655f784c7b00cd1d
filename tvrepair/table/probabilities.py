"""Read groups that are known only as probabilities, one column for each group."""

from collections.abc import Sequence

import numpy as np

from tvrepair.errors import InputError, listing, rows
from tvrepair.histogram import check_size
from tvrepair.table.adapter import Name, Table
from tvrepair.table.columns import Column
from tvrepair.table.roles import resolve
from tvrepair.table.values import Floats

_ROUNDING = 0.005  # how far each column may be off, as one with two decimals is


def probability_columns(
    group_probabilities: object, sensitive: object, names: Sequence[Name]
) -> list[Name]:
    """The columns that the option names, which take the place of `sensitive`."""
    if sensitive is not None:
        raise InputError("Pass `sensitive` or `group_probabilities`, not both.")
    columns = resolve("group_probabilities", group_probabilities, names)
    if len(columns) < 2:
        raise InputError(
            f"`group_probabilities` needs a column for each of two groups or more; got "
            f"{listing(columns) or 'none'}. For two groups, add 1 less that column."
        )
    check_size(len(columns), 1)
    return columns


def read_probabilities(table: Table, columns: list[Name]) -> Floats:
    """Array (rows, groups), with each row scaled to sum to exactly 1."""
    chances = np.column_stack([Column(name, "number").encode(table.read(name)) for name in columns])
    is_chance = (chances >= 0) & (chances <= 1 + _ROUNDING)
    if not is_chance.all():
        faulty = [name for at, name in enumerate(columns) if not is_chance[:, at].all()]
        raise InputError(
            f"`group_probabilities` must be numbers from 0 to 1, but {listing(faulty)} is missing "
            f"or outside that range in {rows(int(np.sum(~is_chance.all(axis=1))))}. Divide "
            "percentages by 100, and fill in or drop the rows that have none."
        )
    totals = chances.sum(axis=1)
    if len(off := np.flatnonzero(abs(totals - 1) > min(_ROUNDING * len(columns), 0.05) + 1e-9)):
        raise InputError(
            f"`group_probabilities` must sum to 1 in each row, and do not in {rows(len(off))}; one "
            f"sums to {totals[off[0]]:.3g}. Name a column for every group, with one for all others."
        )
    return chances / totals[:, None]
