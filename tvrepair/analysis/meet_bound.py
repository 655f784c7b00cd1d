"""The reverse question: which `rho` and cells meet a bound on new rows?"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Generic

import pandas as pd

from tvrepair.analysis.frontier import Repair, best_score, feasible_fits
from tvrepair.analysis.held_out import HeldOut, split_rows
from tvrepair.bounds import Certificate
from tvrepair.discretize import GridDiscretizer, ScoreDiscretizer, TreeDiscretizer
from tvrepair.discretize.options import Discretizer, Options
from tvrepair.display import Block, Displayed, jsonable
from tvrepair.errors import InfeasibleError, InputError
from tvrepair.fitted.repair import FittedRepair
from tvrepair.table.batches import Source

_RHOS = 13
# The certifying rows will differ from the choosing ones. This share of the certificate's own
# margin is about one standard deviation of that difference, and is left free for it.
_CUSHION = 0.6


@dataclass(frozen=True, eq=False)
class Choice(Displayed, Generic[Repair]):
    """`repair` is fitted. Its `certificate` comes from rows that took no part in the choice, and
    `met` says whether it is within `bound`. `candidates` is what the choosing rows showed."""

    repair: Repair
    fitted: FittedRepair = field(repr=False)
    certificate: Certificate
    bound: float
    candidates: pd.DataFrame = field(repr=False)

    @property
    def met(self) -> bool:
        return self.certificate.bound <= self.bound

    @property
    def rho(self) -> float:
        return self.fitted.plan.rho

    def blocks(self) -> list[Block]:
        cells = self.fitted.cells
        verdict = "is met" if self.met else "is not met; try again only with new held-out rows"
        return [
            f"Chose rho = {self.rho:g} on {len(cells):,} {cells.kind} cells. The bound of "
            f"{self.bound:g} {verdict}.",
            *self.certificate.blocks(),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "rho": self.rho,
            "cells": len(self.fitted.cells),
            "bound": self.bound,
            "certified": self.certificate.bound,
            "met": self.met,
            "candidates": jsonable(self.candidates.to_dict("records")),
        }


def choose(
    source: Source,
    held: Source,
    options: Options,
    bound: float,
    confidence: float,
    seed: int | None,
    as_repair: Callable[[FittedRepair], Repair],
) -> Choice[Repair]:
    """Half of the `held` rows choose the cells and `rho`, and the other half certify that."""
    if not isinstance(bound, Real) or not 0 < bound <= 1:
        raise InputError(f"`bound` must be above 0 and at most 1; got {bound!r}.")
    source = source.matched(options.roles, options.groups)
    first = FittedRepair.counted(source, options, seed)
    HeldOut.of(first, held)  # refuses the training rows
    choosing, certifying = split_rows(held, options, 0.5, seed or 0)
    coarser = (replace(options, discretizer=own) for own in _coarser(first))
    rows, found = [], []
    for counted in [first, *(FittedRepair.counted(source, own, seed) for own in coarser)]:
        judged, cells = HeldOut.of(counted, choosing), len(counted.cells)
        for fitted in feasible_fits(counted, 0.0, float(bound), _RHOS):
            after, rho = judged.repaired(fitted), fitted.plan.rho
            seen = judged.certificate(fitted, confidence, after)
            score = best_score(fitted.tally.through(fitted.plan.kernels), after)
            expected = seen.bound + _CUSHION * (seen.bound - seen.observed)
            rows.append({"cells": cells, "rho": rho, "expected": expected, **score})
            found.append(((*score.values(), cells, rho), expected, fitted))
    passing = [entry for entry in found if entry[1] <= bound]
    if not passing:
        raise InfeasibleError(
            f"No repair is likely to be certified at {bound:g} with these held-out rows; about "
            f"{min(1, *(entry[1] for entry in found)):.3f} is the least. The margin shrinks "
            "with the square root of the smallest group's rows, so hold out more, pool small "
            "groups with `groups`, or raise `bound`."
        )
    _, _, chosen = max(passing, key=lambda entry: entry[0])
    certificate = HeldOut.of(chosen, certifying).certificate(chosen, confidence)
    return Choice(as_repair(chosen), chosen, certificate, float(bound), pd.DataFrame(rows))


def _coarser(first: FittedRepair) -> list[Discretizer]:
    """Ever coarser discretizers of the first fit's kind, unless the user has fixed the cells."""
    kind, size, columns = first.cells.kind, len(first.cells), len(first.cells.encoded)
    if not isinstance(first.options.discretizer, str) or first.options.kind == "exact":
        return []
    sizes = [size >> halvings for halvings in range(1, size.bit_length() - 1)]
    if kind == "grid" or (kind == "exact" and columns <= 3):
        bins = {int(size ** (1 / columns)) for size in sizes} - {1}
        return [GridDiscretizer(count) for count in sorted(bins, reverse=True)]
    return [(ScoreDiscretizer if kind == "score" else TreeDiscretizer)(size) for size in sizes]
