"""Write a file so that a failed or interrupted run leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tvrepair.errors import InputError


def _refusal(path: str | os.PathLike[str], reason: str | None) -> InputError:
    return InputError(f"Cannot write {os.fspath(path)!r}: {reason}. Choose another path.")


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a target that cannot be written, so that long work does not end in that."""
    target = Path(os.path.realpath(path))
    if os.path.isdir(target):
        raise _refusal(path, "it is a folder")
    if not os.path.isdir(target.parent):
        raise _refusal(path, f"there is no folder {str(target.parent)!r}")
    exists = os.path.exists(target)
    # A rename would put a plain file in the place of a device or a pipe.
    if exists and not os.path.isfile(target):
        raise _refusal(path, "it is not a regular file")
    if not os.access(target.parent, os.W_OK) or (exists and not os.access(target, os.W_OK)):
        raise _refusal(path, "permission denied")


def _sync_folder(folder: Path) -> None:
    """Make a rename in the folder durable. Windows and some network disks have no way to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary sibling of `path`, which replaces `path` if the block ends well.

    The sibling exists, is empty and has the target's suffix. A link is followed, and a file that
    is replaced keeps its permissions. Any `OSError` becomes an `InputError` that names `path`.
    """
    check_writable(path)
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".tvrepair-{secrets.token_hex(8)}{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            # Otherwise a crash could keep the new name and lose the new content.
            with open(temporary, "rb+") as file:
                os.fsync(file.fileno())
            os.replace(temporary, target)
            _sync_folder(target.parent)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        reason = os.strerror(error.errno).lower() if error.errno else str(error)
        raise _refusal(path, reason) from error
