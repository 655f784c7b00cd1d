"""A bound to meet on new rows, and the repair that was chosen for it."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Real
from typing import Generic

import pandas as pd

from tvrepair.analysis.frontier import Repair
from tvrepair.bounds import Certificate, four_fifths_bound
from tvrepair.discretize.options import CellOptions
from tvrepair.display import Block, Displayed, jsonable
from tvrepair.errors import InfeasibleError, InputError, checked_share
from tvrepair.fitted.cells.repair import FittedRepair


@dataclass(frozen=True)
class Goal:
    """The total variation to certify, and the impact `ratio` that it stands for, if any."""

    bound: float
    ratio: float | None = None
    selection_rate: float | None = None

    @classmethod
    def checked(
        cls, bound: object, ratio: object, selection_rate: object, options: CellOptions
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
            "candidates": jsonable(self.candidates),
        }
