"""Tell from a sample what each column holds: measurements, categories or identifiers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from tvrepair.errors import InputError, listing, warn
from tvrepair.table.adapter import Name, Table
from tvrepair.table.arrow import from_arrow, spelled
from tvrepair.table.columns import Column, kind_of
from tvrepair.table.forms import Form
from tvrepair.table.quantities import may_be_quantity, quantity_form
from tvrepair.table.spelling import TextColumn, each_column
from tvrepair.table.values import (
    FEW_VALUES,
    MARKERS,
    Coded,
    Floats,
    Values,
    as_coded,
    in_order,
    tidied,
)

Totals = Mapping[Hashable, float]

_EXACT_FLOATS = 2**53

_PEOPLE = (
    "person|patient|student|pupil|employee|emp|staff|worker|customer|cust|client|user|member|"
    "applicant|candidate|respondent|resp|participant|subject|passenger|borrower|defendant|inmate"
)
_THINGS = (
    "account|acct|card|case|record|row|serial|order|invoice|policy|loan|claim|ticket|encounter|"
    "transaction|application|household|hh|badge|phone|mobile|passport"
)
_ID = "id|ids|uid|uuid|guid|ssn|mrn|identifier"
_NUMBER = "no|nr|nbr|num|number|key"
# These match a name's words in lower case, with a space between each two.
_ID_NAME = re.compile(
    rf"({_ID})( .*)?|.* ({_ID})( ({_NUMBER}|hash|code|\d+))?|unnamed 0"
    rf"|.*({_PEOPLE}|{_THINGS}|id) ?(id|{_NUMBER})|(id|no|nr) ?({_PEOPLE}|{_THINGS})"
)
# `mobile` may be minutes and `house_number` an address. Such names count only over long numbers.
_LONG_ID_NAME = re.compile(rf"{_PEOPLE}|serial|ticket|passport|.*(phone|mobile| ({_NUMBER}))")
_MEASURE = re.compile(r"\b(count|total|sum|mean|avg|amount|days|age|score|n)\b")
_PERSON_NAME = re.compile(
    rf"(.* )?({_PEOPLE}) ?({_ID}|{_NUMBER}|name)?|({_ID}|{_NUMBER}) ?({_PEOPLE})"
    rf"|({_ID}|serial)( ?({_NUMBER}))?|(full ?)?name|e ?mail( ?address)?"
)
_MANY = 200  # more values than an ordinary column of categories has


def infer_columns(
    table: Table,
    names: Sequence[Name],
    n_rows: float,
    categorical: Collection[Name] = (),
    ruled: Collection[Name] = (),
    frequencies: Floats | None = None,
) -> list[Column]:
    """The kind of each column, from rows sampled out of `n_rows`. A row may stand for several, as
    `frequencies` says. Numbers in a `ruled` column are never taken for ids."""

    def infer(name: Name) -> Column:
        as_codes = name in categorical
        values, form = _typed(table, name, as_codes, n_rows, frequencies)
        may_be_id = len(names) > 1 and name not in ruled and not as_codes
        if may_be_id and not (form and form.unit) and _labels_rows(name, values, n_rows):
            column = Column(name, "identifier")
        else:
            column = _infer_column(table, name, values, as_codes, n_rows, frequencies)
        is_spelled = column.kind != "identifier" and form and form.kind != "text"
        return replace(column, ruled=name in ruled, form=form if is_spelled else None)

    return each_column(infer, names)


def warn_of_identifiers(columns: Iterable[Column]) -> None:
    if hidden := [column.name for column in columns if column.kind == "identifier"]:
        warn(
            f"The values of {listing(hidden)} identify rows, so they are not used as features. A "
            "table that is written has a constant in their place, unless `keep` names them."
        )


def _typed(
    table: Table, name: Name, as_codes: bool, n_rows: float, frequencies: Floats | None
) -> tuple[Values, Form | None]:
    """A column's values, with its text read as what it spells, and the form of that text."""
    values, told = table.read(name), table.form(name)
    if not isinstance(values, Coded):
        return values, told
    totals = values.totals(frequencies)
    if not any(isinstance(value, str) for value in totals):
        return values, told
    would_hide = is_free_text(totals, n_rows)
    if _are_words(totals) or (table.is_categorical(name) and not would_hide):
        return values, told
    text = spelled(values)
    column = TextColumn(name, lambda: iter([text]), told)
    is_id = is_named_like_id(name, is_long=would_hide)
    # A file's reader has taken this step already, and on every row.
    form = told or column.find_form("codes" if as_codes or is_id else None)
    if form.kind == "text" and not (as_codes or is_id) and (would_hide or len(totals) > FEW_VALUES):
        form = quantity_form(column, padded=would_hide) or form
    for note in column.notes:
        warn(note)
    return from_arrow(form.read(text)), form


def _are_words(totals: Totals) -> bool:
    """Whether most values and most rows have no digit, so that there is nothing to read."""
    counts = {value: count for value, count in totals.items() if _is_present(value)}
    words = [n for v, n in counts.items() if not re.search(r"(?i)\d|^\s*(true|false)\s*$", str(v))]
    return 2 * len(words) > len(counts) and 2 * sum(words) > sum(counts.values())


def _infer_column(
    table: Table,
    name: Name,
    values: Values,
    categorical: bool,
    n_rows: float,
    frequencies: Floats | None,
) -> Column:
    """The column that suits `values`, which are sampled out of `n_rows`. It is not yet scaled."""
    if isinstance(values, np.ndarray) and not categorical and not _is_huge(values):
        return Column(name, {"M": "time", "m": "duration"}.get(values.dtype.kind, "number"))
    totals = category_totals(as_coded(values).totals(frequencies))
    present = [value for value in totals if value is not None]
    free_text, order = is_free_text(totals, n_rows), table.order(name)
    is_varied = free_text or _are_scattered(totals, n_rows)
    if categorical:
        if is_varied and _rare_share(totals, n_rows) > 0.5:  # all would be pooled as rare
            raise InputError(
                f"`categorical` names {name!r}, but few rows share each of its {len(present):,} "
                "values, so they cannot be repaired as categories. Take it out of `categorical`, "
                "pool its values, or carry it along unchanged with `keep`."
            )
        return Column(name, "category", in_order(totals))
    if order is not None and not free_text:
        return Column(name, "ordered", order)
    kinds = {kind_of(value) for value in present}
    if len(kinds) == 1 and kinds != {"category"}:
        is_declared = table.is_categorical(name) and not free_text
        if not (is_declared or _are_codes(name, present, free_text)):
            return Column(name, kinds.pop())
    elif is_varied and not is_named_like_id(name, is_long=True):
        _refuse_quantity(name, present, n_rows)
    if free_text:
        return Column(name, "identifier")
    warn_of_twins(name, present)
    return Column(name, "category", in_order(totals))


def declared_column(name: Name, values: Values) -> Column:
    """The column for a list of all the values that can occur. Text there is never read."""
    totals = as_coded(values).totals()
    present = [value for value in totals if value is not None]
    kinds = set(map(kind_of, present)) or {"category"}
    if len(kinds) > 1 or "category" in kinds or _are_codes(name, present, many=False):
        return Column(name, "category", in_order(totals))
    return Column(name, kinds.pop())


def category_totals(totals: Totals) -> Totals:
    """The totals of categories. Spaces around text do not count, and blank text is missing."""
    merged: Counter[Hashable] = Counter()
    for value, count in totals.items():
        merged[tidied(value)] += count  # type: ignore[assignment]
    return merged


def warn_of_twins(name: Name, values: Iterable[Hashable]) -> None:
    """Warn of two values that differ only as 'Male' and 'male' do, if there are such."""
    alike: dict[str, str] = {}
    for value in sorted(value for value in values if isinstance(value, str)):
        twin = alike.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)
        if twin != value:
            warn(
                f"Column {name!r} has both {twin!r} and {value!r}, which count as different "
                "values. If they mean the same, spell them alike."
            )
            return


def _are_scattered(totals: Totals, n_rows: float) -> bool:
    """Whether most rows have a rare value that is no code, so that categories would lose it."""
    is_many = len(totals) >= _MANY and _rare_share(totals, n_rows) > 0.5
    return is_many and not all(re.fullmatch(r"[\w.-]+", str(value)) for value in totals)


def _refuse_quantity(name: Name, values: list[Hashable], n_rows: float) -> None:
    text = list(map(str, values[:2000]))
    if may_be_quantity(text, f"{_PEOPLE}|{_THINGS}|{_ID}|no|nr".split("|"), n_rows):
        raise InputError(
            f"Column {name!r} has many different values, such as {listing(text[:3])}. They may be "
            "amounts or times, but cannot be read as such. Convert them to plain numbers or ISO "
            "dates. If they only identify rows, end the column's name with '_id', or",
            python="leave it out with `columns`.",
            shell="leave it out with `drop`.",
        )


def _is_huge(values: np.ndarray) -> bool:
    return values.dtype.kind in "iu" and max(int(values.max()), -int(values.min())) > _EXACT_FLOATS


def _are_codes(name: Name, values: list[Hashable], many: bool) -> bool:
    """Whether these values are numbers too long to be measurements: floats cannot tell them apart,
    or they are spread as hashes are. Times in nanoseconds are neither."""
    numbers = [value for value in values if isinstance(value, int | float | Decimal)]
    floats = set(map(float, numbers))
    huge = any(abs(int(n)) > _EXACT_FLOATS for n in numbers if not isinstance(n, float))
    if not (many and huge):
        return huge or (len(floats) < len(numbers) <= FEW_VALUES)
    hashed = max(floats) - min(floats) > 2**61
    return hashed or 2 * len(floats) < len(numbers) or is_named_like_id(name, is_long=True)


def is_free_text(totals: Totals, n_rows: float) -> bool:
    """Whether the values tell rows apart, as names, ids and notes do, rather than sort them."""
    counts = np.array([count for value, count in totals.items() if _is_present(value)])
    alone, rows = (counts <= 1).sum(), counts.sum()
    # Nearly all rows have a value of their own, or many do beside a stock answer. A category's
    # long tail differs from both, in that many of its values come twice or more.
    if alone > max(7, 0.8 * len(counts), min(0.8 * rows, np.clip(rows / 8, 50, _MANY))):
        return True
    # Or few rows share each value, and either most are alone, or hardly any are, as in a panel.
    is_sparse = len(counts) >= _MANY and _rare_share(totals, n_rows) > 0.9
    return is_sparse and not 0.15 < alone / rows < 0.5


def _rare_share(totals: Totals, n_rows: float) -> float:
    """Of the rows with a value, the share whose value fewer than five of all `n_rows` have."""
    counts = np.array([count for value, count in totals.items() if _is_present(value)])
    return float(counts[counts * n_rows < 5 * sum(totals.values())].sum() / counts.sum())


def _is_present(value: Hashable) -> bool:
    return value is not None and str(value).strip().lower() not in ("", *MARKERS)


def _words(name: Name) -> str:
    """The words of a name such as `patientNbr`, `ID_Student` or `Case #`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", str(name))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", text.replace("#", " no ").lower()))


def is_named_like_id(name: Name, is_long: bool = False) -> bool:
    """Whether the name is unmistakably that of an id, or likely so if its number `is_long`."""
    words = _words(name)
    found = _ID_NAME.fullmatch(words) or (is_long and _LONG_ID_NAME.fullmatch(words))
    return bool(found) and not _MEASURE.search(words)


def _labels_rows(name: Name, values: Values, n_rows: float) -> bool:
    """Whether varied values stand under the name of an id, or numbers are the rows' positions."""
    of_people = bool(_PERSON_NAME.fullmatch(_words(name)))
    if isinstance(values, Coded):
        if any(kind_of(value) != "number" for value in values.levels if value is not None):
            enough = _MANY if of_people else max(_MANY, n_rows / 8)
            return (of_people or is_named_like_id(name)) and len(values.totals()) >= enough
        values = Column(name, "number").encode(values)
    if values.dtype.kind not in "iuf":
        return False
    present = values[values == values]
    head = present[:1000]
    if len(present) < 30 or not (np.isfinite(head).all() and (head == np.floor(head)).all()):
        return False
    rows = n_rows * len(present) / len(values)
    if (present[1:] > present[:-1]).all() and float(present[-1]) - float(present[0]) < 2 * rows:
        return True  # with gaps, since rows may have been filtered or sampled
    if not is_named_like_id(name, is_long=np.median(head) >= 10**6):
        return False
    distinct = len(np.unique(present))
    # A person may have any number of rows, but the ids of a few hundred towns are a feature.
    enough = 0 if of_people else min(n_rows / 8, 0.8 * len(present))
    return distinct == len(present) or distinct >= max(_MANY, enough)
