"""The reverse question: which `rho` and cells meet a bound on new rows?"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Generic

import pandas as pd

from tvrepair.analysis.best_model import best_model
from tvrepair.analysis.frontier import Repair, feasible_fits
from tvrepair.analysis.held_out import HeldOut
from tvrepair.analysis.holdout import split
from tvrepair.analysis.people import by_person
from tvrepair.bounds import Certificate, four_fifths_bound
from tvrepair.bounds.selection import checked_share
from tvrepair.discretize import GridDiscretizer, ScoreDiscretizer, TreeDiscretizer
from tvrepair.discretize.options import Discretizer, Options
from tvrepair.display import Block, Displayed, jsonable
from tvrepair.errors import InfeasibleError, InputError, RepairWarning
from tvrepair.fitted.repair import FittedRepair
from tvrepair.table.batches import Source

_RHOS = 13
# The certifying rows will differ from the choosing ones. This share of the certificate's own
# margin is about one standard deviation of that difference, and is left free for it.
_CUSHION = 0.6


@dataclass(frozen=True)
class Goal:
    """The total variation to certify, and the impact `ratio` that it stands for, if any."""

    bound: float
    ratio: float | None = None
    selection_rate: float | None = None

    @classmethod
    def checked(
        cls, bound: object, ratio: object, selection_rate: object, options: Options
    ) -> Goal:
        """If a model accepts a share `r` overall, some group's rate is at least `r`. No other
        lies more than the total variation below it, so a bound of `(1 - ratio) * r` suffices."""
        if (bound is None) == (ratio is None):
            raise InputError("Pass either `bound`, or `ratio` with `selection_rate`.")
        rate = None if selection_rate is None else checked_share(selection_rate, "selection_rate")
        if ratio is None:
            if not isinstance(bound, Real) or not 0 < float(bound) <= 1:
                raise InputError(f"`bound` must be above 0 and at most 1; got {bound!r}.")
            return cls(float(bound), None, rate)
        ratio = checked_share(ratio, "ratio")
        if rate is None:
            raise InputError(
                "`ratio` needs `selection_rate`, the least share of rows that will be accepted: "
                "one gap is a worse ratio at a lower rate."
            )
        if options.by_label or options.roles.given:
            raise InputError(
                "`ratio` compares whole groups, and `constraint` or `given` compares parts of "
                "them. Use `bound` with those."
            )
        return cls(round((1 - ratio) * rate, 12), ratio, rate)

    def ratio_for(self, bound: float) -> float | None:
        """The impact ratio that a certified bound assures, if a ratio was asked for."""
        if self.ratio is None or self.selection_rate is None:
            return None
        return float(four_fifths_bound(bound, self.selection_rate))

    def out_of_reach(self, least: float) -> InfeasibleError:
        cause = (
            f"No repair is likely to be certified at {self.bound:g} with these held-out rows; "
            f"about {least:.3f} is the least."
        )
        remedy = "raise `bound`"
        if self.ratio is not None:
            cause = (
                f"These held-out rows cannot certify a ratio of {self.ratio:g} at a selection "
                f"rate of {self.selection_rate:g}. That needs a bound of {self.bound:g}, and about "
                f"{least:.3f} is the least, which gives a ratio of {self.ratio_for(least):.2f}."
            )
            remedy = "lower `ratio`"
        return InfeasibleError(
            f"{cause} The margin shrinks with the square root of the smallest group's rows, so "
            f"hold out more, pool small groups with `groups`, or {remedy}."
        )


@dataclass(frozen=True, eq=False)
class Choice(Displayed, Generic[Repair]):
    """`repair` is fitted. Its `certificate` comes from rows that took no part in the choice, and
    `met` says whether it is within `bound`. `candidates` is what the choosing rows showed."""

    repair: Repair
    fitted: FittedRepair = field(repr=False)
    certificate: Certificate
    goal: Goal
    candidates: pd.DataFrame = field(repr=False)

    @property
    def bound(self) -> float:
        return self.goal.bound

    @property
    def met(self) -> bool:
        return self.certificate.bound <= self.bound

    @property
    def rho(self) -> float:
        return self.fitted.plan.rho

    @property
    def certified_ratio(self) -> float | None:
        """The least impact ratio of any model that accepts `goal.selection_rate` or more."""
        return self.goal.ratio_for(self.certificate.bound)

    def verdict(self) -> str:
        """What was chosen, and whether it meets the goal."""
        cells, goal = self.fitted.cells, self.goal
        chosen = f"Chose rho = {self.rho:g} on {len(cells):,} {cells.kind} cells."
        met = "is met" if self.met else "is not met; try again only with new held-out rows"
        if goal.ratio is None:
            return f"{chosen} The bound of {self.bound:g} {met}."
        return (
            f"{chosen} The ratio of {goal.ratio:g} {met}. By the certificate, any model that "
            f"accepts a share of {goal.selection_rate:g} or more overall has impact ratios of at "
            f"least {self.certified_ratio:.4f}. That does not hold at a lower rate."
        )

    def blocks(self) -> list[Block]:
        return [self.verdict(), *self.certificate.blocks()]

    def to_dict(self) -> dict[str, object]:
        return {
            "rho": self.rho,
            "cells": len(self.fitted.cells),
            **jsonable(self.goal),
            "certified": self.certificate.bound,
            "certified_ratio": self.certified_ratio,
            "met": self.met,
            "conditions": self.certificate.conditions,
            "candidates": jsonable(self.candidates.to_dict("records")),
        }


def choose(
    source: Source,
    held: Source,
    options: Options,
    goal: Goal,
    confidence: float,
    seed: int | None,
    as_repair: Callable[[FittedRepair], Repair],
) -> Choice[Repair]:
    """Half of the `held` people choose the cells and `rho`, and the other half certify that."""
    source = source.matched(options.roles, options.groups)
    first = FittedRepair.counted(source, options, seed)
    HeldOut.of(first, held)  # shared rows show more plainly in all of them than in a half
    choosing, certifying = split(by_person(first, held), options, 0.5, seed or 0, "certifying")
    with warnings.catch_warnings(action="ignore", category=RepairWarning):  # the first gave them
        coarser = [
            FittedRepair.counted(source, replace(options, discretizer=own), seed)
            for own in _coarser(first)
        ]
    rows, fits = [], []
    for counted in [first, *coarser]:
        judged, cells = HeldOut.of(counted, choosing), len(counted.cells)
        try:
            feasible = feasible_fits(counted, 0.0, goal.bound, _RHOS)
        except InfeasibleError:
            if counted is first:
                raise
            continue  # coarser cells can leave too few ways to move
        for fitted in feasible:
            after = judged.repaired(fitted)
            seen = judged.certificate(fitted, confidence, after)
            expected = seen.bound + _CUSHION * (seen.bound - seen.observed)
            row = {"cells": cells, "rho": fitted.plan.rho, "expected": expected}
            rows.append(row | best_model(fitted, after, goal.selection_rate or 0.5))
            fits.append(fitted)
    candidates = pd.DataFrame(rows)
    passing = candidates[candidates.expected <= goal.bound]
    if passing.empty:
        raise goal.out_of_reach(min(1.0, candidates.expected.min()))
    # Not accuracy: on unbalanced labels it is the same for every repair.
    merits = [name for name in ("auc", "r2", "cells", "rho") if name in candidates]
    chosen = fits[passing.sort_values(merits).index[-1]]
    certificate = HeldOut.of(chosen, certifying).certificate(chosen, confidence)
    return Choice(as_repair(chosen), chosen, certificate, goal, candidates)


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
