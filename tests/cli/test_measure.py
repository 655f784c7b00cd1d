from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tvrepair import load

ASK = "--sensitive sex --label hired"


@pytest.fixture
def model(run, staff):
    run(f"fit in.csv {ASK} --id id --rho 0.05 -o model")
    return load("model")


@pytest.fixture
def new(staff):
    return pd.read_csv("new.csv", dtype={"zip": str})


def test_an_audit_fails_before_the_repair_and_passes_after_it(run, staff, tv):
    before = run(f"audit in.csv {ASK} --drop id --fail-above 0.1 --json")
    assert before.facts["audit"]["tv"] == pytest.approx(tv(staff[["hours", "zip"]], staff["sex"]))
    assert before.status == 3
    assert before.err.startswith("failed: The TV")
    run(f"repair in.csv {ASK} --drop id -o out.csv")
    assert run(f"audit out.csv {ASK} --sensitive-from in.csv --fail-above 0.02").status == 0
    staff[:-1].to_csv("short.csv", index=False)
    assert "same rows" in run(f"audit out.csv {ASK} --sensitive-from short.csv").err


def test_an_audit_of_decisions_checks_their_gap(run, staff):
    accepted = staff["hours"] > 30
    staff.assign(guess=np.where(accepted, "yes", "no")).to_csv("in.csv", index=False)
    ran = run(f"audit in.csv {ASK} --predictions guess --fail-above 0.9 --json")
    assert ran.status == 0
    assert ran.facts["check"]["value"] == pytest.approx(np.ptp(accepted.groupby(staff.sex).mean()))
    ran = run("audit in.csv --sensitive sex --predictions guess --pos-label yes --json")
    assert ran.facts["audit"]["decisions"]["rates"][0] == accepted[staff.sex == "F"].mean()


def test_certify_agrees_with_the_library_and_refuses_the_training_rows(run, model, new):
    ran = run("certify model new.csv --confidence 0.9 --fail-above 0.5 --json")
    assert ran.status == 0
    assert ran.facts["certificate"]["bound"] == model.certify(new, confidence=0.9).bound
    assert run("certify model new.csv --fail-above 0.05").status == 3
    assert "training rows" in run("certify model in.csv").err
    assert run("certify in.csv new.csv").status == 2


def test_certify_uses_the_fitted_weight_or_says_that_it_cannot(run, staff, new):
    staff.assign(w=staff["id"] % 3 + 1).to_csv("in.csv", index=False)
    new.assign(w=new["id"] % 3 + 1).to_csv("weighted.csv", index=False)
    run(f"fit in.csv {ASK} --drop id --weight w -o model")
    assert run("certify model weighted.csv --json").facts["certificate"]["approximate"]
    assert not run("certify model weighted.csv --weight '' --json").facts["certificate"][
        "approximate"
    ]
    assert "count equally" in run("certify model new.csv --json").facts["warnings"][0]


def test_the_frontier_follows_the_closed_form_for_two_groups(run, staff, tv):
    ran = run(f"frontier in.csv {ASK} --drop id --rhos 0,0.1 --holdout 0 -o f.csv --plot f.svg")
    assert ran.status == 0, ran.err
    gap, share = tv(staff[["hours", "zip"]], staff["sex"]), (staff["sex"] == "F").mean()
    assert pd.read_csv("f.csv")["change"].tolist() == pytest.approx(share * (gap - np.r_[0, 0.1]))
    assert "<svg" in Path("f.svg").read_text()
    points = run("frontier in.csv --sensitive sex --drop id --json").facts["frontier"]["points"]
    assert all(point["bound"] > point["observed"] for point in points)


def test_check_transfer_on_a_table(run, model, new):
    new.assign(hours=new["hours"].where(new["sex"] == "M", 20)).to_csv("later.csv", index=False)
    found = run("check-transfer model new.csv --json").facts["transfer"]
    assert found["observed"] == pytest.approx(model.check_transfer(new, "hired").observed)
    assert run("check-transfer model new.csv --fail-above 0.15").status == 0
    assert run("check-transfer model later.csv --fail-above 0.15").status == 3


def test_check_transfer_within_budgets(run, model):
    for budget in ("--budget 0.02", "--budget F=0.01 --budget M=0.03"):
        found = run(f"check-transfer model {budget} --json").facts["transfer"]
        assert found["bound"] == pytest.approx(0.05 + 0.04)
    assert "Did you mean 'F'" in run("check-transfer model --budget f=0.1").err


def test_an_audit_of_scores_checks_the_impact_ratio(run, wide):
    rates = (wide["pay"] > wide["pay"].quantile(0.75)).groupby(wide["sex"]).mean()
    ask = "audit wide.csv --sensitive sex --predictions pay --selection-rate 0.25"
    ran = run(f"{ask} --fail-ratio-below 0.8 --report audit.html --json")
    assert ran.status == 3
    assert ran.facts["ratio_check"]["value"] == pytest.approx(rates["F"] / rates["M"])
    assert "mpact ratio" in Path("audit.html").read_text()
    assert run("audit wide.csv --sensitive sex --fail-ratio-below 0.8").status == 2


def test_an_audit_does_not_pass_columns_that_give_the_group_away_together(run):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 12))).add_prefix("x")
    table.assign(sex=(table["x0"] + table["x1"]) * table["x2"] > 0).to_csv("in.csv", index=False)
    ran = run("audit in.csv --sensitive sex --fail-above 0.3 --json")
    assert ran.facts["audit"]["tv"] < 0.3
    assert ran.status == 3


def test_certify_counts_people_once(run, model, new):
    pd.concat([new] * 4).to_csv("panel.csv", index=False)
    once = run("certify model new.csv --json").facts["certificate"]["bound"]
    assert (
        run("certify model panel.csv --id id --json").facts["certificate"]["bound"] >= once - 1e-9
    )


def test_the_frontier_keeps_a_person_on_one_side(run, staff):
    pd.concat([staff] * 9).to_csv("panel.csv", index=False)
    ask = f"{ASK} --id id --rhos 0 --selection-rate 0.3 --json"
    once, panel = (run(f"frontier {name}.csv {ask}").facts["frontier"] for name in ("in", "panel"))
    margins = [own["points"][0]["bound"] - own["points"][0]["observed"] for own in (once, panel)]
    assert margins[1] == pytest.approx(margins[0], rel=0.2)


def test_budgets_name_the_groups_that_are_compared(run, staff):
    run("fit in.csv --sensitive sex,zip --across each --columns hours -o model")
    budgets = " ".join(f"--budget {group}=0.01" for group in ("F", "M", "01234", "99501"))
    found = run(f"check-transfer model {budgets} --json").facts["transfer"]
    assert found["bound"] == pytest.approx(0.02, abs=1e-6)
