import gzip
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tvrepair import TVRepair
from tvrepair.errors import InputError
from tvrepair.io.read import open_table
from tvrepair.io.write import write_repaired

SOURCE = (
    "id;pay;day;town;y\n"
    '007;1,50;31.01.2024;"a ""b"", c";1.0\n'
    " x ;1,5;01.02.2024;NA;+1\n"
    '"two\nlines";2e1;;=1+1;\n'
)


@pytest.fixture
def copy(tmp_path):
    """Send the rows to one another's values in the order `drawn`, and give the file's path."""

    def copy(source_path, name, repaired, carry, drawn):
        with open_table(source_path) as source:
            tables = [next(source.batches(repaired)).take(drawn)]
            write_repaired(tmp_path / name, source, tables, carry)
        return tmp_path / name

    return copy


@pytest.fixture
def text(tmp_path):
    (tmp_path / "in.csv").write_text(SOURCE)
    return tmp_path / "in.csv"


def test_values_are_written_as_they_were_read(copy, text):
    written = copy(text, "out.csv", ["town", "pay", "day"], ["y", "id"], [2, 1, 0]).read_text()
    assert written == (
        "id,pay,day,town,y\n"
        "007,2e1,,=1+1,1.0\n"
        ' x ,"1,5",01.02.2024,NA,+1\n'
        '"two\nlines","1,50",31.01.2024,"a ""b"", c",\n'
    )


def test_gzipped_tabs(copy, text):
    written = gzip.decompress(copy(text, "OUT.TSV.GZ", ["pay"], ["y"], [0, 0, 2]).read_bytes())
    assert written == b"pay\ty\n1,50\t1.0\n1,50\t+1\n2e1\t\n"


def test_an_empty_value_alone_on_its_line_is_quoted(copy, text):
    assert copy(text, "out.csv", ["day"], [], [2, 2, 0]).read_text() == 'day\n""\n""\n31.01.2024\n'


def test_a_model_from_numbers_and_dates_writes_them_in_the_files_style(tmp_path):
    fitted = pd.DataFrame({"g": [0, 1], "pay": 1234.5, "day": date(2020, 3, 4), "ok": True})
    path = tmp_path / "in.csv"
    path.write_text("g;pay;day;ok\n0;2.000,00 €;31.01.2024;TRUE\n")
    with open_table(path) as source:
        tables = TVRepair("g").fit(fitted).transform_batches(source)
        write_repaired(tmp_path / "out.csv", source, tables, separator=";")
    assert (tmp_path / "out.csv").read_text() == "pay;day;ok\n1.234,50 €;04.03.2020;TRUE\n"


@pytest.mark.parametrize("carry", [[], ["y"]])
@pytest.mark.parametrize("rows", [[], [0, 1], [0, 1, 2, 2]])
def test_a_wrong_number_of_rows_is_an_error_and_the_old_file_stays(tmp_path, text, rows, carry):
    (out := tmp_path / "out.csv").write_text("old")
    with open_table(text) as source, pytest.raises(InputError, match=f"3 rows, but {len(rows)}"):
        write_repaired(
            out, source, [next(source.batches(["pay"])).take(np.array(rows, int))], carry
        )
    assert out.read_text() == "old"


def test_text_to_parquet_is_typed(copy, text):
    written = pq.read_table(copy(text, "out.parquet", ["pay", "day"], ["id", "y"], [0, 2, 2]))
    assert written.to_pydict() == {
        "id": ["007", " x ", "two\nlines"],
        "pay": [1.5, 20.0, 20.0],
        "day": [date(2024, 1, 31), None, None],
        "y": [1.0, 1.0, None],
    }


def test_parquet_keeps_its_types(tmp_path, copy):
    table = pa.table(
        {
            "pay": [Decimal("1.10"), Decimal("2.35")],
            "n": pa.array([1, None], pa.int16()),
            "size": pa.array(["S", "L"]).dictionary_encode(),
            "none": pa.nulls(2),
            "tags": [[1], [2, 3]],
        }
    )
    pq.write_table(table, path := tmp_path / "in.parquet")
    repaired = ["pay", "n", "size", "none"]
    assert pq.read_table(copy(path, "out.parquet", repaired, ["tags"], [0, 1])).equals(table)
    assert copy(path, "out.csv", repaired, [], [1, 0]).read_text() == (
        "pay,n,size,none\n2.35,,L,\n1.10,1,S,\n"
    )
    with pytest.raises(InputError, match="'tags'"):
        copy(path, "out.csv", repaired, ["tags"], [0, 1])
    with pytest.raises(InputError, match="cannot be repaired"):
        copy(path, "out.csv", ["tags"], [], [0, 1])


def test_a_stored_index_is_no_column_and_a_damaged_file_is_refused(tmp_path):
    pd.DataFrame({"a": [1, 2, 3]}, index=[5, 3, 9]).to_parquet(path := tmp_path / "in.parquet")
    with open_table(path) as source:
        assert source.columns == ["a"]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="as Parquet"):
        open_table(path)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_many_batches_stay_in_step(tmp_path, small_batches, suffix):
    frame = pd.DataFrame({"id": [f"r{n}" for n in range(2500)], "x": np.arange(2500) % 7})
    path = tmp_path / f"in.{suffix}"
    frame.to_csv(path, index=False) if suffix == "csv" else frame.to_parquet(
        path, row_group_size=50
    )
    with open_table(path) as source:
        write_repaired(tmp_path / "out.csv", source, source.batches(["x"]), ["id"])
    assert (tmp_path / "out.csv").read_text() == frame.to_csv(index=False)


def test_a_failure_half_way_leaves_the_old_file(tmp_path, text):
    def tables(source):
        yield from source.batches(["pay"])
        raise KeyboardInterrupt

    (out := tmp_path / "out.csv").write_text("old")
    with open_table(text) as source, pytest.raises(KeyboardInterrupt):
        write_repaired(out, source, tables(source))
    assert out.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [text, out]


def test_an_unknown_format_is_refused(copy, text):
    with pytest.raises(InputError, match=r"\.parquet"):
        copy(text, "out.ods", ["pay"], [], [0, 1, 2])
