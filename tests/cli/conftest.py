import json
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from tvrepair.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def facts(self):
        assert self.status in (0, 3), self.err
        return json.loads(self.out)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return Ran(stop.value.code, *capsys.readouterr())

    return run


def _staff(seed, rows=1200):
    random = np.random.default_rng(seed)
    male = random.random(rows) < 0.6
    hours = 20 + 10 * random.binomial(3, np.where(male, 0.65, 0.35))
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 10_000 * seed,
            "sex": np.where(male, "M", "F"),
            "hours": hours,
            "zip": random.choice(["01234", "99501"], rows),
            "hired": np.where(random.random(rows) < hours / 70, "yes", "no"),
        }
    )


@pytest.fixture
def staff(tmp_path):
    """The table in in.csv. Other rows from the same source are in new.csv."""
    _staff(2).to_csv(tmp_path / "new.csv", index=False)
    (table := _staff(1)).to_csv(tmp_path / "in.csv", index=False)
    return table


@pytest.fixture
def wide(staff, tmp_path):
    """In wide.csv, the staff with so much detail that no two rows are alike."""
    random, rows = np.random.default_rng(3), len(staff)
    table = staff.drop(columns="id").assign(
        pay=np.round(random.normal(3000 + 900 * (staff["sex"] == "M"), 500), 2),
        age=random.integers(20, 65, rows),
        w=random.integers(1, 9, rows),
    )
    table.to_csv(tmp_path / "wide.csv", index=False)
    return table


@pytest.fixture
def tv():
    """The total variation between the rows of two groups, counted with pandas."""

    def tv(rows, groups):
        shares = pd.crosstab([rows[name] for name in rows], groups, normalize="columns")
        return (shares.iloc[:, 0] - shares.iloc[:, 1]).abs().sum() / 2

    return tv
