"""The target: classes or a real number."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tvrepair.errors import InputError, listing, rows, suggestion
from tvrepair.table.columns import Column
from tvrepair.table.kinds import warn_of_twins
from tvrepair.table.values import Codes, Floats, Values, as_coded, as_names, finder, in_order

MOST_NUMERIC_CLASSES = 20
MAX_CLASSES = 200


def distinct_labels(values: Values) -> set[Hashable]:
    """The values of `y`, or enough of them to show that it is a real number."""
    if isinstance(values, np.ndarray):
        head = set(as_coded(values[:1000]).totals())
        if values.dtype.kind in "iuf" and len(head) > MOST_NUMERIC_CLASSES:
            _refuse_missing((~np.isfinite(values)).sum())
            return head
    totals = as_names(values).totals()
    _refuse_missing(sum(totals.get(value, 0) for value in (None, np.inf, -np.inf)))
    return set(totals)


def _are_amounts(distinct: Collection[Hashable]) -> bool:
    """Whether these are numbers, or text that spells them, and too many to be classes."""
    if len(distinct) <= 2:
        return False
    try:
        numbers = Column("y", "number").encode(as_coded(np.fromiter(distinct, object)))
    except InputError:
        return False
    return len(distinct) > MOST_NUMERIC_CLASSES or bool((numbers % 1 > 0).any())


def _refuse_missing(count: float) -> None:
    if count:
        raise InputError(f"`y` is missing or infinite in {rows(count)}. Drop any such row.")


@dataclass(frozen=True, eq=False)
class Labels:
    """`classes` lists the labels as the user gave them. It is None for a real-valued target."""

    classes: list[Any] | None

    @classmethod
    def of(cls, distinct: Collection[Hashable]) -> Labels:
        if _are_amounts(distinct):
            return cls(None)
        if len(distinct) > MAX_CLASSES:
            raise InputError(
                f"`y` has {len(distinct):,} classes, past the limit of {MAX_CLASSES}. Pool them, "
                "pass numbers for a real-valued target, or leave `y` out."
            )
        warn_of_twins("y", distinct)
        return cls(in_order(distinct))

    def encode(self, values: Values) -> Codes | Floats:
        """Each row's position in `classes`, or its number."""
        if self.classes is None:
            numbers = Column("y", "number").encode(values)
            _refuse_missing((~np.isfinite(numbers)).sum())
            return numbers
        coded = as_names(values, self.classes)
        codes = coded.map(finder(self.classes), np.int16)
        if len(codes) and codes.min() < 0:
            strange = coded[np.flatnonzero(codes < 0)].totals()
            _refuse_missing(strange.get(None, 0))
            raise InputError(
                f"`y` holds {listing(strange)}, but the labels at fit were "
                f"{listing(self.classes)}.",
                python="Pass labels in the same form.",
                shell="Spell them alike, or pass y='' to do without them.",
            )
        return codes

    def positive(self, pos_label: Hashable, needed_by: str | None = None) -> int | None:
        """Where the favourable class stands. With `needed_by`, not knowing is an error."""
        classes = self.classes or []
        find = finder(classes)
        if pos_label is not None:
            if find(pos_label) < 0:
                hint = suggestion(pos_label, classes) if classes else "`y` is real-valued."
                raise InputError(f"pos_label={pos_label!r} is not a label. {hint}")
            return find(pos_label)
        if find(1) >= 0 and len(classes) == 1 + (find(0) >= 0 or find(-1) >= 0):
            return find(1)
        if needed_by:
            raise InputError(
                f"{needed_by} needs to know the favourable label. Set `pos_label` to one of "
                f"{listing(classes)}."
            )
        return None
