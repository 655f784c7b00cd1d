"""Cells that owe nothing to the private rows: a declared domain, or cells of public data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.discretize.cells import Cells
from tvrepair.discretize.parts import Bins, Combinations, Part, Pools
from tvrepair.errors import InputError, LimitError
from tvrepair.fitted.fitting import count_on_cells
from tvrepair.fitted.options import Options
from tvrepair.fitted.sampling import sample_of
from tvrepair.fitted.tally import locate
from tvrepair.histogram import MAX_CELLS
from tvrepair.table.adapter import Name, Table, as_table, as_values
from tvrepair.table.batches import Source
from tvrepair.table.columns import Column
from tvrepair.table.groups import Groups
from tvrepair.table.kinds import infer_column
from tvrepair.table.roles import Layout
from tvrepair.table.values import Coded, Codes, Values, as_coded, in_order, plain

DECLARED = "declared"


def declared_cells(domain: Mapping[Name, Any]) -> Cells:
    """One cell for each combination of the columns' declared values."""
    axes = {name: _axis(name, values) for name, values in domain.items()}
    sizes = [len(codes) for *_, codes in axes.values()]
    _check_count(math.prod(sizes))
    places = np.indices(sizes, np.min_scalar_type(max(sizes)))
    columns, parts, values, codes = {}, [], {}, []
    for (name, (column, part, own, own_codes)), place in zip(axes.items(), places, strict=True):
        columns[name], values[name] = column, own[place.ravel()]
        parts.append(part)
        codes.append(own_codes[place.ravel()])
    combinations, _ = Combinations.of(codes, [part.size for part in parts])
    return Cells(DECLARED, columns, parts, combinations, {}, values, [], [])


def _check_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise LimitError(
            f"`domain` has {cells:,} combinations of values, past the limit of {MAX_CELLS:,}. "
            "Declare fewer columns or values, or learn coarser cells from `public` data."
        )


def _axis(name: Name, declared: Any) -> tuple[Column, Part, Values, Codes]:
    """A column of the domain, its part, and its distinct values with their codes, in code order."""
    listed = pd.api.types.is_list_like(declared) and hasattr(declared, "__len__")
    if not listed or isinstance(declared, Mapping) or not len(declared):
        raise InputError(
            f"domain[{name!r}] must list every value that the column can take, as in range(1, 17) "
            f"or ['a', 'b', None]; got {declared!r}."
        )
    _check_count(len(declared))
    values = as_values(list(declared), f"domain[{name!r}]", len(declared))
    column = infer_column(
        as_table(np.empty((0, 1))).renamed([name]), name, values, False, len(values)
    )
    part: Part
    if column.kind in ("category", "identifier"):
        column = Column(name, "category", in_order(as_coded(values).totals()))
        part = Pools(name, np.arange(len(column.categories) + 1))
        distinct, first = np.unique(column.encode(values), return_index=True)
    else:
        distinct, first = np.unique(column.encode(values), return_index=True)
        present = distinct[~np.isnan(distinct)]
        part = Bins(name, present, present, strict=True)
    return column, part, values[first], np.arange(len(first), dtype=np.min_scalar_type(len(first)))


def plain_domain(domain: Mapping[Any, Any]) -> dict[Any, list[Any]]:
    """The `domain` parameter as lists of plain values, which a saved model can hold."""
    return {key: [plain(value) for value in values] for key, values in domain.items()}


def place(table: Table, cells: Cells, whose: str = "X") -> tuple[Codes, Codes]:
    """Each row's cell, and the rows that were put in their nearest one.

    A declared domain has no nearest cell: a row outside it is an error.
    """
    codes, outside = locate(table, cells)
    if len(outside) and cells.kind == DECLARED:
        data, faults = cells.encode(table, outside), []
        declared = cells.combinations.split(np.array([len(cells) - 1]))
        for name, part, last in zip(cells.columns, cells.parts, declared, strict=True):
            if count := np.count_nonzero(part.codes(data) > last):
                faults.append(f"{name!r} in {count:,} rows")
        # The values themselves are private, and messages end up in logs.
        raise InputError(
            f"{whose} has values outside the declared `domain`: {', '.join(faults)}. Declare every "
            "value that can occur, with None for a missing one, or clip the column first."
        )
    if len(outside):
        codes[outside] = cells.nearest(table, outside)
    return codes, outside


class _Everyone(Groups):
    """One group for all rows, since public data need not have the sensitive columns."""

    def read(self, table: Table) -> Coded:
        return Coded(np.zeros(table.n_rows, np.int8), [0, None])

    def fitted(self, rows: Mapping[Any, float], codes: Any = ()) -> Groups:
        return replace(self, names=[0])


def public_table(public: Any, layout: Layout) -> Table:
    """The public rows, with their columns known by the private table's names."""
    if not Source(public).in_memory:
        raise InputError("`public` must be a table in memory. Pass a sample of it.")
    table = as_table(public)
    if not table.n_rows:
        raise InputError("`public` is empty. Pass some rows, or declare a `domain`.")
    try:
        return replace(layout, keep=[]).match(table, extra=table.names)
    except InputError as error:
        raise InputError(f"`public` must have the columns to repair. {error}") from None


def learned_cells(
    public: Table, y: Any, layout: Layout, discretizer: Any, categorical: list[Name]
) -> Cells:
    """The cells that a discretizer finds in the public rows."""
    options = Options(
        layout=layout,
        groups=_Everyone([]),
        discretizer=discretizer,
        objective="tv",
        constraint="demographic_parity",
        label_shift=None,
        pos_label=None,
        categorical=categorical,
        given=[],
        allowed={},
        cost={},
        survey_weights=False,
    )
    source = Source(public, y)
    return count_on_cells(source, options, sample_of(source, options)).cells
