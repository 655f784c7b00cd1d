"""Split CSV and its relatives into rows of text. What the text means is decided elsewhere."""

import csv
import re
import shutil
import tempfile
import zlib
from codecs import lookup
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tvrepair.errors import InputError
from tvrepair.io.header import csv_dialect, find_header, open_text
from tvrepair.io.source import ReadOptions, note

PARSE_BYTES = 2 << 20  # also the longest row that is sure to be read
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\s*:?", re.IGNORECASE)


def _without_empty_rows(table: pa.Table) -> pa.Table:
    def empty(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.utf8_is_space(column).fill_null(True)

    if not pc.any(empty(table.column(0))).as_py():
        return table
    return table.filter(pc.invert(reduce(pc.and_, map(empty, table.columns))))


class DelimitedFile:
    """A text table, plain or gzipped. `wanted` are names that its header must hold."""

    def __init__(
        self, path: Path, gzipped: bool, options: ReadOptions, wanted: Collection[str]
    ) -> None:
        self.shown = repr(str(path))
        self._path, self._gzipped, self._options = path, gzipped, options
        with self._reading(), open_text(path, gzipped, options.encoding) as text:
            self._header = find_header(text, self.shown, options, wanted)
        self.names = self._header.names
        self.separator, self.decimal = self._header.separator, self._header.decimal

    def tables(self) -> Iterator[pa.Table]:
        """The rows of data, with one column of text for each of `names`."""
        with self._reading():
            for table in self._without_footer(self._parse()):
                for column in table.columns:
                    self._check_line_breaks(column, table.num_columns)
                yield table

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

    def _plain_copy(self, copy: Path) -> None:
        """Write the file again in the only form that Arrow parses: UTF-8, with no padding."""
        header = self._header
        with (
            open_text(self._path, self._gzipped, self._options.encoding) as text,
            open(copy, "w", encoding="utf-8", newline="") as plain,
        ):
            if not header.padded:
                return shutil.copyfileobj(text, plain)
            plain.writelines(islice(text, header.skip))
            dialect = csv_dialect(header.separator, self._options.quote)
            csv.writer(plain, **dialect).writerows(
                csv.reader(text, skipinitialspace=True, **dialect)
            )

    def _parse(self) -> Iterator[pa.Table]:
        """The rows that are not empty, as text."""
        options, header, ragged = self._options, self._header, []

        def on_ragged(row: pa.csv.InvalidRow) -> str:
            if row.text.replace(header.separator, "").replace('""', "").strip():
                ragged.append(row)
                return "error"
            return "skip"

        with ExitStack() as stack:
            path, compression = self._path, "gzip" if self._gzipped else None
            if header.padded or lookup(options.encoding).name not in ("utf-8", "utf-8-sig"):
                path, compression = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
                self._plain_copy(path := path / "table")
            fields = [str(at) for at in range(len(header.names))]
            try:
                reader = pa.csv.open_csv(
                    stack.enter_context(pa.input_stream(path, compression)),
                    pa.csv.ReadOptions(
                        column_names=fields,
                        skip_rows=header.skip,
                        block_size=PARSE_BYTES,
                        use_threads=False,  # so that a ragged row comes with its number
                    ),
                    pa.csv.ParseOptions(
                        delimiter=header.separator,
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
        if lines and lines[0].count(self.separator) == len(last) - 1:
            raise csv.Error("the last value holds whole rows")
        yield held.slice(0, 1)

    def _check_line_breaks(self, column: pa.ChunkedArray, width: int) -> None:
        """Two stray quotes make one value of the rows between them, and that is valid CSV."""
        letters = (chunk.buffers()[2] for chunk in column.chunks)
        if not any(buffer and b"\n" in buffer.to_pybytes() for buffer in letters):
            return
        breaks = pc.count_substring(column, "\n")
        fields = pc.count_substring(column, self.separator)
        whole = pc.and_(pc.greater(breaks, 0), pc.equal(fields, pc.multiply(breaks, width - 1)))
        if suspects := column.filter(whole):
            note(
                f"A quoted value in {self.shown} spans lines that look like rows: "
                f"{suspects[0].as_py()[:80]!r}. If a quote is out of place, those rows are lost. "
                "Correct it, or pass --quote none."
            )
