from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.labelled import people
from tvrepair import LabelRepair

COMMAND = "repair {} --method labels --sensitive sex --seed 0 "


def test_only_the_labels_differ_and_the_summary_counts_them(run, staff):
    staff.sort_values("hired").assign(fee="1.50").to_csv("in.csv", index=False)
    line = COMMAND.format("in.csv") + "--label hired --id id --keep fee -o out.csv --json"
    summary = run(line + " --report page.html").facts["summary"]
    before, after = (pd.read_csv(name, dtype=str) for name in ("in.csv", "out.csv"))
    assert after.drop(columns="hired").equals(before.drop(columns="hired"))
    assert set(after.hired) == {"yes", "no"} and summary["written"]
    assert summary["changed"] == pytest.approx((after.hired != before.hired).mean())
    assert summary["changed"] > 0.02 and "label" in Path("page.html").read_text()


def test_parquet_keeps_its_types_and_takes_a_ratio(run, wide):
    wide.astype({"hired": "category"}).to_parquet("in.parquet")
    aim = "--ratio 0.95 --selection-rate 0.5 --weight w -o out.parquet "
    for label in ("hired --pos-label yes", "pay"):
        assert run(COMMAND.format("in.parquet") + aim + f"--label {label}").status == 0
        before, after = pd.read_parquet("in.parquet"), pd.read_parquet("out.parquet")
        assert after.dtypes.equals(before.dtypes)
        assert list(after.columns[(after != before).any()]) == [label.split()[0]]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("", "--label"),
        ("--label hired --save model.tvr", "no model to save"),
        ("--label hired --blind", "cannot use --blind"),
        ("--label hired --ratio 0.8 --selection-rate 0.5", "--pos-label"),
    ],
)
def test_what_it_cannot_do_is_refused(run, staff, more, words):
    ran = run(COMMAND.format("in.csv") + f"-o out.csv {more}")
    assert ran.status == 2 and words in ran.err and not Path("out.csv").exists()


@pytest.fixture
def estimated(run):
    X, y, _ = people(2000)
    chance = np.where(X.s == "u", 0.875, 0.125)
    table = X.drop(columns="s").round(3).assign(p_u=chance, p_v=1 - chance, y=y)
    table.to_csv("in.csv", index=False)
    return table


def test_groups_known_only_as_probabilities(run, estimated):
    line = "repair in.csv --method labels --label y --group-probabilities P_U,p_v --seed 0"
    ran = run(line + " -o out.csv --report page.html")
    repair = LabelRepair(group_probabilities=["p_u", "p_v"], random_state=0)
    labels = repair.fit_resample(estimated, "y")[1]
    assert pd.read_csv("out.csv").equals(estimated.assign(y=labels))
    assert (labels != estimated.y).mean() > 0.02 and "'p_u'" in ran.out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--method labels", "--sensitive or --group-probabilities"),
        ("--group-probabilities p_u,p_v", "pass --method labels"),
        ("--group-probabilities p_u,p_v --method swap", "pass --method labels"),
        ("--group-probabilities p_u,p_v --sensitive p_u --method labels", "in one way"),
        ("--group-probabilities p_u,a --method labels", "probabilit"),
    ],
)
def test_groups_must_be_named_in_one_way_that_the_method_takes(run, estimated, options, words):
    ran = run(f"repair in.csv --label y -o out.csv {options}")
    assert ran.status == 2 and words in ran.err and not Path("out.csv").exists()
