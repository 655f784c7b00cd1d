from pathlib import Path

import pandas as pd
import pytest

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
