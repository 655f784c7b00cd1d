"""Open a table file of any supported kind."""

import os
from collections.abc import Collection
from pathlib import Path

from tvrepair.errors import InputError
from tvrepair.io.source import FileSource, Progress, ReadOptions

_FOREIGN = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"ARROW1": "an Arrow file",
}


def open_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    wanted: Collection[str] = (),
    progress: Progress | None = None,
) -> FileSource:
    """A batch source over a CSV, TSV or Parquet file. Close it, or use it in a `with` block.

    `wanted` are columns that the table must have. They also help to tell a header from a title.
    """
    path = Path(path)
    shown = repr(str(path))
    if os.path.exists(path) and not os.path.isfile(path):
        kind = "a folder" if os.path.isdir(path) else "a pipe or a device"
        raise InputError(f"{shown} is {kind}. Give the path of one table file.")
    try:
        with open(path, "rb") as file:
            start = file.read(8)
    except OSError as error:
        raise InputError(f"Cannot read {shown}: {(error.strerror or '').lower()}.") from error
    for magic, kind in _FOREIGN.items():
        if start.startswith(magic):
            raise InputError(f"{shown} is {kind}. Save it as CSV, TSV (gzipped or not) or Parquet.")

    source: FileSource
    if path.suffix.lower() in (".parquet", ".pq") or start.startswith(b"PAR1\x15"):
        from tvrepair.io.parquet import ParquetSource

        source = ParquetSource(path, progress)
    else:
        from tvrepair.io.delimited import DelimitedFile
        from tvrepair.io.text import TextSource

        gzipped = start.startswith(b"\x1f\x8b")
        options = options or ReadOptions()
        source = TextSource(DelimitedFile(path, gzipped, options, wanted), options, progress)
    try:
        source.require(wanted)
    except InputError:
        source.close()
        raise
    return source
