"""The container of a saved model: a ZIP file of one JSON document and its arrays.

Opening one runs no code from it. It can only name the record types that the caller lists.
"""

from __future__ import annotations

import datetime as dt
import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tvrepair import __version__
from tvrepair.errors import InputError
from tvrepair.io.atomic import atomic_path

FORMAT, VERSION = "tvrepair", 1
_DOCUMENT = "model.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    NotImplementedError,
    RuntimeError,
    OSError,
)

# Tag: (type, to JSON-ready parts, from those parts). A subclass stands before its base.
_TAGS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "tuple": (tuple, list, tuple),
    "set": (set | frozenset, list, set),
    "dict": (Mapping | pd.Series, lambda mapping: [list(item) for item in mapping.items()], dict),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "datetime": (dt.datetime, lambda time: time.isoformat(), pd.Timestamp),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "duration": (dt.timedelta, lambda span: pd.Timedelta(span).isoformat(), pd.Timedelta),
    "period": (pd.Period, lambda span: [str(span), span.freqstr], lambda parts: pd.Period(*parts)),
    "interval": (
        pd.Interval,
        lambda span: [span.left, span.right, span.closed],
        lambda parts: pd.Interval(*parts),
    ),
    "sparse": (
        sparse.csr_array,
        lambda array: [array.data, array.indices, array.indptr, array.shape],
        lambda parts: _checked(sparse.csr_array(tuple(parts[:3]), shape=parts[3])),
    ),
}


def _checked(array: Any) -> Any:
    array.check_format()
    return array


def _fields(record: Any) -> dict[str, Any]:
    if is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in fields(record)}
    return record._asdict() if hasattr(record, "_asdict") else record.get_params(deep=False)


def write_archive(path: str | os.PathLike[str], content: Any, records: Mapping[str, type]) -> None:
    """Save `content`, which may hold arrays, plain values and instances of the `records` types."""
    names = {kind: name for name, kind in records.items()}
    arrays: dict[int, tuple[str, np.ndarray]] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = pd.Series([value]).tolist()[0]
        if type(value) in names:
            entries = {name: encode(entry) for name, entry in _fields(value).items()}
            return {"record": names[type(value)], "fields": entries}
        if value is None or isinstance(value, int | str):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            return {"array": arrays.setdefault(id(value), (f"{len(arrays)}.npy", value))[0]}
        if isinstance(value, list | range | np.ndarray | pd.Index):
            return [encode(entry) for entry in value]
        for tag, (kind, parts, _) in _TAGS.items():
            if isinstance(value, kind):
                return {tag: encode(parts(value))}
        raise InputError(
            f"A saved model holds no code, so it cannot hold a {type(value).__name__}. Use the "
            "built-in discretizers and plain values, or store this repair with pickle."
        )

    document = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    text = json.dumps({**document, "content": encode(content)})
    with (
        atomic_path(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.writestr(_DOCUMENT, text)
        for name, array in arrays.values():
            with archive.open(name, "w", force_zip64=array.nbytes > 1 << 30) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(
    path: str | os.PathLike[str], records: Mapping[str, type], finish: Callable[[Any], Any]
) -> Any:
    """`finish` of the saved content. If either fails, the file is reported as damaged."""
    shown = repr(os.fspath(path))
    if not os.path.isfile(path):
        raise InputError(f"There is no file {shown}. Check the path of the saved model.")
    try:
        with zipfile.ZipFile(path) as archive:
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] != FORMAT:
                raise ValueError("it has another format")
            if document["version"] <= VERSION:
                return finish(_decoder(archive, records)(document["content"]))
    except _DAMAGE as error:
        raise InputError(
            f"{shown} is damaged, or is not a saved tvrepair model ({error}). Restore it from a "
            "copy, or fit and save again."
        ) from None
    raise InputError(
        f"{shown} has format version {document['version']}, from a later tvrepair; this one reads "
        f"up to version {VERSION}. Upgrade tvrepair."
    )


def _decoder(archive: zipfile.ZipFile, records: Mapping[str, type]) -> Callable[[Any], Any]:
    arrays: dict[str, np.ndarray] = {}

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(entry) for entry in value]
        if not isinstance(value, dict):
            return value
        if "record" in value:
            entries = {name: decode(entry) for name, entry in value["fields"].items()}
            return records[value["record"]](**entries)
        ((tag, parts),) = value.items()
        if tag != "array":
            return _TAGS[tag][2](decode(parts))
        if parts not in arrays:
            # Reading the member whole is what verifies its checksum.
            arrays[parts] = np.load(io.BytesIO(archive.read(parts)), allow_pickle=False)
        return arrays[parts]

    return decode
