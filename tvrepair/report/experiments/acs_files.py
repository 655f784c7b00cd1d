"""The ACS excerpts in a folder, named by region and year as in `ma2018.csv`."""

import re
from os import PathLike
from pathlib import Path

import pandas as pd

from tvrepair.datasets.acs import load_acs
from tvrepair.errors import InputError, listing

FEATURES = ["AGEP", "EDU", "MSP", "RAC1P", "HISP", "OWN_RENT", "INDP_CAT", "NOC", "DREM", "DPHY"]
SEXES = ["female", "male"]


def load_excerpts(folder: str | PathLike[str]) -> dict[tuple[str, int], pd.DataFrame]:
    """Each (region, year) with its features, `SEX`, `PWGTP` and `income`, in order of name."""
    paths = sorted(Path(folder).glob("*"))
    names = [re.fullmatch(r"(\D+)(\d{4})\.csv", path.name) for path in paths]
    tables = {(name[1], int(name[2])): load_acs(Path(folder) / name[0]) for name in names if name}
    if len(tables) < 2:
        raise InputError(
            f"{str(folder)!r} must be a folder with two or more ACS excerpts named like "
            f"ma2018.csv; found {len(tables)}. docs/guides/papers.md says where to get them."
        )
    for (region, year), table in tables.items():
        if missing := [name for name in FEATURES if name not in table]:
            raise InputError(f"{region}{year}.csv lacks the columns {listing(missing)}.")
        if set(table["SEX"]) != set(SEXES) or table.groupby("SEX")["income"].nunique().min() < 2:
            raise InputError(f"{region}{year}.csv must hold both incomes for each of two sexes.")
    return {key: table[[*FEATURES, "SEX", "PWGTP", "income"]] for key, table in tables.items()}
