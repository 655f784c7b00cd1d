"""Held-out rows on a repair's cells, and what they say of any plan on those cells."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvrepair.bounds import Certificate, certify
from tvrepair.bounds.overlap import follows_counts, unnoticed_share
from tvrepair.discretize.tally import Tally, count_table
from tvrepair.errors import InputError
from tvrepair.fitted.cells.probes import table_hashes
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.measure.certify.people import People, by_person, count_people
from tvrepair.table.batches import Batch, Source
from tvrepair.table.values import Floats

_RUN_ROWS = 40
TRAINING_ROWS = (
    "Some or all of these are the training rows, or copies of them, and on those the repair looks "
    "better than it is."
)


def holds_fitted_rows(
    fitted: FittedRepair, source: Source, tally: Tally, people: People | None = None
) -> bool:
    """Whether a matched source, which has this tally, shares rows with the fitted table."""
    if follows_counts(*_draws(fitted, tally)):
        return True
    if (probes := fitted.probes) is None:
        return False
    is_weighted = people is not None or not fitted.options.survey_weights

    def work(batch: Batch) -> Floats:
        groups = batch.group_codes(fitted.groups)
        meets = probes.meets(table_hashes(fitted.cells, batch.table))
        weights = batch.weights if is_weighted and batch.weights is not None else 1.0
        sides = np.ones(len(groups)), meets
        return np.array([np.bincount(groups, side * weights, len(probes.tried)) for side in sides])

    if people is not None:  # a person's rows meet a probe together, so they count as one
        source = source.changed(partial(people.scaled, -1))
    return probes.recognizes(*source.fold(work, operator.add))


def _draws(fitted: FittedRepair, tally: Tally) -> list[Floats]:
    """Arrays (groups, runs of cells): how many rows were drawn from the population, for the tally
    and for the fit. A thin cell was cut to hold its few fitted rows, so their count owes nothing
    to chance. That of a run of cells does, as the tests of counts assume."""
    is_survey = fitted.options.survey_weights
    new, old = (one.rows if is_survey else one.cell_counts for one in (tally, fitted.tally))
    totals = old.sum(axis=0)
    _, starts = np.unique((totals.cumsum() - totals) // _RUN_ROWS, return_index=True)
    return [np.add.reduceat(counts, starts, axis=1) for counts in (new, old)]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows that the fit has not seen, counted once for all the plans on its cells."""

    source: Source
    tally: Tally
    people: People | None

    @classmethod
    def of(cls, fitted: FittedRepair, source: Source) -> HeldOut:
        if not source.has_y and fitted.parity.needs_labels:
            raise InputError(f"{fitted.parity.label_option} compares rows by label. Pass `y` too.")
        source = by_person(fitted, source)
        people = People.of(source) if source.has_ids else None
        count = partial(
            count_table,
            cells=fitted.cells,
            groups=fitted.groups,
            labels=fitted.labels,
            survey_weights=fitted.options.survey_weights,
        )
        tally = count_people(count, source, people)
        compares = np.count_nonzero(tally.rows.any(axis=1)) > 1  # or else the bound is 1
        if compares and holds_fitted_rows(fitted, source, tally, people):
            raise InputError(
                f"{TRAINING_ROWS} Hold out rows that the fit has not seen. If a person has several "
                "rows, keep them all on one side, as `holdout` does with `row_ids`."
            )
        return cls(source, tally, people)

    def repaired(self, fitted: FittedRepair) -> Tally:
        """The rows' expected tally after any repair on the same cells."""
        if fitted.cells.restricts_moves and self.tally.outside.any():
            # Whether such a row may move depends on the plan, so the rows are read again.
            return count_people(
                lambda people_rows: fitted.count(people_rows)[1], self.source, self.people
            )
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
        if self.people is not None:
            found = self.people.noted_in(found)
        if fitted.probes is not None and fitted.probes.are_blunt:
            share = unnoticed_share(*_draws(fitted, self.tally))
            found = found.allowing_for(share, fitted.plan.disparity)
        return replace(
            found,
            group_names=fitted.compared.names,
            label_names=fitted.classes or None,
            stratum_names=fitted.cells.stratum_rules,
        )
