"""Tables of any size, each with the column `GROUP` and a label."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers import GROUP
from tvrepair.datasets import load_adult

Labelled = tuple[pd.DataFrame, np.ndarray]


def numeric(rows: int, columns: int, groups: int = 2, seed: int = 0) -> Labelled:
    """Normal columns that share a factor, and lean with the group."""
    random = np.random.default_rng(seed)
    group = (random.random(rows) ** 0.75 * groups).astype(np.int64)
    shared = random.normal(size=rows) + 0.8 * group / (groups - 1)
    values = random.normal(size=(columns, rows))
    for own, loading in zip(values, np.linspace(0.8, 0.1, columns), strict=True):
        own += loading * shared
    X = pd.DataFrame(values.T, columns=[f"x{i}" for i in range(columns)], copy=False)
    return X.assign(**{GROUP: group}), (shared + random.normal(size=rows) > 1).astype(np.int64)


_adult = cache(load_adult)


def census(
    rows: int | None = None, columns: Any = None, seed: int = 0, text: bool = False
) -> Labelled:
    """Adult's 12 features, or some of them: whole, or resampled to any number of rows."""
    table = _adult("all")
    if rows is not None:
        table = table.sample(rows, replace=True, random_state=seed, ignore_index=True)
    X = table.drop(columns=["sex", "income", "fnlwgt"]) if columns is None else table[columns]
    if text:
        X = X.astype(dict.fromkeys(X.select_dtypes("category"), "str"))
    return X.assign(**{GROUP: (table.sex == "Male").astype(np.int64)}), table.income.to_numpy()


def convert(X: pd.DataFrame, container: str) -> Any:
    if container == "polars":
        import polars

        return polars.from_pandas(X)
    if container == "Arrow":
        import pyarrow

        return pyarrow.table(X)
    if container == "Dask":
        import dask.dataframe

        return dask.dataframe.from_pandas(X, chunksize=500_000)
    return np.ascontiguousarray(X) if container == "NumPy" else X
