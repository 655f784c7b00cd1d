"""The Adult census data: Becker and Kohavi, UCI Machine Learning Repository, 1996 (CC BY 4.0)."""

from importlib.resources import as_file, files

import pandas as pd

from tvrepair.errors import check_choice

COLUMNS = (
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education_num",
    "marital_status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital_gain",
    "capital_loss",
    "hours_per_week",
    "native_country",
    "income",
)
_FILES = {"train": ["adult.data.xz"], "test": ["adult.test.xz"]}
_FILES["all"] = _FILES["train"] + _FILES["test"]


def _read(name: str) -> pd.DataFrame:
    with as_file(files(__package__) / "data" / name) as path:
        return pd.read_csv(
            path,
            names=COLUMNS,
            skipinitialspace=True,
            comment="|",  # the test file opens with a line that is no record
            na_values="?",
            keep_default_na=False,
        )


def load_adult(split: str = "train") -> pd.DataFrame:
    """Adult's official `"train"` (32,561 rows) or `"test"` (16,281) split, or `"all"`.

    `income` is 1 above $50,000 a year and 0 otherwise. Unknown values are missing. `fnlwgt` is the
    survey's weight, not a feature. Text columns are categoricals with the same categories in
    every split.

    Credit: Barry Becker and Ronny Kohavi, *Adult*, UCI Machine Learning Repository, 1996; CC BY
    4.0.

    Examples
    --------
    >>> load_adult("test").shape
    (16281, 15)
    """
    check_choice("split", split, _FILES)
    table = pd.concat({name: _read(name) for name in _FILES["all"]})
    table["income"] = table["income"].str.startswith(">").astype("int64")
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    return table.loc[_FILES[split]].reset_index(drop=True)
