"""The saved format is the written one."""

import json
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from tvrepair import PrivateRepair, SwapRepair, TVRepair, load

ROOT = Path(__file__).parents[2]
SCHEMA = set(re.findall(r"`([\w$]+)`", (ROOT / "docs/saving.md").read_text("utf-8")))
# Mappings whose keys are the user's columns or values, and not fields.
BY_USER = {
    "parameters",
    "values",
    "scales",
    "spreads",
    "lost",
    "spares",
    "commonest",
    "cost",
    "pools",
}


def field_names(value, are_fields=True):
    if isinstance(value, list):
        return set().union(*map(field_names, value))
    if not isinstance(value, dict):
        return set()
    below = (
        field_names(entry, not are_fields or key not in BY_USER) for key, entry in value.items()
    )
    return set(value if are_fields else ()).union(*below)


@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
@pytest.mark.parametrize(
    "repair",
    [
        TVRepair("sex", rho=0.5, discretizer="tree", allowed={"job": lambda old, new: old < new}),
        TVRepair("sex", columns=["pay", "job", "fee"]),
        TVRepair("sex", rho=0.2, discretizer="score", blind=True, deterministic=True),
        SwapRepair("sex"),
        PrivateRepair("sex", domain={"union": [True, False]}),
    ],
)
def test_every_saved_field_is_in_the_schema(repair, tmp_path):
    X = pd.read_parquet(ROOT / "tests/saved/input.parquet")
    repair.fit_transform(X.assign(fee=X.age.map("${:,.2f}".format)), X.pay > 2)
    repair.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        found = field_names(json.loads(archive.read("model.json"))["content"]["fit"])
    assert len(found) > 20 and found - SCHEMA == set()
    assert str(load(tmp_path / "model").summary()) == str(repair.summary())
