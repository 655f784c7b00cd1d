"""Held-out rows on a repair's cells, and what they say of any plan on those cells."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from tvrepair.blocks import BLOCK
from tvrepair.bounds import Certificate, certify
from tvrepair.discretize.options import Options
from tvrepair.discretize.tally import Tally, count_table
from tvrepair.errors import InputError
from tvrepair.fitted.repair import FittedRepair
from tvrepair.seeds import generator
from tvrepair.table.batches import Source
from tvrepair.table.values import Floats


def split_rows(source: Source, options: Options, share: float, seed: int) -> tuple[Source, Source]:
    """The rest, and then `share` of each group's rows at random."""
    if not isinstance(share, Real) or not 0 < share < 1:
        raise InputError(f"The share to hold out must lie strictly between 0 and 1; got {share!r}.")
    if not source.in_memory:
        raise InputError(
            "A table in parts cannot be split here. Pass the held-out rows separately."
        )
    source = source.matched(options.roles, options.groups)
    (batch,) = source.batches()
    named = batch.group_names
    numbers = {name: number for number, name in enumerate(named.totals())}
    groups = named.map(lambda name: numbers.get(name, 0), np.min_scalar_type(len(numbers)))
    random, held = generator("split", seed), np.zeros(len(groups), bool)
    for rows in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1]):
        # Which rows go is decided within runs that fit in the cache, and each run gives its share.
        for start in range(0, len(rows), BLOCK):
            run = rows[start : start + BLOCK]
            count = int(share * (start + len(run))) - int(share * start)
            held[run[random.choice(len(run), count, replace=False, shuffle=False)]] = True
    if options.roles.given:  # the fit needs a row of every value
        held[batch.table.distinct_rows(options.roles.given)] = False
    return source.subset(np.flatnonzero(~held)), source.subset(np.flatnonzero(held))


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

    source: Source
    tally: Tally

    @classmethod
    def of(cls, fitted: FittedRepair, source: Source) -> HeldOut:
        if not source.has_y and fitted.parity.needs_labels:
            raise InputError(f"{fitted.parity.label_option} compares rows by label. Pass `y` too.")
        matched, is_survey = (
            source.matched(fitted.roles, fitted.groups),
            fitted.options.survey_weights,
        )
        tally = count_table(matched, fitted.cells, fitted.groups, fitted.labels, is_survey)
        if _overlap(tally.rows, fitted.tally.rows):
            raise InputError(
                "These are the training rows, or largely so, and on those the repair is exact "
                "by construction. Pass held-out rows that the fit has not seen."
            )
        return cls(source, tally)

    def repaired(self, fitted: FittedRepair) -> Tally:
        """The rows' expected tally after any repair on the same cells."""
        if fitted.cells.restricts_moves and self.tally.outside.any():
            return fitted.count(self.source)[1]
        return self.tally.through(fitted.plan.kernels)

    def certificate(
        self, fitted: FittedRepair, confidence: float, after: Tally | None = None
    ) -> Certificate:
        """`after` is `self.repaired(fitted)`, if that is at hand."""
        after = after or self.repaired(fitted)
        found = certify(
            after.counts,
            None,
            parity=fitted.parity,
            squares=after.squares,
            base_rates=fitted.base_rates,
            confidence=confidence,
        )
        return replace(
            found,
            group_names=fitted.groups.names,
            label_names=fitted.classes or None,
            stratum_names=fitted.cells.stratum_rules,
        )
