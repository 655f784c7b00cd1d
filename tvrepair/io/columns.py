"""Decide what a column of text holds, from every one of its rows."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvrepair.errors import InputError, listing
from tvrepair.io import readings
from tvrepair.io.readings import NotValues, Reading, tidy
from tvrepair.io.source import Kind, ReadOptions
from tvrepair.io.spool import Piece, Spool

# Among numbers, dates or booleans these can only mean "missing". Among words they stay words.
MARKERS: tuple[str, ...] = (
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "nat",
    "null",
    "none",
    "\\n",
    "?",
    ".",
    "-",
)
MARKERS += ("0000-00-00",)
SMALL_FILE = 1_000
FEW_WORDS = 3  # so few different words among more numbers are markers or slips, not categories


@dataclass
class Typed:
    """A column under one reading, and what the user should be told about it."""

    reading: Reading
    pieces: list[Piece] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _blank(text: pa.Array, chosen: pa.Array) -> pa.Array:
    return pc.if_else(chosen, None, text) if chosen.true_count else text


@dataclass(frozen=True)
class TextColumn:
    """One column as the file spells it. `usual_decimal` settles values such as 1.234."""

    name: str
    pieces: list[Piece]
    spool: Spool
    options: ReadOptions
    usual_decimal: str | None

    def typed(self, kind: Kind | None) -> Typed:
        """The column under the one reading that suits all its rows."""
        if kind == "text":
            return self._as_text()
        sample = next((v for v in map(pc.drop_null, self._values()) if len(v)), None)
        if sample is None and kind not in ("number", "date"):
            return self._as_text()
        try:
            for rivals in self._readings(sample or pa.array([], pa.string()), kind):
                if suited := [typed for typed in map(self._attempt, rivals) if typed]:
                    typed = self._settle(suited)
                    return self._as_text() if kind == "codes" and self._merges(typed) else typed
        except NotValues:
            return self._as_text()
        except InputError:
            if kind != "codes":
                raise
        if kind not in ("codes", "ids"):
            self._refuse_strays(kind)
        return self._as_text()

    def spell(self, typed: Typed, values: pa.Array) -> pa.Array:
        """Each value as the file first spells it, or in the file's style if it is not there."""
        distinct = values.unique()
        spellings = typed.reading.spell(distinct).to_pylist()
        unseen = np.ones(len(distinct), bool)
        for raw, piece in zip(self.pieces, typed.pieces, strict=True):
            matches = pc.index_in(self.spool.get(piece.values).cast(values.type, False), distinct)
            found, first = np.unique(matches.fill_null(-1).to_numpy(), return_index=True)
            new = (found >= 0) & unseen[found]
            text = pc.utf8_trim_whitespace(self.spool.get(raw.values).take(first[new]))
            for at, spelling in zip(found[new], text.to_pylist(), strict=True):
                spellings[at] = spelling
            unseen[found[new]] = False
            if not unseen.any():
                break
        # In a small file, which values have a spelling of the file's would show who did not move.
        if unseen.any() and sum(piece.rows for piece in self.pieces) < SMALL_FILE:
            return typed.reading.spell(values)
        return pa.array(spellings, pa.string()).take(pc.index_in(values, distinct))

    def _readings(self, sample: pa.Array, kind: Kind | None) -> list[list[Reading]]:
        options = self.options
        first = sample[0].as_py() if len(sample) else None
        dates = readings.date_readings(first, options.date_format)
        numbers = readings.number_readings(sample, options.decimal or ".,", kind == "number")
        numbers.append([readings.BOOLEANS])
        known = {"number": numbers, "date": dates, "ids": numbers[:1]}
        # Dates go first, so that a format such as %Y%m%d is not taken for a number.
        return known.get(kind or "", [*dates, *numbers])

    def _without_missing(self, text: pa.Array) -> pa.Array:
        return _blank(text, pc.is_in(text, pa.array(["", *self.options.missing])))

    def _cleaned(self, raw: pa.Array) -> tuple[pa.Array, pa.Array]:
        """The values to parse as anything but text, and which of them were markers."""
        text = self._without_missing(tidy(raw, "NFKC"))
        marked = pc.is_in(pc.ascii_lower(text), pa.array(MARKERS))
        return _blank(text, marked), marked

    def _values(self) -> Iterator[pa.Array]:
        return (self._cleaned(self.spool.get(piece.values))[0] for piece in self.pieces)

    def _attempt(self, reading: Reading) -> Typed | None:
        typed, markers, rows = Typed(reading), set(), 0
        for piece in self.pieces:
            raw = self.spool.get(piece.values)
            try:
                # Most files need no cleaning, and it costs more than parsing does.
                if self.options.missing:
                    raise ValueError("a marker may look like a value")
                values = reading.parse(raw)
                if values.null_count > raw.null_count:
                    raise ValueError("NaN is a marker too")
            except ValueError:
                text, marked = self._cleaned(raw)
                try:
                    values = reading.parse(text)
                except ValueError:
                    return None
                markers.update(raw.filter(marked).unique().to_pylist())
                rows += len(self.spool.rows_where(piece, marked))
            typed.pieces.append(piece._replace(values=self.spool.put(values)))
        if rows:
            typed.notes.append(
                f"Column {self.name!r} has {listing(sorted(markers))} in {rows:,} of its rows, "
                "read as missing. Name such markers with --missing to confirm that."
            )
        return typed

    def _settle(self, suited: list[Typed]) -> Typed:
        """The reading to use, of several that suit every row."""
        if len(suited) == 1:
            return suited[0]
        for typed in suited:
            if typed.reading.option == f"--decimal '{self.usual_decimal}'":
                return typed
        one, other = suited[:2]
        for raw, *pieces in zip(self.pieces, one.pieces, other.pieces, strict=True):
            first, second = (self.spool.get(piece.values) for piece in pieces)
            text = self.spool.get(raw.values)
            at = pc.index(pc.not_equal(first, second), True).as_py()
            # Only files with semicolons come from places where 1.234 is over a thousand.
            plain = self.options.separator != ";" and pa.types.is_floating(first.type)
            if at >= 0 and not (plain and "," not in text[at].as_py()):
                raise InputError(
                    f"Column {self.name!r} is ambiguous: {text[at].as_py()!r} can be {first[at]} "
                    f"or {second[at]}. Pass {one.reading.option} for the first or "
                    f"{other.reading.option} for the second."
                )
        return one

    def _merges(self, typed: Typed) -> bool:
        """Whether different codes, such as 250.1 and 250.10, have become one number."""
        if not pa.types.is_floating(typed.reading.type):
            return False
        spellings, numbers = set(), set()
        for text, piece in zip(self._values(), typed.pieces, strict=True):
            values = self.spool.get(piece.values)
            fractions = pc.not_equal(values, pc.floor(values))
            spellings.update(text.filter(fractions).unique()[:10_000].to_pylist())
            numbers.update(values.filter(fractions).unique()[:10_000].to_pylist())
        return len(numbers) < len(spellings)

    def _as_text(self) -> Typed:
        typed, seen = Typed(readings.TEXT), set[str]()
        for piece in self.pieces:
            values = self._without_missing(tidy(self.spool.get(piece.values)))
            typed.pieces.append(piece._replace(values=self.spool.put(values)))
            if len(seen) < 1000:
                seen.update(values[:1000].drop_null().to_pylist())
        alike: dict[str, str] = {}
        for value in sorted(seen) if len(seen) < 1000 else ():
            twin = alike.setdefault(
                unicodedata.normalize("NFKC", value).casefold().rstrip("."), value
            )
            if twin != value:
                typed.notes.append(
                    f"Column {self.name!r} has both {twin!r} and {value!r}, which count as "
                    "different values. If they mean the same, spell them alike."
                )
                break
        return typed

    def _census(self, pattern: str) -> tuple[Counter[str], int, str]:
        """Count the rows and values that suit and that do not; give the first stray and its row."""
        counts: Counter[str] = Counter()
        seen: dict[str, set[str]] = {"good": set(), "stray": set()}
        start, row, stray = 0, 0, ""
        for piece, text in zip(self.pieces, self._values(), strict=True):
            good = pc.match_substring_regex(text, pattern)
            for side, mask in (("good", good), ("stray", pc.invert(good))):
                rows = self.spool.rows_where(piece, mask)
                counts[side] += len(rows)
                seen[side].update(text.filter(mask)[:1000].unique()[:20].to_pylist())
                counts[f"different {side}"] = len(seen[side])
                if side == "stray" and len(rows) and not row:
                    row, stray = start + int(rows[0]) + 1, text.filter(mask)[0].as_py()[:60]
            start += piece.rows
        return counts, row, stray

    def _refuse_strays(self, kind: Kind | None) -> None:
        """Refuse a column that would be numbers or dates but for some values."""
        as_text = f"--categorical {self.name!r} if the column's values are categories"
        for noun, pattern, option in (
            ("date", readings.DATE_LIKE, "--date-format (such as '%d/%m/%y')"),
            ("number", readings.NUMBER_LIKE, "--decimal"),
        ):
            if kind not in (None, noun):
                continue
            if noun == "number" and not kind and self._census(readings.CODE_LIKE)[0]["good"]:
                continue
            counts, row, stray = self._census(pattern)
            words = counts["different stray"]
            mostly = counts["good"] >= 9 * counts["stray"]
            if not (kind or mostly or (words <= FEW_WORDS and words < counts["different good"])):
                continue
            otherwise = "" if kind else f", or {as_text}"
            if row:
                raise InputError(
                    f"Column {self.name!r} holds {noun}s, except in {counts['stray']:,} of its "
                    f"rows: data row {row:,} has {stray!r}. Correct that, or pass --missing "
                    f"{stray!r} if it marks a missing value{otherwise}."
                )
            examples = next(v for v in map(pc.drop_null, self._values()) if len(v))
            if noun == "date" or kind or self._mostly_plain(examples):
                raise InputError(
                    f"Column {self.name!r} holds {noun}s such as "
                    f"{listing(examples.unique()[:3].to_pylist())}, but no one way of reading "
                    f"them suits every row. Correct them, or pass their form with {option}"
                    f"{otherwise}."
                )

    def _mostly_plain(self, examples: pa.Array) -> bool:
        """Whether these are numbers at all, unlike 1.2.3 or a telephone number."""
        plain = pc.match_substring_regex(examples, r"^-?\d+([.,]\d+)?$")
        return bool(2 * plain.true_count >= len(examples))
