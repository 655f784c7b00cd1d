"""One pass over a table for all that a deal needs: a few bytes for each row, and no record."""

from __future__ import annotations

import operator
import zlib
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tvrepair.errors import InputError, LimitError
from tvrepair.fitted.swap.records import Records
from tvrepair.hashes import Hashes
from tvrepair.table.adapter import Table
from tvrepair.table.batches import Batch, Source, as_weights
from tvrepair.table.groups import Groups, warn_of_new_combinations
from tvrepair.table.hashes import record_hashes
from tvrepair.table.values import Coded, Codes, Floats

MAX_STRATA_BY_GROUPS = 10_000_000
_FIRST_ROWS = 64
_STRIDE = 1009


@dataclass(frozen=True, eq=False)
class Witnesses:
    """The keys of a few rows, from which a later pass knows that it reads the same table."""

    rows: Codes
    keys: Hashes
    table_rows: int

    def check(self, records: Records, table: Table, start: int) -> None:
        """Refuse a batch that does not hold what stood from row `start` on."""
        inside = slice(*self.rows.searchsorted([start, start + table.n_rows]))
        found = record_hashes(records.encoded(table, self.rows[inside] - start), records.moving)
        if start + table.n_rows > self.table_rows or (found != self.keys[inside]).any():
            raise changed_table()


def changed_table() -> InputError:
    return InputError(
        "The table's rows, or their order, changed between two readings, so the records cannot be "
        "given to their people. Write it to a file first.",
        python="A Dask table can be persisted instead.",
    )


@dataclass(frozen=True, eq=False)
class Census:
    """Each row's stratum, its group's position in `groups`, and its record's key and weight."""

    groups: Groups
    strata: Codes
    codes: Codes
    keys: Hashes | None
    weights: Floats | None
    witnesses: Witnesses

    @property
    def rows(self) -> Codes:
        """Array (strata, groups)."""
        shape = int(self.strata.max()) + 1, len(self.groups.names)
        cells = np.ravel_multi_index((self.strata, self.codes), shape)
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    @property
    def fingerprint(self) -> int:
        """What sets this table's deal apart from another's under the same seed.

        Otherwise the same places would change hands in every table of one length. Tables that are
        sorted alike would then share their luck, and a model fitted to one would have had sight of
        the next one's deal.
        """
        first = self.witnesses.keys[self.witnesses.rows < _FIRST_ROWS]
        return zlib.crc32(self.codes.tobytes(), zlib.crc32(first.tobytes()))


class _Counted(NamedTuple):
    """One batch. `strata` are positions in `stratum_keys`, which are in order of appearance."""

    stratum_keys: Hashes
    strata: Codes
    groups: Coded
    keys: Hashes | None
    weights: Floats | None
    witness_rows: Codes
    witness_keys: Hashes


def take_census(source: Source, records: Records, groups: Groups, with_keys: bool) -> Census:
    """Read a source that is matched to `groups`."""
    given, moving, weight = records.roles.given, records.moving, records.weight

    def count(batch: Batch) -> list[_Counted]:
        data, size = records.encoded(batch.table), batch.table.n_rows
        if given:
            stratum_keys, strata = _numbered(record_hashes(data, given))
        else:
            stratum_keys, strata = np.zeros(1, np.uint64), np.zeros(size, np.int8)
        seen = np.union1d(np.arange(min(size, _FIRST_ROWS)), np.arange(0, size, _STRIDE))
        counted = _Counted(
            stratum_keys,
            strata,
            batch.group_names,
            record_hashes(data, moving, as_spelled=True) if with_keys else None,
            None if weight is None else as_weights(data[weight]),
            seen,
            record_hashes(records.encoded(batch.table, seen), moving),
        )
        return [counted]

    parts = source.fold(count, operator.add)
    groups = _with_new_combinations(groups, [part.groups for part in parts])
    stratum_keys, numbers = _numbered(np.concatenate([part.stratum_keys for part in parts]))
    if len(stratum_keys) * len(groups.names) > MAX_STRATA_BY_GROUPS:
        raise LimitError(
            f"`given` has {len(stratum_keys):,} values, which with {len(groups.names)} groups is "
            f"past the limit of {MAX_STRATA_BY_GROUPS:,} combinations. Round or bin its columns."
        )
    renumbered = np.split(numbers, np.cumsum([len(part.stratum_keys) for part in parts])[:-1])
    starts = np.cumsum([0, *(len(part.groups) for part in parts)])
    keys = [part.keys for part in parts if part.keys is not None]
    weights = [part.weights for part in parts if part.weights is not None]
    return Census(
        groups,
        np.concatenate(
            [strata[part.strata] for strata, part in zip(renumbered, parts, strict=True)]
        ),
        np.concatenate([groups.codes(part.groups) for part in parts]),
        np.concatenate(keys) if keys else None,
        np.concatenate(weights) if weights else None,
        Witnesses(
            np.concatenate([part.witness_rows + starts[at] for at, part in enumerate(parts)]),
            np.concatenate([part.witness_keys for part in parts]),
            int(starts[-1]),
        ),
    )


def _with_new_combinations(groups: Groups, parts: list[Coded]) -> Groups:
    """A new combination of known values is dealt its records like any other group."""
    new: Counter[Hashable] = Counter()
    for part in parts:
        new.update(part[groups.new_combinations(part)].totals())
    if new:
        warn_of_new_combinations(new, "Each is taken for a group of its own.")
    return replace(groups, names=[*groups.names, *new])


def _numbered(keys: Hashes) -> tuple[Hashes, Codes]:
    """The distinct keys in order of appearance, and each key's position among them."""
    codes, distinct = pd.factorize(keys)
    return distinct, codes.astype(np.min_scalar_type(-len(distinct)))
