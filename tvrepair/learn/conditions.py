"""A condition on one column, in words."""

from collections.abc import Mapping, Sequence

import numpy as np

from tvrepair.table.adapter import Name
from tvrepair.table.columns import Column

Columns = Mapping[Name, Column]


def listed(name: Name, values: Sequence[str], inside: bool = True, most: int = 8) -> str:
    """A condition that a column holds one of some values or, unless `inside`, none of them."""
    negation = "" if inside else "not "
    if values == ["missing"]:
        return f"{name} is {negation}missing"
    if len(values) == 1:
        return f"{name} {'=' if inside else '!='} {values[0]}"
    if len(values) > most + 1:
        values = [*values[:most], f"and {len(values) - most} more"]
    return f"{name} {negation}in {{{', '.join(values)}}}"


def ranged(column: Column, low: float, high: float) -> str:
    """A condition that a column lies from `low` to `high`, either of which may be infinite."""
    if low == high:
        return f"{column.name} = {column.show(low)}"
    if low == -np.inf:
        return (
            f"{column.name} is present"
            if high == np.inf
            else f"{column.name} <= {column.show(high)}"
        )
    if high == np.inf:
        return f"{column.name} >= {column.show(low)}"
    return f"{column.show(low)} <= {column.name} <= {column.show(high)}"
