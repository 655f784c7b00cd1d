"""The forms in which text spells numbers, booleans and times."""

from __future__ import annotations

import json
import re
import unicodedata
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache, partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tvrepair.table.values import MARKERS

SYMBOLS = "$€£¥₹%"
_FIELD_KEY = b"tvrepair.form"
_ISO_TYPES = {
    "date": pa.date32(),
    **{f"{unit} time": pa.timestamp(unit) for unit in ("us", "ns")},
    **{f"{unit} zoned time": pa.timestamp(unit, "UTC") for unit in ("us", "ns")},
}
ISO_KINDS = tuple(_ISO_TYPES)


@dataclass(frozen=True)
class Form:
    """One way to read a column of text.

    Attributes
    ----------
    kind : "text", "integer", "real", "boolean", "clock" (as in 8:30), or one of `ISO_KINDS`
    pattern : a date's format for `strptime`, unless it is ISO 8601; or how "true" is written
    decimal : the decimal mark
    prefix, suffix : the unit that stands before or after a number, with its space
    thousands, places : the mark between thousands and the fewest decimals, for writing only
    missing : the user's own markers of a missing value
    first_year : the earliest that a year of two digits can be

    Text that stays text keeps the `pattern` and the `decimal` that the user gave, if any.
    """

    kind: str = "text"
    pattern: str = ""
    decimal: str = ""
    prefix: str = ""
    suffix: str = ""
    thousands: str = ""
    places: int = 0
    missing: tuple[str, ...] = ()
    first_year: int = 1969

    @classmethod
    def of_field(cls, field: pa.Field) -> Form | None:
        """The form that a file's reader found for this column."""
        stored = (field.metadata or {}).get(_FIELD_KEY)
        return _parsed(stored) if stored else None

    def on_field(self, field: pa.Field) -> pa.Field:
        """The field with this form attached, which then follows the column through Arrow."""
        return field.with_metadata({_FIELD_KEY: json.dumps(vars(self))})

    @property
    def unit(self) -> str:
        return (self.prefix + self.suffix).strip()

    def read(self, text: pa.Array) -> pa.Array:
        """The values that the text spells, or a `ValueError` unless the form suits all of it."""
        if self.kind == "text":
            text = text.dictionary_encode()
            values = _blanked(tidy(text.dictionary), ["", *self.missing])
            if values.equals(text.dictionary):
                return text
            coded = values.dictionary_encode()  # two spellings may have become one, or null
            return pa.DictionaryArray.from_arrays(
                coded.indices.take(text.indices), coded.dictionary
            )
        if pa.types.is_dictionary(text.type):
            return self.read(text.dictionary).take(text.indices)
        return self.read_with_markers(text)[0]

    def suits(self, text: pa.Array) -> bool:
        try:
            self.read(text)
        except ValueError:
            return False
        return True

    def read_with_markers(self, text: pa.Array) -> tuple[pa.Array, pa.Array | None]:
        """The values, and a mask of those that are one of the usual `MARKERS`, if any can be."""
        if not self.missing:
            # Most text needs no cleaning, and that costs more than parsing does.
            try:
                return self._parse(text), None
            except ValueError:
                pass
        text, marked = self.cleaned(text)
        return self._parse(text), marked

    def cleaned(self, text: pa.Array) -> tuple[pa.Array, pa.Array]:
        """The text without what means "missing", and a mask of the usual markers."""
        text = _blanked(tidy(text, "NFKC"), ["", *self.missing])
        marked = pc.is_in(pc.ascii_lower(text), pa.array(MARKERS))
        return pc.if_else(marked, None, text), marked

    def _parse(self, text: pa.Array) -> pa.Array:
        if self.kind == "integer":
            return text.cast(pa.int64())
        if self.kind == "real":
            return self._reals(text)
        if self.kind == "boolean":
            _require(text, "(?i)^(true|false)$")
            return pc.equal(pc.ascii_lower(text), "true")
        if self.kind == "clock":
            return _durations(text)
        if not self.pattern:
            return text.cast(_ISO_TYPES[self.kind])
        _require(text, r"\d")  # pandas would take "today" and "now" for dates
        return pa.Array.from_pandas(self._moments(text.to_pandas())).cast(_ISO_TYPES[self.kind])

    def _moments(self, text: pd.Series) -> pd.Series:
        # Arrow's own strptime would take 31 February for 3 March.
        parse = partial(pd.to_datetime, utc="%z" in self.pattern)
        if "%y" not in self.pattern:
            return parse(text, format=self.pattern)
        short = parse(text, format=self.pattern, errors="coerce").dt.as_unit("us")
        centuries = (short.dt.year - self.first_year) // 100
        for late in set(centuries.dropna()) - {0}:
            short = short.mask(centuries == late, short - pd.DateOffset(years=100 * int(late)))
        # A spreadsheet writes out the years of those dates that it understood, and no others.
        long = parse(text.where(short.isna()), format=self.pattern.replace("%y", "%Y"))
        return short.fillna(long.dt.as_unit("us"))

    def _reals(self, text: pa.Array) -> pa.Array:
        if self.unit:
            unit = re.escape(self.unit.removesuffix("s") or "s") + "s?"
            if self.unit not in SYMBOLS:
                _require(text, f"(?i)^0$|{unit}")  # 900 beside 1.2k is on another scale
            text = pc.replace_substring_regex(text, f"(?i) ?{unit} ?", "", max_replacements=1)
        try:
            if self.decimal != ".":
                raise ValueError("Arrow knows the decimal point only")
            numbers = text.cast(pa.float64())
        except ValueError:
            numbers = _plain_digits(text, self.decimal).cast(pa.float64())
        if pc.is_nan(numbers).true_count:
            raise ValueError("NaN is a marker")
        return numbers

    def spell(self, values: pa.Array) -> pa.Array:
        """Text in this form for a few values. No digit is lost to make them look alike."""
        spelled = [None if value is None else self._spell(value) for value in values.to_pylist()]
        return pa.array(spelled, pa.string())

    def _spell(self, value: object) -> str:
        if self.kind in ("integer", "real") and isinstance(value, bool):
            value = int(value)
        if self.kind == "boolean" and value in (0, 1):
            word = str(bool(value))
            return {"true": word.lower(), "TRUE": word.upper()}.get(self.pattern, word)
        if self.pattern and isinstance(value, date):
            return value.strftime(self.pattern)
        if isinstance(value, timedelta):
            return clock_text(value)
        if self.kind not in ("integer", "real"):
            return str(value).removesuffix(" 00:00:00")
        parts = re.fullmatch(r"(-?)(\d+)\.?(\d*?)0*", str(value))
        if not parts:
            return str(value).replace(".", self.decimal or ".")
        sign, whole, fraction = parts.groups()
        whole, fraction = f"{int(whole):,}", fraction.ljust(self.places, "0")
        number = whole.replace(",", self.thousands) + (
            fraction and (self.decimal or ".") + fraction
        )
        return f"{sign}{self.prefix}{number}{self.suffix}"


@lru_cache
def _parsed(stored: bytes) -> Form:
    fields = json.loads(stored)
    return Form(**fields | {"missing": tuple(fields["missing"])})


def clock_text(duration: timedelta) -> str:
    """A duration as the form "clock" reads it: in hours, however many, as in 40:30:00."""
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    return f"{'-' * (duration < timedelta(0))}{hours}{str(timedelta(0, rest.total_seconds()))[1:]}"


def typed_table(table: pa.Table) -> pa.Table:
    """The table with the values that its columns of text spell, where their forms are known,
    and with no dictionaries."""
    for at, field in enumerate(table.schema):
        values, form = table.column(at), Form.of_field(field)
        if form:
            values = form.read(values.combine_chunks())
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        table = table.set_column(at, field.name, values)
    return table


def tidy(text: pa.Array, normal_form: str = "NFC") -> pa.Array:
    """The text without spaces around it, and with one encoding for each accented letter."""
    text = pc.utf8_trim_whitespace(text)
    foreign = pc.invert(pc.string_is_ascii(text)).fill_null(False)
    if not foreign.true_count:
        return text
    normal = [unicodedata.normalize(normal_form, v) for v in text.filter(foreign).to_pylist()]  # type: ignore[arg-type]
    return pc.replace_with_mask(text, foreign, pa.array(normal, text.type))


def _blanked(text: pa.Array, markers: list[str]) -> pa.Array:
    chosen = pc.is_in(text, pa.array(markers))
    return pc.if_else(chosen, None, text) if chosen.true_count else text


def _require(text: pa.Array, pattern: str) -> None:
    if pc.match_substring_regex(text, pattern).false_count:
        raise ValueError(f"not every value matches {pattern}")


def _plain_digits(text: pa.Array, decimal: str) -> pa.Array:
    """Numbers as people write them, respelled as a program would."""
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")
    group = "[,' ]" if decimal == "." else "[.' ]"
    if marked := text.filter(pc.match_substring_regex(text, group)):
        _require(
            marked, rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}([{decimal}]\d*)?$"
        )
        text = pc.replace_substring_regex(text, group, "")
    return pc.replace_substring(text, decimal, ".")


def _durations(text: pa.Array) -> pa.Array:
    """Hours and minutes, with seconds or without, as the time since midnight."""
    clock = r"(?i)^-?(?P<h>\d{1,6}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))? ?(?P<p>[ap]m)?$"
    _require(text, clock)
    *parts, half = pc.extract_regex(text, clock).flatten()
    if len(pc.equal(parts[2], "").drop_null().unique()) > 1:
        raise ValueError("59:30 beside 1:02:03 may be minutes and seconds")
    hours, minutes, seconds = (
        pc.replace_substring_regex(part, "^$", "0").cast(pa.float64()).to_pandas() for part in parts
    )
    half = pc.ascii_lower(half).to_pandas()
    hours = hours.where(half == "", hours % 12 + 12 * (half == "pm"))
    scale = pc.if_else(pc.starts_with(text, "-"), -1e6, 1e6).to_pandas()
    microseconds = ((hours * 3600 + minutes * 60 + seconds) * scale).round()
    return pa.Array.from_pandas(microseconds).cast(pa.int64()).cast(pa.duration("us"))
