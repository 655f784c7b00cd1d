"""A fitted repair of a score, and how rows pass through it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tvrepair.blocks import BLOCK, map_blocks, members, threads_for
from tvrepair.errors import InputError, listing, rows
from tvrepair.fitted.base import Fitted
from tvrepair.repair.scores import Stratum, mapped
from tvrepair.table.adapter import Name, Native, Table, as_table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import Column
from tvrepair.table.groups import Groups
from tvrepair.table.output import build, gather
from tvrepair.table.values import ALL, Floats, finder

_OLD = object()  # a name that no column has


def read_scores(column: Column, table: Table) -> Floats:
    """Each row's score, and NaN where it has none."""
    try:
        scores = column.encode(table.read(column.name))
    except InputError as error:
        raise InputError(f"The `score` must be a number. {error}") from None
    if (is_infinite := np.isinf(scores)).any():
        raise InputError(
            f"The score {column.name!r} is infinite in {rows(is_infinite.sum())}. Give those rows "
            "a large number, or leave them blank."
        )
    return scores


@dataclass(eq=False)
class FittedScores(Fitted):
    """All that `ScoreRepair` learns.

    Attributes
    ----------
    sign : -1 if low scores are selected. The strata hold the scores times this.
    given : the values of the `given` columns, one for each of the `strata`
    missing : the fitted rows that had no score
    """

    score: Column
    sign: float
    rho: float
    ratio: float | None
    given: Groups
    strata: list[Stratum]
    missing: int

    @property
    def columns(self) -> dict[Name, Column]:
        given = {
            name: Column(name, "category", list(self.given.values_of[name]))
            for name in self.roles.given
        }
        return given | {self.score.name: self.score}

    @property
    def disclosure(self) -> str:
        return "It holds each group's quantiles, which for all but large groups are its scores."

    @property
    def outputs(self) -> list[Name]:
        return self.roles.outputs(self.roles.features)

    @cached_property
    def _lines(self) -> dict[int, tuple[Floats, Floats]]:
        """The knots and their outputs, for each stratum and group as one number."""
        count = len(self.groups.names)
        return {
            at * count + group: line
            for at, stratum in enumerate(self.strata)
            for group, line in zip(stratum.groups, stratum.lines(), strict=True)
        }

    def scores(self, batch: Batch) -> Floats:
        """Each row's repaired score."""
        scores = self.sign * read_scores(self.score, batch.table)
        populations = batch.group_codes(self.groups)
        if self.given.columns:
            values = self.given.read(batch.table)
            strata = values.map(finder(self.given.names), np.intp)
            if (strata < 0).any():
                raise InputError(
                    f"The fit never saw {listing(values[np.flatnonzero(strata < 0)].totals())} in "
                    f"{listing(self.given.columns)}. Refit with such rows, or leave them out."
                )
            populations = strata * len(self.groups.names) + populations

        def repair(block: slice) -> None:
            part = scores[block]
            for population, places in members(populations[block]):
                if population in self._lines:
                    part[places] = mapped(part.take(places), *self._lines[population])
                elif not np.isnan(part[places]).all():
                    raise self._unseen(population)

        map_blocks(repair, len(scores), min(len(scores) // threads_for(len(scores)) + 1, BLOCK))
        scores *= self.sign
        return scores

    def _unseen(self, population: int) -> InputError:
        stratum, group = divmod(population, len(self.groups.names))
        return InputError(
            f"The fit saw no score of the group {self.groups.titles[group]!r} with "
            f"{self.given.titles[stratum]!r} in {listing(self.given.columns)}, so it cannot rank "
            "one. Refit with such rows, or leave them out."
        )

    def write(self, batch: Batch) -> Native:
        staying = {name: at for at, name in enumerate(self.outputs) if name != self.score.name}
        # Without its old column, the score keeps double precision, and with it its order.
        names = batch.table.names
        table = batch.table.renamed([_OLD if name == self.score.name else name for name in names])
        built = build(table, {self.score.name: self.scores(batch)}, {})
        return gather(table, built, ALL, staying)

    def repaired(self, source: Source, seed: int | None, measure: bool = False) -> Iterator[Native]:
        return map(self.write, source.batches())

    def repaired_lazily(self, source: Source, seed: int | None) -> Native:
        read = source.read
        empty = self.write(read(as_table(source.no_rows()), 0))
        return source.map_partitions(lambda part, fitted: fitted.write(read(part, 0)), self, empty)
