"""The user's rules on how a column may change, and the bins that let cells obey them."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tvrepair.discretize.parts import Bins, Part, Pools
from tvrepair.errors import InputError, LimitError, check_choice, suggestion
from tvrepair.learn.binning import cut
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Column
from tvrepair.table.sample import Sample
from tvrepair.table.values import Floats, as_series, meaning, plain

_WORDS = {"up": (0, np.inf), "down": (-np.inf, 0), "fixed": (0, 0)}
_FEW_VALUES = 16  # a ruled column with no more values than this keeps them all
_BINS = 8
MAX_LISTED_VALUES = 2_000


@dataclass(frozen=True, eq=False)
class ColumnRule:
    """How one column may change, in encoded values.

    A change must lie from `low` to `high`. If `values` is set, `moves[i, j]` says instead whether
    `values[i]` may become `values[j]`. A missing value stays missing unless `moves` frees it.
    """

    name: Name
    low: float = 0.0
    high: float = 0.0
    values: Floats | None = None
    moves: NDArray[np.bool_] | None = None

    def permits(self, least: Floats, most: Floats, new: Floats) -> NDArray[np.bool_]:
        """Whether every value from `least` to `most` may become `new`. The arrays broadcast."""
        if self.values is None or self.moves is None:
            with np.errstate(invalid="ignore"):
                within = (new - most >= self.low) & (new - least <= self.high)
            return within | (same(least, new) & same(most, new))
        old = self.values.searchsorted(least).clip(0, len(self.values) - 1)
        return same(self.values[old], least) & self.moves[old, self.values.searchsorted(new)]


def same(first: Floats, second: Floats) -> NDArray[np.bool_]:
    """Equality in which a missing value equals another."""
    return (first == second) | ((first != first) & (second != second))


@dataclass(frozen=True, eq=False)
class ForcedSplit:
    """A column that every cell is split by, whatever the discretizer.

    Without `edges`, each value has a bin. Otherwise bins end at the edges and span at most `width`.
    `decides` is the user's function or table of moves, which is asked once the values are known.
    """

    name: Name
    rule: ColumnRule | None = None
    edges: Floats | None = None
    width: float = np.inf
    decides: Callable[[Any, Any], object] | dict[object, list[object]] | None = None

    def part(self, sample: Sample) -> Part:
        column, values = sample.columns[self.name], sample.values(self.name)
        if column.is_category:
            return Pools(self.name, np.arange(len(column.categories) + 1))
        if self.edges is None:
            return Bins(self.name, values, values, strict=True)
        lattice = values if self.width < np.inf else np.zeros(len(values))
        steps = np.floor(lattice / min(self.width, 1e300))
        finite = np.isfinite(values)
        return Bins.of(
            self.name, values, self.edges.searchsorted(values), steps, finite, strict=True
        )

    def final_rule(self, sample: Sample) -> ColumnRule | None:
        if self.rule is None or self.decides is None:
            return self.rule
        _, first = np.unique(sample.ranks(self.name), return_index=True)
        if len(first) > MAX_LISTED_VALUES:
            raise LimitError(
                f"allowed[{self.name!r}] lists moves between {len(first):,} values, past the limit "
                f"of {MAX_LISTED_VALUES:,}. Round the column, or give a range, as in "
                f"allowed={ {self.name: (-10, 10)} }."
            )
        raw = [plain(value) for value in as_series(sample.read(self.name, first))]
        moves = np.array([[old is new or self._asks(old, new) for new in raw] for old in raw], bool)
        moves |= np.eye(len(raw), dtype=bool)
        return replace(self.rule, values=sample.data[self.name][first].astype(float), moves=moves)

    def _asks(self, old: object, new: object) -> bool:
        if isinstance(self.decides, dict):
            return meaning(new) in self.decides.get(meaning(old), ())
        assert self.decides is not None
        return old is not None and new is not None and bool(self.decides(old, new))


def split_for_rule(sample: Sample, name: Name, entry: object, exact: bool) -> ForcedSplit:
    """The split for one entry of `allowed`. With `exact`, values are never binned."""
    column = sample.columns[name]
    if isinstance(entry, Mapping):
        return ForcedSplit(name, ColumnRule(name), decides=_listed(entry))
    if callable(entry):
        return ForcedSplit(name, ColumnRule(name), decides=entry)
    rule = ColumnRule(name, *_limits(column, entry))
    values, mass, _ = sample.distinct(name)
    if exact or len(values) <= _FEW_VALUES or rule.low == rule.high:
        return ForcedSplit(name, rule)
    # Half the reach is spent inside a bin, and the other half is left for moves between bins.
    width = min(reach for reach in (-rule.low, rule.high) if reach > 0) / 2
    numbers = cut(mass, _BINS if width == np.inf else 2)
    return ForcedSplit(name, rule, values[np.diff(numbers, append=numbers[-1]) > 0], width)


def _listed(entry: Mapping[object, Any]) -> dict[object, list[object]]:
    return {
        meaning(old): list(map(meaning, new if pd.api.types.is_list_like(new) else [new]))
        for old, new in entry.items()
    }


def check_listed(column: Column, entry: object) -> None:
    """Refuse a list of moves that names a category which no row holds."""
    moves = _listed(entry) if isinstance(entry, Mapping) and column.categories else {}
    held = set(map(meaning, column.categories))
    for value in (value for old, new in moves.items() for value in (old, *new)):
        if value is not None and value not in held:
            raise InputError(
                f"allowed[{column.name!r}] names {value!r}, which the column does not hold. "
                f"{suggestion(value, column.categories)}"
            )


def _limits(column: Column, entry: object) -> tuple[float, float]:
    option = f"allowed[{column.name!r}]"
    if isinstance(entry, str):
        check_choice(option, entry, _WORDS)
        low, high = _WORDS[entry]
    elif isinstance(entry, tuple | list) and len(entry) == 2:
        low = -np.inf if entry[0] is None else _amount(column, entry[0])
        high = np.inf if entry[1] is None else _amount(column, entry[1])
    else:
        low, high = -_amount(column, entry), _amount(column, entry)
    if not low <= 0 <= high:
        raise InputError(
            f"{option}={entry!r} forbids a row to stay as it is. Give the least and the greatest "
            f"change, with zero between them, as in allowed={ {column.name: (-5, 10)} }."
        )
    if column.is_category and (low or high):
        raise InputError(
            f"{option}={entry!r} needs an order, and the column has none. Use 'fixed', or list the "
            f"moves, as in allowed={ {column.name: {'a': ['b']}} }.",
            python="Or make it an ordered categorical.",
        )
    return float(low), float(high)


def _amount(column: Column, amount: object) -> float:
    timed = column.kind in ("time", "duration")
    if timed and isinstance(amount, dt.timedelta | np.timedelta64):
        return float(pd.Timedelta(amount) / pd.Timedelta(microseconds=1))
    if isinstance(amount, Real) and not isinstance(amount, bool):
        return float(amount) * (86_400e6 if timed else 1)  # a bare number counts days
    raise InputError(
        f"allowed[{column.name!r}] must be 'up', 'down', 'fixed', a largest change, a pair "
        f"(least, greatest), a mapping of moves or a function of (old, new); got {amount!r}."
    )
