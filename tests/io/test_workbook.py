"""Workbooks that are written."""

import datetime as dt

import openpyxl
import pyarrow as pa
import pytest

from tvrepair.errors import LimitError
from tvrepair.io import workbook
from tvrepair.io.read import open_table
from tvrepair.io.write import write_repaired, write_table


def cells(path):
    return [[(c.value, c.data_type) for c in row] for row in openpyxl.load_workbook(path).active]


def test_text_stays_text_and_values_keep_their_types(tmp_path):
    (path := tmp_path / "in.csv").write_text(
        "=A1,zip,pay,day,card\n"
        "=1+1,01234,0.30000000000000004,2020-01-31,1234567890123456789\n"
        "#N/A,99501,2,1850-01-01,5\n"
    )
    with open_table(path) as source:
        write_repaired(tmp_path / "out.xlsx", source, source.batches(source.columns), ["=A1"])
    header, first, second = cells(tmp_path / "out.xlsx")
    assert header[0] == ("=A1", "s")
    assert first == [
        ("=1+1", "s"),
        ("01234", "s"),
        (0.1 + 0.2, "n"),
        (dt.datetime(2020, 1, 31), "d"),
        ("1234567890123456789", "s"),
    ]
    assert second == [("#N/A", "s"), ("99501", "s"), (2, "n"), ("1850-01-01", "s"), (5, "n")]


def test_awkward_values_are_read_back(tmp_path):
    table = pa.table(
        {
            "text": ["a\x01b", "_x0041_", "a\r\nb"],
            "number": [float("inf"), None, -1e-300],
            "flag": [True, False, None],
            "moment": [dt.datetime(2020, 1, 1, hour, tzinfo=dt.UTC) for hour in range(3)],
        }
    )
    write_table(tmp_path / "out.xlsx", table)
    with open_table(tmp_path / "out.xlsx") as source:
        assert source.head(source.columns).to_pydict() == table.to_pydict()


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_LETTERS"])
def test_a_table_that_no_sheet_holds_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(workbook, limit, 2)
    (path := tmp_path / "in.csv").write_text("a,b,c\n" + "word,1,2\n" * 3)
    with open_table(path) as source, pytest.raises(LimitError, match="at most 2 "):
        write_repaired(tmp_path / "out.xlsx", source, source.batches(source.columns))
    assert list(tmp_path.iterdir()) == [path]
