import gzip
import os
from pathlib import Path

import pandas as pd
import pytest

from tvrepair import load

ASK = "--sensitive sex --label hired --id id"
REPAIR = f"repair in.csv {ASK} -o out.csv"


def text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_the_output_meets_rho_and_the_summary_says_so(run, staff, tv):
    ran = run("repair in.csv --sensitive sex --label hired --drop id --rho 0.05 -o out.csv --json")
    out, summary = text("out.csv"), ran.facts["summary"]
    assert list(out) == ["hours", "zip", "hired"]
    assert out["hired"].tolist() == staff["hired"].tolist()
    assert set(out["zip"]) == {"01234", "99501"}
    assert summary["tv_before"] == pytest.approx(tv(staff[["hours", "zip"]], staff["sex"]))
    assert summary["tv_written"] == pytest.approx(tv(out[["hours", "zip"]], staff["sex"]))
    assert summary["tv_written"] == pytest.approx(0.05, abs=0.01)


def test_kept_columns_are_named_as_outside_the_promise(run, staff):
    ran = run(f"{REPAIR} --keep id,zip")
    assert "outside the promise: 'hired', 'id', 'zip'" in ran.out
    assert text("out.csv")[["id", "zip"]].equals(text("in.csv")[["id", "zip"]])
    assert "warning: --keep carries the sensitive 'sex'" in run(f"{REPAIR} --keep sex").err


def test_every_form_of_file_gives_the_same_bytes(run, staff):
    clean = Path("in.csv").read_text()
    Path("a.csv").write_text("\ufeffStaff;;;;\r\n;;;;\r\n" + clean.replace(",", ";"), newline="")
    Path("b.tsv.gz").write_bytes(gzip.compress(clean.replace(",", "\t").encode()))
    staff.to_parquet("c.parquet")
    outputs = set()
    for name in ("in.csv", "a.csv", "b.tsv.gz", "c.parquet"):
        ran = run(f"repair {name} --sensitive sex --label hired --drop id --seed 0 -o out.csv")
        assert ran.status == 0, ran.err
        outputs.add(Path("out.csv").read_bytes())
    assert len(outputs) == 1


def test_a_saved_model_gives_each_id_the_same_row_in_any_file(run, staff):
    run(f"{REPAIR} --keep id --save model")
    whole = text("out.csv").set_index("id")
    assert (whole["hours"].to_numpy() != text("in.csv")["hours"]).any()
    # Alone, these rows would make `zip` look like a number.
    some = staff[staff["zip"] == "99501"].sample(frac=0.3, random_state=0)
    some.assign(extra="x").iloc[:, ::-1].to_csv("some.csv", index=False)
    assert run("apply model some.csv --id id -o part.csv").status == 0
    part = text("part.csv").set_index("id")[list(whole)]
    assert part.equals(whole.loc[part.index])
    served = load("model").transform(some.drop(columns="hired"), row_ids="id")
    assert served["hours"].astype(str).tolist() == part["hours"].tolist()


def test_a_blind_model_needs_neither_group_nor_label(run, staff):
    assert run(f"fit in.csv {ASK} --blind --rho 0.1 -o model").status == 0
    staff[["hours", "zip"]].assign(note="a, b").to_csv("bare.csv", index=False)
    assert run("apply model bare.csv --keep note -o out.parquet").status == 0
    assert pd.read_parquet("out.parquet")["note"].eq("a, b").all()


def test_a_spelling_in_a_small_file_does_not_show_who_stayed(run, staff):
    staff.assign(hours=staff["hours"].map("{:.2f}".format)).to_csv("in.csv", index=False)
    run(f"{REPAIR} --save model")
    assert text("out.csv")["hours"].str.endswith(".00").all()
    for spelling in ("40", "40.0", "4e1"):
        Path("one.csv").write_text(f"sex,hours,zip\nM,{spelling},01234\n")
        run("apply model one.csv -o out.csv")
        assert Path("out.csv").read_text() == "hours,zip\n40.00,01234\n"


def test_score_cells_write_one_new_column(run, staff):
    run(f"{REPAIR} --discretizer score --size 3")
    out = pd.read_csv("out.csv")
    assert list(out) == ["score", "hired"]
    assert 1 < out["score"].nunique() <= 3


def test_held_out_rows_are_certified_and_written_too(run, staff):
    ran = run(f"{REPAIR} --holdout 0.25 --seed 1 --fail-above 0.01 --json")
    fitted, held = (
        sum(group["rows"] for group in ran.facts[part]["groups"])
        for part in ("summary", "certificate")
    )
    assert fitted + held == len(text("out.csv")) == len(staff)
    assert held == pytest.approx(300, abs=50)
    assert ran.status == 3
    assert ran.facts["check"]["value"] == ran.facts["certificate"]["bound"]


def test_a_bound_chooses_rho(run, staff):
    facts = run(f"fit in.csv {ASK} --bound 0.5 --holdout 0.5 --seed 0 -o model --json").facts
    assert 0 < load("model").rho == facts["choice"]["rho"] < 0.5
    assert facts["check"]["limit"] == 0.5


def test_a_ratio_sets_the_bound_at_its_selection_rate(run, staff):
    goal = "--ratio 0.5 --selection-rate 0.8 --holdout 0.5 --seed 0"
    facts = run(f"fit in.csv {ASK} {goal} -o model --json").facts
    assert facts["check"]["limit"] == pytest.approx(0.4)
    assert facts["choice"]["certified_ratio"] >= 0.5


def test_rows_without_a_group_can_be_one(run, staff):
    staff.assign(sex=staff["sex"].mask(staff.index < 200)).to_csv("in.csv", index=False)
    assert "--missing-group own" in run(REPAIR).err
    groups = run(f"{REPAIR} --missing-group own --json").facts["summary"]["groups"]
    assert {group["name"]: group["rows"] for group in groups}["(missing)"] == 200


def test_an_output_may_not_join_the_folder_that_is_read(run, staff):
    staff.to_parquet("parts", partition_cols="sex")
    assert "part of the input" in run(f"repair parts {ASK} -o parts/out.parquet").err
    assert run(f"repair parts {ASK} -o out.parquet --json").facts["rows"] == len(staff)


def test_the_report_holds_the_frontier_and_the_files_name(run, staff):
    assert run(f"{REPAIR} --holdout 0.25 --report report.html").status == 0
    page = Path("report.html").read_text()
    assert "in.csv" in page
    assert "frontier" in page.lower()


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("option", ["-o", "-o out.csv --report", "-o out.csv --save"])
def test_the_input_is_never_overwritten(run, staff, option, link):
    before = Path("in.csv").read_bytes()
    if link:
        link("in.csv", "link.csv")
    ran = run(f"repair in.csv {ASK} {option} {'link.csv' if link else './in.csv'}")
    assert (ran.status, "never overwritten" in ran.err) == (2, True)
    assert Path("in.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        ("id,sex,x,hired\n1,F,1,no\n2,M,1\n3,F,2,no\n", "", "Line 3"),
        ("", "", "is empty"),
        ("id,sex,x,hired\n1,F,1,no\n2,,1,no\n3,M,2,no\n", "", "missing value in the sensitive"),
        ("id,sex,x,hired\n1,F,1,no\n,M,1,no\n3,M,2,yes\n", "", "--id is missing"),
        (None, "-o absent/out.csv", "Cannot write"),
        (None, "-o out.ods", "as text, Parquet or a workbook"),
        (None, "--report out.csv", "another output"),
        (None, "--sensitive zipp", "Did you mean 'zip'"),
        (None, "--rho 2", "--rho 2.0 must be"),
        (None, "--holdout 1.5", "--holdout must lie"),
        (None, "--bound 0.1", "Pass --holdout"),
        (None, "--ratio 0.8 --holdout 0.5", "--selection-rate"),
        (None, "--ratio 0.8 --holdout 0.5 --selection-rate 2", "--selection-rate"),
        (None, "--method swop", "Did you mean 'swap'"),
        (None, "--method swap --blind --holdout 0.2", "cannot use --blind, --holdout"),
        (None, "--objective acuracy", "Did you mean 'accuracy'"),
        (None, "--constraint equal_opportunity", "Set --pos-label to one of 'no', 'yes'"),
        (None, "--reference X", "--reference names 'X'"),
        (None, "--weights hours", "--weight 'hours'"),
        (None, "--size 4", "--discretizer"),
        (None, "--allowed hours", "such as"),
        (None, "--cost hours=dear", "needs a number"),
        (None, "--drop hired", "another option needs"),
        (None, "--encoding nonsense", "codecs"),
        (None, "--date-format %Q", "not a valid format"),
        (None, "--separator ::", "one ASCII character"),
        (None, "--output-separator ::", "one ASCII character"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_the_old_output(run, staff, content, more, message):
    if content is not None:
        Path("in.csv").write_text(content)
    Path("out.csv").write_text("old")
    ran = run(f"{REPAIR} {more}")
    [line] = ran.err.splitlines()
    assert (ran.status, ran.out) == (2, "")
    assert line.startswith("error: ")
    assert message in line
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["in.csv", "new.csv", "out.csv"]
