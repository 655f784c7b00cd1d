"""The real data sets, each with a sensitive column, a target and a second target."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.peers import GROUP
from tvrepair.datasets import load_acs, load_adult

HEADLINE_TASK = "adult-sex"


@dataclass(frozen=True)
class Task:
    """`X` holds the features and the 0/1 column `GROUP`. No method ever sees `second`.

    `official` is the size of the training split, for data that comes with one.
    """

    X: pd.DataFrame
    y: pd.Series
    second: pd.Series
    official: int | None = None

    def split(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Training and test rows. Data that has an official split gets it for every seed."""
        rows = np.arange(len(self.X))
        if not self.official:
            rows = np.random.default_rng(seed).permutation(rows)
        cut = self.official or len(rows) * 2 // 3
        return rows[:cut], rows[cut:]


def _task(
    table: pd.DataFrame,
    group: pd.Series,
    y: pd.Series,
    second: pd.Series,
    *dropped: str,
    official: int | None = None,
) -> Task:
    X = table.drop(columns=[group.name, y.name, *dropped])
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return Task(X.assign(**{GROUP: group.astype(int)}), y.astype(int), second.astype(int), official)


def _adult(group: Callable[[pd.DataFrame], pd.Series]) -> Callable[[Path], Task]:
    def load(folder: Path) -> Task:
        table = load_adult("all")
        overtime = table.hours_per_week > 40
        return _task(table, group(table), table.income, overtime, "fnlwgt", official=32_561)

    return load


def _acs(files: str, group: Callable[[pd.DataFrame], pd.Series]) -> Callable[[Path], Task]:
    def load(folder: Path) -> Task:
        table = pd.concat(map(load_acs, sorted(folder.glob(f"acs/{files}.csv"))), ignore_index=True)
        owner = table.OWN_RENT == "1"
        return _task(table, group(table), table.income, owner, "PWGTP", "INDP", "OWN_RENT")

    return load


def _compas(folder: Path) -> Task:
    table = pd.read_csv(folder / "compas/compas.csv")
    felony = table.c_charge_degree == "F"
    dropped = "c_charge_degree", "c_charge_desc", "compas_screening_date"
    return _task(
        table, table.race != "African-American", table.two_year_recid == 0, felony, *dropped
    )


def _german(folder: Path) -> Task:
    table = pd.read_csv(folder / "german/german.data", sep=" ", header=None).add_prefix("a")
    return _task(table, table.a12 > 25, table.a20 == 1, table.a18 == "A192", "a18")


TASKS: dict[str, Callable[[Path], Task]] = {
    "adult-sex": _adult(lambda table: table.sex == "Male"),
    "adult-race": _adult(lambda table: table.race == "White"),
    "acs-national-sex": _acs("national*", lambda table: table.SEX == "male"),
    "acs-national-race": _acs("national*", lambda table: table.RAC1P == "1"),
    "compas-race": _compas,
    "german-age": _german,
    # No default was tuned on these.
    "adult-age": _adult(lambda table: table.age >= 40),
    "acs-tx-sex": _acs("tx*", lambda table: table.SEX == "male"),
    "acs-ma-sex": _acs("ma*", lambda table: table.SEX == "male"),
    "acs-national-disability": _acs("national*", lambda table: table.DPHY == "2"),
}


@cache
def load_task(name: str, folder: Path) -> Task:
    return TASKS[name](folder)


class Split(NamedTuple):
    """Both tables have the column `GROUP`."""

    train: pd.DataFrame
    y: pd.Series
    test: pd.DataFrame
    truth: pd.Series


def split_of(task: str, folder: Path, seed: int = 0) -> Split:
    data = load_task(task, folder)
    train, test = data.split(seed)
    return Split(data.X.iloc[train], data.y.iloc[train], data.X.iloc[test], data.y.iloc[test])
