"""Open a table file of any supported kind."""

import bz2
import gzip
import io
import lzma
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from tvrepair.errors import InputError
from tvrepair.io import convert, workbook
from tvrepair.io.delimited import DelimitedFile
from tvrepair.io.parquet import ParquetSource
from tvrepair.io.source import FileSource, Progress, ReadOptions
from tvrepair.io.text import TextSource
from tvrepair.table.forms import Form
from tvrepair.table.spelling import Kind

# By the bytes that a file starts with.
_DECOMPRESSORS: dict[bytes, Callable] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or end its name with .xlsx or .ods",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. End its name with .xls",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it",
    b"ARROW1": "an Arrow file. Save it as Parquet",
}


def open_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    wanted: Collection[str] = (),
    kinds: Mapping[str, Kind | Form] | None = None,
    progress: Progress | None = None,
) -> FileSource:
    """A batch source over a table file. Close it, or use it in a `with` block.

    It reads CSV and its relatives, Parquet and folders of Parquet parts. With the extra
    `tvrepair[formats]` it reads workbooks and the files of Stata, SPSS, SAS and Weka. `wanted` are
    columns that the table must have. They also help to find its sheet and its header. `kinds`
    says what columns are known to hold, as from a fit.

    Examples
    --------
    >>> import pandas as pd
    >>> pd.DataFrame({"sex": ["f", "m"], "pay": [1.5, 2.5]}).to_csv("pay.csv", sep=";", index=False)
    >>> with open_table("pay.csv") as source:
    ...     list(source.columns)
    ['sex', 'pay']
    """
    path, options, kinds = Path(path), options or ReadOptions(), kinds or {}
    source: FileSource
    if os.path.isdir(path) or _is_parquet(path):
        source = ParquetSource(path, options, progress)
    else:
        source = TextSource(_delimited(path, options, wanted, kinds), options, progress)
    source.kinds.update(kinds)
    try:
        source.require(wanted)
    except InputError:
        source.close()
        raise
    return source


def _first_bytes(path: Path) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{str(path)!r} is a pipe or a device. Save the table to a file.")
    try:
        with open(path, "rb") as file:
            return file.read(8)
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {(error.strerror or '').lower()}.") from error


def _is_parquet(path: Path) -> bool:
    return _first_bytes(path).startswith(b"PAR1\x15") or path.suffix.lower() in (".parquet", ".pq")


def _delimited(
    path: Path, options: ReadOptions, wanted: Collection[str], kinds: Mapping[str, Kind | Form]
) -> DelimitedFile:
    shown, suffix = repr(str(path)), path.suffix.lower()
    if suffix in convert.SUFFIXES:
        content = convert.as_csv(path, options, wanted, kinds)
        options = replace(options, encoding="utf-8", separator=",", quote='"')
        if suffix not in workbook.SUFFIXES:  # only a sheet can have titles and totals
            options = replace(options, header=True, names=(), skip=0, skip_last=0)
        return DelimitedFile(shown, partial(io.BytesIO, content), options, wanted)

    start = _first_bytes(path)
    for magic, advice in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(f"{shown} is {advice}.")
    opener: Callable = next(
        (f for magic, f in _DECOMPRESSORS.items() if start.startswith(magic)), open
    )
    return DelimitedFile(shown, partial(opener, path, "rb"), options, wanted)
