"""CSV and its relatives, parsed once and then served from a spool."""

from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from tvrepair.blocks import map_ahead
from tvrepair.errors import InputError, warn
from tvrepair.io.delimited import DelimitedFile
from tvrepair.io.source import FileSource, Progress, ReadOptions, batch_rows, rebatch, with_forms
from tvrepair.io.spool import Spool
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

    def _load(self, file: DelimitedFile) -> dict[str, list[int]]:
        """Each column's places in the spool, one for each batch."""
        self.batch_rows = batch_rows(len(file.names))
        tables = rebatch(file.tables(), self.batch_rows)
        first = next(tables, None)
        if first is None:
            raise InputError(f"{self.shown} has a header but no rows.")
        starts = [column[:20_000] for column in first.columns]
        repeats = [len(start.unique()) <= max(1000, 0.6 * len(start)) for start in starts]

        def store(table: pa.Table) -> tuple[int, list[int]]:
            return table.num_rows, list(map(self._put, table.columns, repeats))

        self.rows, stored = 0, []
        for rows, places in map_ahead(store, chain([first], tables)):
            stored.append(places)
            self.rows += rows
            self.progress("Reading", self.rows, None)

        columns = {}
        for at, name in enumerate(file.names):
            places = [batch[at] for batch in stored]
            if not name:
                if not any(len(self._spool.get(place)[0].drop_null()) for place in places):
                    continue
                name = f"column_{at + 1}"
                while name in file.names:
                    name += "_"
                warn(f"Column {at + 1} of {self.shown} has no name, so it is called {name!r}.")
            columns[name] = places
        return columns

    def _put(self, column: pa.ChunkedArray, repeats: bool) -> int:
        """Store a batch of text. If it `repeats`, later work touches each spelling only once."""
        text = column.combine_chunks()
        if not repeats:
            return self._spool.put((text, None))
        coded = text.dictionary_encode(null_encoding="encode")
        narrow = pa.from_numpy_dtype(np.min_scalar_type(-len(coded.dictionary)))
        return self._spool.put((coded.dictionary, coded.indices.cast(narrow, safe=False)))

    def _get(self, place: int) -> pa.Array:
        """One value for each row. Text that repeats comes as a dictionary array."""
        values, indices = self._spool.get(place)
        if indices is None:
            return values
        return pa.DictionaryArray.from_arrays(indices.cast(pa.int32()), values, safe=False)

    def tables(self, columns: list[str]) -> Iterator[pa.Table]:
        def gather(places: tuple[int, ...]) -> pa.Table:
            return pa.table([self._get(place) for place in places], columns)

        return map_ahead(gather, zip(*(self._columns[name] for name in columns), strict=True))

    def _find_form(self, name: str, known: Kind | Form | None) -> tuple[Form, list[str]]:
        def pieces() -> Iterator[pa.Array]:
            return map(self._get, self._columns[name])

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
