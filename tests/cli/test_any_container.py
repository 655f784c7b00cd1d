"""One table gives the same repair from every kind of file, through the shell, pandas and polars."""

import contextlib
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tvrepair import TVRepair, load
from tvrepair.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")


def days(numbers):
    return pd.Timestamp("1990-01-13") + pd.to_timedelta(numbers, "D")


# Each makes a column of whole numbers from 0 up.
COLUMNS = {
    "count": lambda n: n % 6,
    "amount": lambda n: n / 8 - 100,
    "gaps": lambda n: (n / 4).mask(n % 9 == 0),
    "word": lambda n: (n % 5).map(dict(enumerate(["care", "desk ", "desk", "Süd", "a, b"]))),
    "blanks": lambda n: (n % 3).map({0: "yes", 1: "no"}),
    "capped": lambda n: (n % 4).astype(str).replace("3", "3+"),
    "marked": lambda n: n.astype(str).mask(n % 11 == 0, "?"),
    "dollars": lambda n: (n * 3.25).map("${:,.2f}".format),
    "kilos": lambda n: (n / 10).map("{} kg".format),
    "clock": lambda n: n.map(lambda m: f"{m // 60 % 24}:{m % 60:02}"),
    "date": days,
    "spelled_date": lambda n: days(n * 31).dt.strftime("%d %b %Y"),
    "flag": lambda n: n % 2 == 0,
    "user_id": lambda n: pd.Series(np.arange(len(n)) ** 2),
}


def written(table, folder):
    """Each file, with the tables that pandas and polars read from it."""
    csv, parquet, excel, stata = (folder / f"in.{end}" for end in ("csv", "parquet", "xlsx", "dta"))
    table.to_csv(csv, index=False)
    table.to_parquet(parquet)
    table.to_excel(excel, index=False)
    table.fillna({"blanks": ""}).to_stata(stata, write_index=False, version=118)
    in_polars = [pl.read_csv(csv), pl.read_csv(csv, infer_schema=False), pl.read_parquet(parquet)]
    in_pandas = [pd.read_csv(csv), pd.read_csv(csv, dtype=object), pd.read_parquet(parquet)]
    in_pandas += [pd.read_excel(excel), pd.read_stata(stata)]
    return [csv, parquet, excel, stata], in_pandas + in_polars


def fit_in_shell(path):
    line = ["fit", path, "--sensitive", "sex", "--label", "hired", "-o", path.with_suffix(".tvr")]
    with contextlib.redirect_stdout(io.StringIO()), pytest.raises(SystemExit) as stop:
        main(list(map(str, line)))
    assert stop.value.code == 0
    return load(path.with_suffix(".tvr"))


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    names=st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=7, unique=True),
    groups=st.sampled_from([["F", "M"], [2, 10, 1]]),
    labels=st.sampled_from([["no", "yes"], [0, 1]]),
)
def test_every_route_gives_the_same_cells_and_plan(tmp_path_factory, seed, names, groups, labels):
    random, rows = np.random.default_rng(seed), 300
    group = random.integers(0, len(groups), rows)
    table = pd.DataFrame({"sex": np.take(groups, group)})
    for name in names:
        table[name] = COLUMNS[name](pd.Series(random.integers(0, 1000 + 300 * group)))
    table["hired"] = random.choice(labels, rows)

    files, tables = written(table, tmp_path_factory.mktemp("routes"))
    first = TVRepair("sex").fit(table, "hired")
    repairs = [*map(fit_in_shell, files), *(TVRepair("sex").fit(X, "hired") for X in tables)]
    cells = first.explain(table).cell
    for repair, X in zip(repairs, [table] * len(files) + tables, strict=True):
        assert repair.explain(X).cell.equals(cells)
        assert first.explain(X).cell.equals(cells)
        assert np.array_equal(repair.cells_.points, first.cells_.points)
        for kernel, expected in zip(repair.plan_.kernels, first.plan_.kernels, strict=True):
            assert np.allclose(kernel.toarray(), expected.toarray())
