"""CSV and its relatives, parsed once and then served from a spool."""

from collections.abc import Collection, Iterator
from itertools import chain

import pyarrow as pa

from tvrepair.blocks import map_ahead
from tvrepair.errors import InputError, warn
from tvrepair.io.delimited import DelimitedFile
from tvrepair.io.source import FileSource, Progress, ReadOptions, batch_rows, rebatch, with_forms
from tvrepair.io.spool import Piece, Spool
from tvrepair.table.forms import Form, typed_table
from tvrepair.table.spelling import Kind, TextColumn


class TextSource(FileSource):
    """The columns of a text table."""

    def __init__(
        self, file: DelimitedFile, options: ReadOptions, progress: Progress | None
    ) -> None:
        super().__init__(file.shown, progress)
        self._told, self._usual_decimal = options.told, file.decimal
        # Only files with semicolons come from places where 1.234 is over a thousand.
        self._point_is_decimal = file.separator != ";"
        self._spool = Spool()
        self._carried_forms: dict[str, Form | None] = {}
        try:
            self._columns = self._load(file)
        except BaseException:
            self.close()
            raise
        self.columns = list(self._columns)

    def _load(self, file: DelimitedFile) -> dict[str, list[Piece]]:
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
                warn(f"Column {at + 1} of {self.shown} has no name, so it is called {name!r}.")
            columns[name] = pieces
        return columns

    def tables(self, columns: list[str]) -> Iterator[pa.Table]:
        def gather(pieces: tuple[Piece, ...]) -> pa.Table:
            return pa.table([self._spool.rows(piece) for piece in pieces], columns)

        return map_ahead(gather, zip(*(self._columns[name] for name in columns), strict=True))

    def _find_form(self, name: str, known: Kind | Form | None) -> tuple[Form, list[str]]:
        def pieces() -> Iterator[pa.Array]:
            return map(self._spool.rows, self._columns[name])

        column = TextColumn(name, pieces, self._told, self._usual_decimal, self._point_is_decimal)
        return column.find_form(known), column.notes

    def for_parquet(self, table: pa.Table, carried: Collection[str]) -> pa.Table:
        for name in carried:
            if name not in self._carried_forms:
                form = self._find_form(name, "ids" if self.kinds.get(name) == "ids" else "codes")[0]
                self._carried_forms[name] = None if form.kind == "text" else form
        return typed_table(with_forms(table, self._carried_forms))

    def close(self) -> None:
        self._spool.close()
