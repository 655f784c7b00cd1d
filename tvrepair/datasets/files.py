"""Read a public data file that the user fetched, and say what is wrong if it is another file."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from tvrepair.errors import InputError, listing


def read_csv(
    path: str | PathLike[str],
    expected: str,
    *,
    numbers: Sequence[str] = (),
    text: Sequence[str] = (),
    **options: object,
) -> pd.DataFrame:
    """The local CSV file at `path`, which must have rows and the columns `numbers` and `text`."""
    remedy = f"Give the path of {expected}; docs/guides/papers.md says where to get it."
    try:
        with Path(path).open("rb") as file:  # pandas would fetch a path that looks like a URL
            table = pd.read_csv(file, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}. {remedy}") from None
    if missing := [name for name in (*numbers, *text) if name not in table]:
        raise InputError(f"{str(path)!r} lacks the columns {listing(missing)}. {remedy}")
    if table.empty:
        raise InputError(f"{str(path)!r} has no rows. {remedy}")
    if wrong := [name for name in numbers if not pd.api.types.is_numeric_dtype(table[name])]:
        raise InputError(f"In {str(path)!r}, {listing(wrong)} must hold numbers. {remedy}")
    return table
