"""Held-out rows on a repair's cells, and what they say of any plan on those cells."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from tvrepair.blocks import BLOCK
from tvrepair.bounds import Certificate, certify
from tvrepair.errors import InputError
from tvrepair.estimators.base import seed_of
from tvrepair.fitted.model import Model
from tvrepair.fitted.options import Options
from tvrepair.fitted.tally import Tally
from tvrepair.repair.draws import generator
from tvrepair.repair.plan import RepairPlan
from tvrepair.table.batches import Source
from tvrepair.table.values import Floats


def split_rows(
    repair: Any, X: Any, y: Any, sample_weight: Any, share: float, seed: Any
) -> list[tuple[Any, Any, Any]]:
    """The rest, and then `share` of each group's rows at random: each as (X, y, sample_weight)."""
    if not isinstance(share, Real) or not 0 < share < 1:
        raise InputError(f"The share to hold out must lie strictly between 0 and 1; got {share!r}.")
    source = Source(X, y, sample_weight)
    if not source.in_memory:
        raise InputError(
            "A table in parts cannot be split here. Pass the held-out rows separately."
        )
    (batch,) = source.batches()
    options = Options.of(repair, source)
    named = batch.group_names(options.groups)
    numbers = {name: number for number, name in enumerate(named.totals())}
    groups = named.map(lambda name: numbers.get(name, 0), np.min_scalar_type(len(numbers)))
    random, held = generator("split", seed_of(seed)), np.zeros(len(groups), bool)
    for rows in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1]):
        # Which rows go is decided within runs that fit in the cache, and each run gives its share.
        for start in range(0, len(rows), BLOCK):
            run = rows[start : start + BLOCK]
            count = int(share * (start + len(run))) - int(share * start)
            held[run[random.choice(len(run), count, replace=False, shuffle=False)]] = True
    if options.given:  # the fit needs a row of every value
        held[batch.table.distinct_rows(options.given)] = False
    parts = (batch.subset(np.flatnonzero(rows)) for rows in (~held, held))
    return [(part.table.native, part.y, part.sample_weight) for part in parts]


def _overlap(new: Floats, fitted: Floats) -> bool:
    """Whether two tables' counts are equal, or one lies within the other and follows it far more
    closely than an independent sample could."""
    from scipy.special import chdtr

    if np.array_equal(new, fitted):
        return True
    if not ((new >= fitted).all() or (new <= fitted).all()) or not new.any(axis=1).all():
        return False
    ratio, both = new.sum(axis=1, keepdims=True) / fitted.sum(axis=1, keepdims=True), new + fitted
    statistic = ((new - ratio * fitted) ** 2 / ratio / both.clip(1)).sum()
    freedom = np.count_nonzero(both) - len(both)
    return bool(freedom >= 20 and statistic > 1e-9 and chdtr(freedom, statistic) < 1e-9)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The rows are read once, unless `allowed` makes their paths depend on the plan."""

    model: Model
    source: Source
    tally: Tally
    held: Tally

    @classmethod
    def of(cls, model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> HeldOut:
        problem = model.problem
        if y is None and problem.parity.needs_labels:
            raise InputError(f"{problem.parity.label_option} compares rows by label. Pass `y` too.")
        source = Source(X, y, sample_weight)
        tally, held = model.count(source)
        if _overlap(tally.rows, problem.counted.tally.rows):
            raise InputError(
                "These are the training rows, or largely so, and on those the repair is exact "
                "by construction. Pass held-out rows that the fit has not seen."
            )
        return cls(model, source, tally, held)

    def repaired(self, plan: RepairPlan) -> Tally:
        """The rows' expected tally after the plan."""
        held = self.held
        ruled = self.model.problem.counted.cells.restricts_moves
        if plan is not self.model.plan and ruled and self.tally.outside.any():
            held = replace(self.model, plan=plan).count(self.source)[1]
        return self.tally.through(plan.kernels, held)

    def certificate(
        self, plan: RepairPlan, confidence: float, after: Tally | None = None
    ) -> Certificate:
        """`after` is `self.repaired(plan)`, if that is at hand."""
        problem, after = self.model.problem, after or self.repaired(plan)
        found = certify(
            after.counts,
            None,
            parity=problem.parity,
            squares=after.squares,
            base_rates=problem.base_rates,
            confidence=confidence,
        )
        counted = problem.counted
        return replace(
            found,
            group_names=counted.groups.names,
            label_names=counted.labels.classes if counted.labels else None,
            stratum_names=counted.cells.stratum_rules,
        )
