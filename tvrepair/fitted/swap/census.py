"""One pass over a table for all that a deal needs: a few bytes for each row, and a sample."""

import operator
import zlib
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tvrepair.blocks import map_blocks
from tvrepair.errors import InputError, LimitError
from tvrepair.fitted.swap.beside import Beside, Glimpse
from tvrepair.fitted.swap.records import Records
from tvrepair.hashes import Hashes
from tvrepair.table.adapter import Name, Table
from tvrepair.table.batches import Batch, Source, as_weights
from tvrepair.table.columns import Encoded
from tvrepair.table.groups import Groups, warn_of_new_combinations
from tvrepair.table.hashes import record_hashes, value_hashes
from tvrepair.table.values import Coded, Codes, Floats

MAX_STRATA_BY_GROUPS = 10_000_000
_FIRST_ROWS = 64
_STRIDE = 1009
_CACHED_ROWS = 1 << 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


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
    """Each row's stratum, its group's position in `groups`, and its record's key and weight.

    `starts` has the first row of each batch of `source`, by its number. `digest` depends on every
    record and on its place, but not on where the batches were cut.
    """

    groups: Groups
    strata: Codes
    codes: Codes
    keys: Hashes | None
    weights: Floats | None
    witnesses: Witnesses
    source: Source
    starts: dict[int, int]
    digest: Hashes
    beside: Beside

    @property
    def rows(self) -> Codes:
        """Array (strata, groups)."""
        shape = int(self.strata.max()) + 1, len(self.groups.names)
        cells = np.ravel_multi_index((self.strata, self.codes), shape)
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def fingerprint(self, revision: int) -> int:
        """What sets this table's deal apart from any other's under the same seed.

        Otherwise the same places would change hands in every table of one length, and a model that
        was fitted to one release would know the deal of a corrected one. The first revision of the
        swap looked at the first rows only.
        """
        first = self.witnesses.keys[self.witnesses.rows < _FIRST_ROWS]
        records = first if revision == 1 else self.digest
        return zlib.crc32(self.codes.tobytes(), zlib.crc32(records.tobytes()))


class _Counted(NamedTuple):
    """One batch. `strata` are positions in `stratum_keys`, which are in order of appearance."""

    stratum_keys: Hashes
    strata: Codes
    groups: Coded
    keys: Hashes | None
    weights: Floats | None
    witness_rows: Codes
    witness_keys: Hashes
    number: int
    sums: Hashes  # of the records' keys, and of each times its row's number in the batch
    glimpse: Glimpse


def take_census(source: Source, records: Records, groups: Groups, with_keys: bool) -> Census:
    """Read a source that is matched to `groups`."""
    given, moving, weight = records.roles.given, records.moving, records.weight
    kept = [name for name in records.roles.keep if name not in records.roles.side_columns]
    is_whole = source.in_memory

    def count(batch: Batch) -> list[_Counted]:
        data, size = records.encoded(batch.table), batch.table.n_rows
        if given:
            stratum_keys, strata = _numbered(record_hashes(data, given))
        else:
            stratum_keys, strata = np.zeros(1, np.uint64), np.zeros(size, np.int8)
        seen = np.union1d(np.arange(min(size, _FIRST_ROWS)), np.arange(0, size, _STRIDE))

        def hashed(rows: slice) -> Hashes:
            part = records.encoded(batch.table, rows)
            return record_hashes(part, moving, True) if with_keys else _checksums(part, moving)

        keys = np.concatenate(map_blocks(hashed, size, _CACHED_ROWS))
        index = batch.table.native.index if batch.table.is_pandas else None
        has_index = index is not None and not (is_whole and isinstance(index, pd.RangeIndex))
        counted = _Counted(
            stratum_keys,
            strata,
            batch.group_names,
            keys if with_keys else None,
            None if weight is None else as_weights(data[weight]),
            seen,
            record_hashes(records.encoded(batch.table, seen), moving),
            batch.number,
            np.array([keys.sum(), keys @ np.arange(size, dtype=np.uint64)]),
            Glimpse.of(batch.table, batch.number, kept, has_index),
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
    codes = np.concatenate([groups.codes(part.groups) for part in parts])
    glimpsed = np.concatenate([part.glimpse.rows + starts[at] for at, part in enumerate(parts)])
    plain, placed = np.transpose([part.sums for part in parts])
    return Census(
        groups,
        np.concatenate(
            [strata[part.strata] for strata, part in zip(renumbered, parts, strict=True)]
        ),
        codes,
        np.concatenate(keys) if keys else None,
        np.concatenate(weights) if weights else None,
        Witnesses(
            np.concatenate([part.witness_rows + starts[at] for at, part in enumerate(parts)]),
            np.concatenate([part.witness_keys for part in parts]),
            int(starts[-1]),
        ),
        source,
        {part.number: int(starts[at]) for at, part in enumerate(parts)},
        np.array([plain.sum(), (placed + plain * starts[:-1].astype(np.uint64)).sum()]),
        Beside([part.glimpse for part in parts], starts.tolist(), codes[glimpsed]),
    )


def _checksums(data: Encoded, names: list[Name]) -> Hashes:
    """For each row, a number that changes with any one value. It is cheaper than a hash."""
    sums = np.zeros(data.size, np.uint64)
    for name in names:
        if data.columns[name].kind == "number":
            # NaNs are made alike. A whole number has only high bits, which a product would lose.
            sums += np.fmax(data[name], -np.inf).view(np.uint64).byteswap(True)
        else:
            sums += value_hashes(data, name)
        sums *= _ODD
    return sums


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
