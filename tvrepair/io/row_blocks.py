"""Cut delimited text into blocks of whole rows, which can be parsed side by side.

Arrow's streaming reader would do this, but it loses the LF of a quoted CRLF that spans two blocks.
"""

import csv
import re
from collections.abc import Iterable, Iterator

MAX_ROW_BYTES = 2 << 20


def row_blocks(pieces: Iterable[bytes], separator: str, quote: str) -> Iterator[bytes]:
    """The same bytes, cut only at line ends outside quotes. Raises `csv.Error` if there is none."""
    rest = b""
    for piece in pieces:
        text = rest + piece
        end = _last_row_end(text, separator, quote)
        if end:
            yield text[:end]
        rest = text[end:]
        if len(rest) > MAX_ROW_BYTES:
            raise csv.Error("a row is too long")
    if _open_quote(rest, len(rest), separator, quote) is not None:
        raise csv.Error("a quote is never closed")
    if rest:
        yield rest + b"\n"


def _last_row_end(text: bytes, separator: str, quote: str) -> int:
    limit: int | None = len(text)
    while limit is not None:
        end = 1 + max(text.rfind(b"\n", 0, limit), text.rfind(b"\r", 0, limit))
        limit = _open_quote(text, end, separator, quote)
    return end


def _open_quote(text: bytes, end: int, separator: str, quote: str) -> int | None:
    """Where the quoted value starts that is still open at `end`, if one is."""
    end = 1 + text.rfind(quote.encode(), 0, end) if quote else 0
    if not end:
        return None
    q, breaks = re.escape(quote), rf"{re.escape(separator)}\r\n"
    # A lone quote after an ordinary character never leaves a value open, so start from the last.
    closed = re.compile(rf"(?s)(?:.*[^{breaks}{q}]{q}(?!{q}))?".encode())
    # A quote opens a value only at the start of a field, and is doubled inside it.
    value, stray = rf"(?<![^{breaks}]){q}(?:[^{q}]++|{q}{q})*+{q}", rf"(?<=[^{breaks}]){q}"
    outside = re.compile(rf"(?:[^{q}]++|{value}|{stray})*+".encode())
    at = 0
    for pattern in (closed, outside):
        if found := pattern.match(text, at, end):
            at = found.end()
    return at if at < end else None
