"""Parquet files, whose columns already have types."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tvrepair.errors import InputError
from tvrepair.io.source import FileSource, Progress, batch_rows, check_names, rebatch


class ParquetSource(FileSource):
    """A Parquet file, read again at each pass."""

    def __init__(self, path: Path, progress: Progress | None) -> None:
        super().__init__(repr(str(path)), progress)
        with self._reading():
            # Unbuffered, a whole row group would be held at once, however large it is.
            self._file = pq.ParquetFile(pa.OSFile(str(path)), buffer_size=1 << 20, pre_buffer=False)
            self._schema = self._file.schema_arrow
        check_names(self._schema.names, self.shown)
        # pandas stores an unnamed index as a column, which its user never saw as one.
        self.columns = [n for n in self._schema.names if not n.startswith("__index_level_")]
        self.rows, self.batch_rows = self._file.metadata.num_rows, batch_rows(len(self.columns))
        if not self.rows:
            raise InputError(f"{self.shown} has no rows.")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"Cannot read {self.shown} as Parquet: {error}") from error

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        rows = self.batch_rows
        with self._reading():
            batches = self._file.iter_batches(rows, columns=columns)
            for table in rebatch((pa.table(batch).select(columns) for batch in batches), rows):
                yield table.replace_schema_metadata().combine_chunks()

    def _typed(self, columns: list[str]) -> Iterator[pa.Table]:
        types = {}
        for name in columns:
            kind = self._schema.field(name).type
            if pa.types.is_nested(kind):
                raise InputError(
                    f"Column {name!r} holds {kind}, which cannot be repaired. Leave it out with "
                    "--drop, or carry it along with --keep."
                )
            types[name] = pa.float64() if pa.types.is_decimal(kind) else kind
        return (table.cast(pa.schema(types)) for table in self._tables(columns))

    def _text(self, name: str, values: pa.Array) -> pa.Array:
        try:
            return values.cast(pa.string())
        except pa.ArrowException:
            raise InputError(
                f"Column {name!r} holds {values.type}, which has no form as text. Write Parquet, "
                "or leave the column out."
            ) from None

    def carried(self, columns: list[str], as_text: bool) -> Iterator[pa.Table]:
        for table in self._tables(columns):
            yield pa.table({n: self._text(n, table[n]) for n in columns}) if as_text else table

    def restored(self, name: str, values: pa.Array, as_text: bool) -> pa.Array:
        if values.null_count == len(values):
            values = pa.nulls(len(values), self._schema.field(name).type)
        # A model fitted to another file may hold values that this file's type cannot.
        with suppress(pa.ArrowException):
            values = values.cast(self._schema.field(name).type)
        return self._text(name, values) if as_text else values

    def close(self) -> None:
        self._file.close(force=True)
