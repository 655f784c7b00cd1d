"""Read a sheet of a workbook, and write one."""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from xml.etree.ElementTree import iterparse

import pyarrow as pa

from tvrepair.errors import InputError, LimitError, listing, suggestion, warn
from tvrepair.io.header import HEAD_LINES, count_named
from tvrepair.io.source import check_size
from tvrepair.table.forms import clock_text

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_ROWS, MAX_COLUMNS, MAX_LETTERS = 2**20 - 1, 2**14, 2**15 - 1  # Excel's own, less the header

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_DURATION = re.compile(r"(-?)PT(\d+)H(\d\d)M([\d.]+)S")
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def read_rows(path: Path, name: str | None, wanted: Collection[str]) -> Iterable[Sequence[object]]:
    from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

    is_ods = path.suffix.lower() == ".ods"
    with CalamineWorkbook.from_path(path) as book:
        tables = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]  # no charts
        if name is not None and name not in (known := [s.name for s in tables]):
            raise InputError(f"{str(path)!r} has no sheet {name!r}. {suggestion(name, known)}")
        visible = [s.name for s in tables if s.visible == SheetVisibleEnum.Visible]
        names = visible if name is None else [name]
        sheets = [book.get_sheet_by_name(each, load_merged_cells=not is_ods) for each in names]
    for bottom, right in (sheet.end for sheet in sheets if sheet.end):
        check_size(path, (bottom + 1) * (right + 1), "cells in one sheet")
    sheet = _likeliest_sheet([sheet for sheet in sheets if sheet.height], repr(str(path)), wanted)
    rows: list[list] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # A cell that is merged downward shows its value beside every one of its rows.
    merged = _merged_in_ods(path, sheet.name) if is_ods else sheet.merged_cell_ranges
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]

    def shown(cell: object) -> object:
        if isinstance(cell, CellError):  # such as #N/A, which a CSV file saved from there has too
            return cell.value
        if is_ods and isinstance(cell, str) and (long := _ODS_DURATION.fullmatch(cell)):
            return "{}{}:{}:{}".format(*long.groups())  # the library reads none past a day
        return clock_text(cell) if isinstance(cell, timedelta) else cell

    return (list(map(shown, row)) for row in rows)


def _merged_in_ods(path: Path, name: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and last place of each cell that is merged downward, which the library lacks."""
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        sheet, row = None, 0
        for event, element in iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{_ODS}table"):
                sheet, row = element.get(f"{_ODS}name"), 0
            elif (event, element.tag) == ("end", f"{_ODS}table-row"):
                column = 0
                for cell in element if sheet == name else ():
                    if (span := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                        yield (row, column), (row + span - 1, column)
                    column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
                row += int(element.get(f"{_ODS}number-rows-repeated", 1))
                element.clear()


def _likeliest_sheet(
    sheets: list["CalamineSheet"], shown: str, wanted: Collection[str]
) -> "CalamineSheet":
    """The first sheet among those that name the most of the wanted columns."""

    def named(sheet: "CalamineSheet") -> int:
        return max(count_named(wanted, row) for row in sheet.to_python(nrows=HEAD_LINES))

    if not sheets:
        raise InputError(f"{shown} is empty. Give a table with a header and at least one row.")
    chosen = max(sheets, key=named)
    if others := [sheet.name for sheet in sheets if sheet is not chosen]:
        warn(
            f"Read the sheet {chosen.name!r} of {shown}, and not {listing(others)}. Choose "
            "another with `sheet`."
        )
    return chosen


def check_fits(rows: int = 0, columns: int = 0, letters: int = 0) -> None:
    for size, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (letters, MAX_LETTERS, "letters in a cell"),
    ):
        if size > limit:
            raise LimitError(
                f"A sheet holds at most {limit:,} {unit}, and this table has {size:,}. Write CSV "
                "or Parquet."
            )


def write_tables(file: IO[bytes], names: list[str], tables: Iterable[pa.Table]) -> None:
    """Write one sheet. What a spreadsheet would round or misread, such as a long id, is text."""
    try:
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell
    except ImportError as error:
        raise InputError(
            "Writing .xlsx files needs more libraries: pip install 'tvrepair[formats]'."
        ) from error
    book = Workbook(write_only=True)
    sheet = book.create_sheet("table")

    def cell(value: Any) -> object:
        is_day = isinstance(value, date) and value.year > 1900 and not getattr(value, "tzinfo", 0)
        if is_day or value is None or value != value or isinstance(value, bool | time | timedelta):
            return value if value == value else None
        is_number = isinstance(value, int | float | Decimal) and abs(float(value)) < 1e15
        text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        check_fits(letters=len(text))
        # Left to itself, the library makes a formula of "=1+1", and drops a float's last digit.
        written = WriteOnlyCell(sheet, text)
        written.data_type = "n" if is_number else "s"
        return written

    try:
        sheet.append([cell(name) for name in names])
        for table in tables:
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                sheet.append([cell(value) for value in row])
    finally:
        book.save(file)  # which also removes the library's temporary copy of the rows
