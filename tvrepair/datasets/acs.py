"""The income task on American Community Survey person records, as excerpted by NIST's SDNist."""

from os import PathLike

import pandas as pd

from tvrepair.datasets.files import read_csv

_CODES = [
    *("PUMA", "SEX", "MSP", "HISP", "RAC1P", "HOUSING_TYPE", "OWN_RENT", "INDP", "INDP_CAT"),
    *("DVET", "DREM", "DPHY", "DEYE", "DEAR"),
]
# The first three give the label away. The last weighs households, and a row is a person.
_DROPPED = ["PINCP", "PINCP_DECILE", "POVPIP", "WGTP"]


def load_acs(path: str | PathLike[str]) -> pd.DataFrame:
    """One file's people over 16 with more than $100 of income, such as `ma2018.csv`.

    `income` is 1 above $50,000 a year and 0 otherwise. The other columns keep the Census Bureau's
    names. Codes are categoricals of text, with `SEX` as "male" or "female", and `N` is missing.
    `PWGTP` is the survey's weight, not a feature.

    Credit: US Census Bureau, excerpted by the National Institute of Standards and Technology
    (github.com/usnistgov/SDNist). The excerpts are not representative of their states.
    """
    table = read_csv(
        path,
        "an ACS excerpt",
        numbers=["AGEP", "PINCP", "PWGTP"],
        text=["SEX"],
        na_values="N",
        dtype=dict.fromkeys(_CODES, str),
    )
    table = table[(table["AGEP"] > 16) & (table["PINCP"] > 100)]
    table = table.assign(
        SEX=table["SEX"].replace({"1": "male", "2": "female"}),
        income=(table["PINCP"] > 50_000).astype("int64"),
    )
    table = table.astype({name: "category" for name in _CODES if name in table})
    return table.drop(columns=_DROPPED, errors="ignore").reset_index(drop=True)
