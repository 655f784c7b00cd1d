"""A table's people, of whom each may have several rows and yet counts as one draw."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from tvrepair.bounds import Certificate
from tvrepair.bounds.overlap import names_people, plainly_repeated
from tvrepair.discretize.tally import Tally
from tvrepair.fitted.cells.probes import compared_columns, table_hashes
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.table.adapter import Name, Table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.row_ids import Ids
from tvrepair.table.values import Floats, as_coded

_ROWS_SEARCHED = 500_000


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

    def noted_in(self, certificate: Certificate) -> Certificate:
        """A mean over people of unequal weight is a ratio, whose margin is approximate."""
        is_uneven = not np.allclose(self.totals, self.totals[0], atol=0)
        return replace(certificate, people=len(self.ids), approximate=is_uneven)


def count_people(count: Callable[[Source], Tally], source: Source, people: People | None) -> Tally:
    """The tally, with `squares` that make each person one draw.

    Hoeffding's inequality needs the sum of each person's squared weight, which is the sum of each
    row's weight times its person's. If a person's rows lie in several of the compared populations,
    that sum is on the safe side, by the Cauchy-Schwarz inequality.
    """
    tally = count(source)
    if people is None:
        return tally
    return replace(tally, squares=count(source.changed(partial(people.scaled, 1))).counts)


def by_person(fitted: FittedRepair, source: Source) -> Source:
    """The source, matched to the fit. If it has no ids, but its first rows plainly belong to fewer
    people, it gets ids: from a column that identifies them, or else one for each set of copies."""
    source, cells = fitted.comparable(source), fitted.cells
    if source.has_ids:
        return source
    batch = next(
        (part for part in map(Batch.weighted, source.batches()) if part.table.n_rows), None
    )
    if batch is None:
        return source
    rows = slice(_ROWS_SEARCHED)
    groups = fitted.groups.codes(batch.group_names[rows])
    for name in cells.hidden:
        if names_people(_column_ids(name, batch.table)[rows], groups):
            return _with_ids(source, partial(_column_ids, name))
    if plainly_repeated(compared_columns(cells, batch.table, rows), groups):
        return _with_ids(source, partial(table_hashes, cells))
    return source


def _column_ids(name: Name, table: Table) -> Ids:
    coded = as_coded(table.read(name))
    return pd.util.hash_array(np.array(list(map(str, coded.levels)), object))[coded.codes]


def _with_ids(source: Source, ids_of: Callable[[Table], Ids]) -> Source:
    source = source.changed(lambda batch: replace(batch, ids=ids_of(batch.table)))
    source.has_ids = True
    return source
