"""A table in parts gets one deal, and comes out as it would in memory."""

import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables import same_records, wide
from tvrepair import SwapRepair
from tvrepair.errors import InputError
from tvrepair.fitted.swap import trade
from tvrepair.io import spool
from tvrepair.io.read import open_table
from tvrepair.io.source import ReadOptions


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(trade, "_BLOCK_ROWS", 400)


def by_group(rows=3000):
    X, y = wide(rows)
    return X.assign(y=y).sort_values(["sex", "town"], ignore_index=True)


class Stream:
    def __init__(self, table, rows, convert=pa.table):
        self.table, self.rows, self.convert, self.columns = table, rows, convert, list(table)

    def batches(self, columns):
        for start in range(0, len(self.table), self.rows):
            yield self.convert(self.table[columns][start : start + self.rows])


@pytest.mark.parametrize("convert", [pa.table, pd.DataFrame])
@pytest.mark.parametrize(
    "options", [{}, {"rho": 0.2, "given": "union"}, {"sensitive": ["sex", "town"]}], ids=str
)
def test_a_stream_sorted_by_group_comes_out_as_in_memory(options, convert):
    X = by_group()
    swap = SwapRepair(**{"sensitive": "sex"} | options, keep="y", random_state=0).fit(X)
    batches = list(swap.transform_batches(Stream(X, 700, convert)))
    assert [len(batch) for batch in batches] == [700] * 4 + [200]
    fair = pd.concat([pa.table(batch).to_pandas() for batch in batches], ignore_index=True)
    assert fair.equals(swap.transform(X)) and same_records(fair.iloc[:, :-1], X[fair.columns[:-1]])
    rates = (fair.pay > X.pay.median()).groupby(X.sex).mean()
    assert np.ptp(rates) < 0.1 and fair.y.equals(X.y)


def test_a_text_file_keeps_its_spellings(tmp_path):
    X = by_group(1500)[["sex", "pay", "age", "town"]]
    X = X.assign(
        pay=X.pay.map("{:.3f}0".format), age=X.age.map("+{}".format).mask(X.age < 20, "NA")
    )
    X.to_csv(tmp_path / "in.csv", index=False)
    with open_table(tmp_path / "in.csv", ReadOptions(missing=("NA",))) as source:
        fair = SwapRepair("sex", random_state=0).fit_transform(source).to_pandas().astype(str)
    assert same_records(fair, X.drop(columns="sex")) and 0.4 < (fair.pay != X.pay).mean() < 0.6


def test_row_groups_with_their_own_dictionaries(tmp_path):
    X = by_group(1500)[["sex", "pay", "town"]]
    parts = [pa.table(X[at : at + 300].astype({"town": "category"})) for at in range(0, 1500, 300)]
    with pq.ParquetWriter(tmp_path / "in.parquet", parts[0].schema) as writer:
        for part in parts:
            writer.write_table(part)
    with open_table(tmp_path / "in.parquet") as source:
        fair = SwapRepair("sex").fit_transform(source)
    assert same_records(fair.to_pandas().astype({"town": str}), X.drop(columns="sex"))


@pytest.mark.parametrize(
    "change", [lambda X: X[:-1], lambda X: X[::-1], lambda X: X.iloc[[*X.index, 0]]]
)
def test_a_table_that_changes_between_passes_is_refused(change):
    class Changing(Stream):
        def batches(self, columns):
            yield from super().batches(columns)
            self.table = change(X).reset_index(drop=True)

    X = by_group(1000)
    with pytest.raises(InputError, match="changed between two readings"):
        list(SwapRepair("sex").fit(X).transform_batches(Changing(X, 300)))


def test_an_interrupted_run_leaves_no_records_behind(monkeypatch, tmp_path):
    monkeypatch.setattr(spool, "IN_MEMORY", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    X = by_group(1000)
    swap = SwapRepair("sex", random_state=0).fit(X)
    batches = swap.transform_batches(Stream(X, 300))
    first = next(batches)
    assert not list(tmp_path.iterdir())
    batches.close()
    assert next(swap.transform_batches(Stream(X, 300))).equals(first)


def test_a_spelling_that_gives_the_group_away_is_within_rho(tmp_path):
    (tmp_path / "in.csv").write_text("sex,town\n" + "f,north \n" * 2000 + "m,north\n" * 2000)
    with open_table(tmp_path / "in.csv") as source:
        fair = SwapRepair("sex", rho=0.2, random_state=0).fit_transform(source)
    padded = np.array(fair["town"].to_pylist()) == "north "
    assert padded[:2000].mean() - padded[2000:].mean() == pytest.approx(0.2, abs=0.05)
