import numpy as np
import pandas as pd
import pytest

PRIVATE = "private in.csv --sensitive sex --label hired -o out.csv"


def test_rows_stay_as_often_as_randomized_response_says(run, staff):
    domains = "--domain hours=20,30,40,50 --domain zip=01234,99501"
    ran = run(f"{PRIVATE} --epsilon 2 {domains} --seed 0 --save model")
    assert "not private. Drop --seed" in ran.out
    out = pd.read_csv("out.csv", dtype={"zip": str})
    assert list(out) == ["hours", "zip", "hired"]
    stayed = (out == staff[list(out)]).all(axis=1).mean()
    assert stayed == pytest.approx(np.exp(2) / (np.exp(2) + 7), abs=0.05)

    assert run("apply model new.csv -o out.csv --json").facts["columns"] == list(out)
    assert 0 < run("certify model new.csv --json").facts["certificate"]["bound"] < 0.5
    assert "private repair" in run("check-transfer model new.csv").err


def test_no_spelling_comes_from_the_private_rows(run, staff):
    staff.assign(hours=staff["hours"].map("{:.2f}".format)).to_csv("in.csv", index=False)
    assert run(f"{PRIVATE} --epsilon 1 --domain hours=20..50").status == 0
    assert set(pd.read_csv("out.csv", dtype=str)["hours"]) == set(map(str, range(20, 51)))


def test_public_rows_give_the_cells(run, staff):
    ran = run(f"{PRIVATE} --epsilon 1 --public new.csv --columns hours,zip --json")
    assert ran.facts["summary"]["mechanism"] == "fewest_moves"
    assert ran.facts["summary"]["cells"] == 8


@pytest.mark.parametrize(
    ("more", "message"),
    [("", "--domain"), ("--public ./in.csv", "itself"), ("--domain hours=20,30", "'hours'")],
)
def test_cells_never_come_from_the_private_rows(run, staff, more, message):
    ran = run(f"{PRIVATE} --epsilon 1 {more}")
    assert (ran.status, message in ran.err) == (2, True)
