"""CSV and its relatives, parsed once and then served from a spool."""

import csv
import re
import shutil
import tempfile
import zlib
from codecs import lookup
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import reduce
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tvrepair.blocks import map_threads
from tvrepair.errors import InputError
from tvrepair.io.columns import TextColumn, Typed
from tvrepair.io.header import Layout, csv_dialect, find_layout, open_text
from tvrepair.io.source import (
    FileSource,
    Progress,
    ReadOptions,
    batch_rows,
    map_ahead,
    note,
    rebatch,
)
from tvrepair.io.spool import Piece, Spool

PARSE_BYTES = 2 << 20  # also the longest row that is sure to be read
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\s*:?", re.IGNORECASE)


def _without_empty_rows(table: pa.Table) -> pa.Table:
    def empty(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.utf8_is_space(column).fill_null(True)

    if not pc.any(empty(table.column(0))).as_py():
        return table
    return table.filter(pc.invert(reduce(pc.and_, map(empty, table.columns))))


class TextSource(FileSource):
    """A delimited text file, plain or gzipped. `wanted` are names that its header must hold."""

    def __init__(
        self,
        path: Path,
        gzipped: bool,
        options: ReadOptions,
        wanted: Collection[str],
        progress: Progress | None,
    ) -> None:
        super().__init__(repr(str(path)), progress)
        self._path, self._gzipped, self._options = path, gzipped, options
        self._spool = Spool()
        self._typed_columns: dict[str, Typed] = {}
        try:
            with open_text(path, gzipped, options.encoding) as text:
                layout = find_layout(text, self.shown, options, wanted)
            self._options = replace(options, separator=layout.separator)
            self._columns = self._load(layout)
        except BaseException as error:
            self.close()
            if isinstance(error, InputError) or not (reason := self._explain(error)):
                raise
            raise InputError(f"Cannot read {self.shown}: {reason}") from error
        self.columns = list(self._columns)

    def _explain(self, error: BaseException) -> str | None:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            return (
                f"it is not {self._options.encoding} text. Name its encoding with --encoding, "
                "such as cp1252 (from Excel on Windows), utf-16 or latin-1."
            )
        if isinstance(error, csv.Error) or "straddl" in str(error):
            return (
                "a row is too long, most likely because a quote is never closed. Close it, or "
                "pass --quote none if quotes are ordinary characters in this file."
            )
        if isinstance(error, OSError | EOFError | zlib.error | pa.ArrowInvalid):
            return f"{getattr(error, 'strerror', None) or error}. Is the file whole?"
        return None

    def _plain_copy(self, layout: Layout, copy: Path) -> None:
        """Write the file again in the only form that Arrow parses: UTF-8, with no padding."""
        with (
            open_text(self._path, self._gzipped, self._options.encoding) as text,
            open(copy, "w", encoding="utf-8", newline="") as plain,
        ):
            if not layout.padded:
                return shutil.copyfileobj(text, plain)
            plain.writelines(islice(text, layout.skip))
            dialect = csv_dialect(layout.separator, self._options.quote)
            csv.writer(plain, **dialect).writerows(
                csv.reader(text, skipinitialspace=True, **dialect)
            )

    def _parse(self, layout: Layout) -> Iterator[pa.Table]:
        """The rows that are not empty, as text."""
        options, ragged = self._options, []

        def on_ragged(row: pa.csv.InvalidRow) -> str:
            if row.text.replace(layout.separator, "").replace('""', "").strip():
                ragged.append(row)
                return "error"
            return "skip"

        with ExitStack() as stack:
            path, compression = self._path, "gzip" if self._gzipped else None
            if layout.padded or lookup(options.encoding).name not in ("utf-8", "utf-8-sig"):
                path, compression = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
                self._plain_copy(layout, path := path / "table")
            fields = [str(at) for at in range(len(layout.names))]
            try:
                reader = pa.csv.open_csv(
                    stack.enter_context(pa.input_stream(path, compression)),
                    pa.csv.ReadOptions(
                        column_names=fields,
                        skip_rows=layout.skip,
                        block_size=PARSE_BYTES,
                        use_threads=False,  # so that a ragged row comes with its number
                    ),
                    pa.csv.ParseOptions(
                        delimiter=layout.separator,
                        quote_char=options.quote or False,
                        newlines_in_values=True,
                        ignore_empty_lines=False,
                        invalid_row_handler=on_ragged,
                    ),
                    pa.csv.ConvertOptions(
                        column_types=dict.fromkeys(fields, pa.string()),
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                )
                for batch in reader:
                    yield _without_empty_rows(pa.table(batch))
            except pa.ArrowInvalid as error:
                if ragged:
                    raise self._ragged(ragged[0]) from None
                if not re.search("Empty CSV|Could not skip", str(error)):
                    raise

    def _ragged(self, row: pa.csv.InvalidRow) -> InputError:
        return InputError(
            f"Line {row.number:,} of {self.shown} has {row.actual_columns} fields where the "
            f"table has {row.expected_columns}: {row.text[:80]!r}. Correct or remove that line. "
            "A value that holds the separator needs quotes around it."
        )

    def _without_footer(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """The rows but for the last `skip_last`. The very last is checked for signs of trouble."""
        drop, held = self._options.skip_last or 0, None
        for table in tables:
            held = table if held is None else pa.concat_tables([held, table])
            if (spare := held.num_rows - drop - 1) > 0:
                yield held.slice(0, spare)
                held = held.slice(spare)
        if held is None or held.num_rows <= drop:
            return
        last = [value or "" for value in held.slice(0, 1).to_pylist()[0].values()]
        if self._options.skip_last is None and _TOTAL.fullmatch(next(filter(None, last)).strip()):
            raise InputError(
                f"The last row of {self.shown} looks like a row of totals. Pass --skip-last 1 to "
                "leave it out, or --skip-last 0 if it is data."
            )
        lines = last[-1].splitlines()[1:]
        if lines and lines[0].count(self._options.separator or "") == len(last) - 1:
            raise csv.Error("the last value holds whole rows")
        yield held.slice(0, 1)

    def _check_line_breaks(self, column: pa.ChunkedArray, width: int) -> None:
        """Two stray quotes make one value of the rows between them, and that is valid CSV."""
        letters = (chunk.buffers()[2] for chunk in column.chunks)
        if not any(buffer and b"\n" in buffer.to_pybytes() for buffer in letters):
            return
        breaks = pc.count_substring(column, "\n")
        fields = pc.count_substring(column, self._options.separator)
        whole = pc.and_(pc.greater(breaks, 0), pc.equal(fields, pc.multiply(breaks, width - 1)))
        if suspects := column.filter(whole):
            note(
                f"A quoted value in {self.shown} spans lines that look like rows: "
                f"{suspects[0].as_py()[:80]!r}. If a quote is out of place, those rows are lost. "
                "Correct it, or pass --quote none."
            )

    def _load(self, layout: Layout) -> dict[str, TextColumn]:
        self.batch_rows = batch_rows(len(layout.names))
        tables = rebatch(self._without_footer(self._parse(layout)), self.batch_rows)
        first = next(tables, None)
        if first is None:
            raise InputError(f"{self.shown} has a header but no rows.")
        starts = [column[:20_000] for column in first.columns]
        repeats = [len(start.unique()) <= max(1000, 0.6 * len(start)) for start in starts]

        def store(table: pa.Table) -> list[Piece]:
            for column in table.columns:
                self._check_line_breaks(column, table.num_columns)
            return list(map(self._spool.put_text, table.columns, repeats))

        self.rows, stored = 0, []
        for pieces in map_ahead(store, chain([first], tables)):
            stored.append(pieces)
            self.rows += pieces[0].rows
            self.progress("Reading", self.rows, None)

        columns = {}
        for at, name in enumerate(layout.names):
            pieces = [batch[at] for batch in stored]
            if not name:
                if not any(len(self._spool.get(piece.values).drop_null()) for piece in pieces):
                    continue
                name = f"column_{at + 1}"
                while name in layout.names:
                    name += "_"
                note(f"Column {at + 1} of {self.shown} has no name, so it is called {name!r}.")
            columns[name] = TextColumn(name, pieces, self._spool, self._options, layout.decimal)
        return columns

    def _resolve(self, names: list[str]) -> list[Typed]:
        """Type columns only when asked, so that one which is merely carried is never refused."""

        def typed(name: str) -> Typed:
            return self._columns[name].typed(self.kinds.get(name))

        if new := [name for name in names if name not in self._typed_columns]:
            self.progress("Checking the values", self.rows, None)
            for name, column in zip(new, map_threads(typed, new), strict=True):
                self._typed_columns[name] = column
                for message in column.notes:
                    note(message)
        return [self._typed_columns[name] for name in names]

    def _tables(self, names: list[str], columns: list[list[Piece]]) -> Iterator[pa.Table]:
        def gather(pieces: tuple[Piece, ...]) -> pa.Table:
            return pa.table([self._spool.rows(piece) for piece in pieces], names)

        return map_ahead(gather, zip(*columns, strict=True))

    def _typed(self, columns: list[str]) -> Iterator[pa.Table]:
        return self._tables(columns, [typed.pieces for typed in self._resolve(columns)])

    def carried(self, columns: list[str], as_text: bool) -> Iterator[pa.Table]:
        if as_text:
            return self._tables(columns, [self._columns[name].pieces for name in columns])
        for name in columns:
            self.kinds.setdefault(name, "codes")
        typed = self._resolve(columns)
        schema = pa.schema(zip(columns, (column.reading.type for column in typed), strict=True))
        pieces = [
            self._columns[name].pieces if column.reading.type == pa.string() else column.pieces
            for name, column in zip(columns, typed, strict=True)
        ]
        return (table.cast(schema) for table in self._tables(columns, pieces))

    def restored(self, name: str, values: pa.Array, as_text: bool) -> pa.Array:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if pa.types.is_large_string(values.type) or pa.types.is_string_view(values.type):
            values = values.cast(pa.string())
        if not as_text:
            return values
        return self._columns[name].spell(self._resolve([name])[0], values)

    def close(self) -> None:
        self._spool.close()
