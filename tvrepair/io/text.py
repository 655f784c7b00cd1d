"""CSV and its relatives, parsed once and then served from a spool."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from tvrepair.blocks import map_threads
from tvrepair.errors import InputError
from tvrepair.io.columns import TextColumn, Typed
from tvrepair.io.delimited import DelimitedFile
from tvrepair.io.source import (
    FileSource,
    Progress,
    ReadOptions,
    batch_rows,
    map_ahead,
    note,
    rebatch,
)
from tvrepair.io.spool import Piece, Spool


class TextSource(FileSource):
    """The typed columns of a text table."""

    def __init__(
        self, file: DelimitedFile, options: ReadOptions, progress: Progress | None
    ) -> None:
        super().__init__(file.shown, progress)
        self._options = replace(options, separator=file.separator)
        self._spool = Spool()
        self._typed_columns: dict[str, Typed] = {}
        try:
            self._columns = self._load(file)
        except BaseException:
            self.close()
            raise
        self.columns = list(self._columns)

    def _load(self, file: DelimitedFile) -> dict[str, TextColumn]:
        self.batch_rows = batch_rows(len(file.names))
        tables = rebatch(file.tables(), self.batch_rows)
        first = next(tables, None)
        if first is None:
            raise InputError(f"{self.shown} has a header but no rows.")
        starts = [column[:20_000] for column in first.columns]
        repeats = [len(start.unique()) <= max(1000, 0.6 * len(start)) for start in starts]

        def store(table: pa.Table) -> list[Piece]:
            return list(map(self._spool.put_text, table.columns, repeats))

        self.rows, stored = 0, []
        for pieces in map_ahead(store, chain([first], tables)):
            stored.append(pieces)
            self.rows += pieces[0].rows
            self.progress("Reading", self.rows, None)

        columns = {}
        for at, name in enumerate(file.names):
            pieces = [batch[at] for batch in stored]
            if not name:
                if not any(len(self._spool.get(piece.values).drop_null()) for piece in pieces):
                    continue
                name = f"column_{at + 1}"
                while name in file.names:
                    name += "_"
                note(f"Column {at + 1} of {self.shown} has no name, so it is called {name!r}.")
            columns[name] = TextColumn(name, pieces, self._spool, self._options, file.decimal)
        return columns

    def _resolve(self, names: list[str]) -> list[Typed]:
        """Type columns only when asked, so that one which is merely carried is never refused."""

        def typed(name: str) -> Typed:
            return self._columns[name].typed(self.kinds.get(name))

        if new := [name for name in names if name not in self._typed_columns]:
            self.progress("Checking the values", self.rows, None)
            for name, column in zip(new, map_threads(typed, new), strict=True):
                self._typed_columns[name] = column
                for message in column.notes:
                    note(message)
        return [self._typed_columns[name] for name in names]

    def _tables(self, names: list[str], columns: list[list[Piece]]) -> Iterator[pa.Table]:
        def gather(pieces: tuple[Piece, ...]) -> pa.Table:
            return pa.table([self._spool.rows(piece) for piece in pieces], names)

        return map_ahead(gather, zip(*columns, strict=True))

    def _typed(self, columns: list[str]) -> Iterator[pa.Table]:
        return self._tables(columns, [typed.pieces for typed in self._resolve(columns)])

    def carried(self, columns: list[str], as_text: bool) -> Iterator[pa.Table]:
        if as_text:
            return self._tables(columns, [self._columns[name].pieces for name in columns])
        for name in columns:
            self.kinds.setdefault(name, "codes")
        typed = self._resolve(columns)
        schema = pa.schema(zip(columns, (column.reading.type for column in typed), strict=True))
        pieces = [
            self._columns[name].pieces if column.reading.type == pa.string() else column.pieces
            for name, column in zip(columns, typed, strict=True)
        ]
        return (table.cast(schema) for table in self._tables(columns, pieces))

    def restored(self, name: str, values: pa.Array, as_text: bool) -> pa.Array:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if pa.types.is_large_string(values.type) or pa.types.is_string_view(values.type):
            values = values.cast(pa.string())
        if not as_text:
            return values
        return self._columns[name].spell(self._resolve([name])[0], values)

    def close(self) -> None:
        self._spool.close()
