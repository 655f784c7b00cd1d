import pandas as pd
import pytest


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_options_match_a_header_in_another_case_which_the_output_keeps(run, wide, suffix):
    table = wide.rename(columns=str.upper)[:300]
    {"csv": table.to_csv, "parquet": table.to_parquet, "xlsx": table.to_excel}[suffix](
        f"caps.{suffix}", index=False
    )
    line = "--sensitive {} --label {} --drop {},{} --method cells --seed 0 --cost {}=2 -o {}.csv"
    names = ["sex", "Hired", "w", "zip", "pay"]
    assert run(f"repair caps.{suffix} " + line.format(*names, "a")).status == 0
    assert run(f"repair caps.{suffix} " + line.format(*map(str.upper, names), "b")).status == 0
    assert list(pd.read_csv("a.csv")) == ["HOURS", "HIRED", "PAY", "AGE"]
    assert pd.read_csv("a.csv").equals(pd.read_csv("b.csv"))


@pytest.mark.parametrize("rule", ["--groups AGE=40", "--groups age=40 --bins Hours=2"])
def test_a_rule_matches_by_itself(run, wide, rule):
    assert run(f"fit wide.csv --sensitive age --columns hours,zip {rule} -o m.tvr").status == 0


def test_two_columns_that_would_match_are_an_error(run, staff):
    staff.assign(SEX=staff.zip).to_csv("two.csv", index=False)
    assert "no column 'Sex'" in run("audit two.csv --sensitive Sex").err
    assert run("audit two.csv --sensitive SEX --columns hours").status == 0
