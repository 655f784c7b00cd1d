"""Batch sources made from others: some columns, or two files side by side."""

from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa

from tvrepair.errors import InputError
from tvrepair.io.source import FileSource, rebatch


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
            fields = pa.schema([*left.schema, *right.schema])  # they say how to read the text
            yield pa.table(left.columns + right.columns, fields).select(columns)
