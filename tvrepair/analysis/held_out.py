"""Held-out rows on a repair's cells, and what they say of any plan on those cells."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvrepair.blocks import map_blocks
from tvrepair.bounds import Certificate, certify
from tvrepair.bounds.overlap import follows_counts, plainly_repeated, row_hashes, unnoticed_share
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.tally import Tally, count_table
from tvrepair.errors import InputError
from tvrepair.fitted.probes import compared_columns
from tvrepair.fitted.repair import FittedRepair
from tvrepair.repair.draws import mix
from tvrepair.table.batches import Batch, Source
from tvrepair.table.row_ids import Ids
from tvrepair.table.values import Floats

TRAINING_ROWS = (
    "Some or all of these are the training rows, or copies of them, and on those the repair looks "
    "better than it is."
)
_ROWS_SEARCHED_FOR_COPIES = 500_000


@dataclass(frozen=True, eq=False)
class People:
    """The sorted `ids` of a table, and the total weight of each one's rows."""

    ids: Ids
    totals: Floats

    @classmethod
    def of(cls, source: Source) -> People:
        def work(batch: Batch) -> list[People]:
            assert batch.ids is not None
            return [cls._summed(batch.ids, batch.weights)]

        parts = source.fold(work, operator.add)
        ids, totals = [part.ids for part in parts], [part.totals for part in parts]
        return cls._summed(np.concatenate(ids), np.concatenate(totals))

    @classmethod
    def _summed(cls, ids: Ids, weights: Floats | None) -> People:
        distinct, people = np.unique(ids, return_inverse=True)
        return cls(distinct, np.bincount(people, weights).astype(float))

    def scaled(self, power: int, batch: Batch) -> Batch:
        """The batch with each row's weight times this power of its person's total."""
        batch = batch.weighted()
        assert batch.ids is not None
        factors = self.totals[np.searchsorted(self.ids, batch.ids)] ** power
        return replace(batch, weights=factors if batch.weights is None else batch.weights * factors)


def by_person(fitted: FittedRepair, source: Source) -> Source:
    """The matched source. If it has no ids and its rows are plainly copies of fewer people, equal
    rows get one id."""
    source = fitted.comparable(source)
    if source.has_ids:
        return source
    batch = next((own for own in map(Batch.weighted, source.batches()) if own.table.n_rows), None)
    if batch is None:
        return source
    rows = slice(_ROWS_SEARCHED_FOR_COPIES)
    columns = compared_columns(fitted.cells, batch.table, rows)
    if not plainly_repeated(columns, fitted.groups.codes(batch.group_names[rows])):
        return source
    source = source.changed(lambda own: replace(own, ids=mix(_hashes(fitted.cells, own))))
    source.has_ids = True
    return source


def _hashes(cells: Cells, batch: Batch) -> Ids:
    def work(block: slice) -> Ids:
        count = len(range(batch.table.n_rows)[block])
        return row_hashes(compared_columns(cells, batch.table, block), count)

    return np.concatenate([np.empty(0, np.uint64), *map_blocks(work, batch.table.n_rows)])


def holds_fitted_rows(
    fitted: FittedRepair, source: Source, tally: Tally, people: People | None = None
) -> bool:
    """Whether a matched source, which has this tally, shares rows with the fitted table."""
    if follows_counts(_draws(fitted, tally), _draws(fitted, fitted.tally)):
        return True
    if (probes := fitted.probes) is None:
        return False
    is_weighted = people is not None or not fitted.options.survey_weights

    def work(batch: Batch) -> Floats:
        groups, meets = fitted.groups.codes(batch.group_names), probes.meets(_hashes(cells, batch))
        weights = batch.weights if is_weighted and batch.weights is not None else 1.0
        sides = np.ones(len(groups)), meets
        return np.array([np.bincount(groups, own * weights, len(probes.tried)) for own in sides])

    cells = fitted.cells
    if people is not None:  # a person's rows meet a probe together, so they count as one
        source = source.changed(partial(people.scaled, -1))
    return probes.recognizes(*source.fold(work, operator.add))


def _draws(fitted: FittedRepair, tally: Tally) -> Floats:
    """Array (groups, cells): how many rows were drawn from the population."""
    return tally.rows if fitted.options.survey_weights else tally.cell_counts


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
        tally = _with_people(count, source, people)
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
            return _with_people(lambda own: fitted.count(own)[1], self.source, self.people)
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
            is_uneven = bool(np.ptp(self.people.totals))
            found = replace(found, people=len(self.people.ids), approximate=is_uneven)
        if fitted.probes is not None and fitted.probes.are_blunt:
            share = unnoticed_share(_draws(fitted, self.tally), _draws(fitted, fitted.tally))
            found = found.allowing_for(share, fitted.plan.disparity)
        return replace(
            found,
            group_names=fitted.compared.names,
            label_names=fitted.classes or None,
            stratum_names=fitted.cells.stratum_rules,
        )


def _with_people(count: Callable[[Source], Tally], source: Source, people: People | None) -> Tally:
    """The tally, with `squares` that make each person one draw.

    Hoeffding's inequality needs the sum of each person's squared weight, which is the sum of each
    row's weight times its person's. If a person's rows lie in several of the compared populations,
    that sum is on the safe side, by the Cauchy-Schwarz inequality.
    """
    tally = count(source)
    if people is None:
        return tally
    return replace(tally, squares=count(source.changed(partial(people.scaled, 1))).counts)
