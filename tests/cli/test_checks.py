"""The exit status follows the verdict, and no check passes on a figure that was not measured."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tvrepair.cli.terminal import Printout


@pytest.fixture
def ranked(tmp_path):
    """Women are a quarter of the first hundred, and half of the 400."""
    place = np.arange(400)
    woman = np.where(place < 100, place % 4 == 0, place % 12 < 7)
    table = pd.DataFrame({"sex": np.where(woman, "F", "M"), "rank": place + 1})
    table["day"] = [f"{day % 28 + 1}/{day // 2 % 2 + 1}/2025" for day in place]
    table.assign(p=0.1 + 0.8 * woman, q=0.9 - 0.8 * woman).to_csv(tmp_path / "t.csv", index=False)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--select low --top 100 --fail-ratio-below 0.8", 3),
        ("--select low --top 100", 0),
        ("--select low --cutoff 100 --reference F --fail-ratio-below 0.8", 0),
        ("--select low --selection-rate 0.99,0.25 --fail-ratio-below 0.8", 3),
        ("--select low --cutoff 0 --fail-ratio-below 0", 3),
        ("--select low --top 100 --min-share 0.6 --fail-above 1", 3),
        ("--select low --top 100 --by day --fail-ratio-below 0.1", 0),
        ("--select low --top 100 --by day --fail-ratio-below 0.8", 3),
    ],
)
def test_text_json_report_and_status_give_one_verdict(run, ranked, options, status):
    line = f"audit t.csv --sensitive sex --predictions rank --columns p {options}"
    ran, text = run(f"{line} --json --report r.html"), run(line).out.splitlines()
    verdict = ran.facts["audit"]["verdict"]
    assert ran.status == status == 3 * (verdict["asked"] and not verdict["passed"])
    assert text[0].startswith("Selected: ")
    word = "Passes." if verdict["passed"] else "Fails."
    assert any(each.startswith(word) for each in text[1:3]) and word in Path("r.html").read_text()


def test_an_unstated_direction_is_refused_and_probabilities_stand_for_groups(run, ranked):
    line = "audit t.csv --predictions rank --top 100 --fail-ratio-below 0.5"
    assert "--select low" in run(f"{line} --sensitive sex --columns p").err
    assert run(f"{line} --group-probabilities p,q --select low").status == 3
    assert "--sensitive" in run(line).err


@pytest.mark.parametrize("figure", [None, np.nan, 0.2])
def test_a_later_pass_hides_no_failure(figure):
    printout = Printout()
    printout.check("first", figure, 0.1)
    printout.check("second", 0, 0.1)
    assert len(printout.failures) == 1 and printout.facts["check"]["passed"] is False


def test_a_group_that_is_never_compared_passes_no_check(run, staff):
    def with_sites(table):
        table = table.assign(sex=table.sex.mask(table.index % 5 == 0, "X"))
        return table.assign(site=table.sex == "X")

    with_sites(staff).to_csv("in.csv", index=False)
    (new := with_sites(pd.read_csv("new.csv"))).to_csv("new.csv", index=False)
    new[new.sex != "X"].to_csv("fewer.csv", index=False)
    fit = "in.csv --sensitive sex --columns hours --given site --method cells"
    assert run(f"fit {fit} -o model").status == 0
    for line in (
        "certify model new.csv",
        "certify model fewer.csv",
        "check-transfer model new.csv",
        "check-transfer model --budget 0.01",
    ):
        assert run(f"{line} --fail-above 1").status == 3
    assert run("check-transfer model --fail-above 1").status == 2
