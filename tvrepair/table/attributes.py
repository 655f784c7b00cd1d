"""Intersections of several sensitive columns, taken apart again."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from tvrepair.table.groups import Groups
from tvrepair.table.values import Codes, in_order


def split_by_attribute(groups: Groups) -> tuple[Codes, Groups]:
    """Array (groups, columns) of each group's position among a column's values, and those values
    as groups of their own, column after column.

    If two columns share a value, every name says which column it belongs to.
    """
    positions, values = [], list[tuple[Hashable, Hashable]]()
    for column, own in zip(groups.columns, zip(*groups.names, strict=True), strict=True):
        places = {value: place for place, value in enumerate(in_order(set(own)))}
        positions.append([places[value] for value in own])
        values += [(column, value) for value in places]
    names = [value for _, value in values]
    if len(set(names)) < len(names) or len(set(map(str, names))) < len(names):
        names = [f"{column} = {value}" for column, value in values]
    return np.array(positions).T, Groups(groups.columns[:1], names=names)
