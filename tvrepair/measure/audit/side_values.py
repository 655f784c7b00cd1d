"""Values that come beside a table, joined to it as further columns."""

from collections.abc import Collection
from itertools import count

import numpy as np

from tvrepair.errors import InputError
from tvrepair.table.adapter import Name, Native, Table, as_table, as_values, check_order
from tvrepair.table.batches import is_dask, is_in_parts
from tvrepair.table.values import Values


def with_side(X: Native, side: Native, what: str) -> tuple[Native, object]:
    """The table, and a side such as `predictions` in the form that `read_side` takes."""
    if side is None or isinstance(side, str):
        return X, side
    if is_dask(X) and is_dask(side):
        name = _unused(what, X.columns)
        return X.assign(**{name: side}), name
    if is_in_parts(X):
        raise InputError(f"For a table in parts, `{what}` must name one of its columns.")
    check_order(X, side, what)
    return X, side


def read_side(table: Table, side: object, what: str) -> Values:
    return table.read(side) if isinstance(side, str) else as_values(side, what, table.n_rows)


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
    check_order(X, sensitive, "sensitive")
    if np.ndim(sensitive) == 2:
        extra = as_table(sensitive)
        columns = [extra.read(name) for name in extra.names]
        titles = extra.names if extra.named else [f"group {name}" for name in extra.names]
    else:
        columns = [as_values(sensitive, "sensitive", table.n_rows)]
        titles = [getattr(sensitive, "name", None) or _unused("group", table.names)]
    joined = table.joined(dict(zip(titles, columns, strict=True)))
    return joined, titles if table.named else list(range(len(table.names), joined.shape[1]))


def _unused(stem: str, names: Collection[Name]) -> str:
    return next(name for n in count() if (name := stem + "_" * n) not in names)
