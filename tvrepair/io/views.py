"""Batch sources made from others: some columns, or two files side by side."""

from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa

from tvrepair.errors import InputError
from tvrepair.io.source import FileSource, rebatch


class SomeColumns:
    """Some of a source's columns."""

    def __init__(self, source: FileSource, names: Collection[str | None]) -> None:
        self.columns = [name for name in source.columns if name in names]
        self.batches, self.results = source.batches, source.results


class SideBySide:
    """A table with the `borrowed` columns of another, which has the same rows in the same order."""

    def __init__(self, table: FileSource, other: FileSource, borrowed: list[str]) -> None:
        if table.rows != other.rows:
            raise InputError(
                f"{table.shown} has {table.rows:,} rows and {other.shown} has {other.rows:,}. They "
                "must hold the same rows in the same order."
            )
        self._table, self._other, self._borrowed = table, other, borrowed
        self.columns = list(dict.fromkeys(table.columns + borrowed))

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        first = self._table.batches([name for name in columns if name not in self._borrowed])
        other = rebatch(self._other.batches(self._borrowed), self._table.batch_rows)
        for left, right in zip(first, other, strict=True):
            fields = pa.schema([*left.schema, *right.schema])  # they say how to read the text
            yield pa.table(left.columns + right.columns, fields).select(columns)
