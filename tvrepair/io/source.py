"""What every kind of table file offers: typed batches of rows, as often as they are asked for."""

from __future__ import annotations

import re
import warnings
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self, TypeVar

import pyarrow as pa

from tvrepair.blocks import BLOCK, THREADS
from tvrepair.errors import InputError, RepairWarning, listing, suggestion

Item = TypeVar("Item")
Value = TypeVar("Value")

# What a column is known to hold. "codes" are typed if one reading suits them and "ids" if all are
# whole numbers; otherwise both are text. Booleans count as numbers.
Kind = Literal["text", "number", "date", "codes", "ids"]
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
        for option, mark in (("--separator", self.separator), ("--quote", self.quote)):
            if mark and (len(mark) > 1 or not mark.isascii() or mark in "\r\n"):
                raise InputError(f"{option} takes one ASCII character; got {mark!r}.")
        if self.separator == self.quote:
            raise InputError("--separator and --quote must be different characters.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ','; got {self.decimal!r}.")
        if (form := self.date_format) is not None:
            try:
                datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(form), form)
            except (ValueError, re.error):
                raise InputError(
                    f"--date-format {form!r} is not a valid format. Write it as for Python's "
                    "strptime, such as '%d/%m/%Y'."
                ) from None
        try:
            "".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise InputError(
                f"--encoding {self.encoding!r} is not one of Python's text codecs. Common ones "
                "are utf-8, cp1252, latin-1 and utf-16."
            ) from None


def note(message: str) -> None:
    """Tell the user of a choice that was made in reading their file."""
    warnings.warn(message, RepairWarning, stacklevel=2)


def check_names(names: Iterable[str], shown: str) -> None:
    """Refuse a header that holds a name twice."""
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"{shown} has duplicate column names: {listing(twice)}. Give each column its own name."
        )


def batch_rows(columns: int) -> int:
    """Rows in a batch. Draws are made by batch, so this must not depend on the file's form."""
    return max(BLOCK >> (columns // 64).bit_length(), 1024)


def rebatch(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in tables of `rows` each, but for the last."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while held.num_rows >= rows:
            yield held.slice(0, rows)
            held = held.slice(rows)
    if held is not None and held.num_rows:
        yield held


def map_ahead(work: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """`work` on each item in order, in threads, while the next few items are being produced."""
    with ThreadPoolExecutor(THREADS) as pool:
        pending: deque[Future[Value]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class FileSource(ABC):
    """A table in a file. Every pass over it has the same batch boundaries.

    `kinds` may be filled before the first pass, with what columns are known to hold.
    """

    columns: list[str]
    rows: int
    batch_rows: int

    def __init__(self, shown: str, progress: Progress | None) -> None:
        self.shown = shown
        self.kinds: dict[str, Kind] = {}
        self.progress: Progress = progress or (lambda work, done, total: None)

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that is not a column."""
        for name in names:
            if name not in self.columns:
                hint = suggestion(name, self.columns)
                raise InputError(f"{self.shown} has no column {name!r}. {hint}")

    def narrow(self, names: Collection[str]) -> None:
        """Forget every column but these."""
        self.columns = [name for name in self.columns if name in names]

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The named columns, typed for the library."""
        self.require(columns)
        done = 0
        for table in self._typed(list(columns)):
            yield table
            done += table.num_rows
            self.progress("", done, self.rows)

    def head(self, columns: Sequence[str]) -> pa.Table:
        """The first batch."""
        return next(self.batches(columns))

    @abstractmethod
    def _typed(self, columns: list[str]) -> Iterator[pa.Table]: ...

    @abstractmethod
    def carried(self, columns: list[str], as_text: bool) -> Iterator[pa.Table]:
        """The named columns unchanged, for a text file or else for a typed one."""

    @abstractmethod
    def restored(self, name: str, values: pa.Array, as_text: bool) -> pa.Array:
        """Typed `values` of a column, in the form in which `carried` would give them."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the file, and of any temporary copy."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
