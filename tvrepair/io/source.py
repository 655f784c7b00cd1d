"""What every kind of table file offers: batches of rows, as often as they are asked for."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import pyarrow as pa

from tvrepair.blocks import BLOCK, THREADS
from tvrepair.errors import InputError, LimitError, UnknownColumnError, suggestion, warn
from tvrepair.table.forms import Form, typed_table
from tvrepair.table.spelling import Kind, each_column

MAX_VALUES = 100_000_000

# Called with the work at hand ("" for a pass), the rows done and the rows in all, if known.
Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class ReadOptions:
    """What a user can say about a text file. Whatever is left unsaid is found from the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    quote: str = '"'  # "" if no character quotes
    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    header: bool = True
    names: tuple[str, ...] = ()
    skip: int | None = None
    skip_last: int | None = None
    sheet: str | None = None  # of a workbook

    def __post_init__(self) -> None:
        for option, mark in (("`separator`", self.separator), ("`quote`", self.quote)):
            if mark and (len(mark) > 1 or not mark.isascii() or mark in "\r\n"):
                raise InputError(f"{option} takes one ASCII character; got {mark!r}.")
        if self.separator == self.quote:
            raise InputError("`separator` and `quote` must be different characters.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal` takes '.' or ','; got {self.decimal!r}.")
        if (form := self.date_format) is not None:
            try:
                datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(form), form)
            except (ValueError, re.error):
                raise InputError(
                    f"date_format={form!r} is not a valid format. Write it as for Python's "
                    "strptime, such as '%d/%m/%Y'."
                ) from None
        try:
            "".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise InputError(
                f"encoding={self.encoding!r} is not one of Python's text codecs. Common ones "
                "are utf-8, cp1252, latin-1 and utf-16."
            ) from None

    @property
    def told(self) -> Form:
        """What the options say of the values in a column of text."""
        return Form("text", self.date_format or "", self.decimal or "", missing=tuple(self.missing))


def require_columns(names: Iterable[str], columns: Sequence[str], shown: str) -> None:
    """Refuse a name that is not one of the columns."""
    for name in names:
        if name not in columns:
            hint = suggestion(name, columns)
            raise UnknownColumnError(f"{shown} has no column {name!r}. {hint}", columns)


def check_size(path: Path, size: int, unit: str, limit: int | None = None) -> None:
    """Refuse a file that is too large for a format that cannot be streamed."""
    if size > (limit := limit or MAX_VALUES):
        raise LimitError(
            f"{str(path)!r} holds {size:,} {unit}, past the limit of {limit:,} for a format that "
            "must be read whole. Save it as CSV or Parquet, which may have any length."
        )


def batch_rows(columns: int) -> int:
    """Rows in a batch. Draws are made by batch, so this must not depend on the file's form."""
    return max(BLOCK >> (columns // 64).bit_length(), 1024)


def rebatch(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in tables of `rows` each, but for the last."""
    held = None
    for table in tables:
        held = pa.concat_tables([held, table]) if held else table
        while held.num_rows >= rows:
            yield held.slice(0, rows)
            held = held.slice(rows)
    if held is not None and held.num_rows:
        yield held


def ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The same tables, each made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, tables, None)
        while (table := pending.result()) is not None:
            pending = pool.submit(next, tables, None)
            yield table


def with_forms(table: pa.Table, forms: Mapping[str, Form | None]) -> pa.Table:
    """The table with these forms attached to its columns."""
    fields = (form.on_field(f) if (form := forms.get(f.name)) else f for f in table.schema)
    return pa.table(table.columns, pa.schema(fields))


class FileSource(ABC):
    """A table in a file. Every pass over it has the same batch boundaries.

    Text comes as the file spells it, so that it can be written back so. Each such column carries
    its `Form`, by which a `Table` reads it. `kinds` may be filled before a column's first pass,
    with what it is known to hold or the form that it had at fit.
    """

    columns: list[str]
    rows: int
    batch_rows: int

    def __init__(self, shown: str, progress: Progress | None) -> None:
        self.shown = shown
        self.kinds: dict[str, Kind | Form] = {}
        self.index: list[str] = []  # columns that only label the rows, and are always carried
        self.progress: Progress = progress or (lambda work, done, total: None)
        self.results: dict[int, dict] = {}  # by batch, what one pass leaves for the next
        self._forms: dict[str, Form | None] = {}

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that is not a column."""
        require_columns(names, self.columns, self.shown)

    def narrow(self, names: Collection[str]) -> None:
        """Forget every column but these."""
        self.columns = [name for name in self.columns if name in names]

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The named columns. Each is typed when it is first asked for, and may then be refused."""
        self.require(columns)
        if new := [name for name in columns if name not in self._forms]:
            self.progress("Checking the values", self.rows, None)
            found = each_column(lambda n: self._find_form(n, self.kinds.get(n)), new, THREADS)
            for name, (form, notes) in zip(new, found, strict=True):
                self._forms[name] = form
                for message in notes:
                    warn(message)
        done, schema = 0, None
        for table in self.tables(list(columns)):
            schema = schema or with_forms(table, self._forms).schema
            yield pa.Table.from_arrays(table.columns, schema=schema)
            done += table.num_rows
            self.progress("", done, self.rows)

    def head(self, columns: Sequence[str]) -> pa.Table:
        """The first batch, with its text as the values that it spells."""
        return typed_table(next(self.batches(columns)))

    @abstractmethod
    def tables(self, columns: list[str]) -> Iterator[pa.Table]:
        """The named columns as they stand, with no form."""

    @abstractmethod
    def _find_form(self, name: str, known: Kind | Form | None) -> tuple[Form | None, list[str]]:
        """A column's form if it is text, and what the user should hear of it."""

    @abstractmethod
    def for_parquet(self, table: pa.Table, carried: Collection[str]) -> pa.Table:
        """A table made from this file's rows, in the types that a Parquet file should have."""

    def close(self) -> None:  # noqa: B027
        """Let go of any temporary copy. The file itself is open only during a pass."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
