"""The one typing step for text, from a file or from memory: find the form that suits a column."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvrepair.blocks import map_threads
from tvrepair.errors import InputError, listing, rows
from tvrepair.table.forms import ISO_KINDS, SYMBOLS, Form
from tvrepair.table.values import FEW_VALUES

# What a column is known to hold. "codes" are typed if one form suits them and "ids" if all are
# whole numbers; otherwise both are text. Booleans count as numbers.
Kind = Literal["text", "number", "date", "clock", "codes", "ids"]
Item = TypeVar("Item")
Found = TypeVar("Found")

_NUMBER_LIKE = rf"^[-+−(]?[{SYMBOLS}]? ?-?[.,]?\d[\d.,' ]*([eE][-+]?\d+)? ?[{SYMBOLS}]?[-)]?$"  # noqa: RUF001
_CODE_LIKE = r"^(0[0-9]+|0[xX][0-9a-fA-F]+|\+[0-9]{8,})$"  # postal codes, hashes, telephone numbers
_DATE_LIKE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}"
    r"|\d\d?[- ]MONTH[- ]\d\d(\d\d)?|MONTH \d\d?,? \d{4})([ T]\d\d?:\d\d.*)?$"
).replace("MONTH", "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_LIKE = {"date": _DATE_LIKE, "number": _NUMBER_LIKE, "clock": r"^-?\d+:\d\d"}
_DAYS = [
    *(mark.join(["%Y", "%m", "%d"]) for mark in "/-."),
    *(mark.join(["%d", "%m", "%Y"]) for mark in "/-."),
    *(mark.join(["%m", "%d", "%Y"]) for mark in "/-"),  # no country puts dots after the month
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"),
    *("%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"),
]
_TIMES = [
    *("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f"),
    *(" %I:%M %p", " %I:%M:%S %p", " %H:%M:%S UTC"),
]
_FEW_WORDS = 3  # so few different words among more numbers are markers or slips, not categories


@dataclass(eq=False)
class TextColumn:
    """A column as it is spelled. `pieces` gives its rows, in arrays of strings or dictionaries.

    `told` holds what the user said of a file, and is None for a table in memory. `usual_decimal`
    settles values such as 1,234, and `point_is_decimal` those such as 1.234. `notes`
    gathers what the user should hear of the reading.
    """

    name: object
    pieces: Callable[[], Iterator[pa.Array]]
    told: Form | None = None
    usual_decimal: str | None = None
    point_is_decimal: bool = True
    notes: list[str] = field(default_factory=list)

    @property
    def as_text(self) -> Form:
        return self.told or Form()

    def find_form(self, known: Kind | Form | None = None) -> Form:
        """The one form that suits every row, or an error if the column is ambiguous, or would be
        numbers or dates but for some rows. `known` is what it holds, or the form it had at fit."""
        if isinstance(known, Form):
            return self._find_like(known)
        sample = self.sample()
        if known == "text" or (not sample and known in (None, "codes", "ids")):
            return self.as_text
        forms = self._candidates(sample, known)
        if known != "number" and any(map(_holds_codes, self._spellings())):
            forms = [[form for form in rivals if form.kind in ISO_KINDS] for rivals in forms]
            return self.first_suited(forms) or self.as_text
        try:
            form = self.first_suited(forms)
        except InputError:
            if known != "codes":
                raise
            return self.as_text
        if form and form.kind == "real" and known != "number" and self._merges(form, known):
            return self.as_text
        if not form and known not in ("codes", "ids"):
            self._refuse_strays(known)
        return self._with_century(form) if form and "%y" in form.pattern else form or self.as_text

    def _with_century(self, form: Form) -> Form:
        """Python would put a birth in '68 a century after one in '69. This starts the hundred
        years in the longest stretch that holds no date."""
        found = (pc.year(form.read(text)).drop_null().unique() for text in self._spellings())
        if not len(years := np.unique(np.concatenate(list(found)))):
            return form
        short = np.unique(years % 100)
        gaps = np.diff(short, append=short[0] + 100)
        start, early = short[gaps.argmax()] + (gaps.max() + 1) // 2, years[len(years) // 10]
        return replace(form, first_year=int(early - (early - start) % 100))

    def _find_like(self, fitted: Form) -> Form:
        """New rows are read as the fitted ones were, since a few rows cannot show their form."""
        told = self.as_text
        is_date = fitted.kind in ISO_KINDS
        stated = told.pattern if is_date else told.decimal
        missing = tuple(dict.fromkeys(told.missing + fitted.missing))
        as_at_fit = [[replace(fitted, missing=missing)]]
        if stated in ("", fitted.pattern) and (form := self.first_suited(as_at_fit)):
            return form
        if stated and fitted.kind == "real":
            restated = replace(fitted, decimal=stated, missing=missing)
            if form := self.first_suited([[_styled(restated, self.sample())]]):
                return form
        form = self.find_form(
            "date" if is_date else "clock" if fitted.kind == "clock" else "number"
        )
        other_order = is_date and not stated and form.pattern and fitted.pattern
        other_mark = not stated and (fitted.decimal, form.decimal) == (".", ",")
        if other_order or other_mark or (form.unit and fitted.unit not in ("", form.unit)):
            raise self._error(
                f"is not written as it was at fit: it holds {self._examples()}",
                "Write it as at fit, or name its form with `date_format` or `decimal`",
                "Write it as at fit, or convert it to numbers or dates",
            )
        return form

    def first_suited(self, forms: list[list[Form]]) -> Form | None:
        """The first form that suits every row. Those in one list are rivals: if several suit, they
        must agree."""
        for rivals in forms:
            suited = {form: marked for form in rivals if (marked := self._try(form)) is not None}
            if suited:
                form = self._settle(list(suited))
                if marked := suited[form]:
                    self._note_markers(marked)
                return form
        return None

    def sample(self) -> list[str]:
        """The first values that are not missing."""
        for piece in self.pieces():
            for text in (_levels(piece)[:1000], _levels(piece)):
                if present := self.as_text.cleaned(text)[0].drop_null():
                    return present[:1000].to_pylist()
        return []

    def _spellings(self) -> Iterator[pa.Array]:
        return map(_levels, self.pieces())

    def _examples(self) -> str:
        return listing(list(dict.fromkeys(self.sample()))[:3])

    def _candidates(self, sample: list[str], kind: Kind | None) -> list[list[Form]]:
        told, dates = self.as_text, []
        patterns = [told.pattern, told.pattern.replace("%y", "%Y")]
        if told.pattern and (not sample or any(suits(sample[0], each) for each in patterns)):
            dates = [[self.date_form(told.pattern)]]
        elif not sample or re.match(_DATE_LIKE, sample[0]):
            patterns = [day + time for day in _DAYS for time in _TIMES] if sample else []
            dates = [[Form(iso, missing=told.missing)] for iso in ISO_KINDS]
            dates.append([self.date_form(each) for each in patterns if suits(sample[0], each)])
        symbol = re.search(rf"([{SYMBOLS}] ?)-?[\d.,]|\d( ?[{SYMBOLS}])", "\n".join(sample))
        prefix, suffix = symbol.groups("") if symbol else ("", "")
        word = next((word for word in sample if word.lower() == "true"), "true")
        numbers = [
            [Form("integer", missing=told.missing)],
            self.real_forms(prefix, suffix),
            [Form("boolean", word, missing=told.missing)],
        ]
        clock = [[Form("clock", missing=told.missing)]]
        by_kind = {"number": numbers, "date": dates, "clock": clock, "ids": numbers[:1]}
        # Dates go first, so that a format such as %Y%m%d is not taken for a number.
        return by_kind.get(kind or "", dates + numbers)

    def date_form(self, pattern: str) -> Form:
        kind = "us time" if re.search("%[HIMSf]", pattern) else "date"
        kind = "us zoned time" if "%z" in pattern else kind
        return Form(kind, pattern, missing=self.as_text.missing)

    def real_forms(self, prefix: str, suffix: str) -> list[Form]:
        told, sample = self.as_text, self.sample()
        plain = Form("real", prefix=prefix, suffix=suffix, missing=told.missing)
        return [_styled(replace(plain, decimal=mark), sample) for mark in told.decimal or ".,"]

    def _try(self, form: Form) -> Counter[str] | None:
        """The number of rows with each marker of a missing value, if the form suits every row."""
        markers: Counter[str] = Counter()
        for piece in self.pieces():
            try:
                form.read(_levels(piece)[:20])  # most forms fail at once
                marked = form.read_with_markers(_levels(piece))[1]
            except ValueError:
                return None
            if marked is not None and marked.true_count:
                found = piece.take(_rows_where(piece, marked)).cast(pa.string()).value_counts()
                markers.update({entry["values"]: entry["counts"] for entry in found.to_pylist()})
        return markers

    def _note_markers(self, markers: Counter[str]) -> None:
        remedy = "Name such markers with `missing`" if self.told else "Replace them with None"
        self.notes.append(
            f"Column {self.name!r} has {listing(sorted(markers))} in {markers.total():,} of its "
            f"rows, read as missing. {remedy} to confirm that."
        )

    def _settle(self, suited: list[Form]) -> Form:
        """The form to use, of several that suit every row."""
        if len(suited) == 1:
            return suited[0]
        for form in suited:
            if form.decimal == self.usual_decimal:
                return form
        one, other = suited[:2]
        for text in self._spellings():
            first, second = one.read(text), other.read(text)
            differing = text.filter(pc.not_equal(first, second))
            if one.kind == "real" and self.point_is_decimal and "€" not in one.suffix:
                if one.prefix:  # $1,200 is no price of 1.2
                    return one
                differing = differing.filter(pc.match_substring(differing, ","))
            if differing:
                value, forms = differing[:1], (one, other)
                first, second = (form.read(value)[0] for form in forms)
                options = [
                    f"date_format={form.pattern!r}" if form.pattern else f"decimal={form.decimal!r}"
                    for form in forms
                ]
                raise self._error(
                    f"is ambiguous: {value[0].as_py()!r} can be {first} or {second}",
                    f"Pass {options[0]} for the first or {options[1]} for the second",
                    f"Convert it, as with `pandas.to_datetime(column, format={one.pattern!r})`"
                    if one.pattern
                    else "Convert it, as with `pandas.to_numeric(column.str.replace(',', ''))`",
                )
        return one

    def _merges(self, form: Form, kind: Kind | None) -> bool:
        """Whether different values would become one number: whole numbers too long for a float,
        or codes such as 250.1 and 250.10."""
        for text in self._spellings():
            long = text.filter(pc.greater(pc.binary_length(text), 15))
            long = long.filter(pc.utf8_is_digit(pc.utf8_trim(long, " -")))
            if pc.greater(pc.abs(form.read(long)), 2.0**53).true_count:
                return True
        if kind != "codes":
            return False
        spellings, numbers = set(), set()
        for text in self._spellings():
            values = form.read(text)
            fractions = pc.not_equal(values, pc.floor(values))
            spellings.update(form.cleaned(text)[0].filter(fractions).unique()[:10_000].to_pylist())
            numbers.update(values.filter(fractions).unique()[:10_000].to_pylist())
        return len(numbers) < len(spellings)

    def _refuse_strays(self, kind: Kind | None) -> None:
        """Refuse a column that would be numbers or dates but for some values."""
        for noun in [kind] if kind else ["date", "number"]:
            texts = (self.as_text.cleaned(text)[0] for text in self._spellings())
            if not (
                kind or any(pc.match_substring_regex(t, _LIKE[noun]).true_count for t in texts)
            ):
                continue
            good, stray, first_row = self._census(_LIKE[noun])
            mostly = good.total() >= 9 * stray.total()
            if not (kind or mostly or (len(stray) <= _FEW_WORDS and len(stray) < len(good))):
                continue
            otherwise = ""
            if not kind and len(good) < min(1000, max(FEW_VALUES, good.total() / 8)):
                otherwise = f", or pass categorical=[{self.name!r}] if its values are categories"
            convert = "pandas.to_numeric" if noun == "number" else "pandas.to_datetime"
            if stray:
                word, *more = (word[:60] for word in stray)
                markers = [word, *more] if len(stray) <= _FEW_WORDS else [word]
                where = f"data row {first_row:,} has" if self.told else "one has"
                error = self._error(
                    f"holds {noun}s, except in {rows(stray.total())}: {where} {word!r}",
                    f"Correct that, or pass missing={markers!r} if it marks a missing value"
                    + otherwise,
                    f"Correct that, or make it missing with `{convert}(column, errors='coerce')`"
                    + otherwise,
                )
                if kind or noun == "date" or not _are_categories(good, stray):
                    raise error
                remedy = f"pass missing=[{word!r}]" if self.told else "replace it with None"
                self.notes.append(
                    f"Column {self.name!r} has {word!r} among its numbers, so its values count as "
                    f"categories. If that marks a missing value, {remedy}."
                )
                return
            plain = sum(bool(re.fullmatch(r"-?\d+([.,]\d+)?", value)) for value in good)
            if kind or noun == "date" or 2 * plain >= len(good):  # unlike 1.2.3, or a telephone
                option = "`decimal`" if noun == "number" else "date_format='%d/%m/%y' or the like"
                raise self._error(
                    f"holds {noun}s such as {self._examples()}, but no one way of reading them "
                    "suits every row",
                    f"Correct them, or name their form with {option}{otherwise}",
                    f"Convert them, as with `{convert}`{otherwise}",
                )

    def _census(self, pattern: str) -> tuple[Counter[str], Counter[str], int]:
        """The rows with each value that matches and that does not, and the first such stray row.

        Past a thousand values, rows are counted under the first.
        """
        good: Counter[str] = Counter()
        stray: Counter[str] = Counter()
        start, first_row = 0, 0
        for piece in self.pieces():
            text = self.as_text.cleaned(_levels(piece))[0]
            matches = pc.match_substring_regex(text, pattern)
            for counts, mask in ((good, matches), (stray, pc.invert(matches))):
                if len(chosen := _rows_where(piece, mask)):
                    if len(counts) < 1000:
                        values = text.filter(mask).unique()[:1000].to_pylist()
                        counts.update(dict.fromkeys(values, 0))
                    counts[next(iter(counts))] += len(chosen)
                    if counts is stray and not first_row:
                        first_row = start + int(chosen[0]) + 1
            start += len(piece)
        return good, stray, first_row

    def _error(self, cause: str, for_file: str, in_memory: str) -> InputError:
        return InputError(f"Column {self.name!r} {cause}. {for_file if self.told else in_memory}.")


def each_column(
    work: Callable[[Item], Found], names: Sequence[Item], threads: int = 1
) -> list[Found]:
    """`work` on each column. One error tells of all that are refused, so that one run shows all."""

    def attempt(name: Item) -> Found | InputError:
        try:
            return work(name)
        except InputError as error:
            return error

    results = map_threads(attempt, names, threads) if threads > 1 else list(map(attempt, names))
    errors = list({str(r): r for r in results if isinstance(r, InputError)}.values())
    if len(errors) > 1:
        raise InputError(
            f"{len(errors)} columns cannot be read for certain:",
            python="".join(f"\n- {error}" for error in errors),
            shell="".join(f"\n- {error.in_shell}" for error in errors),
        )
    if errors:
        raise errors[0]
    return [result for result in results if not isinstance(result, InputError)]


def _are_categories(numbers: Counter[str], words: Counter[str]) -> bool:
    """Whether numbers and words together are categories: so few that nothing is lost, as with 0,
    1, 2 and "3+", or several words beside numbers that repeat, or codes such as 428 and V57."""
    are_codes = all(re.fullmatch(r"[A-Z]+-?\d[\w.]*|\d+[A-Z]", word) for word in words)
    repeat = len(numbers) < min(1000, numbers.total() / 2)
    return len(numbers) <= FEW_VALUES or (len(words) > _FEW_WORDS and (are_codes or repeat))


def suits(value: str, pattern: str) -> bool:
    """Whether `strptime` reads the value by this pattern."""
    if not set(re.sub(r"%.|\w|\s", "", pattern)) <= set(value):
        return False  # far quicker than compiling the pattern
    try:
        datetime.strptime(value, pattern)
    except ValueError:
        return False
    return True


def _styled(form: Form, sample: list[str]) -> Form:
    """A form of real numbers, which writes them as the sample does."""
    mark = re.escape(form.decimal)
    thousands = re.search(rf"\d(?!{mark})([.,' ])\d{{3}}", "\n".join(sample))
    fractions = (re.search(rf"{mark}(\d+)", value) for value in sample)
    places = min((len(found[1]) if found else 0 for found in fractions), default=0)
    return replace(form, thousands=thousands[1] if thousands else "", places=places)


def _holds_codes(text: pa.Array) -> bool:
    """Whether some digits, such as 01234, would change if they were read as a number."""
    text = pc.ascii_trim_whitespace(text)
    zero = pc.and_not(pc.starts_with(text, "0"), pc.starts_with(text, "0."))
    marked = text.filter(pc.or_(zero, pc.starts_with(text, "+")))
    return bool(pc.match_substring_regex(marked, _CODE_LIKE).true_count)


def _levels(piece: pa.Array) -> pa.Array:
    return piece.dictionary if pa.types.is_dictionary(piece.type) else piece


def _rows_where(piece: pa.Array, mask: pa.Array) -> np.ndarray:
    """The rows for which a mask over the piece's levels is true."""
    if pa.types.is_dictionary(piece.type) and mask.true_count:
        mask = mask.take(piece.indices)
    return np.flatnonzero(mask.fill_null(False).to_numpy(zero_copy_only=False))
