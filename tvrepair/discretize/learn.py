"""Choose a discretizer for a table, and learn its cells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tvrepair.discretize.base import SCORE, Discretizer, Request, Split
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.custom import split_with
from tvrepair.discretize.grid import GridDiscretizer
from tvrepair.discretize.parts import joint_codes
from tvrepair.discretize.rules import Pin, Rule, pin_rule
from tvrepair.discretize.sample import Sample
from tvrepair.discretize.score import ScoreDiscretizer
from tvrepair.discretize.sizing import FEWEST_CELLS, MOST_ERROR
from tvrepair.discretize.tree import TreeDiscretizer, grow
from tvrepair.errors import InputError, LimitError, check_choice, listing
from tvrepair.table.adapter import Name, Table
from tvrepair.table.values import Codes

NAMED = {"grid": GridDiscretizer, "tree": TreeDiscretizer, "score": ScoreDiscretizer}
MAX_EXACT = 1_000_000
_MOST_GRID_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class Blueprint:
    """Cells as far as the sample shows them."""

    sample: Sample
    split: Split
    pins: list[Pin]
    outputs: list[Name]
    given: list[Name]

    @property
    def must_cover(self) -> bool:
        """Whether every fitted row needs a cell of its own values, rather than the nearest."""
        return bool(self.pins) or self.split.covers

    def cells(self, extra: Table | None = None) -> Cells:
        """The cells of the sample, and of `extra` rows that lay outside them."""
        sample = self.sample if extra is None else self.sample.extended(extra)
        return Cells.build(sample, self.split, self.pins, self.outputs, self.given)


def is_scored(discretizer: Any) -> bool:
    return isinstance(discretizer, ScoreDiscretizer) or (
        isinstance(discretizer, str) and discretizer == "score"
    )


def design(
    discretizer: Any,
    request: Request,
    given: Sequence[Name],
    allowed: Mapping[Name, Any],
    most_exact: int,
) -> Blueprint:
    """Learn the cells. "auto" takes exact cells only up to `most_exact` of them."""
    sample, features = request.sample, list(request.features)
    if isinstance(discretizer, str):
        check_choice("discretizer", discretizer, ["auto", "exact", *NAMED])
    name = discretizer if isinstance(discretizer, str) else None
    ids = [column for column in features if sample.columns[column].kind == "identifier"]
    if bad := [column for column in ids if name == "exact" or column in given or column in allowed]:
        use = "Exact cells" if name == "exact" else "`given` and `allowed`"
        raise InputError(
            f"{use} cannot use {listing(bad)}, whose values identify rows. Leave such columns out "
            "with `columns`, or carry them along with `keep`."
        )

    if name == "exact" and (distinct := _distinct_rows(request)[1]) > MAX_EXACT:
        raise LimitError(
            f"The table has about {distinct:,.0f} distinct rows, past the limit of {MAX_EXACT:,} "
            "exact cells. Use discretizer='auto', or repair fewer `columns`."
        )

    def pinned(exact: bool) -> list[Pin]:
        pins = [Pin(column, Rule(column)) for column in given]
        ruled = (column for column in allowed if column in sample.columns)
        return pins + [pin_rule(sample, column, allowed[column], exact) for column in ruled]

    free = [column for column in features if column not in given and column not in allowed]
    if name == "exact" or (name == "auto" and most_exact and _suits_exact(request, most_exact)):
        pins = [*pinned(True), *(Pin(column) for column in free if column not in ids)]
        return Blueprint(sample, Split("exact", []), pins, features, list(given))

    sizer = request.sizer
    if pins := pinned(False):
        codes = [pin.part(sample).codes(sample.data) for pin in pins]
        sizer = replace(sizer, pinned=joint_codes(codes, len(sample)))
    request = replace(request, free=free, sizer=sizer)
    if name == "auto":
        few = len(sample.varying(free)) <= _MOST_GRID_COLUMNS
        split = GridDiscretizer().split(request) if few else grow(request)
    elif name or isinstance(discretizer, Discretizer):
        split = (NAMED[name]() if name else discretizer).split(request)
    else:
        split = split_with(discretizer, request)
    if split.kind != "score":
        return Blueprint(sample, split, pins, features, list(given))
    if SCORE in allowed:  # the bands themselves become the bins that the rule needs
        bands, *others = split.parts
        pin = pin_rule(sample, SCORE, allowed[SCORE], exact=False)
        edges = None if pin.edges is None else bands.edges  # type: ignore[attr-defined]
        pins, split = [*pins, replace(pin, edges=edges)], replace(split, parts=others)
    return Blueprint(sample, split, pins, [SCORE, *given], list(given))


def _distinct_rows(request: Request) -> tuple[Codes, float]:
    """Each sampled row's number among the distinct ones, and about how many the table has."""
    sample, sizer = request.sample, request.group_sizer or request.sizer
    cells = joint_codes(
        (sample.distinct(name).ranks for name in sample.varying(request.features)), len(sample)
    )
    seen = np.bincount(cells, sample.copies)
    if not np.isfinite(sizer.sampled).any():
        return cells, len(seen)
    # Chao's estimate of the rows that the sample missed, from those that it holds once or twice.
    once, twice = np.count_nonzero(seen == 1), np.count_nonzero(seen == 2)
    return cells, min(len(seen) + float(once * (once - 1) / (2 * twice + 2)), request.rows)


def _suits_exact(request: Request, most: int) -> bool:
    sample = request.sample
    if any(len(sample.distinct(name).values) > most for name in sample.varying(request.features)):
        return False
    cells, distinct = _distinct_rows(request)
    count, error = replace(request.group_sizer or request.sizer, most_cells=most).measure([cells])
    return distinct <= most and (error <= MOST_ERROR or count <= FEWEST_CELLS)
