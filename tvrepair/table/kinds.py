"""Tell from a sample what each column holds: measurements, categories or identifiers."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tvrepair.errors import InputError
from tvrepair.table.adapter import Name, Table
from tvrepair.table.columns import Column, kind_of
from tvrepair.table.values import Coded, Floats, Values, as_coded, in_order

_ID_WORDS = "id|uid|uuid|ssn|phone|telephone|passport|(account|card|case|phone).?(no|nr|num|number)"
_ID_NAME = re.compile(rf"(?i:(^|[_\W])({_ID_WORDS})$)|[a-z]I[dD]$")
_FRACTION = re.compile(r"\s*[-+]?\d*[.,]\d+([eE][-+]?\d+)?\s*")
_FEW_NUMBERS = 32
_EXACT_FLOATS = 2**53


def infer_columns(
    table: Table,
    names: Sequence[Name],
    n_rows: float,
    categorical: Collection[Name] = (),
    ruled: Collection[Name] = (),
    frequencies: Floats | None = None,
) -> list[Column]:
    """The kind of each column, from rows sampled out of `n_rows`. A row may stand for several, as
    `frequencies` says. Numbers in a `ruled` column are never taken for ids."""
    columns = []
    for name in names:
        values = table.read(name)
        if len(names) > 1 and name not in ruled and _is_row_number(name, values, n_rows):
            column = Column(name, "identifier")
        else:
            column = infer_column(table, name, values, name in categorical, n_rows, frequencies)
        columns.append(replace(column, ruled=name in ruled))
    return columns


def infer_column(
    table: Table,
    name: Name,
    values: Values,
    categorical: bool,
    n_rows: float,
    frequencies: Floats | None = None,
) -> Column:
    """The column that suits `values`, which are sampled out of `n_rows`. It is not yet scaled."""
    if isinstance(values, np.ndarray) and not categorical and not _is_huge(values):
        return Column(name, {"M": "time", "m": "duration"}.get(values.dtype.kind, "number"))
    totals = as_coded(values).totals(frequencies)
    free_text, order = is_free_text(totals, n_rows), table.order(name)
    if order is not None and not categorical and not free_text:
        return Column(name, "ordered", order)
    if isinstance(values, Coded) and not categorical:
        kinds = [kind_of(value) for value in totals if value is not None]
        declared = table.is_categorical(name)
        huge = any(type(value) is int and abs(value) > _EXACT_FLOATS for value in totals)
        if len(set(kinds)) == 1 and kinds[0] != "category" and not (declared or huge):
            return Column(name, kinds[0])
        mixed = "category" in kinds and kinds.count("number") > _FEW_NUMBERS and not declared
        fractions = (
            sum(bool(_FRACTION.fullmatch(value)) for value in totals if isinstance(value, str))
            if free_text
            else 0
        )
        if mixed or fractions > len(totals) / 2:
            raise InputError(
                f"Column {name!r} holds numbers as text, or mixed with it. Convert it, as with "
                "`pandas.to_numeric(column, errors='coerce')`, or name it in `categorical`."
            )
    return Column(name, "identifier") if free_text else Column(name, "category", in_order(totals))


def _is_huge(values: np.ndarray) -> bool:
    """Floats cannot tell such integers apart, and nobody measures anything with them."""
    return values.dtype.kind in "iu" and max(int(values.max()), -int(values.min())) > _EXACT_FLOATS


def is_free_text(totals: Mapping[Any, float], n_rows: float) -> bool:
    """Whether the values tell rows apart, as names, ids and notes do, rather than sort them."""
    counts = np.array([count for value, count in totals.items() if value is not None])
    distinct, rows = len(counts), counts.sum()
    return bool(
        (distinct >= 8 and distinct > 0.9 * rows)
        or (distinct >= 20 and (counts <= 1).mean() > 0.8)
        # A few rows for each person, in the whole table.
        or (distinct >= 200 and distinct > rows / sum(totals.values()) * n_rows / 8)
    )


def _is_row_number(name: Name, values: Values, n_rows: float) -> bool:
    """Whether whole numbers only label rows: they are named like an id, or count the rows off."""
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iuf":
        return False
    everyone, values = values, values[values == values]
    head, named = values[:1000], bool(_ID_NAME.search(str(name)))
    if len(values) < 30 or not (np.isfinite(head).all() and (head == np.floor(head)).all()):
        return False
    if not named:
        span = float(values.max()) - float(values.min())
        if len(np.unique(head)) < len(head) or span > 2 * n_rows * len(values) / len(everyone):
            return False
    distinct = len(np.unique(values))
    repeated = distinct >= 200 and distinct > min(n_rows / 8, 0.8 * len(values))
    return distinct == len(values) or (named and repeated)
