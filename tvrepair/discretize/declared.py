"""Cells from a declared domain, which owe nothing to any row."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.discretize.cells import Cells
from tvrepair.discretize.parts import Bins, Part, Pools, number_combinations
from tvrepair.errors import InputError, LimitError
from tvrepair.histogram import MAX_CELLS
from tvrepair.table.adapter import Name, as_values
from tvrepair.table.columns import Column
from tvrepair.table.kinds import declared_column
from tvrepair.table.values import Values


def declared_cells(domain: Mapping[Name, Any]) -> Cells:
    """One cell for each combination of the columns' declared values."""
    axes = {name: _axis(name, values) for name, values in domain.items()}
    sizes = [len(declared) for *_, declared in axes.values()]
    _check_count(math.prod(sizes))
    codes = list(np.indices(sizes, np.min_scalar_type(max(sizes))).reshape(len(sizes), -1))
    columns, parts, values = {}, [], {}
    for (name, (column, part, declared)), places in zip(axes.items(), codes, strict=True):
        columns[name], values[name] = column, declared[places]
        parts.append(part)
    keys, _ = number_combinations(codes, [part.size for part in parts])
    return Cells("declared", columns, parts, keys, {}, values, [], [])


def _check_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise LimitError(
            f"`domain` has {cells:,} combinations of values, past the limit of {MAX_CELLS:,}. "
            "Declare fewer columns or values, or learn coarser cells from `public` data."
        )


def _axis(name: Name, declared: Any) -> tuple[Column, Part, Values]:
    """A column of the domain, its part, and its distinct values in the order of their codes."""
    listed = pd.api.types.is_list_like(declared) and hasattr(declared, "__len__")
    if not listed or isinstance(declared, Mapping) or not len(declared):
        raise InputError(
            f"domain[{name!r}] must list every value that the column can take, as in range(1, 17) "
            f"or ['a', 'b', None]; got {declared!r}."
        )
    _check_count(len(declared))
    values = as_values(list(declared), f"domain[{name!r}]", len(declared))
    column = declared_column(name, values)
    distinct, first = np.unique(column.encode(values), return_index=True)
    part: Part
    if column.is_category:
        part = Pools(name, np.arange(len(column.categories) + 1))
    else:
        present = distinct[~np.isnan(distinct)]
        part = Bins(name, present, present, strict=True)
    return column, part, values[first]
