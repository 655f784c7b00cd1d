"""Write repaired tables to a file, beside the columns that are carried along."""

import gzip
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tvrepair.blocks import map_ahead
from tvrepair.errors import InputError
from tvrepair.io import workbook
from tvrepair.io.atomic import atomic_path
from tvrepair.io.source import FileSource, rebatch
from tvrepair.table.arrow import whole
from tvrepair.table.forms import clock_text

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}


def output_form(path: str | os.PathLike[str]) -> str:
    """The suffix of `path` that names its format. For text, that stands before any .gz."""
    name = Path(path).name.lower()
    if name.endswith((".parquet", ".pq", ".xlsx")):
        return Path(name).suffix
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _SEPARATORS:
        raise InputError(
            f"Cannot write {os.fspath(path)!r}: tables are written as text, Parquet or a workbook. "
            "End the name with .csv, .tsv, .csv.gz, .tsv.gz, .parquet or .xlsx."
        )
    return suffix


def _as_text(name: str, values: pa.Array) -> pa.Array:
    if values.type == pa.uuid() or pa.types.is_duration(values.type):
        spell = str if values.type == pa.uuid() else clock_text
        text = [None if value is None else spell(value) for value in values.to_pylist()]
        return pa.array(text, pa.large_string())
    try:
        # Wide offsets, since a batch of long rows can pass the 2 GB that narrow ones reach.
        return values.cast(pa.large_string())
    except pa.ArrowException:
        raise InputError(
            f"Column {name!r} holds {values.type}, which has no form as text. Write Parquet, or "
            "leave the column out."
        ) from None


def _join(parts: list[pa.Array | str], separator: str) -> pa.Array:
    wide = [
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, separator)
    ]
    return pc.binary_join_element_wise(*wide)


def _fields(text: pa.Array, separator: str) -> pa.Array:
    """The text as fields of a line, in quotes only where they need them."""
    text = text.fill_null("")
    letters = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    if not any(mark.encode() in letters for mark in (separator, '"', "\r", "\n")):
        return text
    quoted = _join(['"', pc.replace_substring(text, '"', '""'), '"'], "")
    needs = pc.match_substring_regex(text, rf'["\r\n\x{ord(separator):02x}]')
    return pc.if_else(needs, quoted, text)


def _lines(table: pa.Table, separator: str) -> pa.Buffer:
    """The bytes of the table's lines, each with its line end in front."""
    # Neighbouring dictionaries with equal indices are joined once for each entry, not each row.
    runs: list[tuple[list[pa.Array], pa.Array | None]] = []
    for name, column in zip(table.column_names, map(whole, table.columns), strict=True):
        is_coded = pa.types.is_dictionary(column.type)
        values, indices = (column.dictionary, column.indices) if is_coded else (column, None)
        fields = _fields(_as_text(name, values), separator)
        if indices is not None and indices.null_count:
            fields, indices = fields.take(indices).fill_null(""), None
        last, shared = runs[-1] if runs else ([], None)
        if indices and shared and len(last[0]) == len(fields) and shared.equals(indices):
            last.append(fields)
        else:
            runs.append(([fields], indices))
    first = runs[0][0]
    if table.num_columns == 1:  # readers would skip a line with nothing on it
        first[0] = pc.replace_substring_regex(first[0], "^$", '""')
    first[0] = _join(["\n", first[0]], "")
    parts = []
    for fields, indices in runs:
        joined = _join(fields, separator) if len(fields) > 1 else fields[0]
        parts.append(joined if indices is None else joined.take(indices))
    lines = _join(parts, separator)
    _, offsets, letters = lines.buffers()
    return letters[: np.frombuffer(offsets, np.int64)[len(lines)]]


def _write(
    path: str | os.PathLike[str], tables: Iterator[pa.Table], separator: str | None = None
) -> list[str]:
    form, gzipped = output_form(path), Path(path).suffix.lower() == ".gz"
    first = next(tables)
    tables = chain([first], tables)

    def packed(chunk: bytes) -> bytes:
        # A gzip file may be a series of members, so batches are compressed side by side.
        return gzip.compress(chunk, 3, mtime=0) if gzipped else chunk

    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        if form == ".xlsx":
            workbook.write_tables(file, first.column_names, tables)
        elif form not in _SEPARATORS:
            with pq.ParquetWriter(file, first.schema) as writer:
                list(map_ahead(writer.write_table, tables, threads=1))
        else:
            mark = separator or _SEPARATORS[form]
            header = _fields(pa.array(first.column_names, pa.large_string()), mark)
            file.write(packed(mark.join(header.to_pylist()).encode()))
            file.writelines(map_ahead(lambda table: packed(_lines(table, mark)), tables))
            file.write(packed(b"\n"))
    return first.column_names


def write_table(path: str | os.PathLike[str], table: pa.Table) -> None:
    """Write a small table atomically, in the format that the name of `path` asks for."""
    _write(path, iter([table]))


def write_repaired(
    path: str | os.PathLike[str],
    source: FileSource,
    tables: Iterable[pa.Table],
    carry: Iterable[str] = (),
    *,
    separator: str | None = None,
    arrange: Callable[[Iterator[pa.Table]], Iterator[pa.Table]] = iter,
) -> list[str]:
    """Write the repaired rows of `source` atomically, and return the names of the columns written.

    `tables` hold its rows in their order. The columns in `carry`, and a saved index, are copied
    from the source. Columns stand in the source's order, new ones first. Unless every row
    arrives, this is an error and an older file stays. `arrange` may put the rows in another order.
    """
    form = output_form(path)
    as_text, is_sheet = form in _SEPARATORS, form == ".xlsx"
    if is_sheet:
        workbook.check_fits(source.rows, len(source.columns))
    for_people = as_text or is_sheet
    index = [n for n in source.index if not (for_people and n.startswith("__index_level_"))]
    carry = list(dict.fromkeys([*carry, *index]))
    order = [*index, *source.columns] if for_people else [*source.columns, *index]

    def finished(parts: tuple[pa.Table, pa.Table | None]) -> pa.Table:
        repaired, carried = parts
        table = repaired.select([name for name in repaired.column_names if name not in carry])
        if carried is not None:
            for name in carry:
                table = table.append_column(name, carried[name])
        names = table.column_names
        table = table.select(
            [n for n in names if n not in order] + [n for n in order if n in names]
        )
        return table if as_text else source.for_parquet(table, carry)

    def counted() -> Iterator[tuple[pa.Table, pa.Table | None]]:
        rows = 0
        all_carried = source.tables(carry) if carry else ()
        for repaired, carried in zip_longest(rebatch(tables, source.batch_rows), all_carried):
            if repaired is None:
                break
            rows += repaired.num_rows
            if carry and (carried is None or carried.num_rows != repaired.num_rows):
                break
            yield repaired, carried
        if rows != source.rows:
            raise InputError(
                f"{source.shown} had {source.rows:,} rows, but {rows:,} came to be written, so "
                "nothing was. If the file changed during the run, run again."
            )

    pairs = counted()
    # The first batch goes alone, since it settles the types of the carried columns.
    written = chain([finished(next(pairs))], map_ahead(finished, pairs))
    return _write(path, arrange(written), separator)
