import datetime as dt
import struct
import sys
import warnings
import zipfile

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


def values(path, wanted=(), kinds=None, **options):
    with open_table(path, ReadOptions(**options), wanted=wanted, kinds=kinds) as source:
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
@pytest.mark.parametrize("limit", ["convert.MAX_BYTES", "source.MAX_VALUES"])
def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch, limit, suffix):
    monkeypatch.setattr(f"tvrepair.io.{limit}", 10)
    WRITERS[suffix](pd.DataFrame(TABLE), str(tmp_path / f"in{suffix}"))
    with pytest.raises(LimitError, match="limit of 10 "):
        values(tmp_path / f"in{suffix}")


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"tvrepair\[formats\]"):
        values(workbook(tmp_path / "in.xlsx", staff=ROWS))


def test_merged_cells_of_an_open_document_fill_their_rows(tmp_path):
    table = pd.DataFrame({"unit": list("aabbb"), "sex": list("FFFMM"), "x": range(5)})
    with pd.ExcelWriter(path := tmp_path / "in.ods", engine="odf") as book:
        table[::-1].set_index(["sex", "unit"]).to_excel(book, sheet_name="other")
        table.set_index(["unit", "sex"]).to_excel(book, sheet_name="staff", startrow=2, startcol=3)
    assert values(path, sheet="staff") == table.to_dict("list")


def binary_workbook(path):
    """A chart sheet, and a sheet whose A2:A3 is merged. No free library writes this format."""

    def record(kind, form="", *fields, text=()):
        body = struct.pack(f"<{form}", *fields)
        body += b"".join(struct.pack("<I", len(each)) + each.encode("utf-16-le") for each in text)
        head = [kind] if kind < 128 else [kind % 128 + 128, kind // 128]
        return bytes([*head, len(body)]) + body

    sheet = record(129) + record(148, "4I", 0, 3, 0, 1) + record(145)
    for at, row in enumerate([["sex", "x"], ["F", "a"], ["", "b"], ["M", "c"]]):
        sheet += record(0, "IIH3BI", at, 0, 300, 0, 0, 0, 0)
        sheet += b"".join(record(6, "II", n, 0, text=[v]) for n, v in enumerate(row) if v)
    sheet += record(146) + record(177, "I", 1) + record(176, "4I", 1, 2, 0, 0) + record(178)
    kinds = ["chartsheet", "worksheet"]
    listed = b"".join(record(156, "II", 0, n, text=[k, k]) for n, k in enumerate(kinds, 1))
    schemas = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationship Id="{0}" Type="' + schemas + '/{0}" Target="{1}"/>'
    links = "".join(link.format(kind, f"{kind}s/sheet1.bin") for kind in kinds)
    with zipfile.ZipFile(path, "w") as archive:
        root = link.format("officeDocument", "xl/workbook.bin")
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr("xl/workbook.bin", record(143) + listed + record(144) + record(132))
        archive.writestr("xl/chartsheets/sheet1.bin", record(129) + record(130))
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(130))
    return path


def test_a_binary_workbook_has_its_merged_cells_filled_and_its_chart_skipped(tmp_path):
    assert values(binary_workbook(tmp_path / "in.xlsb")) == {"sex": list("FFM"), "x": list("abc")}


DURATIONS = [dt.timedelta(hours=hours) for hours in (8.5, 24, 40, 1200.25)]


@pytest.mark.parametrize(
    ("suffix", "display", "second"),
    [
        (".sav", "TIME10", 1),
        (".sav", "DTIME14.2", 1),
        (".xpt", "TIME10.", 1),
        (".xpt", "HHMM8.", 1),
        (".dta", "%tcHH:MM:SS", 1000),
    ],
)
def test_durations_may_be_negative_or_pass_a_day(tmp_path, suffix, display, second):
    durations = [*DURATIONS, dt.timedelta(seconds=-90.5)]
    table = pd.DataFrame({"g": "a", "t": [each.total_seconds() * second for each in durations]})
    WRITERS[suffix](table, str(path := tmp_path / f"in{suffix}"), variable_format={"t": display})
    assert values(path, kinds={"t": "clock"})["t"] == durations


def test_a_workbooks_durations_may_pass_a_day(tmp_path):
    from odf.opendocument import OpenDocumentSpreadsheet
    from odf.table import Table, TableCell, TableRow

    rows = [["g", "t"], *(["a", each] for each in DURATIONS)]
    assert values(workbook(tmp_path / "in.xlsx", s=rows), kinds={"t": "clock"})["t"] == DURATIONS
    book, sheet = OpenDocumentSpreadsheet(), Table(name="s")
    for time in ("PT08H30M00S", "PT24H00M00S", "PT40H00M00S", "PT1200H15M00S"):
        sheet.addElement(row := TableRow())
        for _ in range(2):
            row.addElement(TableCell(valuetype="time", timevalue=time))
    book.spreadsheet.addElement(sheet)
    book.save(path := tmp_path / "in.ods")
    assert values(path, kinds={"t": "clock"}, names=("s", "t"))["t"] == DURATIONS


def labelled(path, codes, labels, **options):
    table = pd.DataFrame({"g": "a", "q": codes})
    pyreadstat.write_sav(table, str(path), variable_value_labels={"q": labels})
    return values(path, **options)["q"]


def test_codes_stay_apart_whatever_their_labels(tmp_path):
    labels = {1: "Never", 2: "..", 3: ".. ", 4: "", 5: " ", 6: "4"}
    read = labelled(tmp_path / "in.sav", [1, 2, 3, 4, 5, 6, None], labels)
    assert read == ["Never", ".. (2)", ".. (3)", "4 (no label)", "5", "4", None]


@pytest.mark.parametrize(
    ("labels", "one"),
    [
        ({1: "Never", 5: "Always", 9: "No answer"}, 1),
        ({1: "Own", 2: "Rent"}, "Own"),
        ({1: "Yes", 5: "No"}, "Yes"),
        ({1: "Low", 10: "Middle", 20: "High"}, "Low"),
    ],
)
def test_a_code_is_read_alike_whatever_else_the_file_holds(tmp_path, labels, one):
    for codes in ([1], [1, 5], range(1, 21)):
        with warnings.catch_warnings(action="ignore"):
            assert labelled(tmp_path / "in.sav", codes, labels)[0] == one


def test_a_model_gets_labels_or_codes_as_it_did_at_fit(tmp_path):
    path = tmp_path / "in.sav"
    assert labelled(path, [1, 5], {1: "Own", 5: "Rent"}, kinds={"q": "text"}) == ["Own", "Rent"]
    assert labelled(path, [1, 2], {1: "Yes", 2: "No"}, kinds={"q": "number"}) == [1, 2]


def test_statas_default_type_holds_ids_and_dates(tmp_path):
    table = pd.DataFrame({"id": np.float32([1234567, 123456792]), "day": np.float32([22036, -1])})
    table.to_stata(path := tmp_path / "in.dta", write_index=False)
    # pandas writes no date as a float, so the last display format is changed by hand.
    head, _, tail = path.read_bytes().rpartition(b"%9.0g\0\0\0\0\0\0")
    path.write_bytes(head + b"%tdDD/NN/YY" + tail)
    days = [dt.date(2020, 5, 1), dt.date(1959, 12, 31)]
    assert values(path) == {"id": [1234567, 123456792], "day": days}


@pytest.mark.parametrize("unit", ["tw", "tm", "tq", "th"])
def test_statas_periods_are_their_first_days(tmp_path, unit):
    table = pd.DataFrame({"g": "a", "at": pd.to_datetime(["2020-08-20", "1950-02-03"])})
    table.to_stata(path := tmp_path / "in.dta", convert_dates={"at": unit}, write_index=False)
    assert values(path)["at"] == pd.read_stata(path)["at"].dt.date.tolist()


def test_a_date_out_of_range_is_refused_by_its_row(tmp_path):
    table = pd.DataFrame({"g": "a", "day": [86_400.0, 172_800.0, 9e13]})
    pyreadstat.write_sav(table, str(path := tmp_path / "in.sav"), variable_format={"day": "DATE11"})
    with pytest.raises(InputError, match=r"'day' .* row 3 has '90000000000000 \(out of range\)'"):
        values(path)
    days = values(path, missing=("90000000000000 (out of range)",))["day"]
    assert days == [dt.date(1582, 10, 15), dt.date(1582, 10, 16), None]


def test_a_damaged_catalog_is_named(tmp_path, monkeypatch):
    pyreadstat.write_sav(pd.DataFrame({"g": [1], "x": [3]}), str(tmp_path / "in.sas7bdat"))
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", pyreadstat.read_sav)
    (tmp_path / "formats.sas7bcat").write_text("nothing")
    with pytest.raises(InputError, match=r"labels in .*formats\.sas7bcat"):
        values(tmp_path / "in.sas7bdat")


@pytest.mark.parametrize("encoding", ["latin-1", "latin_1", "cp1252"])
def test_an_encoding_has_its_python_name_in_every_format(tmp_path, encoding):
    pyreadstat.write_xport(
        pd.DataFrame({"town": ["K_ln"], "x": 1}), str(path := tmp_path / "a.xpt")
    )
    path.write_bytes(path.read_bytes().replace(b"K_ln", b"K\xf6ln"))
    assert values(path, encoding=encoding)["town"] == ["Köln"]
    with pytest.raises(InputError, match="`encoding`"):
        values(path)


def test_arff_integers_and_dates_are_read_as_weka_reads_them(tmp_path):
    head = "@relation r\n@attribute\t'a b'\tINTEGER\n@attribute d date 'dd/MM/yyyy'\n"
    head += "@attribute t date\n@data\n-0.7,01/02/2020,2020-01-01T10:00:00\n"
    (path := tmp_path / "in.arff").write_text(head)
    moment = dt.datetime(2020, 1, 1, 10)
    assert values(path) == {"a b": [-0.7], "d": [dt.date(2020, 2, 1)], "t": [moment]}
    path.write_text(head + "many,?,?\n")
    with pytest.raises(InputError, match="numerical value, at line 7"):
        values(path)
