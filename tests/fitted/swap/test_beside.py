"""What stays with the people is measured, named, and refused if it links a person's rows."""

import numpy as np
import pandas as pd
import pytest

from tests.tables import wide
from tvrepair import SwapRepair
from tvrepair.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")


def giveaways(X, **options):
    return SwapRepair("sex", **options).fit(X).summary().giveaways


def test_a_kept_columns_gap_is_its_total_variation():
    X, random = wide(8000)[0], np.random.default_rng(1)
    is_male = X.sex == "m"
    X["beard"] = random.random(8000) < np.where(is_male, 0.5, 0.1)
    X["height"] = random.normal(is_male * 1.0)  # normals one deviation apart have a TV of 0.383
    X["code"] = X.sex + X.index.astype(str)
    X["gaps"] = (X.age % 3).where(X.age < 50)
    X["notes"] = [[number] for number in X.index % 7]
    found = giveaways(X, keep=["beard", "height", "code", "notes", "gaps"])
    expected = {"beard": 0.4, "height": 0.383, "code": 1}
    expected = {f"the kept column {name!r}": gap for name, gap in expected.items()}
    assert found == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_named_by_chance(seed):
    X = wide(400, seed)[0].sample(frac=1, random_state=seed)
    assert giveaways(X, keep=["age", "town"]) == {}


def test_the_order_and_the_index_are_measured():
    X = wide(1000)[0]
    by_group = X.sort_values("sex", ignore_index=True)
    assert list(giveaways(by_group)) == ["the order of the rows"]
    assert list(giveaways(X.assign(sex=["f", "m"] * 500))) == ["the order of the rows"]
    assert list(giveaways(by_group.sample(frac=1, random_state=0))) == ["the index"]
    assert "order of the rows gives the group away" in str(
        SwapRepair("sex").fit(by_group).summary()
    )


def test_an_index_that_is_the_sensitive_column_is_refused():
    X = wide(300)[0]
    swap = SwapRepair("sex").fit(X)
    for table in (X.set_index("sex", drop=False), X.set_index([X.index, X.sex.rename("other")])):
        for call in (swap.transform, SwapRepair("sex").fit):
            with pytest.raises(InputError, match="reset_index"):
                call(table)


@pytest.mark.parametrize("link", ["person_id", "who", "index"])
def test_a_panel_whose_rows_stay_linked_is_refused(link):
    X = wide(200)[0].rename_axis(link).reset_index()
    X = pd.concat([X.assign(pay=X.pay + year) for year in range(3)], ignore_index=True)
    X, keep = (X.set_index(link), None) if link == "index" else (X, link)
    with pytest.raises(InputError, match=r"one person.*TVRepair"):
        SwapRepair("sex", keep=keep).fit(X)


def test_shared_first_names_and_households_are_no_panel():
    X = wide(2000)[0]
    X = X.assign(first=X.sex + (X.index % 100).astype(str), household_id=X.index // 3)
    assert list(giveaways(X, keep=["first", "household_id"])) == ["the kept column 'first'"]
