"""Dask tables and streams go through the same passes as a table in memory."""

import datetime as dt

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster

from tests.tables import people, wide, written_tv
from tvrepair import TVRepair, audit


class Stream:
    def __init__(self, table, rows):
        self.table, self.rows, self.columns = pa.table(table), rows, list(table)

    def batches(self, columns):
        starts = range(0, len(self.table), self.rows)
        return (self.table.select(columns).slice(start, self.rows) for start in starts)


def test_exact_cells_on_two_worker_processes_give_the_plan_of_memory():
    X, y = people(70_000)
    X.loc[69_990:, "hours"] = np.arange(10)
    X = X.assign(y=y, id=np.arange(len(X))).sort_values("sex", ignore_index=True)
    repair = TVRepair(
        "sex", rho=0.05, discretizer="exact", columns=["hours", "school"], random_state=0
    )
    expected = repair.fit_transform(X, "y", row_ids="id")
    plan = repair.plan_
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        parts = dd.from_pandas(X, npartitions=11)
        lazy = repair.fit_transform(parts, parts.y, row_ids="id")
        assert isinstance(lazy, dd.DataFrame) and lazy.compute().equals(expected)
    assert (repair.plan_.repaired == plan.repaired).all()


def test_a_lazy_result_is_the_same_each_time_it_is_computed():
    X, _ = wide(6000)
    parts = dd.from_pandas(X, npartitions=3)
    repair = TVRepair("sex", keep=["age"]).fit(
        parts.map_partitions(lambda part: part[part.index >= 2000])
    )  # the first part is empty
    lazy = repair.transform(parts)
    fair = lazy.compute()
    assert fair.equals(lazy.compute()) and fair.dtypes.equals(lazy.dtypes)
    assert written_tv(fair.drop(columns="age")[2000:], X.sex[2000:]) < 0.02
    assert repair.certify(parts.partitions[0]).bound == pytest.approx(
        repair.certify(X[:2000]).bound
    )


def test_the_sample_covers_a_small_group_at_the_end_of_a_stream():
    X, y = wide(120_000)
    X.loc[119_700:, "sex"] = "x"
    stream = Stream(X.assign(y=y, w=1.0 + X.age % 2), 25_000)
    repair = TVRepair("sex", random_state=0).fit(stream, "y", "w")
    assert repair.groups_.names == ["f", "m", "x"] and len(repair.cells_) < 16
    cells = np.concatenate(list(repair.draw_batches(stream, "y", "w", measure=True)))
    mass = np.array([np.bincount(cells, (X.sex == g) * (1 + X.age % 2)) for g in "fmx"])
    shares = mass / mass.sum(axis=1, keepdims=True)
    assert repair.written_.worst == pytest.approx(
        abs(shares[:, None] - shares).sum(axis=2).max() / 2
    )


def test_a_short_stream_gives_the_cells_and_the_audit_of_memory():
    X, y = wide()
    stream = Stream(X.assign(y=y), 700)
    streamed, whole = TVRepair("sex").fit(stream, "y"), TVRepair("sex").fit(X, y)
    assert streamed.representatives().equals(whole.representatives())
    assert audit(stream, "y", sensitive="sex").tv == audit(X, y, sensitive="sex").tv
    with pytest.raises(ValueError, match="must name one of its columns"):
        TVRepair("sex").fit(stream, y)


def test_a_column_of_the_input_can_be_assigned_to_the_lazy_output(tmp_path):
    grade = np.random.default_rng(0).integers(0, 4, 2400)
    days = [dt.date(2020, 1, 1 + number) for number in grade]
    table = pd.DataFrame({"sex": ["f", "m"] * 1200, "grade": grade, "day": days, "copy": grade})
    for part in range(8):
        table[part * 300 : (part + 1) * 300].to_parquet(tmp_path / f"{part}.parquet", index=False)
    X = dd.read_parquet(tmp_path)
    fair = TVRepair("sex", rho=1).fit_transform(X.drop(columns="copy"))
    joined = fair.assign(copy=X["copy"]).compute()
    assert joined["copy"].tolist() == joined.grade.tolist() == grade.tolist()
    assert joined.day.tolist() == X.day.compute().tolist()
