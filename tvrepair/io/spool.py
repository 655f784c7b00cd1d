"""A private store of Arrow arrays, so that text is parsed once and memory stays bounded."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvrepair.errors import InputError

IN_MEMORY = 64 << 20  # bytes held before the store moves to a nameless temporary file


class Place(NamedTuple):
    start: int
    size: int
    type: pa.DataType


class Piece(NamedTuple):
    """One batch of one column: its values, and each row's index into them if they repeat."""

    values: Place
    indices: Place | None
    rows: int


class Spool:
    """Arrays or bytes that are stored once and got many times, from any thread."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()

    def write(self, message: bytes | pa.Buffer) -> tuple[int, int]:
        """Where the bytes start, and how many they are."""
        with self._using():
            start = self._file.seek(0, 2)
            self._file.write(message)
            self._file.flush()  # so that a full disk shows here, and not in a later call
        return start, len(message)

    def read(self, start: int, size: int) -> pa.Buffer:
        # Read rather than mapped, since mapped pages would count as the process's memory.
        message = pa.allocate_buffer(size)
        with self._using():
            self._file.seek(start)
            self._file.readinto(message)
        return message

    def put(self, array: pa.Array) -> Place:
        return Place(*self.write(pa.record_batch([array], ["values"]).serialize()), array.type)

    def get(self, place: Place) -> pa.Array:
        message = self.read(place.start, place.size)
        return pa.ipc.read_record_batch(message, pa.schema({"values": place.type})).column(0)

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise InputError(
                f"Cannot keep a working copy of the table in {tempfile.gettempdir()!r}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from error

    def put_text(self, text: pa.ChunkedArray, repeats: bool) -> Piece:
        """Store a batch of text. If it `repeats`, later work touches each spelling only once."""
        if not repeats:
            return Piece(self.put(text.combine_chunks()), None, len(text))
        coded = pc.dictionary_encode(text.combine_chunks(), null_encoding="encode")
        narrow = pa.from_numpy_dtype(np.min_scalar_type(-len(coded.dictionary)))
        indices = coded.indices.cast(narrow, safe=False)
        return Piece(self.put(coded.dictionary), self.put(indices), len(text))

    def rows(self, piece: Piece) -> pa.Array:
        """The piece with one value for each row. Text that repeats stays a dictionary array."""
        values = self.get(piece.values)
        if piece.indices is None:
            return values
        indices = self.get(piece.indices).cast(pa.int32())
        return pa.DictionaryArray.from_arrays(indices, values, safe=False)

    def close(self) -> None:
        with suppress(OSError):  # bytes that could not be written are no longer wanted
            self._file.close()
