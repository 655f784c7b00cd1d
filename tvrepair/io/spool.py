"""A private store for working copies, so that memory stays bounded."""

import pickle
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tvrepair.errors import InputError

IN_MEMORY = 64 << 20  # bytes held before the store moves to a nameless temporary file


class Spool:
    """Things that are stored once and got many times, from any thread.

    Pickle keeps every container's types, and only this program has written what it reads.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()

    def put(self, thing: object) -> int:
        """Store it, and give its place."""
        with self._using():
            place = self._file.seek(0, 2)
            pickle.dump(thing, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()  # so that a full disk shows here, and not in a later call
        return place

    def get(self, place: int) -> Any:
        # Read rather than mapped, since mapped pages would count as the process's memory.
        with self._using():
            self._file.seek(place)
            return pickle.load(self._file)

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

    def close(self) -> None:
        with suppress(OSError):  # bytes that could not be written are no longer wanted
            self._file.close()
