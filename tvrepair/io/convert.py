"""Workbooks and the files of statistics packages, as CSV in memory.

None of them can be streamed. As CSV they meet the same rules for headers, totals and types as
any other table.
"""

import csv
import io
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

from tvrepair.errors import InputError
from tvrepair.io import packages, workbook
from tvrepair.io.source import ReadOptions, check_size
from tvrepair.table.forms import Form
from tvrepair.table.spelling import Kind

MAX_BYTES = 2 * 10**9  # once unpacked
SUFFIXES = (*workbook.SUFFIXES, *packages.READERS, ".arff")


def as_csv(
    path: Path, options: ReadOptions, wanted: Collection[str], kinds: Mapping[str, Kind | Form]
) -> bytes:
    """The table in a file with one of `SUFFIXES`, in UTF-8 with commas between its fields."""
    suffix, converted = path.suffix.lower(), io.BytesIO()
    try:
        check_size(path, _unpacked_bytes(path), "bytes", MAX_BYTES)
        if suffix in workbook.SUFFIXES:
            rows = workbook.read_rows(path, options.sheet, wanted)
        elif suffix == ".arff":
            rows = packages.arff_rows(path, options.encoding)
        else:
            rows = packages.labelled_rows(path, options.encoding, kinds)
        with io.TextIOWrapper(converted, "utf-8", newline="") as text:
            decimal = options.decimal or "."
            # With every field in quotes, no value can make the file look padded.
            writer = csv.writer(text, quoting=csv.QUOTE_ALL)
            writer.writerows([packages.spelled(value, decimal) for value in row] for row in rows)
            text.flush()
            return converted.getvalue()
    except ImportError as error:
        raise InputError(
            f"Reading {suffix} files needs more libraries: pip install 'tvrepair[formats]'."
        ) from error
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:  # each library has errors of its own, with no common base
        remedy = "Check that it is whole, has no password, and is named as its format asks."
        if isinstance(error, UnicodeError) or "encoding" in str(error) or "character" in str(error):
            remedy = "Name the encoding of its text with `encoding`, such as cp1252 or latin-1."
        elif suffix == ".arff":
            remedy = "Correct that line."
        cause = str(error).rstrip(".")
        raise InputError(
            f"Cannot read {str(path)!r} as a {suffix} file: {cause}. {remedy}"
        ) from error


def _unpacked_bytes(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
