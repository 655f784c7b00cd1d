"""Batch sources made from others: some rows, some columns, or two files side by side."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tvrepair.errors import InputError
from tvrepair.io.source import FileSource, rebatch

_MOST_FIRSTS = 10_000


def first_rows(source: FileSource, columns: Sequence[str]) -> NDArray[np.intp]:
    """The number of the first row with each combination of values in these columns."""
    firsts: dict[tuple[Any, ...], int] = {}
    start = 0
    for table in source.batches(columns) if columns else ():
        keys = table.to_pandas().drop_duplicates().astype(str)
        for row, *key in keys[:_MOST_FIRSTS].itertuples():
            firsts.setdefault(tuple(key), start + row)
        start += table.num_rows
        if len(firsts) >= _MOST_FIRSTS:  # no groups or strata, and the fit will say so
            return np.empty(0, np.intp)
    return np.array(list(firsts.values()), np.intp)


@dataclass(frozen=True)
class SomeRows:
    """The rows of a source that a seeded coin holds out, or else all the others.

    The rows numbered in `fitted` are never held out.
    """

    source: FileSource
    share: float
    seed: int
    held_out: bool
    fitted: NDArray[np.intp]

    @property
    def columns(self) -> list[str]:
        return self.source.columns

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        # The second word keeps this stream apart from others that start from the user's seed.
        coin = np.random.default_rng([self.seed, 0x686F6C64])
        empty, start = True, 0
        for table in self.source.batches(columns):
            held, at = coin.random(table.num_rows) < self.share, self.fitted - start
            held[at[(at >= 0) & (at < len(held))]] = False
            chosen, start = held == self.held_out, start + len(held)
            if chosen.any():
                empty = False
                yield table.filter(chosen)
        if empty:
            raise InputError(
                f"--holdout {self.share} leaves no rows to "
                f"{'certify on' if self.held_out else 'fit'}. Choose a share nearer to 0.5."
            )


class SomeColumns:
    """Some of a source's columns."""

    def __init__(self, source: FileSource, names: Collection[str | None]) -> None:
        self.columns = [name for name in source.columns if name in names]
        self.batches = source.batches


class SideBySide:
    """A table with the `borrowed` columns of another, which has the same rows in the same order."""

    def __init__(self, own: FileSource, other: FileSource, borrowed: list[str]) -> None:
        if own.rows != other.rows:
            raise InputError(
                f"{own.shown} has {own.rows:,} rows and {other.shown} has {other.rows:,}. They "
                "must hold the same rows in the same order."
            )
        self._own, self._other, self._borrowed = own, other, borrowed
        self.columns = list(dict.fromkeys(own.columns + borrowed))

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        own = self._own.batches([name for name in columns if name not in self._borrowed])
        other = rebatch(self._other.batches(self._borrowed), self._own.batch_rows)
        for left, right in zip(own, other, strict=True):
            joined = pa.table(left.columns + right.columns, left.column_names + self._borrowed)
            yield joined.select(columns)
