"""Values that come beside a table, joined to it as further columns."""

from __future__ import annotations

from collections.abc import Collection
from itertools import count

import numpy as np

from tvrepair.errors import InputError
from tvrepair.table.adapter import Name, Native, Table, as_table, as_values
from tvrepair.table.batches import is_dask, is_in_parts
from tvrepair.table.values import Values


def with_predictions(X: Native, predictions: Native) -> tuple[Native, Name]:
    """The table with each row's prediction as a new column, and that column's name."""
    if is_dask(X) and is_dask(predictions):
        name = _unused("predictions", X.columns)
        return X.assign(**{name: predictions}), name
    if is_in_parts(X):
        raise InputError("For a table in parts, `predictions` must name one of its columns.")
    table = as_table(X)
    values = as_values(predictions, "predictions", table.n_rows)
    X, (name,) = _joined(table, [_unused("predictions", table.names)], [values])
    return X, name


def with_groups(X: Native, sensitive: Native) -> tuple[Native, object]:
    """The table and the names of its sensitive columns, if `sensitive` holds each row's values.
    Otherwise both as they are. A named series replaces the column that it was derived from."""
    if is_dask(X) and is_dask(sensitive):
        if sensitive.ndim == 1:
            sensitive = sensitive.to_frame(sensitive.name or _unused("group", X.columns))
        names = list(sensitive.columns)
        return X.assign(**{name: sensitive[name] for name in names}), names
    if is_in_parts(X) or isinstance(sensitive, str) or not hasattr(sensitive, "__len__"):
        return X, sensitive
    table = as_table(X)
    names_columns = isinstance(sensitive, list | tuple) and len(sensitive) <= len(table.names)
    if names_columns or len(sensitive) != table.n_rows:
        return X, sensitive
    if np.ndim(sensitive) == 2:
        extra = as_table(sensitive)
        columns = [extra.read(name) for name in extra.names]
        titles = extra.names if extra.named else [f"group {name}" for name in extra.names]
    else:
        columns = [as_values(sensitive, "sensitive", table.n_rows)]
        titles = [getattr(sensitive, "name", None) or _unused("group", table.names)]
    return _joined(table, titles, columns)


def _joined(table: Table, titles: list[Name], columns: list[Values]) -> tuple[Native, list[Name]]:
    joined = table.joined(dict(zip(titles, columns, strict=True)))
    return joined, titles if table.named else list(range(len(table.names), joined.shape[1]))


def _unused(stem: str, names: Collection[Name]) -> str:
    return next(name for n in count() if (name := stem + "_" * n) not in names)
