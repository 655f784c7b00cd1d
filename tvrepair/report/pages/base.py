"""What every kind of page hands to the shared frame."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from tvrepair.errors import InputError

_MOST_NAMES = 40


class Page(NamedTuple):
    """`examined` has the lines that open the page, and `facts` the template's variables."""

    template: str
    examined: dict[str, object]
    facts: dict[str, object]


def examined(
    rows: str,
    sensitive: Sequence[Hashable],
    columns: Iterable[Hashable],
    *,
    label: Hashable = None,
    favourable: Hashable = None,
    weight: Hashable = None,
    weighted: bool = False,
) -> dict[str, object]:
    """A line with nothing to say is None, and is left out."""
    weights = "Yes" if weight is None else weight
    return {
        "Rows": rows,
        "Groups by": joined(sensitive),
        "Columns": joined(columns),
        "Outcome": label,
        "Favourable outcome": favourable,
        "Weights": weights if weighted else "None: each row counts once",
    }


def joined(names: Iterable[Hashable]) -> str | None:
    words = [str(name) for name in names]
    more = f" and {len(words) - _MOST_NAMES:,} more" if words[_MOST_NAMES:] else ""
    return ", ".join(words[:_MOST_NAMES]) + more or None


def check_type(option: str, value: object, wanted: type, origin: str) -> None:
    if value is not None and not isinstance(value, wanted):
        raise InputError(
            f"`{option}` must be a {wanted.__name__}; got {type(value).__name__}. Use {origin}."
        )


def check_same(option: str, is_same: bool) -> None:
    """Refuse evidence about something else, which would pass for the subject's own."""
    if not is_same:
        raise InputError(
            f"`{option}` is about other groups, another constraint or another model than the "
            "subject of this report. Measure it with the subject's own settings."
        )
