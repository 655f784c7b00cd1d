"""Text of many different values that is no plain number or date.

Such text would be taken for an identifier and hidden. So if it is a quantity it is read, and if it
only may be one it is refused. Few values lose nothing as categories, and never come here.
"""

import re
from collections.abc import Collection

from tvrepair.table.forms import Form
from tvrepair.table.spelling import TextColumn, suits

_CURRENCIES = (
    "usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|nzd|hkd|sgd|sek|nok|dkk|isk|pln|czk|huf|ron|bgn|rub|"
    "uah|try|ils|aed|sar|qar|egp|zar|ngn|kes|ghs|brl|mxn|ars|clp|cop|pen|krw|twd|thb|idr|myr|php|"
    r"vnd|pkr|bdt|lkr|rs|rp|rm|kr|fr|ksh|zł|[a-z]{0,3}[$¢-¥\u20a0-\u20c0฿]"
)
_NUMBER = r"[-+]?\d(?:[\d.,' ]*\d)?"
_WITH_UNIT = re.compile(
    rf"(?i)-?((?:{_CURRENCIES})\.? ?){_NUMBER}"
    rf"|{_NUMBER}( ?(?:[^\W\d_]|[°$¢-¥\u20a0-\u20c0‰])(?:[^\W\d_]|[ ./%°]|(?<=m)[23]$){{0,15}})"
)
_MORE_DATES = [
    *("%d%b%Y", "%d%b%Y:%H:%M:%S", "%d%b%Y %H:%M:%S"),  # as SAS and Stata write them
    *("%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y", "%b%Y"),
]
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_LABEL = re.compile(
    r"(?i).*(@|://|\w_|\.(jpe?g|png|pdf|txt|com)$).*"  # an address or the name of a file
    r"|(0x)?(?=.*[a-df])[0-9a-f-]{8,}"  # a hash
    r"|\+?0*\d{9,}|(?=(\D*\d){9})\+?\(?\d+([-. ()]+\d+){2,}( ?x\d+)?"  # a telephone, a card
    r"|(\d{1,3}\.){3}\d{1,3}"  # an internet address
    r"|(?!more|less|up|at|greater)([^\W\d]+ ){2,}\d+\D*"  # a sentence with one number
    rf"|(?!({_CURRENCIES}|{_MONTH}|pt|[qw](?=\d\d?\D))[-.\d]|p\d+[dwy])[^\W\d]+[-#/]?\d[\w/-]*"
)
_MOST_WORDS = 40  # units and the names of months are few, but names and streets are many


def quantity_form(column: TextColumn, padded: bool) -> Form | None:
    """The form of numbers with a unit, clock times or rarer dates, if one suits every row.

    Digits such as 045000 count as numbers too if `padded`.
    """
    if not (sample := column.sample()):
        return None
    forms = [[column.date_form(each)] for each in _MORE_DATES if suits(sample[0], each)]
    forms.append([Form("clock", missing=column.as_text.missing)])
    if found := next(filter(None, map(_WITH_UNIT.fullmatch, sample[:20])), None):
        forms.append(column.real_forms(*found.groups("")))
    if padded and not any(re.fullmatch(r"0[xX].*|\+?0*[1-9]\d{8,}", value) for value in sample):
        forms += [[Form("integer", missing=column.as_text.missing)], column.real_forms("", "")]
    return column.first_suited(forms)


def may_be_quantity(values: Collection[str], labels: Collection[str], n_rows: float) -> bool:
    """Whether different values look like amounts, such as 5'10" or 120/80, rather than like names,
    notes or ids. `labels` are words that make the number after them an id."""
    numeric = [v for v in values if re.search(r"\d", v) and not _LABEL.fullmatch(v)]
    words = {word.casefold() for value in numeric for word in re.findall(r"[^\W\d]+", value)}
    if 2 * len(numeric) < len(values) or len(words) > _MOST_WORDS or words & {*labels}:
        return False
    # Words and then a number that counts the rows off, as in "note 17".
    counted = [re.fullmatch(r"[^\W\d]\D*(\d{1,15})\D*", value) for value in numeric]
    numbers = [int(found[1]) for found in counted if found]
    return len(numbers) < 0.9 * len(numeric) or min(numbers) > 1000 or max(numbers) > 2 * n_rows
