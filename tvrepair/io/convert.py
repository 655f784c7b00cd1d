"""Workbooks and the files of statistics packages, as CSV in memory.

None of them can be streamed. As CSV they meet the same rules for headers, totals and types as
any other table.
"""

import csv
import io
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tvrepair.errors import InputError, LimitError, listing, suggestion, warn
from tvrepair.io.header import HEAD_LINES, column_name
from tvrepair.io.source import ReadOptions

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

Rows = Iterable[Sequence[object]]

MAX_BYTES = 2 * 10**9  # once unpacked
MAX_VALUES = 100_000_000

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PYREADSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
SUFFIXES = (*WORKBOOKS, *_PYREADSTAT, ".arff")


def as_csv(path: Path, options: ReadOptions, wanted: Collection[str]) -> bytes:
    """The table in a file with one of `SUFFIXES`, in UTF-8 with commas between its fields."""
    suffix, converted = path.suffix.lower(), io.BytesIO()
    try:
        _check_size(path, _unpacked_bytes(path), MAX_BYTES, "bytes")
        if suffix in WORKBOOKS:
            rows = _workbook_rows(path, options.sheet, wanted)
        elif suffix == ".arff":
            rows = _arff_rows(path, options.encoding)
        else:
            rows = _labelled_rows(path, options.encoding)
        with io.TextIOWrapper(converted, "utf-8", newline="") as text:
            decimal = options.decimal or "."
            # With every field in quotes, no value can make the file look padded.
            writer = csv.writer(text, quoting=csv.QUOTE_ALL)
            writer.writerows([_spelled(value, decimal) for value in row] for row in rows)
            text.flush()
            return converted.getvalue()
    except ImportError as error:
        raise InputError(
            f"Reading {suffix} files needs more libraries: pip install 'tvrepair[formats]'."
        ) from error
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:  # each library has errors of its own, with no common base
        raise InputError(
            f"Cannot read {str(path)!r} as a {suffix} file: {str(error).rstrip('.')}. Check that "
            "it is whole, that it has no password, and that its name ends as its format asks."
        ) from error


def _unpacked_bytes(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise LimitError(
            f"{str(path)!r} holds {size:,} {unit}, past the limit of {limit:,} for a format that "
            "must be read whole. Save it as CSV or Parquet, which may have any length."
        )


def _spelled(value: object, decimal: str) -> object:
    """These formats store whole numbers, such as codes and years, as floats."""
    if not isinstance(value, float | np.floating):
        return value
    return None if value != value else str(value).removesuffix(".0").replace(".", decimal)


def _workbook_rows(path: Path, name: str | None, wanted: Collection[str]) -> Rows:
    from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

    merges = path.suffix.lower() not in (".ods", ".xlsb")  # the library cannot read theirs
    with CalamineWorkbook.from_path(path) as book:
        if name is not None and name not in book.sheet_names:
            hint = suggestion(name, book.sheet_names)
            raise InputError(f"{str(path)!r} has no sheet {name!r}. {hint}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = visible if name is None else [name]
        sheets = [book.get_sheet_by_name(each, load_merged_cells=merges) for each in names]
    for bottom, right in (sheet.end for sheet in sheets if sheet.end):
        _check_size(path, (bottom + 1) * (right + 1), MAX_VALUES, "cells in one sheet")
    sheet = _likeliest_sheet([sheet for sheet in sheets if sheet.height], repr(str(path)), wanted)
    rows: list[list] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # A cell that is merged downward shows its value beside every one of its rows.
    for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    # An error such as #N/A stays as the sheet shows it, as it would in a CSV file saved from there.
    return ([cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows)


def _likeliest_sheet(
    sheets: list["CalamineSheet"], shown: str, wanted: Collection[str]
) -> "CalamineSheet":
    """The first sheet among those that name the most of the wanted columns."""

    def named(sheet: "CalamineSheet") -> int:
        head = sheet.to_python(nrows=HEAD_LINES)
        return max(len({column_name(str(cell)) for cell in row} & {*wanted}) for row in head)

    if not sheets:
        raise InputError(f"{shown} is empty. Give a table with a header and at least one row.")
    chosen = max(sheets, key=named)
    if others := [sheet.name for sheet in sheets if sheet is not chosen]:
        warn(
            f"Read the sheet {chosen.name!r} of {shown}, and not {listing(others)}. Choose "
            "another with `sheet`."
        )
    return chosen


def _arff_rows(path: Path, encoding: str) -> Iterator[Sequence[object]]:
    import arff

    with open(path, encoding="utf-8-sig" if encoding == "utf-8" else encoding) as text:
        table = arff.load(text, return_type=arff.DENSE_GEN)
        names = [name for name, _ in table["attributes"]]
        yield names
        for count, row in enumerate(table["data"], 1):  # a sparse file is small for its values
            _check_size(path, count * len(names), MAX_VALUES, "values or more")
            yield row


def _labelled_rows(path: Path, encoding: str) -> Iterator[Sequence[object]]:
    """A file of Stata, SPSS or SAS, with value labels in the place of their codes."""
    import pyreadstat

    read = getattr(pyreadstat, _PYREADSTAT[path.suffix.lower()])
    named = None if encoding == "utf-8" else encoding  # these files state their own
    _, about = read(str(path), metadataonly=True, encoding=named)
    _check_size(path, (about.number_rows or 0) * about.number_columns, MAX_VALUES, "values")
    columns, about = read(str(path), output_format="dict", encoding=named)

    label_sets = about.value_labels
    if path.suffix.lower() == ".sas7bdat":  # SAS keeps its labels in a catalog beside the table
        for catalog in (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat")):
            if catalog.is_file():
                label_sets |= pyreadstat.read_sas7bcat(str(catalog))[1].value_labels
    for name, values in columns.items():
        if about.readstat_variable_types[name] == "float":  # or 0.1 would be 0.10000000149
            values = np.array(values, np.float32)
        labels = label_sets.get(about.variable_to_label.get(name))
        columns[name] = _with_labels(name, values, labels) if labels else values
    yield list(columns)
    yield from zip(*columns.values(), strict=True)


def _with_labels(
    name: str, values: Sequence[object], labels: Mapping[object, str]
) -> Sequence[object]:
    """Labels on a few values of a quantity, such as "89 or older", do not make it categories."""
    present = {value for value in values if value is not None and value == value}
    labelled = [code for code in labels if code in present]
    if 2 * len(labelled) >= len(present):
        return [labels.get(value, value) for value in values]
    if labelled:
        examples = listing((f"{_spelled(code, '.')} = {labels[code]}" for code in labelled), 4)
        warn(
            f"Column {name!r} is read as numbers, since few of its values have labels: {examples}. "
            "If one stands for a missing value, name its number with `missing`."
        )
    return values
