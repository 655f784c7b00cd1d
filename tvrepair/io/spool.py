"""A private store of Arrow arrays, so that text is parsed once and memory stays bounded."""

import tempfile
import threading
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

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
    """Arrays that are put once and got many times, from any thread."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()

    def put(self, array: pa.Array) -> Place:
        message = pa.record_batch([array], ["values"]).serialize()
        try:
            with self._lock:
                start = self._file.seek(0, 2)
                self._file.write(message)
        except OSError as error:
            raise InputError(
                f"Cannot keep a working copy of the table in {tempfile.gettempdir()!r}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from error
        return Place(start, message.size, array.type)

    def get(self, place: Place) -> pa.Array:
        # Read rather than mapped, since mapped pages would count as the process's memory.
        message = pa.allocate_buffer(place.size)
        with self._lock:
            self._file.seek(place.start)
            self._file.readinto(message)
        return pa.ipc.read_record_batch(message, pa.schema({"values": place.type})).column(0)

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
        indices = self.get(piece.indices)
        if not pa.types.is_string(values.type):
            return values.take(indices)
        # Cleaning may have made two spellings equal or one of them null.
        coded = values.dictionary_encode()
        return pa.DictionaryArray.from_arrays(
            coded.indices.take(indices), coded.dictionary, safe=False
        )

    def rows_where(self, piece: Piece, chosen: pa.Array) -> NDArray[np.intp]:
        """The positions of the rows whose value is `chosen`, a mask over the piece's values."""
        mask = chosen.fill_null(False).to_numpy(zero_copy_only=False)
        if piece.indices is not None and mask.any():
            mask = mask[self.get(piece.indices).to_numpy()]
        return np.flatnonzero(mask)

    def close(self) -> None:
        self._file.close()
