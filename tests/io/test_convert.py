import datetime as dt
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from tvrepair.errors import InputError, LimitError, RepairWarning
from tvrepair.io import convert
from tvrepair.io.read import open_table
from tvrepair.io.source import ReadOptions

pytestmark = pytest.mark.filterwarnings("error::tvrepair.errors.RepairWarning")

TABLE = {
    "sex": ["F", "M", "F"],
    "town": ['Köln, "DE"', "NA", None],
    "zip": ["01234", "99501", "00501"],
    "age": [30, None, 41],
    "pay": [1.234, 0.1, 1e-7],
    "hired": [dt.date(2020, 1, 2), dt.date(1999, 12, 31), dt.date(2024, 2, 29)],
}
ROWS = [list(TABLE), *map(list, zip(*TABLE.values(), strict=True))]


def values(path, wanted=(), **options):
    with open_table(path, ReadOptions(**options), wanted=wanted) as source:
        return source.head(source.columns).to_pydict()


def workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(path)
    return path


WRITERS = {
    ".xlsx": lambda table, path: table.to_excel(path, index=False),
    ".ods": lambda table, path: table.to_excel(path, index=False),
    ".dta": pyreadstat.write_dta,
    ".sav": pyreadstat.write_sav,
    ".xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_values(tmp_path, suffix, decimal):
    WRITERS[suffix](pd.DataFrame(TABLE), str(tmp_path / f"in{suffix}"))
    assert values(tmp_path / f"in{suffix}", decimal=decimal) == TABLE


def test_a_sheet_may_have_a_title_a_margin_empty_rows_and_totals(tmp_path):
    rows = [["Staff"], [], *ROWS[:2], [], *ROWS[2:], ["Total", None, None, 71]]
    path = workbook(tmp_path / "in.xlsx", staff=[[None, *row] for row in rows])
    with pytest.warns(RepairWarning, match="starts on line 3"):
        assert values(path, skip_last=1) == TABLE
    with pytest.raises(InputError, match="totals"):
        values(path, skip=2)


def test_the_sheet_with_the_wanted_columns_is_read_unless_one_is_named(tmp_path):
    path = workbook(tmp_path / "in.xlsx", notes=[["a", "b"], [1, 2]], staff=ROWS)
    with pytest.warns(RepairWarning, match="sheet 'staff' .* not 'notes'"):
        assert values(path, wanted=["sex"]) == TABLE
    assert values(path, sheet="notes") == {"a": [1], "b": [2]}
    with pytest.raises(InputError, match="Did you mean 'staff'"):
        values(path, sheet="Staf")


def test_an_error_in_a_cell_is_not_taken_for_a_blank(tmp_path):
    rows = [["sex", "x"], *(["F", n] for n in range(200)), ["M", "#DIV/0!"]]
    with pytest.raises(InputError, match="#DIV/0!"):
        values(workbook(tmp_path / "in.xlsx", s=rows))


def test_a_merged_cell_fills_its_rows(tmp_path):
    rows = [["sex", "x"], ["F", 1], [None, 2], ["M", 3]]
    assert values(workbook(tmp_path / "in.xlsx", "A2:A3", s=rows))["sex"] == ["F", "F", "M"]


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_value_labels_are_categories_unless_the_column_is_a_quantity(tmp_path, suffix):
    table = pd.DataFrame({"sex": [1, 2, 2, 1], "age": [20, 30, 40, 89]})
    labels = {"sex": {1: "Male", 2: "Female"}, "age": {89: "89 or older"}}
    WRITERS[suffix](table, str(path := tmp_path / f"in{suffix}"), variable_value_labels=labels)
    with pytest.warns(RepairWarning, match="'age' .* '89 = 89 or older'"):
        read = values(path)
    assert read == {"sex": ["Male", "Female", "Female", "Male"], "age": [20, 30, 40, 89]}


def test_sas_takes_its_labels_from_the_catalog_beside_it(tmp_path, monkeypatch):
    # No free library writes these two formats, so SPSS files stand in for them.
    table, labels = pd.DataFrame({"sex": [1, 2], "x": [3, 4]}), {"sex": {1: "Male", 2: "Female"}}
    for name in ("in.sas7bdat", "formats.sas7bcat"):
        pyreadstat.write_sav(table, str(tmp_path / name), variable_value_labels=labels)

    def without_labels(path, **options):
        columns, about = pyreadstat.read_sav(path, **options)
        about.value_labels = {}
        return columns, about

    monkeypatch.setattr(pyreadstat, "read_sas7bdat", without_labels)
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", pyreadstat.read_sav)
    assert values(tmp_path / "in.sas7bdat")["sex"] == ["Male", "Female"]


def test_statas_short_floats_gain_no_digits(tmp_path):
    table = pd.DataFrame({"a": np.float32([0.1, np.nan]), "b": ["x", "Total"]})
    table.to_stata(tmp_path / "in.dta", write_index=False)
    assert values(tmp_path / "in.dta") == {"a": [0.1, None], "b": ["x", "Total"]}


ARFF = """% A comment
@RELATION staff
@attribute 'the job' {'a, b', c}
@attribute pay numeric
@attribute note string
@data
'a, b', 1.5, 'it\\'s'
c,?,plain
"""


def test_arff(tmp_path):
    (tmp_path / "in.arff").write_text(ARFF)
    expected = {"the job": ["a, b", "c"], "pay": [1.5, None], "note": ["it's", "plain"]}
    assert values(tmp_path / "in.arff") == expected


@pytest.mark.parametrize("suffix", convert.SUFFIXES)
def test_a_damaged_file_is_refused(tmp_path, suffix):
    (path := tmp_path / f"in{suffix}").write_text("sex,pay\nF,1\n")
    with pytest.raises(InputError, match=f"Cannot read .* as a {suffix} file"):
        values(path)


@pytest.mark.parametrize("suffix", [".sav", ".xlsx"])
@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_VALUES"])
def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch, limit, suffix):
    monkeypatch.setattr(convert, limit, 10)
    WRITERS[suffix](pd.DataFrame(TABLE), str(tmp_path / f"in{suffix}"))
    with pytest.raises(LimitError, match="limit of 10 "):
        values(tmp_path / f"in{suffix}")


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"tvrepair\[formats\]"):
        values(workbook(tmp_path / "in.xlsx", staff=ROWS))
