"""The reverse question: which `rho` and cells meet a bound on new rows?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import pandas as pd
from sklearn.base import clone

from tvrepair.analysis.frontier import best_score, feasible_plans
from tvrepair.analysis.held_out import HeldOut, split_rows
from tvrepair.bounds import Certificate
from tvrepair.discretize import GridDiscretizer, ScoreDiscretizer, TreeDiscretizer
from tvrepair.display import Block, Displayed, jsonable
from tvrepair.errors import InfeasibleError, InputError
from tvrepair.estimators.repair import TVRepair

_RHOS = 13
# The certifying rows will differ from the choosing ones. This share of the certificate's own
# margin is about one standard deviation of that difference, and is left free for it.
_CUSHION = 0.6


@dataclass(frozen=True, eq=False)
class Choice(Displayed):
    """`repair` is fitted. Its `certificate` comes from rows that took no part in the choice, and
    `met` says whether it is within `bound`. `candidates` is what the choosing rows showed."""

    repair: TVRepair
    certificate: Certificate
    bound: float
    candidates: pd.DataFrame = field(repr=False)

    @property
    def met(self) -> bool:
        return self.certificate.bound <= self.bound

    @property
    def rho(self) -> float:
        return self.repair.rho

    def blocks(self) -> list[Block]:
        cells = self.repair.cells_
        verdict = "is met" if self.met else "is not met; try again only with new held-out rows"
        return [
            f"Chose rho = {self.rho:g} on {len(cells):,} {cells.kind} cells. The bound of "
            f"{self.bound:g} {verdict}.",
            *self.certificate.blocks(),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "rho": self.rho,
            "cells": len(self.repair.cells_),
            "bound": self.bound,
            "certified": self.certificate.bound,
            "met": self.met,
            "candidates": jsonable(self.candidates.to_dict("records")),
        }


def meet_bound(
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any = None,
    *,
    sensitive: Any,
    bound: float,
    confidence: float = 0.95,
    sample_weight: Any = None,
    test_weight: Any = None,
    **options: Any,
) -> Choice:
    """Find the repair that gives up least while its certificate should still be within `bound`.

    Half of the held-out rows choose among sizes of cells and values of `rho`: the most accurate
    that passes, or without labels the finest and then the least changed. The other half certify
    that one choice. `options` are any parameters of `TVRepair` but `rho`; `y` may be None.
    """
    if not isinstance(bound, Real) or not 0 < bound <= 1:
        raise InputError(f"`bound` must be above 0 and at most 1; got {bound!r}.")
    if "rho" in options:
        raise InputError("`meet_bound` chooses `rho`. Leave it out.")
    template = TVRepair(sensitive, rho=1.0, **options)
    first = clone(template).fit(X, y, sample_weight)
    HeldOut.of(first.model_, X_test, y_test, test_weight)  # refuses the training rows
    choosing, certifying = split_rows(
        template, X_test, y_test, test_weight, 0.5, template.random_state or 0
    )

    rows, found = [], []
    for repair in _fits(first, (X, y, sample_weight)):
        held = HeldOut.of(repair.model_, *choosing)
        for plan in feasible_plans(repair, 0.0, float(bound), _RHOS):
            after = held.repaired(plan)
            seen = held.certificate(plan, confidence, after)
            score = best_score(repair.model_.problem.counted.tally.through(plan.kernels), after)
            expected = seen.bound + _CUSHION * (seen.bound - seen.observed)
            rows.append(
                {"cells": len(repair.cells_), "rho": plan.rho, "expected": expected, **score}
            )
            found.append(((*score.values(), len(repair.cells_), plan.rho), expected, repair, plan))
    passing = [entry for entry in found if entry[1] <= bound]
    if not passing:
        raise InfeasibleError(
            f"No repair is likely to be certified at {bound:g} with these held-out rows; about "
            f"{min(1, *(entry[1] for entry in found)):.3f} is the least. The margin shrinks "
            "with the square root of the smallest group's rows, so hold out more, pool small "
            "groups with `groups`, or raise `bound`."
        )
    _, _, repair, plan = max(passing, key=lambda entry: entry[0])
    chosen = repair._with_plan(plan)
    X_rest, y_rest, weights = certifying
    certificate = chosen.certify(X_rest, y_rest, confidence, sample_weight=weights)
    return Choice(chosen, certificate, float(bound), pd.DataFrame(rows))


def _fits(first: TVRepair, data: tuple[Any, Any, Any]) -> Iterator[TVRepair]:
    """The first fit, and then ever coarser ones unless the user has fixed the cells."""
    yield first
    kind, size = first.cells_.kind, len(first.cells_)
    if not isinstance(first.discretizer, str) or first.discretizer == "exact":
        return
    columns = len(first.cells_.encoded)
    sizes = []
    while (size := size // 2) >= 2:
        sizes.append(size)
    if kind in ("exact", "grid") and (columns <= 3 or kind == "grid"):
        bins = {int(size ** (1 / columns)) for size in sizes} - {1}
        coarser: list[Any] = [GridDiscretizer(count) for count in sorted(bins, reverse=True)]
    else:
        coarser = [(ScoreDiscretizer if kind == "score" else TreeDiscretizer)(n) for n in sizes]
    for discretizer in coarser:
        yield clone(first).set_params(discretizer=discretizer).fit(*data)
