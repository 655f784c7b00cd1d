"""Write a repaired table: each row's representative, beside the columns that are carried along."""

import gzip
import os
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tvrepair.errors import InputError
from tvrepair.io.atomic import atomic_path
from tvrepair.io.source import FileSource, map_ahead

Batch = tuple[NDArray[np.integer], pa.Table]  # each row's output cell, and the carried columns

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}


def output_form(path: str | os.PathLike[str]) -> tuple[str | None, bool]:
    """The separator (None for Parquet) that the name of `path` asks for, and whether to gzip."""
    name = Path(path).name.lower()
    if name.endswith((".parquet", ".pq")):
        return None, False
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _SEPARATORS:
        raise InputError(
            f"Cannot tell which format to write from the name {os.fspath(path)!r}. End it with "
            ".csv, .tsv, .csv.gz, .tsv.gz or .parquet."
        )
    return _SEPARATORS[suffix], name.endswith(".gz")


def _fields(text: pa.Array, separator: str) -> pa.Array:
    """The values as fields of a line, in quotes only where they need them."""
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    if pa.types.is_dictionary(text.type):
        return _fields(text.dictionary, separator).take(text.indices).fill_null("")
    text = text.fill_null("")
    letters = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    if not any(mark.encode() in letters for mark in (separator, '"', "\r", "\n")):
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    needs = pc.match_substring_regex(text, rf'["\r\n\x{ord(separator):02x}]')
    return pc.if_else(needs, quoted, text)


def _join(parts: list[pa.Array], separator: str) -> pa.Array:
    # Wide offsets, since a batch of long rows can pass the 2 GB that narrow ones reach.
    wide = [part.cast(pa.large_string()) for part in parts]
    return pc.binary_join_element_wise(*wide, pa.scalar(separator, pa.large_string()))


def _lines(parts: list[pa.Array], separator: str) -> pa.Buffer:
    """The bytes of the lines that `parts` make, each with its line end in front."""
    lines = _join(parts, separator)
    _, offsets, letters = lines.buffers()
    return letters[: np.frombuffer(offsets, np.int64)[len(lines)]]


def _text_chunks(
    names: list[str], cells: pa.Table, batches: Iterable[Batch], separator: str, gzipped: bool
) -> Iterator[bytes]:
    # Neighbouring repaired columns are joined once for each cell, not once for each row.
    runs: list[pa.Array | str] = []
    for repaired, run in groupby(names, set(cells.column_names).__contains__):
        if repaired:
            runs.append(_join([_fields(cells[name], separator) for name in run], separator))
        else:
            runs.extend(run)
    if len(names) == 1:  # readers would skip a line with nothing on it
        runs = [pc.if_else(pc.equal(runs[0], ""), '""', runs[0])]
    opens_with_cells = not isinstance(runs[0], str)
    if opens_with_cells:
        runs[0] = pc.binary_replace_slice(runs[0], 0, 0, "\n")

    def packed(chunk: bytes) -> bytes:
        # A gzip file may be a series of members, so batches are compressed side by side.
        return gzip.compress(chunk, 3, mtime=0) if gzipped else chunk

    def chunk(batch: Batch) -> bytes:
        drawn, carried = batch
        parts = [
            _fields(carried[run], separator) if isinstance(run, str) else run.take(drawn)
            for run in runs
        ]
        if not opens_with_cells:
            parts[0] = pc.binary_replace_slice(parts[0], 0, 0, "\n")
        return packed(_lines(parts, separator))

    header = separator.join(_fields(pa.array(names), separator).to_pylist())
    return chain([packed(header.encode())], map_ahead(chunk, batches), [packed(b"\n")])


def _write_parquet(path: Path, names: list[str], cells: pa.Table, batches: Iterable[Batch]) -> None:
    import pyarrow.parquet as pq

    def table(batch: Batch) -> pa.Table:
        drawn, carried = batch
        repaired = cells.column_names
        return pa.table({n: cells[n].take(drawn) if n in repaired else carried[n] for n in names})

    tables = map_ahead(table, batches)
    first = next(tables)
    with pa.OSFile(str(path), "w") as file, pq.ParquetWriter(file, first.schema) as writer:
        for part in chain([first], tables):
            writer.write_table(part)


def _write(
    path: str | os.PathLike[str],
    names: list[str],
    cells: pa.Table,
    batches: Iterable[Batch],
    separator: str | None = None,
) -> None:
    usual, gzipped = output_form(path)
    with atomic_path(path) as temporary:
        if usual is None:
            return _write_parquet(temporary, names, cells, batches)
        with open(temporary, "wb") as file:
            file.writelines(_text_chunks(names, cells, batches, separator or usual, gzipped))


def write_table(path: str | os.PathLike[str], table: pa.Table) -> None:
    """Write a small table atomically, in the format that the name of `path` asks for."""
    names = table.column_names
    if output_form(path)[0] is not None:
        table = table.cast(pa.schema(dict.fromkeys(names, pa.string())))
    _write(path, names, table, [(np.arange(table.num_rows), pa.table({}))])


def write_repaired(
    path: str | os.PathLike[str],
    source: FileSource,
    representatives: pa.Table,
    drawn: Iterable[NDArray[np.integer]],
    carry: Iterable[str] = (),
    *,
    separator: str | None = None,
    as_read: bool = True,
) -> list[str]:
    """Write the rows of `source` atomically, and return the names of the columns written.

    `representatives` has one row for each cell, and `drawn` gives the rows' cells batch by
    batch. The columns in `carry` are copied. Columns stand in the source's order, new ones first.
    Representatives take the source's spellings and types only if `as_read`.
    """
    as_text = output_form(path)[0] is not None
    repaired = representatives.column_names
    carry = [name for name in dict.fromkeys(carry) if name not in repaired]
    new = [name for name in repaired if name not in source.columns]
    names = new + [name for name in source.columns if name in {*repaired, *carry}]

    columns = {name: representatives[name].combine_chunks() for name in repaired}
    for name, values in columns.items():
        if as_read and name not in new:
            columns[name] = source.restored(name, values, as_text)
        elif as_text:
            columns[name] = values.cast(pa.string())
    carried = source.carried(carry, as_text) if carry else repeat(pa.table({}))
    batches = zip(drawn, carried, strict=bool(carry))
    _write(path, names, pa.table(columns), batches, separator)
    return names
