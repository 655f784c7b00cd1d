"""Split CSV and its relatives into rows of text. What the text means is decided elsewhere."""

import csv
import io
import lzma
import re
import zlib
from codecs import lookup
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tvrepair.blocks import map_ahead
from tvrepair.errors import InputError, rows, warn
from tvrepair.io.header import Row, find_header, split_rows
from tvrepair.io.row_blocks import row_blocks
from tvrepair.io.source import ReadOptions

PARSE_BYTES = 2 << 20
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\s*:?", re.IGNORECASE)


def _without_empty_rows(table: pa.Table) -> pa.Table:
    def empty(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.utf8_is_space(column).fill_null(True)

    if not pc.any(empty(table.column(0))).as_py():
        return table
    return table.filter(pc.invert(reduce(pc.and_, map(empty, table.columns))))


class DelimitedFile:
    """A text table that `opener` opens as bytes. Its header must hold the `wanted` names."""

    def __init__(
        self,
        shown: str,
        opener: Callable[[], IO[bytes]],
        options: ReadOptions,
        wanted: Collection[str],
    ) -> None:
        self.shown, self._opener, self._options = shown, opener, options
        with self._reading(), self._text() as text:
            self._header = find_header(text, shown, options, wanted)
        self.names = self._header.names
        self.separator, self.decimal = self._header.separator, self._header.decimal

    def tables(self) -> Iterator[pa.Table]:
        """The rows of data, with one column of text for each of `names`."""
        with self._reading():
            blocks = row_blocks(self._plain(), self.separator, self._options.quote)
            yield from self._without_footer(self._without_headers(map_ahead(self._parse, blocks)))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, InputError) or not (reason := self._explain(error)):
                raise
            raise InputError(f"Cannot read {self.shown}: {reason}") from error

    def _explain(self, error: BaseException) -> str | None:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            return (
                f"it is not {self._options.encoding} text. Name its encoding with `encoding`, "
                "such as cp1252 (from Excel on Windows), utf-16 or latin-1."
            )
        if isinstance(error, csv.Error):
            return (
                "a row is too long, most likely because a quote is never closed. Close it, or "
                "pass quote='' if quotes are ordinary characters in this file."
            )
        if isinstance(error, OSError | EOFError | zlib.error | lzma.LZMAError | pa.ArrowInvalid):
            return f"{getattr(error, 'strerror', None) or error}. Is the file whole?"
        return None

    def _text(self) -> IO[str]:
        return io.TextIOWrapper(self._opener(), self._options.encoding, newline="")

    def _rows(self) -> Iterator[Row]:
        """The rows below the header, whose lines are counted from there."""
        header = self._header
        with self._text() as text:
            lines = islice(text, header.skip, None)
            yield from split_rows(lines, self.separator, self._options.quote, header.padded)

    def _plain(self) -> Iterator[bytes]:
        """All that is below the header, in the only form that Arrow parses: UTF-8, unpadded."""
        if self._header.padded:
            lines = map(self._quoted_line, self._rows())
            yield from iter(lambda: "".join(islice(lines, 1000)).encode(), b"")
            return
        with self._text() as text:
            above = "".join(islice(text, self._header.skip))
            if lookup(self._options.encoding).name != "utf-8":
                yield from map(str.encode, iter(partial(text.read, PARSE_BYTES), ""))
                return
        with self._opener() as file:
            file.seek(len(above.encode()))
            yield from iter(partial(file.read, PARSE_BYTES), b"")

    def _quoted_line(self, row: Row) -> str:
        quote = self._options.quote
        fields = (quote + field.replace(quote, 2 * quote) + quote for field in row.fields)
        return self.separator.join(fields) + "\n"

    def _parse(self, block: bytes) -> pa.Table:
        """The rows that are not empty, as text."""
        fields = [str(at) for at in range(len(self.names))]
        blanks = f" \t{self.separator}{self._options.quote}"
        # Arrow's threads may outlive an error, and must then hold none of Python's memory.
        copy = pa.BufferOutputStream()
        copy.write(block)
        try:
            table = pa.csv.read_csv(
                copy.getvalue(),
                pa.csv.ReadOptions(column_names=fields, block_size=len(block), use_threads=False),
                pa.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self._options.quote or False,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "error" if row.text.strip(blanks) else "skip",
                ),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(fields, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            self._refuse_ragged_rows()
            raise
        for column in table.columns:
            self._check_line_breaks(column, table.num_columns)
        return _without_empty_rows(table)

    def _refuse_ragged_rows(self) -> None:
        for row in self._rows():
            if len(row.fields) != len(self.names) and "".join(row.fields).strip():
                raise InputError(
                    f"Line {self._header.skip + row.start + 1:,} of {self.shown} has "
                    f"{len(row.fields)} fields where the table has {len(self.names)}: "
                    f"{self.separator.join(row.fields)[:80]!r}. Correct or remove that line. A "
                    "value that holds the separator needs quotes around it."
                ) from None

    def _without_headers(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """The rows but for copies of the header, which are left when files are joined."""
        header, copies = self._header.fields, 0
        last = max(at for at, name in enumerate(header) if name)  # the first may follow a BOM
        for table in tables:
            suspects = pc.equal(pc.utf8_trim_whitespace(table[last]), header[last])
            if len(header) > 1 and pc.any(suspects).as_py():
                names = [pc.utf8_trim(column.fill_null(""), ' \t"\ufeff') for column in table]
                is_copy = reduce(pc.and_, map(pc.equal, names, header))
                copies += pc.sum(is_copy).as_py()
                table = table.filter(pc.invert(is_copy))
            yield table
        if copies:
            warn(f"Left out {rows(copies)} of {self.shown} in which the header is repeated.")

    def _without_footer(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """The rows but for the last `skip_last`. The very last is checked for signs of trouble."""
        drop, waiting = self._options.skip_last or 0, None
        for table in tables:
            waiting = table if waiting is None else pa.concat_tables([waiting, table])
            if (spare := waiting.num_rows - drop - 1) > 0:
                yield waiting.slice(0, spare)
                waiting = waiting.slice(spare)
        if waiting is None or waiting.num_rows <= drop:
            return
        last = waiting.slice(0, 1).to_pylist()[0].values()
        first, *others = (value.strip() for value in last if value and value.strip())
        is_note = not others and len(last) > 2 and " " in first
        if self._options.skip_last is None and (is_note or _TOTAL.fullmatch(first)):
            raise InputError(
                f"The last row of {self.shown} looks like a note or a row of totals: "
                f"{first[:60]!r}. Pass skip_last=1 to leave it out, or more for a longer footer, "
                "or skip_last=0 if it is data."
            )
        yield waiting.slice(0, 1)

    def _check_line_breaks(self, column: pa.ChunkedArray, width: int) -> None:
        """Two stray quotes make one value of the rows between them, and that is valid CSV."""
        letters = (chunk.buffers()[2] for chunk in column.chunks)
        if not any(buffer and b"\n" in buffer.to_pybytes() for buffer in letters):
            return
        breaks = pc.count_substring(column, "\n")
        fields = pc.count_substring(column, self.separator)
        whole = pc.and_(pc.greater(breaks, 0), pc.equal(fields, pc.multiply(breaks, width - 1)))
        if suspects := column.filter(whole):
            warn(
                f"A quoted value in {self.shown} spans lines that look like rows: "
                f"{suspects[0].as_py()[:80]!r}. If a quote is out of place, those rows are lost. "
                "Correct it, or pass quote=''."
            )
