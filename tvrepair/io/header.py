"""Find the separator and the header of a text table from its first lines."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import IO, NamedTuple

from tvrepair.errors import InputError, listing, warn
from tvrepair.io.row_blocks import MAX_ROW_BYTES
from tvrepair.io.source import ReadOptions, require_columns

HEAD_LINES = 1_000
SEPARATORS = "\t;|,"  # in a tie the rarer character wins, since commas also occur in values

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_DECIMAL = re.compile(r"[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)\d+([.,])\d+")


@dataclass(frozen=True)
class Header:
    """Where the table stands in a text file, and how its fields are marked."""

    separator: str
    names: list[str]  # one for each field; "" where the header has none
    fields: list[str]  # the names as the file has them, repeats and all
    skip: int  # lines before the first row of data
    padded: bool  # spaces follow each separator
    decimal: str | None  # the decimal mark that the first lines show, if they show just one


class Row(NamedTuple):
    fields: list[str]
    start: int  # lines before it
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.fields))


def split_rows(lines: Iterable[str], separator: str, quote: str, padded: bool) -> Iterator[Row]:
    """Each row with the lines that it stands on. Slower than Arrow, which cannot tell those."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))  # there is one for a process
    reader = csv.reader(
        lines,
        delimiter=separator,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=padded,
    )
    start = 0
    for fields in reader:
        yield Row(fields, start, reader.line_num)
        start = reader.line_num


def column_name(field: str) -> str:
    return unicodedata.normalize("NFC", field.strip())


def count_named(wanted: Collection[str], fields: Iterable[object]) -> int:
    """How many of the wanted columns these fields name, in any letter case."""
    return len(
        {name.casefold() for name in wanted} & {column_name(str(f)).casefold() for f in fields}
    )


def _split(lines: list[str], separator: str, options: ReadOptions) -> list[Row]:
    """The rows that are not empty. A field too long for `csv` ends the look, not the reading."""
    skip, rows = options.skip or 0, []
    with suppress(csv.Error):
        for fields, start, end in split_rows(lines[skip:], separator, options.quote, padded=True):
            rows.append(Row(list(map(column_name, fields)), skip + start, skip + end))
    return [row for row in rows if row.filled]


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """How many rows have the commonest number of fields above one, and that number."""
    widths = Counter(len(row.fields) for row in rows if len(row.fields) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _find_separator(lines: list[str], options: ReadOptions) -> str:
    if declared := re.fullmatch(r'"?sep=(.)"?[\r\n]*', lines[0]):
        return declared[1]
    fits = {mark: _usual_width(_split(lines, mark, options)) for mark in SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    # Spaces occur in values of every kind of file, so they are the last resort.
    spaced = _usual_width(_split(lines, " ", options))
    if spaced[0] > 10 * fits[best][0]:
        return " "
    return best if fits[best][0] else ","


def _header_row(rows: list[Row], width: int, wanted: Collection[str]) -> Row:
    """The first row that is filled like a header, and names the wanted columns if any does."""
    in_use = {at for row in rows for at, field in enumerate(row.fields[:width]) if field}
    full = [row for row in rows if row.filled > max(1, len(in_use) / 2)] or rows
    return max(full[:50], key=lambda row: count_named(wanted, row.fields))


def _distinct(names: list[str]) -> list[str]:
    """The names, with repeats numbered as pandas numbers them: age, age.1."""
    distinct: list[str] = []
    for name in names:
        if name and name in distinct:
            taken = {*names, *distinct}
            name = next(f"{name}.{n}" for n in count(1) if f"{name}.{n}" not in taken)
        distinct.append(name)
    return distinct


def _check_header(header: Row, below: list[Row], wanted: Collection[str], shown: str) -> list[str]:
    names = header.fields
    if any("\0" in name for name in names):
        raise InputError(
            f"The header of {shown} holds NUL bytes. If the file is text, name its encoding, "
            "as in encoding='utf-16-le'."
        )
    known = _distinct(names)
    recurs = any(a == b != "" for row in below for a, b in zip(names, row.fields, strict=False))
    if wanted and not count_named(wanted, known) and (recurs or any(map(_NUMBER.fullmatch, names))):
        raise InputError(
            f"{shown} has no column {next(iter(wanted))!r}, and line {header.start + 1} looks like "
            f"data rather than a header: {listing(names, 4)}. Name its {len(names)} columns with "
            "`names`, or pass header=False to call them column_1, column_2 and so on."
        )
    require_columns(wanted, list(filter(None, known)), shown)
    return names


def _fit_width(names: list[str], below: list[Row]) -> list[str]:
    """The names, allowing for a last separator that only the header has, or only the rows."""
    width = _usual_width(below)[1]
    if width and not any(names[width:]) and not any(any(r.fields[len(names) :]) for r in below):
        return (names + [""] * width)[:width]
    return names


def _starts_with_units(rows: list[Row]) -> bool:
    """Whether the first row has words above all columns of numbers, and no value that recurs."""
    columns = list(zip(*(row.fields for row in rows), strict=False))
    above = [top for top, *rest in columns if len(rest) > 9 and all(map(_NUMBER.fullmatch, rest))]
    are_words = sum(map(bool, above)) > 1 and not any(re.match(r"\W*\d", top) for top in above)
    return are_words and not any(top and top in rest for top, *rest in columns)


def find_header(text: IO[str], shown: str, options: ReadOptions, wanted: Collection[str]) -> Header:
    """Read the first lines of `text`. `wanted` are names that its header must hold."""
    lines = list(islice(text, HEAD_LINES + (options.skip or 0))) or [""]
    lines[0] = lines[0].removeprefix("\ufeff")
    separator = options.separator or _find_separator(lines, options)
    rows = _split(lines, separator, options)
    if not rows:
        raise InputError(f"{shown} is empty. Give a table with a header and at least one row.")
    width = _usual_width(rows)[1]
    if not width and not len(wanted) == count_named(wanted, rows[0].fields) == 1:
        raise InputError(
            f"{shown} has one column only, which starts with {rows[0].fields[0][:60]!r}. If its "
            "fields are separated by an unusual character, name that with `separator`."
        )
    if not width:  # a model of one column needs no more
        return Header(separator, rows[0].fields, rows[0].fields, rows[0].end, False, None)

    if options.header and not options.names:
        first = rows[0] if options.skip is not None else _header_row(rows, width, wanted)
        below = rows[rows.index(first) + 1 :]
        names, skip = _fit_width(_check_header(first, below, wanted, shown), below), first.end
        if _starts_with_units(below):
            units, skip = below[0], below[0].end
            warn(
                f"Left out line {units.start + 1} of {shown}, which holds units or notes and no "
                f"data: {listing(units.fields, 4)}."
            )
    else:
        first = next((row for row in rows if row.filled > 1), rows[0])
        names = list(options.names) or [f"column_{at + 1}" for at in range(width)]
        below, skip = rows[rows.index(first) :], first.start
        if first.fields == names:
            skip = first.end
        names = _fit_width(names, below)
        if len(names) != width:
            raise InputError(f"`names` gives {len(names)} names, but {shown} has {width} columns.")
    distinct = _distinct(names)
    if renamed := {new: old for new, old in zip(distinct, names, strict=True) if new != old}:
        warn(
            f"The header of {shown} repeats {listing(dict.fromkeys(renamed.values()))}. The later "
            f"columns are called {listing(renamed)}."
        )

    if title := [row for row in rows[: rows.index(first)] if row.fields[0][:4] != "sep="]:
        words = " ".join(filter(None, title[0].fields))[:60]
        warn(f"The table in {shown} starts on line {first.start + 1}, below {words!r}.")
    marks = {
        found[1] for row in below[:200] for found in map(_DECIMAL.fullmatch, row.fields) if found
    }
    sample = [lines[row.start] for row in below[:20]]
    padded = any(
        f'{separator} "' in line or line.count(separator + " ") >= width - 1 for line in sample
    )
    decimal = marks.pop() if len(marks) == 1 else None
    return Header(separator, distinct, names, skip, padded or separator == " ", decimal)
