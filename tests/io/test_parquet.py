import datetime as dt
import os
import uuid
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tvrepair import GridDiscretizer, SwapRepair, TVRepair
from tvrepair.errors import InputError
from tvrepair.io.read import open_table
from tvrepair.io.write import write_repaired
from tvrepair.table.batches import Source
from tvrepair.table.sample import draw_sample

pytestmark = pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
ROWS = 300
GROUP = np.arange(ROWS) % 7 < 3
COLUMNS = {
    "decimal": ([Decimal("0.1"), Decimal("19.99"), None], pa.decimal128(38, 18)),
    "close decimals": ([1 + Decimal(n).scaleb(-18) for n in range(3)], pa.decimal128(38, 18)),
    "long decimals": ([Decimal(10**18 + n) for n in range(3)], pa.decimal128(20, 0)),
    "uint64": ([2**64 - 1, 2**64 - 2, None], pa.uint64()),
    "string view": (["a", " b", None], pa.string_view()),
    "numbers as text": (["1.50", "2", "?"], pa.large_string()),
    "uuid": ([uuid.UUID(int=n).bytes for n in range(3)], pa.uuid()),
    "binary": ([b"\xff", b"a", None], pa.binary()),
    "time": ([dt.time(8, 30), dt.time(17, 0, 5), None], pa.time64("us")),
    "short time": ([dt.time(8, 30), dt.time(17, 0, 5)], pa.time32("ms")),
    "duration": ([dt.timedelta(1), dt.timedelta(seconds=5)], pa.duration("ms")),
    "zoned": ([0, 10**18 + 1000, None], pa.timestamp("ns", "Asia/Tokyo")),
    "dictionary": (["a", "b", None], pa.dictionary(pa.int8(), pa.string())),
    "float16": (np.array([0.5, 2], np.float16), pa.float16()),
}


def repaired(path, output, repair=None, carry=(), wanted=()):
    with open_table(path, wanted=wanted) as source:
        repair = (repair or TVRepair("g", rho=1)).fit(source)
        write_repaired(output, source, repair.transform_batches(source), carry)
    return output


@pytest.mark.parametrize("kind", COLUMNS)
def test_values_and_types_come_back_exactly(kind, tmp_path):
    if kind in ("string view", "dictionary") and int(pa.__version__.split(".")[0]) < 27:
        pytest.skip("older versions of Arrow do not keep this type in Parquet")
    values, dtype = COLUMNS[kind]
    column = pa.array([values[row % len(values)] for row in range(ROWS)], dtype)
    table = pa.table({"g": GROUP, "x": column, "kept": column})
    pq.write_table(table, path := tmp_path / "in.parquet", row_group_size=100)
    expected = pq.read_table(path).drop_columns("g")
    repair = TVRepair("g", rho=1, keep=["kept"])
    written = pq.read_table(repaired(path, tmp_path / "out.parquet", repair, ["kept"]))
    for fair in (written, repair.fit_transform(table)):
        assert fair.schema.types == expected.schema.types
        assert fair.to_pydict() == expected.to_pydict()
    swap = SwapRepair("g", keep=["kept"])
    written = pq.read_table(repaired(path, tmp_path / "out.parquet", swap, ["kept"]))
    for fair in (written, swap.fit_transform(table)):
        assert fair.schema.types == expected.schema.types
        assert Counter(fair["x"].to_pylist()) == Counter(column.to_pylist())


def test_polars_keeps_its_widest_integers():
    wide = pl.Series([2**100 + row % 3 for row in range(ROWS)], dtype=pl.Int128)
    X = pl.DataFrame(
        {"g": GROUP, "x": wide, "small": pl.Series(np.arange(ROWS) % 3, dtype=pl.Int128)}
    )
    fair = TVRepair("g", rho=1).fit(X).transform(X, row_ids=wide)
    assert fair.equals(X.drop("g")) and fair.schema == X.drop("g").schema


def test_times_of_day_are_measured_and_hidden_ids_keep_their_type(tmp_path):
    times = [dt.time(row // 20, row % 20) for row in range(ROWS)]
    ids = pa.array([uuid.UUID(int=row).bytes for row in range(ROWS)], pa.uuid())
    pq.write_table(pa.table({"g": GROUP, "at": times, "who": ids}), tmp_path / "in.parquet")
    fair = pq.read_table(repaired(tmp_path / "in.parquet", tmp_path / "out.parquet"))
    assert len(fair["at"].unique()) > 3 and set(fair["at"].to_pylist()) <= set(times)
    assert (fair["who"].type, fair["who"].null_count) == (pa.uuid(), ROWS)


def test_dictionaries_may_differ_between_row_groups(tmp_path):
    kind, path = pa.dictionary(pa.int8(), pa.string()), tmp_path / "in.parquet"
    with pq.ParquetWriter(path, pa.schema({"g": pa.bool_(), "x": kind})) as writer:
        for part in "abc":
            words = pa.array([f"{part}{row % 50}" for row in range(500)], kind)
            writer.write_table(pa.table({"g": np.arange(500) % 3 == 0, "x": words}))
    repair, table = TVRepair("g", rho=1, discretizer="exact"), pq.read_table(path)
    for fair in (pq.read_table(repaired(path, tmp_path / "o.pq", repair)), repair.transform(table)):
        assert pa.types.is_dictionary(fair["x"].type)
        assert fair["x"].to_pylist() == table["x"].to_pylist()


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(ROWS) ** 2, name="person"),
        pd.Index(np.arange(ROWS) ** 2),
        pd.RangeIndex(5, ROWS + 5, name="row"),
        pd.MultiIndex.from_product([["a", "b"], range(ROWS // 2)], names=["site", None]),
    ],
)
def test_a_saved_index_is_carried_as_one(index, tmp_path):
    X = pd.DataFrame({"g": GROUP, "x": pd.array(np.arange(ROWS) % 3, "Int8")}, index)
    X.to_parquet(path := tmp_path / "in.parquet")
    fair = pd.read_parquet(repaired(path, tmp_path / "out.parquet"))
    pd.testing.assert_frame_equal(fair, X[["x"]])


def test_an_index_that_is_named_for_a_role_is_a_column(tmp_path):
    X = pd.DataFrame({"g": GROUP, "who": np.arange(ROWS) ** 2, "x": 1}).set_index(["g", "who"])
    X.to_parquet(path := tmp_path / "in.parquet")
    assert list(pd.read_csv(repaired(path, tmp_path / "out.csv", wanted=["g"]))) == ["who", "x"]


def test_a_folder_is_read_in_the_order_of_its_parts_with_its_partitions(tmp_path):
    for number in range(12):
        (folder := tmp_path / "parts" / f"g={number // 6}").mkdir(parents=True, exist_ok=True)
        x = pa.array([number], pa.int8() if number % 2 else pa.int64())
        pq.write_table(pa.table({"x": x}), folder / f"part.{number}.parquet")
    (tmp_path / "parts" / "_SUCCESS").touch()
    with open_table(tmp_path / "parts") as source:
        assert source.head(["x", "g"]).to_pydict() == {"x": [*range(12)], "g": [0] * 6 + [1] * 6}
        assert source.head(["g"]).num_rows == 12
    pq.write_table(pa.table({"other": [1]}), folder / "stray.parquet")
    with pytest.raises(InputError, match=r"Only some parts .* 'other', 'x'"):
        open_table(tmp_path / "parts")


@pytest.mark.parametrize("change", ["cut", "replaced"])
def test_a_file_that_changes_during_the_run_leaves_the_old_output(tmp_path, change):
    table = pa.table({"g": GROUP, "x": np.arange(ROWS) % 3})
    pq.write_table(table, path := tmp_path / "in.parquet")
    (output := tmp_path / "out.csv").write_text("old")
    with open_table(path) as source:
        repair = TVRepair("g").fit(source)
        if change == "cut":
            os.truncate(path, 100)
        else:
            pq.write_table(table.take(np.arange(ROWS)[::-1]), path, compression="none")
        with pytest.raises(InputError, match=r"in\.parquet"):
            write_repaired(output, source, repair.transform_batches(source))
    assert output.read_text() == "old"


@pytest.mark.parametrize(
    "moments",
    [
        pa.array([dt.datetime(9999, 12, 31, 0, 0, 0, 1), dt.datetime(1, 1, 1), None]),
        pa.array([10**18 + 1, 0, None], pa.timestamp("ns")),
    ],
)
def test_sparks_old_timestamps_are_exact(tmp_path, moments):
    path = tmp_path / "in.parquet"
    table = pa.table({"end": moments})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    with open_table(path) as source:
        assert source.head(["end"]).equals(table)


def test_a_partition_keeps_its_leading_zeros(tmp_path):
    table = pd.DataFrame({"x": [1, 2], "zip": ["01234", "10001"], "year": [0, 2024]})
    table.to_parquet(tmp_path / "parts", partition_cols=["zip", "year"])
    with open_table(tmp_path / "parts") as source:
        assert source.head(list(table)).to_pydict() == table.to_dict("list")


def test_the_sample_of_many_batches_is_even_and_keeps_its_rows_whole(tmp_path, small_batches):
    rows = np.arange(6000)
    table = pa.table({"g": rows % 10 == 0, "x": rows + 0.5, "y": rows % 3, "w": rows + 1.0})
    pq.write_table(table, tmp_path / "in.parquet")
    with open_table(tmp_path / "in.parquet") as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr("tvrepair.table.sample.SAMPLE_ROWS", (1000, 1000))
        source = Source(file, "y", "w")
        groups = source.groups(roles := source.roles(sensitive="g"), None)
        sample = draw_sample(source.matched(roles, groups), roles, groups)
    picked = sample.data["x"].astype(int)
    assert (np.diff(picked) > 0).all() and (sample.target == picked % 3).all()
    assert sample.weights == pytest.approx((picked + 1) * sample.stands_for[sample.group_codes])
    # The small group gets 250 of its 600 rows, and the other a sixth of its 5,400.
    assert np.bincount(picked // 2000) == pytest.approx([1150 / 3] * 3, abs=60)


def test_rows_placed_by_an_earlier_pass_are_repaired_as_from_a_fresh_file(tmp_path, small_batches):
    random = np.random.default_rng(0)
    table = pa.table({"g": random.random(5000) < 0.4, "x": random.normal(size=5000).round(2)})
    pq.write_table(table, path := tmp_path / "in.parquet")
    with open_table(path) as source:
        repairs = [TVRepair("g", discretizer=GridDiscretizer(n), random_state=0) for n in (3, 9)]
        for repair in repairs:
            repair.fit(source)
        for repair in repairs[::-1]:
            with open_table(path) as fresh:
                assert repair.transform(source).equals(repair.transform(fresh))
        assert 0 < sum(map(len, source.results.values())) <= 2 * 64 < 2 * 5000 / 64
