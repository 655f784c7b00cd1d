"""The rows in a file of Stata, SPSS, SAS or Weka."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from tvrepair.errors import InputError, listing, warn
from tvrepair.io.source import check_size
from tvrepair.table.forms import Form, clock_text
from tvrepair.table.spelling import Kind
from tvrepair.table.values import FEW_VALUES

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}

_SECOND, _DAY = 10**6, 86_400 * 10**6
# A time is a count of steps, which only its display format tells from a plain number. Each entry
# has the formats, what they show, and the microseconds in a step or the steps in a year.
_SAS_TIMES = [
    (r"(E|B|IS)8601D[TNZ]|DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM", "moment", _SECOND),
    (r"(E|B|IS)8601TM|TIME|TIMEAMPM|HHMM|MMSS|TOD", "clock", _SECOND),
    (r"(E|B|IS)8601DA|(NL)?DATE|(WEEK|WORD)DAT[EX]|(MMDDYY|DDMMYY|YYMMDD)[BCDNPS]?", "date", _DAY),
    (r"MONYY|YYMON|YYMM|MMYY|YYQ|JULIAN", "date", _DAY),
]
_TIMES = {
    "read_sav": [
        (r"DATETIME|YMDHMS", "moment", _SECOND),
        (r"[DM]?TIME", "clock", _SECOND),
        (r"[AEJS]?DATE|MOYR|QYR|WKYR", "date", _SECOND),
    ],
    "read_dta": [
        (r"%-?t[cC][Hh][^DdYyN]*", "clock", 1000),
        (r"%-?t[cC].*", "moment", 1000),
        (r"%-?t?d.*", "date", _DAY),
        *(
            (rf"%-?t{unit}.*", "period", n)
            for unit, n in {"w": 52, "m": 12, "q": 4, "h": 2}.items()
        ),
    ],
}
_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+('.*?'|".*?"|\S+)\s+(integer|date)\b\s*(.*?)\s*""")
_JAVA = {"yyyy": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "dd": "%d", "'": ""}
_JAVA |= {"HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%f"}


def spelled(value: object, decimal: str = ".") -> object:
    """These formats store whole numbers, such as codes and years, as floats."""
    if not isinstance(value, float):
        return value
    return None if value != value else str(value).removesuffix(".0").replace(".", decimal)


def arff_rows(path: Path, encoding: str) -> Iterator[Sequence[object]]:
    import arff

    patterns: dict[str, str] = {}
    lines = 0

    def declared(line: str) -> str:
        """The library would cut an `integer`, which to Weka is any number, and has no dates."""
        nonlocal lines
        lines += 1
        if found := _ATTRIBUTE.fullmatch(line):
            name, kind, java = found.groups()
            if is_date := kind.lower() == "date":
                pattern = re.sub(
                    "|".join(_JAVA), lambda part: _JAVA[part[0]], java.replace("\\", "")
                )
                patterns[name.strip("\"'")] = pattern.strip('"')
            return f"@attribute {name} {'string' if is_date else 'numeric'}"
        return re.sub(r"^(\s*@\w+)\t", r"\1 ", line)

    with open(path, encoding="utf-8-sig" if encoding == "utf-8" else encoding) as text:
        try:
            table = arff.load(map(declared, text), return_type=arff.DENSE_GEN)
            names = [name for name, _ in table["attributes"]]
            yield names
            for count, row in enumerate(table["data"], 1):  # a sparse file is small for its values
                check_size(path, count * len(names), "values or more")
                yield list(map(_dated, row, map(patterns.get, names)))
        except arff.ArffException as error:
            error.line = lines  # the library counts only those of the header
            raise


def _dated(value: Any, pattern: str | None) -> object:
    if value and pattern:
        with suppress(ValueError):  # it is then read as any other text is
            moment = datetime.strptime(value, pattern)
            return moment if "%H" in pattern else moment.date()
    return value


def labelled_rows(
    path: Path, encoding: str, kinds: Mapping[str, Kind | Form]
) -> Iterator[Sequence[object]]:
    """A file of Stata, SPSS or SAS, with value labels in the place of their codes. A column that
    is known to hold numbers keeps them."""
    import pyreadstat

    reader = READERS[path.suffix.lower()]
    # These files state their own encoding. Another is named as iconv knows it.
    named = None if encoding == "utf-8" else codecs.lookup(encoding).name.replace("_", "-")
    # The library's own times wrap at 24 hours, and one date out of range stops it.
    read = partial(getattr(pyreadstat, reader), encoding=named, disable_datetime_conversion=True)
    _, about = read(str(path), metadataonly=True)
    check_size(path, (about.number_rows or 0) * about.number_columns, "values")
    columns, about = read(str(path), output_format="dict")

    label_sets = about.value_labels
    if reader == "read_sas7bdat":  # SAS keeps its labels in a catalog beside the table
        catalogs = (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat"))
        for catalog in filter(Path.is_file, catalogs):
            try:
                label_sets |= pyreadstat.read_sas7bcat(str(catalog), encoding=named)[1].value_labels
            except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
                raise InputError(
                    f"Cannot read the labels in {str(catalog)!r}: {error}. Move that catalog away "
                    "to read the table with its codes."
                ) from error
    for name, values in columns.items():
        known = getattr(kinds.get(name), "kind", kinds.get(name))
        labels = label_sets.get(about.variable_to_label.get(name), {})
        if about.readstat_variable_types[name] == "float":  # or 0.1 would be 0.10000000149
            values = [v if v is None or v % 1 == 0 else float(str(np.float32(v))) for v in values]
        if known not in ("number", "integer", "real"):
            if time := _time_reader(reader, about.original_variable_types[name] or ""):
                values = list(map(time, values))
            elif labels and (known == "text" or _are_categories(name, values, labels)):
                values = list(map(_namer(labels), values))
        columns[name] = values
    yield list(columns)
    yield from zip(*columns.values(), strict=True)


def _time_reader(reader: str, display: str) -> Callable[[Any], object] | None:
    origin = datetime(1582, 10, 14) if reader == "read_sav" else datetime(1960, 1, 1)
    for formats, shows, step in _TIMES.get(reader, _SAS_TIMES):
        if re.fullmatch(rf"({formats})[\d.]*", display):
            return cache(partial(_time, origin, shows, step))
    return None


def _time(origin: datetime, shows: str, step: int, count: Any) -> object:
    """One that no calendar holds becomes text, to be refused by its row like any stray word."""
    if count is None or count != count or isinstance(count, str):
        return count
    with suppress(ArithmeticError, ValueError):
        if shows == "period":  # its first day
            years, part = divmod(int(count), step)
            month, weeks = (0, part) if step == 52 else (part * 12 // step, 0)
            return date(origin.year + years, month + 1, 1) + timedelta(weeks=weeks)
        since = timedelta(microseconds=round(Decimal(str(count)) * step))
        if shows == "clock" and since.days < 3650:  # a longer one is a moment, shown by its hour
            return re.sub(r"^\d:", r"0\g<0>", clock_text(since))
        return (origin + since).date() if shows == "date" else origin + since
    return f"{spelled(count)} (out of range)"


def _are_categories(name: str, values: Sequence[object], labels: Mapping[Any, str]) -> bool:
    """Labels that only mark the ends of a scale, a top code such as "89 or older" or reasons for
    no answer do not make a quantity categories. The labels decide, so that all files agree."""
    if all(isinstance(code, str) for code in labels):
        return isinstance(next(iter(values), ""), str)  # or they name Stata's missing values
    codes = sorted(code for code in labels if not isinstance(code, str) and code >= 0)
    usual = [c for c in codes if not re.fullmatch(r"[7-9]|9+\d|77+|88+", str(spelled(c)))]
    present = {value for value in values if value is not None and value == value}
    are_named = len(usual) > 2 or (len(usual) == 2 and usual[1] - usual[0] == 1)
    words = {label.strip().lower() for label in labels.values()}
    are_named |= {"yes", "no"} <= words or {"male", "female"} <= words  # often coded 1 and 5
    # With more codes than this that have no label, it could not be read as categories at all.
    if are_named and len(present - {*labels}) <= max(FEW_VALUES, len(labels)):
        return True
    if marked := [
        f"{spelled(code)} = {label}" for code, label in labels.items() if code in present
    ]:
        warn(
            f"Column {name!r} is read as numbers, since only some of its values have labels: "
            f"{listing(marked, 4)}. If one stands for no answer, name its number with `missing`."
        )
    return False


def _namer(labels: Mapping[Any, str]) -> Callable[[Any], object]:
    """A function that gives each code a text of its own, even if labels repeat or are blank."""
    uses = Counter(label.strip() for label in labels.values())

    @cache
    def named(code: Any) -> object:
        label, text = labels.get(code, "").strip(), spelled(code)
        if label:
            return label if uses[label] == 1 else f"{label} ({text})"
        return f"{text} (no label)" if text not in (None, "") and str(text) in uses else code

    return named
