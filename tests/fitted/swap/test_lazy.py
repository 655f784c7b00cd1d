"""A Dask table is matched on the workers, and comes out lined up and as it would in memory."""

import gc
import os
import signal
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from tests.tables import wide
from tvrepair import SwapRepair
from tvrepair.errors import InputError
from tvrepair.fitted.swap import trade


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(trade, "_BLOCK_ROWS", 400)
    with dask.config.set({"dataframe.convert-string": False}):
        yield


@pytest.fixture
def X():
    X, y = wide(3000)
    X = X.assign(y=y, w=X.age / 10).sort_values(["sex", "town"], ignore_index=True)
    return X.assign(part=X.index // 500).set_axis(X.index * 2)


def test_the_output_lines_up_however_dask_joins_the_files(X, tmp_path):
    X = X.assign(number=np.arange(3000)).reset_index(drop=True)
    for part, rows in X.groupby("part"):
        rows.to_parquet(tmp_path / f"{part}.parquet", index=False)
    lazy = dd.read_parquet(tmp_path / "*.parquet")
    swap = SwapRepair("sex", columns=["pay", "age"], random_state=0)
    fair = swap.fit_transform(lazy[["sex", "pay", "age"]], lazy.y)
    joined = fair.assign(number=lazy.number).compute().reset_index(drop=True)
    assert joined.equals(swap.transform(X[["sex", "pay", "age"]]).assign(number=X.number))


@pytest.mark.parametrize("options", [{"rho": 1}, {"rho": 0.2, "given": "union"}], ids=str)
@pytest.mark.parametrize("partitions", [1, 40])
def test_weights_strata_and_a_deal_in_which_nobody_moves(X, options, partitions):
    swap = SwapRepair("sex", random_state=0, **options)
    fair = swap.fit_transform(dd.from_pandas(X, npartitions=partitions), sample_weight="w")
    pd.testing.assert_frame_equal(fair.compute(), swap.transform(X))


TYPES = [
    *("int8", "uint64", "float32", "Int16", "Float64", "int32[pyarrow]", "timedelta64[ms]"),
    *("datetime64[s]", "datetime64[us, Europe/Paris]", "category", "object", "Sparse[float]"),
]


@pytest.mark.parametrize("kind", TYPES)
def test_records_arrive_with_their_types_and_as_they_would_in_memory(X, kind):
    numbers = pd.Series(np.arange(3000) * 7 % 50, X.index)
    gaps = numbers % 9 > 0 if kind not in ("int8", "uint64") else numbers >= 0
    X = X[["sex", "pay"]].assign(
        tried=numbers.astype(kind).where(gaps),
        text=X.town.astype("string[python]").where(gaps),
        arrow=X.town.astype(pd.ArrowDtype(pa.string())),
        ordered=pd.Categorical(np.where(numbers % 2, "low", "high"), ["low", "high"], ordered=True),
        flag=(numbers > 20).astype("boolean").where(gaps),
    )
    swap = SwapRepair("sex", random_state=0)
    fair = swap.fit_transform(dd.from_pandas(X, npartitions=4))
    pd.testing.assert_frame_equal(fair.compute(), swap.transform(X))


def test_a_partition_whose_types_are_not_the_declared_ones_loses_nothing(X):
    X = X[["sex", "pay"]].assign(count=np.arange(3000) % 50)
    parts = [X[:2000], X[2000:].assign(count=X["count"][2000:] + 0.5)]
    lazy = dd.from_map(lambda part: part, parts, meta=X[:0], enforce_metadata=False)
    swap = SwapRepair("sex", random_state=0)
    fair = swap.fit_transform(lazy).compute()
    pd.testing.assert_frame_equal(fair, swap.transform(pd.concat(parts)))


def test_new_rows_are_checked_for_unseen_values(X):
    swap, new = SwapRepair("sex").fit(X), X[::2].assign(town=X.town.str.upper())
    with pytest.raises(InputError, match="town"):
        swap.transform(dd.from_pandas(new, npartitions=3))


class Apart(WorkerPlugin):
    """Each worker gets a temporary folder of its own, and dies on a task if it finds a fuse."""

    def __init__(self, folder):
        self.folder = folder

    def setup(self, worker):
        import tempfile

        (private := self.folder / str(os.getpid())).mkdir()
        tempfile.tempdir = str(private)
        dask.config.set({"temporary-directory": str(private)})

    def transition(self, key, start, finish, **more):
        if finish == "memory":
            for fuse in self.folder.glob("*.fuse"):
                if fuse.stem in str(key):
                    try:
                        fuse.unlink()
                    except FileNotFoundError:
                        return
                    os.kill(os.getpid(), signal.SIGTERM)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    local = LocalCluster(
        n_workers=3, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with local, Client(local, set_as_default=False) as client:
        client.register_plugin(Apart(folder))
        yield client, folder


def lets_go(client):
    """Whether the cluster drops every result by itself."""
    gc.collect()
    for _ in range(300):
        if not any(client.has_what().values()):
            return True
        time.sleep(0.1)
    return False


@pytest.mark.parametrize("killed_at", ["post_for", "delivered"])
def test_on_a_cluster_even_if_a_worker_dies(X, cluster, killed_at, monkeypatch):
    client, folder = cluster
    lazy, X = dd.from_pandas(X, npartitions=6), X[X.part != 2]
    lazy, swap = lazy[lazy.part != 2], SwapRepair("sex", keep="age", random_state=0)
    with dask.config.set(scheduler=client), monkeypatch.context() as patch:
        patch.setattr(trade, "match", None)  # this process must not match
        (folder / f"{killed_at}.fuse").touch()
        fair = swap.fit_transform(lazy, "y").persist()
        gc.collect()
        assert fair.divisions == lazy.divisions
        fair = client.compute(fair).result(timeout=120)
    pd.testing.assert_frame_equal(fair, swap.transform(X))
    # The fuse has gone off, and no record was left in a folder.
    assert not [path for path in folder.rglob("*") if path.is_file()]
    assert lets_go(client)


def test_a_cluster_reads_the_input_once_and_lets_go_of_it_with_the_output(X, cluster, tmp_path):
    def read(number):
        (tmp_path / f"{number} {time.time_ns()}").touch()
        return X[X.part == number]

    client, swap = cluster[0], SwapRepair("sex", random_state=0)
    with dask.config.set(scheduler=client):
        fair = swap.fit_transform(dd.from_map(read, range(6), meta=X[:0]))
        pd.testing.assert_frame_equal(fair.compute(), swap.transform(X))
    assert len(list(tmp_path.iterdir())) == 6
    del fair
    assert lets_go(client)
