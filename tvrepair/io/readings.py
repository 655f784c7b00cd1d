"""The ways in which text can spell numbers, booleans and dates."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

UNITS = "$€£¥₹%"
NUMBER_LIKE = rf"^[-+−(]?[{UNITS}]? ?-?[.,]?\d[\d.,' ]*([eE][-+]?\d+)? ?[{UNITS}]?[-)]?$"  # noqa: RUF001
CODE_LIKE = r"^(0[0-9]+|0[xX][0-9a-fA-F]+|\+[0-9]{8,})$"  # postal codes, hashes, telephone numbers
DATE_LIKE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}"
    r"|\d\d?[- ]MONTH[- ]\d\d(\d\d)?|MONTH \d\d?,? \d{4})([ T]\d\d?:\d\d.*)?$"
).replace("MONTH", "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")

_DAYS = [
    *(
        mark.join(order)
        for mark in "/-."
        for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
        if (mark, order[0]) != (".", "%m")  # no country writes the month first with dots
    ),
    *(
        form.replace("%b", month)
        for form in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y")
        for month in ("%b", "%B")
    ),
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


class NotValues(Exception):
    """The digits are codes, such as 01234, that reading them as numbers would change."""


def _as_text(values: pa.Array) -> pa.Array:
    return values.cast(pa.string())


@dataclass(frozen=True)
class Reading:
    """One way to read a column. `parse` raises `ValueError` unless it suits every value."""

    type: pa.DataType
    parse: Callable[[pa.Array], pa.Array]
    spell: Callable[[pa.Array], pa.Array] = _as_text
    option: str = ""  # how a user asks for this reading rather than another


def tidy(text: pa.Array, form: str = "NFC") -> pa.Array:
    """The text without spaces around it, and with one encoding for each accented letter."""
    text = pc.utf8_trim_whitespace(text)
    foreign = pc.invert(pc.string_is_ascii(text)).fill_null(False)
    if not foreign.true_count:
        return text
    normal = [unicodedata.normalize(form, v) for v in text.filter(foreign).to_pylist()]  # type: ignore[arg-type]
    return pc.replace_with_mask(text, foreign, pa.array(normal, pa.string()))


def _any(mask: pa.Array) -> bool:
    return bool(mask.true_count)


def _refuse_codes(text: pa.Array) -> None:
    marked = pc.or_(
        pc.and_not(pc.starts_with(text, "0"), pc.starts_with(text, "0.")), pc.starts_with(text, "+")
    )
    if _any(pc.match_substring_regex(text.filter(marked), CODE_LIKE)):
        raise NotValues


def _integers(text: pa.Array, codes_too: bool) -> pa.Array:
    numbers = text.cast(pa.int64())
    if not codes_too:
        _refuse_codes(text)
    return numbers


def _plain_digits(text: pa.Array, decimal: str, unit: str) -> pa.Array:
    """Numbers as people write them, respelled as a program would."""
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    if unit:
        text = pc.replace_substring_regex(text, f" ?[{unit}] ?", "")
    text = pc.replace_substring_regex(text, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")
    group = "[,' ]" if decimal == "." else "[.' ]"
    grouped = rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}([{decimal}]\d*)?$"
    marked = pc.match_substring_regex(text, group)
    if _any(marked):
        if _any(pc.and_not(marked, pc.match_substring_regex(text, grouped))):
            raise ValueError("misplaced thousands mark")
        text = pc.replace_substring_regex(text, group, "")
    return pc.replace_substring(text, decimal, ".")


def _reals(text: pa.Array, decimal: str, unit: str, codes_too: bool) -> pa.Array:
    try:
        if decimal != ".":
            raise ValueError("Arrow knows the decimal point only")
        numbers = text.cast(pa.float64())
    except ValueError:
        text = _plain_digits(text, decimal, unit)
        numbers = text.cast(pa.float64())
    if not codes_too:
        _refuse_codes(text)
        # Past 2**53 two different whole numbers can become the same float.
        if _any(pc.utf8_is_digit(text.filter(pc.greater(numbers, 2.0**53)))):
            raise NotValues
    undefined = pc.is_nan(numbers)
    return pc.if_else(undefined, None, numbers) if _any(undefined) else numbers


def _spell_reals(numbers: pa.Array, decimal: str) -> pa.Array:
    return pc.replace_substring(_as_text(numbers), ".", decimal)


def _booleans(text: pa.Array) -> pa.Array:
    lower = pc.ascii_lower(text)
    true = pc.equal(lower, "true")
    if _any(pc.and_not(pc.not_equal(lower, "false"), true)):
        raise ValueError("neither true nor false")
    return true


def _dates(text: pa.Array, form: str, kind: pa.DataType) -> pa.Array:
    import pandas as pd  # Arrow's own strptime would take 31 February for 3 March

    moments = pd.to_datetime(text.to_pandas(), format=form, utc="%z" in form)
    return pa.Array.from_pandas(moments).cast(kind)


def _spell_dates(moments: pa.Array, form: str) -> pa.Array:
    return pa.array([moment and moment.strftime(form) for moment in moments.to_pylist()], "string")


def _cast(kind: pa.DataType) -> Reading:
    return Reading(kind, lambda text: text.cast(kind))


def _date_reading(form: str) -> Reading:
    kind = pa.date32()
    if re.search("%[HIMSfz]", form):
        kind = pa.timestamp("us", "UTC" if "%z" in form else None)
    parse, spell = partial(_dates, form=form, kind=kind), partial(_spell_dates, form=form)
    return Reading(kind, parse, spell, f"--date-format '{form}'")


def _suits(value: str, form: str) -> bool:
    try:
        datetime.strptime(value, form)
    except ValueError:
        return False
    return True


TEXT = Reading(pa.string(), tidy)
BOOLEANS = Reading(pa.bool_(), _booleans)


def number_readings(sample: pa.Array, decimals: str, codes_too: bool) -> list[list[Reading]]:
    """Readings to try in turn. Those in one list are rivals: a column may suit several."""
    symbols = re.search(f"[{UNITS}]", "".join(sample[:1000].to_pylist()))
    unit = symbols[0] if symbols else ""
    reals = [
        Reading(
            pa.float64(),
            partial(_reals, decimal=mark, unit=unit, codes_too=codes_too),
            partial(_spell_reals, decimal=mark),
            f"--decimal '{mark}'",
        )
        for mark in decimals
    ]
    return [[Reading(pa.int64(), partial(_integers, codes_too=codes_too))], reals]


def date_readings(first: str | None, given: str | None) -> list[list[Reading]]:
    """As `number_readings`, for a column whose first value is `first`."""
    if given and (first is None or _suits(first, given)):
        return [[_date_reading(given)]]
    if first is not None and not re.match(DATE_LIKE, first):
        return []
    standard = [
        pa.date32(),
        *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("us", "ns")),
    ]
    forms = [day + time for day in _DAYS for time in _TIMES if first and _suits(first, day + time)]
    return [*([_cast(kind)] for kind in standard), [_date_reading(form) for form in forms]]
