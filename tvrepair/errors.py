"""The package's exceptions, and the wording that its messages share.

A message gives the cause and the remedy, and names parameters in Python's syntax: `pos_label` in
backticks, or with a literal value, as in groups={'age': [25, 50]} or cost['age']. The command line
restates each as its option. A remedy that needs other words there is passed apart.
"""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real


class Message(Exception):
    """What a user is told. `python` and `shell` are remedies that only those users can follow."""

    def __init__(self, text: str, *, python: str = "", shell: str = "") -> None:
        super().__init__(f"{text} {python}" if python else text)
        self.in_shell = f"{text} {shell}" if shell else text


class InputError(Message, ValueError):
    """The data or an option is wrong. The message names the cause and the remedy."""


class LimitError(InputError):
    """The problem is past a stated limit of size."""


class UnknownColumnError(InputError):
    """A name is not one of a file's `columns`."""

    def __init__(self, message: str, columns: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)


class InfeasibleError(InputError):
    """No repair meets every option. `smallest_rho` is the least `rho` that can be met, if any."""

    def __init__(self, message: str, smallest_rho: float | None = None) -> None:
        super().__init__(message)
        self.smallest_rho = smallest_rho


class SolverError(Message, RuntimeError):
    """A solver failed, ran out of time or gave an answer that did not pass the check."""


class RepairWarning(Message, UserWarning):
    """The repair is valid, but gives less than the user probably expects."""


def warn(text: str, *, python: str = "", shell: str = "") -> None:
    warnings.warn(RepairWarning(text, python=python, shell=shell), stacklevel=2)


def listing(values: Iterable[object], most: int = 12) -> str:
    """The values as a short list for a message."""
    shown = [repr(value) for value in values]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def rows(count: float) -> str:
    """A number of rows, in words."""
    return "1 row" if count == 1 else f"{count:,.0f} rows"


def suggestion(value: object, known: Iterable[object]) -> str:
    """A sentence that offers the closest known value, or else lists them."""
    by_text = {str(option).casefold(): option for option in known}
    close = get_close_matches(str(value).casefold(), by_text, n=1)
    if close:
        return f"Did you mean {by_text[close[0]]!r}?"
    return f"Choose from {listing(by_text.values())}."


def check_choice(option: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value of `option` that is not one of `choices`."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option}={value!r} is not known. {suggestion(value, choices)}")


def checked_share(value: object, name: str) -> float:
    """A parameter that must lie strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"`{name}` must lie strictly between 0 and 1; got {value!r}.")
    return float(value)
