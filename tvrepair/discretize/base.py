"""What a discretizer is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

from tvrepair.discretize.parts import Part
from tvrepair.discretize.sample import Sample
from tvrepair.discretize.sizing import Sizer
from tvrepair.errors import InputError
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.values import Floats


class Added(NamedTuple):
    """The name of a column that we compute. It never collides with one of the user's."""

    title: str

    def __str__(self) -> str:
        return self.title


SCORE = Added("score")


@dataclass(frozen=True, eq=False)
class Request:
    """The table to cut up, and what the repair will do with the cells.

    `free` are the columns that the discretizer may split, and `features` all that it may read.
    """

    sample: Sample
    features: Sequence[Name]
    free: Sequence[Name]
    sizer: Sizer
    group_sizer: Sizer | None = None  # for whole groups, where `sizer` is for parts of them
    rows: float = float("inf")  # in the whole table
    for_accuracy: bool = False
    for_parity: bool = True  # whole groups are compared, rather than their rows of one label
    blind: bool = False
    positive: int | None = None


@dataclass(frozen=True, eq=False)
class Split:
    """A discretizer's answer. `boxes` says that any mix of a cell's values lies in the cell too,
    and `covers` that rows outside the sample must have their cells as well."""

    kind: str
    parts: list[Part]
    derived: dict[Name, Callable[[Encoded], Floats]] = field(default_factory=dict)
    boxes: bool = True
    covers: bool = False


class Discretizer(BaseEstimator):
    """Settings for a way of making cells. `TVRepair` does the fitting."""

    def split(self, request: Request) -> Split:
        raise NotImplementedError


def check_count(option: str, value: Any, most: int) -> None:
    """Refuse a size that is neither None nor a whole number in range."""
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most
    ):
        raise InputError(
            f"`{option}` must be a whole number from 1 to {most:,}, or None to have it chosen; "
            f"got {value!r}."
        )
