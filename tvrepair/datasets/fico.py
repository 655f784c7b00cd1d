"""TransRisk credit scores and default rates by race, as tabulated by Hardt, Price and Srebro."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from tvrepair.datasets.files import read_csv
from tvrepair.errors import InputError

_GROUPS = {
    "Non- Hispanic white": "white",
    "Black": "Black",
    "Hispanic": "Hispanic",
    "Asian": "Asian",
}


def load_fico(path: str | PathLike[str]) -> pd.DataFrame:
    """The three FICO tables in the folder `path`, with one row for each race and score.

    The columns are `race`, `score` (0 to 100), `people` (how many of that race have that score)
    and `repay_rate` (the share of them who do not default).

    Credit: the US Federal Reserve's 2007 report on credit scoring, tabulated by Hardt, Price and
    Srebro (2016).
    """

    def read(name: str, *more: str) -> pd.DataFrame:
        return read_csv(Path(path) / name, "the folder of FICO tables", numbers=[*more, *_GROUPS])

    totals = read("totals.csv")
    below = read("transrisk_cdf_by_race_ssa.csv", "Score")
    defaults = read("transrisk_performance_by_race_ssa.csv", "Score")
    if not below["Score"].equals(defaults["Score"]) or not (np.diff(below["Score"]) > 0).all():
        raise InputError(f"The tables in {str(path)!r} must list the same scores, in rising order.")
    table = pd.concat(
        pd.DataFrame(
            {
                "race": race,
                "score": below["Score"].astype(float),
                "people": np.diff(below[column], prepend=0) / 100 * totals[column].iloc[0],
                "repay_rate": 1 - defaults[column] / 100,
            }
        )
        for column, race in _GROUPS.items()
    ).reset_index(drop=True)
    if not ((table["people"] >= 0) & table["repay_rate"].between(0, 1)).all():
        raise InputError(
            f"The tables in {str(path)!r} must hold cumulative percentages that never fall, and "
            "default rates from 0 to 100."
        )
    return table
