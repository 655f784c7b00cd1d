"""What kind of values a column holds, and how they become numbers."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.errors import InputError
from tvrepair.table.adapter import Name, Table
from tvrepair.table.arrow import from_arrow, spelled, to_arrow
from tvrepair.table.forms import Form
from tvrepair.table.spelling import Kind, TextColumn
from tvrepair.table.values import (
    ALL,
    Coded,
    Codes,
    Floats,
    Rows,
    Values,
    as_coded,
    finder,
    meaning,
)

HIDDEN = "(hidden)"  # what a column of text that identifies rows comes back as
RARE = "(rare)"  # what text that few rows share comes back as, where a cell has no other

_MICROSECOND = np.timedelta64(1, "us")
_CHECKED_ROWS = 10_000
_MOST_AXES = 64  # past this many categories, points get nearly orthogonal axes instead of their own


@dataclass(frozen=True, eq=False)
class Column:
    """A feature. Its `kind` says how values are encoded:

    - "number", "time", "duration" and "ordered": as floats that keep their order, NaN if missing;
    - "category": as a position in `categories`, or one past the end for a rare or unseen value;
    - "identifier": not at all.

    If it came as text that spells numbers or times, `form` says how that was read.
    """

    name: Name
    kind: str
    categories: list[Any] = field(default_factory=list)
    center: float = 0.0
    scale: float = 1.0
    has_missing: bool = False
    ruled: bool = False  # a rule names it, so a category never seen must not pass for missing
    form: Form | None = None
    rare_share: float = 0.0  # of new rows, those expected to have a value outside `categories`

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @cached_property
    def position(self) -> Callable[[Hashable], int]:
        """A function that gives a value's place in `categories`, or one past the end."""
        return finder(self.categories, len(self.categories))

    @cached_property
    def holds(self) -> Kind:
        """What text in this column must spell."""
        if self.kind == "identifier":
            return "ids"
        return _SPELLED.get(self.kind) or spelled_kind(self.categories)

    def typed(self, values: Values) -> Values:
        """The values, with text read as the numbers or times that this column holds."""
        if self.holds == "text" or not _has_text(values):
            return values
        text = spelled(as_coded(values))
        if self.form:
            with suppress(ValueError):
                return from_arrow(self.form.read(text))
        known: Kind | Form = "codes" if self.categories else self.form or self.holds
        return from_arrow(TextColumn(self.name, lambda: iter([text])).find_form(known).read(text))

    def check(self, table: Table) -> None:
        """Refuse a table whose values here are not the numbers or times that were fitted."""
        if self.kind not in _SPELLED or self.name not in table.names or table.form(self.name):
            return
        if not (self.kind == "number" and _is_numeric(table.read(self.name, slice(1)))):
            self.encode(table.read(self.name, slice(0, None, table.n_rows // _CHECKED_ROWS + 1)))

    def written(self, values: Values, like: Table) -> Values:
        """Values from the fitted table, as text or as what it spells, whichever `like` has."""
        if self.name not in like.names:
            return values if self.kind == "identifier" else self.typed(values)
        wants_text, form = like.holds_text(self.name), like.form(self.name)
        is_typed_file = form is not None and form.kind != "text"
        if wants_text is None:
            return values
        if self.kind == "identifier":
            if wants_text and not is_typed_file:
                constant: Hashable = HIDDEN
            else:
                example = as_coded(like.read(self.name, slice(1))).levels[0]
                constant = 0 if example is None or kind_of(example) == "number" else None
            return Coded(np.zeros(len(values), np.int8), [constant, None])
        if wants_text and _has_text(values) and (form == self.form or not is_typed_file):
            return values
        values = self.typed(values)
        if not _has_text(values):
            return from_arrow((form or Form()).spell(to_arrow(values))) if wants_text else values
        coded = as_coded(values)  # categories, such as "2" beside "3+"
        return coded if wants_text else Coded(coded.codes, list(map(meaning, coded.levels)))

    def encode(self, values: Values) -> np.ndarray:
        values = self.typed(values)
        if self.kind == "number" and _is_numeric(values):
            return np.ascontiguousarray(values, np.float64)
        if self.kind in ("category", "ordered"):
            coded, unseen = as_coded(values), len(self.categories)
            if self.is_category:
                return coded.map(self.position, np.intp)
            ranks = np.r_[np.arange(unseen), np.inf if self.ruled else np.nan]
            return coded.map(lambda v: np.nan if v is None else ranks[self.position(v)], np.float64)
        if isinstance(values, np.ndarray) and values.dtype.kind == _TIME_KINDS.get(self.kind):
            since = values - np.datetime64(0, "s") if self.kind == "time" else values
            return since / _MICROSECOND
        return as_coded(values).map(self.number, np.float64)

    def number(self, value: Any) -> float:
        """One value, encoded. Only for kinds that have an order."""
        if value is None:
            return np.nan
        if self.kind == "ordered" and self.position(value) < len(self.categories):
            return self.position(value)
        if isinstance(value, str) and self.holds != "text" and not self.categories:
            return self.encode(as_coded([value]))[0]
        if self.kind == kind_of(value):
            if self.kind == "number":
                return float(value)
            if isinstance(value, pd.Period):
                value = value.start_time
            if isinstance(value, dt.time):
                value = dt.datetime.combine(dt.date.min, value, None) - dt.datetime.min
            stamp = pd.Timestamp(value) if self.kind == "time" else pd.Timedelta(value)
            return self.encode(np.array([stamp.to_numpy()]))[0]
        raise InputError(
            f"Column {self.name!r} is of the kind {self.kind!r}, but also holds {value!r}. Convert "
            "it to one type, with missing values for anything else."
        )

    def show(self, code: float) -> str:
        """An encoded value, as the user would write it."""
        if code != code:
            return "missing"
        if self.kind in ("category", "ordered"):
            value = self.categories[int(code)] if code < len(self.categories) else RARE
            return "missing" if value is None else str(value)
        if self.kind == "time":
            return str(pd.Timestamp(np.datetime64(int(code), "us"))).removesuffix(" 00:00:00")
        if self.kind == "duration":
            return str(pd.Timedelta(np.timedelta64(int(code), "us"))).removeprefix("0 days ")
        return f"{code:.0f}" if float(code).is_integer() and abs(code) < 1e15 else f"{code:.6g}"

    def coordinates(self, encoded: np.ndarray, anchors: np.ndarray) -> Floats:
        """Where values lie, in a space with the axes that the values in `anchors` need.

        A step of one typical deviation, a change of category and a change to or from missing
        each have a squared length of about 1.
        """
        if self.is_category:
            used = np.flatnonzero(np.bincount(anchors))
            if len(used) <= 2:
                axes = np.array([[-0.5], [0.5]])[: len(used)]
            elif len(used) <= _MOST_AXES:
                axes = np.eye(len(used)) / np.sqrt(2)
            else:
                signs = np.random.RandomState(0).randint(2, size=(len(used), _MOST_AXES)) * 2 - 1
                axes = signs / np.sqrt(2 * _MOST_AXES)
            table = np.zeros((axes.shape[1], len(self.categories) + 1))
            table[:, used] = axes.T
            return table.take(encoded, axis=1).T
        with np.errstate(over="ignore"):
            steps = (encoded - self.center) / self.scale
        # Far outliers keep their order, but cannot drown every other distance.
        if not (is_near := abs(steps) <= 100).all():
            far = np.nan_to_num(steps[~is_near])
            steps[~is_near] = np.sign(far) * (100 + np.log1p((abs(far) - 100).clip(0)))
        if np.isnan(anchors).any():
            return np.column_stack([steps, np.isnan(encoded)])
        return steps[:, None]


_TIME_KINDS = {"time": "M", "duration": "m"}
_SPELLED: dict[str, Kind] = {"number": "number", "time": "date", "duration": "clock"}


def _is_numeric(values: Values) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "iufb"


def _has_text(values: Values) -> bool:
    return isinstance(values, Coded) and any(isinstance(level, str) for level in values.levels)


def kind_of(value: object) -> str:
    if isinstance(value, Real | Decimal):
        return "number"
    if isinstance(value, dt.date | pd.Period):
        return "time"
    return "duration" if isinstance(value, dt.timedelta | dt.time) else "category"


def spelled_kind(values: Iterable[object]) -> Kind:
    """What text must spell to match these values."""
    kinds = {kind_of(value) for value in values if value is not None}
    return _SPELLED.get(kinds.pop(), "text") if len(kinds) == 1 else "text"


def scaled(column: Column, distinct: Floats, mass: Floats) -> Column:
    """The column with a robust centre and scale, from its sorted values and their weights."""
    finite = np.isfinite(distinct)
    distinct, cumulative = distinct[finite], np.cumsum(mass[finite])
    if not len(distinct) or not cumulative[-1]:
        return column
    levels = np.array([0.5, 0.25, 0.75, 0.05, 0.95, 0.005, 0.995, 0, 1])
    at = distinct[np.searchsorted(cumulative, levels * cumulative[-1] * (1 - 1e-12))]
    # The first range of quantiles that ties have not closed, as a normal's standard deviation.
    spreads = (at[2::2] / 2 - at[1::2] / 2) / (np.array([1.349, 3.29, 5.152, 2.0]) / 2)
    scale = next((spread for spread in spreads if spread > 0), 1.0)
    if len(distinct) == 2:
        scale = distinct[1] - distinct[0]  # a flag changes as a category does
    return replace(column, center=float(at[0]), scale=float(scale))


class Encoded(dict[Name, np.ndarray]):
    """Some rows of a table, by column. A column is encoded when it is first asked for."""

    def __init__(
        self,
        table: Table,
        columns: dict[Name, Column],
        rows: Rows = ALL,
        derived: dict[Name, Callable[[Encoded], Floats]] | None = None,
    ) -> None:
        self.table, self.columns, self.derived = table, columns, derived or {}
        self.size = len(range(table.n_rows)[rows] if isinstance(rows, slice) else rows)
        self.rows = ALL if isinstance(rows, slice) and self.size == table.n_rows else rows

    def mapped(self, name: Name, function: Callable[[Floats], Codes]) -> Codes:
        """`function` of an encoded column. Many whole numbers in a short range are looked up in a
        table of its results."""
        if self.size > 4096 and name not in self and name not in self.derived:
            values, column = self.table.read(name, self.rows), self.columns[name]
            if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
                low, high = int(values.min()), int(values.max())
                if high - low < self.size // 16:
                    table = function(column.encode(np.arange(low, high + 1)))
                    return table.take(np.subtract(values, low, dtype=np.intp, casting="unsafe"))
            self[name] = column.encode(values)
        return function(self[name])

    def __missing__(self, name: Name) -> np.ndarray:
        if name in self.derived:
            encoded = self.derived[name](self)
        else:
            encoded = self.columns[name].encode(self.table.read(name, self.rows))
        self[name] = encoded
        return encoded
