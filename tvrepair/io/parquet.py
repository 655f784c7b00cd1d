"""Parquet files and folders of Parquet parts, whose columns already have types."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from tvrepair.errors import InputError, listing
from tvrepair.io.source import FileSource, Progress, ReadOptions, ahead, batch_rows, rebatch
from tvrepair.table.arrow import is_text, whole, workable_type
from tvrepair.table.forms import Form
from tvrepair.table.spelling import Kind, TextColumn

_CODED = pa.dictionary(pa.int32(), pa.string())


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _in_natural_order(path: str) -> list[str | int]:
    """A key by which part.2 comes before part.10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", path))]


def _dataset(path: Path, unit: str) -> ds.Dataset:
    form = ds.ParquetFileFormat(coerce_int96_timestamp_unit=unit)
    dataset = ds.dataset(
        path.absolute(), format=form, partitioning="hive" if path.is_dir() else None
    )
    # Arrow takes `zip=01234` for a number, and would drop its zero.
    padded = set(re.findall(r"([^/]+)=-?0[\dxX]\w*(?=/)", "\n".join(dataset.files)))
    if not (padded and path.is_dir()):
        return dataset
    keys = [
        f.with_type(pa.string()) if f.name in padded else f for f in dataset.partitioning.schema
    ]
    hive = ds.partitioning(pa.schema(keys), flavor="hive")
    return ds.dataset(path.absolute(), format=form, partitioning=hive)


def _has_far_dates(dataset: ds.Dataset) -> bool:
    """Whether one of Spark's INT96 times, such as 9999-12-31, would overflow nanoseconds."""
    for part in dataset.get_fragments():
        if old := [c.path for c in part.metadata.schema if c.physical_type == "INT96"]:
            with pq.ParquetFile(part.path, coerce_int96_timestamp_unit="us") as file:
                for batch in file.iter_batches(columns=old):
                    try:
                        batch.cast(pa.schema(map(dataset.schema.field, batch.schema.names)))
                    except pa.ArrowInvalid:
                        return True
    return False


def _repeated_text(part: ds.Fragment, schema: pa.Schema) -> set[str]:
    """The columns of text that are stored as short codes. They are quickest to work on as such."""
    group = part.metadata.row_group(0)
    chunks = map(group.column, range(group.num_columns))
    short = {c.path_in_schema for c in chunks if c.total_uncompressed_size < 3 * c.num_values}
    return {field.name for field in schema if is_text(field.type) and field.name in short}


class ParquetSource(FileSource):
    """A Parquet file or folder, read again at each pass. A folder `year=2024` gives a column."""

    def __init__(self, path: Path, options: ReadOptions, progress: Progress | None) -> None:
        super().__init__(repr(str(path)), progress)
        self._told = options.told
        with self._reading():
            dataset = _dataset(path, "ns")
            self._unit = "us" if _has_far_dates(dataset) else "ns"
            dataset = dataset if self._unit == "ns" else _dataset(path, "us")
            parts = sorted(dataset.get_fragments(), key=lambda part: _in_natural_order(part.path))
            self._keys = {p.path: ds.get_partition_keys(p.partition_expression) for p in parts}
            self._stamps = {part.path: _stamp(part.path) for part in parts}
            self.rows = sum(part.metadata.num_rows for part in parts)
            if not self.rows:
                raise InputError(f"{self.shown} has no rows.")
            self._declared_schema = dataset.schema
            if twice := [name for name, n in Counter(dataset.schema.names).items() if n > 1]:
                raise InputError(
                    f"{self.shown} has duplicate column names: {listing(twice)}. Rename them."
                )
            self._schema = self._common_schema(parts, dataset.schema)
        self._coded = _repeated_text(next(p for p in parts if p.metadata.num_rows), self._schema)
        self._pandas = dataset.schema.pandas_metadata
        saved = self._pandas["index_columns"] if self._pandas else []
        names = self._schema.names
        self.index = [name for name in names if name in saved or name.startswith("__index_level_")]
        self.columns = [name for name in names if name not in self.index]
        self.batch_rows = batch_rows(len(self.columns))
        self._declared_types: dict[str, pa.DataType] = {}

    def _common_schema(self, parts: list[ds.Fragment], first: pa.Schema) -> pa.Schema:
        stored = (part.physical_schema for part in parts if part.metadata.num_rows)
        schemas = [pa.schema(f.with_type(workable_type(f.type)) for f in each) for each in stored]
        for schema in schemas:
            if odd := {*schema.names} ^ {*schemas[0].names}:
                raise InputError(
                    f"Only some parts of {self.shown} have {listing(sorted(odd))}. Keep one table "
                    "in the folder."
                )
        common = pa.unify_schemas(schemas, promote_options="permissive")
        return pa.schema([*common, *(key for key in first if key.name not in common.names)])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            wide = " Save such a column as a decimal." if "more than 64 bits" in str(error) else ""
            raise InputError(f"Cannot read {self.shown} as Parquet: {error}.{wide}") from error

    def require(self, names: Iterable[str]) -> None:
        """A saved index becomes a column like any other once it is asked for by name."""
        names = list(names)
        self.columns += [name for name in self.index if name in names]
        self.index = [name for name in self.index if name not in names]
        super().require(names)

    def tables(self, columns: list[str]) -> Iterator[pa.Table]:
        with self._reading():
            parts = (table for path in self._keys for table in self._part(path, columns))
            yield from ahead(table.combine_chunks() for table in rebatch(parts, self.batch_rows))

    def _part(self, path: str, columns: list[str]) -> Iterator[pa.Table]:
        coded = [name for name in columns if name in self._coded]
        schema = pa.schema(
            (n, _CODED if n in coded else self._schema.field(n).type) for n in columns
        )
        # Unbuffered, a whole row group would be held at once, however large it is.
        with pa.OSFile(path) as file:
            part = pq.ParquetFile(
                file,
                read_dictionary=coded,
                buffer_size=1 << 20,
                pre_buffer=False,
                coerce_int96_timestamp_unit=self._unit,
            )
            stored = [name for name in columns if name in part.schema_arrow.names]
            for batch in part.iter_batches(self.batch_rows, columns=stored):
                keys = self._keys[path]
                arrays = [
                    batch[name] if name in stored else pa.repeat(keys.get(name), len(batch))
                    for name in columns
                ]
                yield pa.table(arrays, columns).cast(schema)
        if _stamp(path) != self._stamps[path]:
            raise InputError(f"{self.shown} changed while it was being read. Run again.")

    def _find_form(self, name: str, known: Kind | Form | None) -> tuple[Form | None, list[str]]:
        kind = self._schema.field(name).type
        if pa.types.is_nested(kind) and known != "text":
            raise InputError(
                f"Column {name!r} holds {kind}, which cannot be repaired. Carry it along with "
                "`keep`, or",
                python="leave it out with `columns`.",
                shell="leave it out with `drop`.",
            )
        if not is_text(kind):
            return None, []

        def pieces() -> Iterator[pa.Array]:
            return (whole(table[name]).dictionary_encode() for table in self.tables([name]))

        # Most text here is words, which the first batch shows, and each further look is a pass.
        first = list(islice(pieces(), 1))
        start = TextColumn(name, lambda: iter(first), self._told)
        with suppress(InputError):
            if start.sample() and start.find_form(known).kind == "text":
                return self._told, start.notes
        column = TextColumn(name, pieces, self._told)
        return column.find_form(known), column.notes

    def for_parquet(self, table: pa.Table, carried: Collection[str]) -> pa.Table:
        for at, (name, values) in enumerate(zip(table.column_names, table.columns, strict=True)):
            if name not in self._schema.names:
                continue
            common = self._schema.field(name).type
            if is_text(common):
                values = values.cast(common)
            # A model that was fitted to another file may hold values that this one's type cannot.
            if workable_type(values.type) == common:
                values = values.cast(self._declared_type(name))
            table = table.set_column(at, name, values)
        return table.replace_schema_metadata(self._pandas_metadata(table.schema))

    def _declared_type(self, name: str) -> pa.DataType:
        """The column's type as the file declares it, if that holds the values of every part."""
        if name not in self._declared_types:
            declared, common = self._declared_schema.field(name).type, self._schema.field(name).type
            fits = workable_type(declared) == common
            if fits and pa.types.is_dictionary(declared) and declared.index_type.bit_width < 32:
                # Each row group has its own dictionary, and together they may need wider codes.
                parts = (whole(table[name]).dictionary.to_pylist() for table in self.tables([name]))
                entries = set(chain.from_iterable(parts))
                fits = len(entries) < 2 ** (declared.index_type.bit_width - 1)
            self._declared_types[name] = declared if fits else common
        return self._declared_types[name]

    def _pandas_metadata(self, schema: pa.Schema) -> dict[str, str] | None:
        """What lets pandas restore the index, and the dtypes of those columns that kept theirs."""
        if not self._pandas:
            return None
        same = [
            field.name
            for field in schema
            if field.name in self._schema.names
            and workable_type(field.type) == self._schema.field(field.name).type
        ]
        index = [
            entry
            for entry in self._pandas["index_columns"]
            if isinstance(entry, dict) or entry in same  # a range is described, and not stored
        ]
        columns = [entry for entry in self._pandas["columns"] if entry.get("field_name") in same]
        return {"pandas": json.dumps(self._pandas | {"index_columns": index, "columns": columns})}
