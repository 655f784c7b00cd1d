"""The container of a saved model: a ZIP file of one JSON document, its arrays and a checksum.

It holds plain values only, so opening one runs no code from it.
"""

import datetime as dt
import hashlib
import io
import json
import math
import os
import re
import uuid
import zipfile
import zlib
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from tvrepair import __version__
from tvrepair.discretize.options import Computed
from tvrepair.errors import InputError
from tvrepair.io.atomic import atomic_path
from tvrepair.io.migration import from_version_1
from tvrepair.table.values import plain

Fields = dict[str, Any]
Loaded = TypeVar("Loaded")

FORMAT, VERSION = "tvrepair", 3
_DOCUMENT, _CHECKSUM = "model.json", "sha256"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError),
    *(LookupError, TypeError, ValueError, AttributeError, RuntimeError),
)


def _moment(text: str) -> pd.Timestamp:
    """pandas writes years past 9999 and offsets with seconds, but does not read them."""
    clock, *offset = re.split(r"(?=[-+]\d\d:\d\d(?::[\d.]+)?$)", text)
    zone = dt.time.fromisoformat(f"00:00{offset[0]}").tzinfo if offset else None
    return pd.Timestamp(np.datetime64(clock)).tz_localize(zone)


def _duration(text: str) -> pd.Timedelta:
    """pandas writes spans of over 292 years, but does not read them."""
    days, hours, minutes, seconds = map(Decimal, re.findall(r"-?[\d.]+", text))
    nanoseconds = int((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 10**9)
    if nanoseconds % 1000:
        return pd.Timedelta(nanoseconds)
    return pd.Timedelta(np.timedelta64(nanoseconds // 1000, "us"))


def _matrix(parts: list[np.ndarray]) -> sparse.csr_array:
    matrix = sparse.csr_array(tuple(parts[:3]), shape=parts[3])
    matrix.check_format()
    return matrix


# Tag: (type, to JSON-ready parts, from those parts). A subclass stands before its base.
_TAGS: dict[str, tuple[Any, Callable[..., object], Callable[..., object]]] = {
    "float": (float, repr, float),
    "computed": (Computed, str, Computed),
    "tuple": (tuple, list, tuple),
    "set": (set | frozenset, list, set),
    "dict": (Mapping | pd.Series, lambda mapping: [list(item) for item in mapping.items()], dict),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "datetime": (dt.datetime, lambda time: time.isoformat(), _moment),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "duration": (dt.timedelta, lambda span: pd.Timedelta(span).isoformat(), _duration),
    "period": (pd.Period, lambda span: [str(span), span.freqstr], lambda parts: pd.Period(*parts)),
    "interval": (
        pd.Interval,
        lambda span: [span.left, span.right, span.closed],
        lambda parts: pd.Interval(*parts),
    ),
    "sparse": (
        sparse.csr_array,
        lambda array: [array.data, array.indices, array.indptr, array.shape],
        _matrix,
    ),
}


def cannot_hold(what: str) -> InputError:
    return InputError(
        f"A saved model holds no code, so it cannot hold {what}. Use the built-in discretizers "
        "and plain values, or store this repair with pickle."
    )


def _checksum(members: Mapping[str, bytes]) -> bytes:
    digests = (f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members))
    return "".join(digests).encode()


def write_archive(path: str | os.PathLike[str], content: Fields) -> None:
    """Save `content`, which may hold arrays and plain values."""
    members: dict[str, bytes] = {}

    def encode(value: Any) -> object:
        if isinstance(value, np.generic):
            value = value.item() if isinstance(value, np.floating) else plain(value)
        if value is None or isinstance(value, int | str):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            np.save(stored := io.BytesIO(), value, allow_pickle=False)
            members[name := f"{len(members)}.npy"] = stored.getvalue()
            return {"$array": name}
        if isinstance(value, list | range | np.ndarray | pd.Index):
            return [encode(entry) for entry in value]
        if isinstance(value, dict) and all(isinstance(k, str) and k[:1] != "$" for k in value):
            return {key: encode(entry) for key, entry in value.items()}
        for tag, (kind, parts, _) in _TAGS.items():
            if isinstance(value, kind):
                return {f"${tag}": encode(parts(value))}
        raise cannot_hold(f"a {type(value).__name__}")

    document = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    members[_DOCUMENT] = json.dumps({**document, "content": encode(content)}).encode()
    members[_CHECKSUM] = _checksum(members)
    with (
        atomic_path(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, data in members.items():
            archive.writestr(name, data)


def read_archive(path: str | os.PathLike[str], finish: Callable[[Fields], Loaded]) -> Loaded:
    """`finish` of the saved content. If either fails, the file is reported as damaged."""
    shown = repr(os.fspath(path))
    if not os.path.isfile(path):
        raise InputError(f"There is no file {shown}. Check the path of the saved model.")
    try:
        with zipfile.ZipFile(path) as archive:
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] != FORMAT:
                raise ValueError("it has another format")
            members = {name: archive.read(name) for name in archive.namelist()}
        if document["version"] <= VERSION:
            return finish(_content(document, members))
    except _DAMAGE as error:
        raise InputError(
            f"{shown} is damaged, or is not a saved tvrepair model ({error}). Restore it from a "
            "copy, or fit and save again."
        ) from None
    raise InputError(
        f"{shown} has format version {document['version']}, from a later tvrepair; this one reads "
        f"up to version {VERSION}. Upgrade tvrepair."
    )


def _content(document: Fields, members: dict[str, bytes]) -> Fields:
    def decode_tag(tag: str, parts: Any) -> object:
        if tag == "array":
            return np.load(io.BytesIO(members[parts]), allow_pickle=False)
        return _TAGS[tag][2](parts)

    def decode(entries: Fields) -> object:
        tag = next(iter(entries), "")
        return decode_tag(tag[1:], entries[tag]) if tag.startswith("$") else entries

    if document["version"] == 1:
        return from_version_1(document["content"], decode_tag)
    if members.pop(_CHECKSUM) != _checksum(members):
        raise ValueError("its checksum does not match")
    return json.loads(members[_DOCUMENT], object_hook=decode)["content"]
