from pathlib import Path

import pandas as pd
import pytest

ASK = "wide.csv --sensitive sex --label hired --seed 0"
RECORD = ["hours", "zip", "pay", "age", "w"]


def text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def records(path):
    return sorted(text(path)[RECORD].itertuples(index=False))


def test_a_wide_table_keeps_its_records_and_loses_its_gap(run, wide):
    facts = run(f"repair {ASK} -o out.csv --json").facts
    before, after = text("wide.csv"), text("out.csv")
    assert facts["method"] == "swap"
    assert records("out.csv") == records("wide.csv")
    assert after["hired"].equals(before["hired"])
    same = after[RECORD] == before[RECORD]
    assert facts["comparison"]["values_unchanged"] == pytest.approx(same.mean(axis=None))
    assert facts["comparison"]["rows_unchanged"] == pytest.approx(same.all(axis=1).mean())

    compared = run("compare wide.csv out.csv --sensitive sex --label hired --json").facts
    assert compared["comparison"] == facts["comparison"]
    audit = "--sensitive sex --label hired --fail-above 0.25"
    assert run(f"audit wide.csv {audit}").status == 3
    assert run(f"audit out.csv {audit} --sensitive-from wide.csv").status == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--columns hours,zip", "cells, one for each distinct row"),
        ("--columns hours,zip --method swap", "swap"),
        ("--method cells", "cells."),
        ("--weights equal", "cells, since a swap cannot use --weights."),
        ("--weight w --weight-kind frequency", "cells, since a swap cannot use --weight-kind."),
        ("--weight w --keep w", "cells, since --keep holds the weight"),
        ("--save model", "cells, so that the saved model"),
        ("--id pay", "cells, so that with --id"),
        ("--fail-above 0.05", "cells, since a swap's bound"),
        ("--fail-above 0.2 --given zip --cost age=2 --rho 0.01 --keep hours", "swap"),
    ],
)
def test_the_method_is_chosen_and_named(run, wide, options, said):
    ran = run(f"repair {ASK} {options} -o out.csv")
    assert ran.status == 0, ran.err
    assert ran.out.startswith(f"Method: {said}")


def test_blank_values_are_swapped_like_any_other(run, wide):
    blanks = wide.index % 7 == 0
    wide.assign(zip=wide["zip"].mask(blanks), age=wide["age"].mask(blanks)).to_csv(
        "wide.csv", index=False
    )
    assert run(f"repair {ASK} -o out.csv").status == 0
    assert records("out.csv") == records("wide.csv")


def test_a_weight_travels_and_an_id_stays(run, wide):
    wide.to_csv("wide.csv", index_label="id")
    ran = run(f"repair {ASK} --method swap --weight w --id id --keep id -o out.csv --json")
    assert ran.facts["summary"]["approximate"]
    assert ran.facts["outside_promise"] == ["hired", "id"]
    assert records("out.csv") == records("wide.csv")
    assert text("out.csv")["id"].equals(text("wide.csv")["id"])


def test_a_saved_swap_deals_each_table_anew(run, wide):
    fitted = run(f"fit {ASK} --method swap --weight w -o model --fail-above 0.01 --json")
    assert fitted.status == 3
    wide[:400].to_csv("part.csv", index=False)
    ran = run("apply model part.csv -o out.csv --fail-above 0.5 --report report.html --json")
    assert ran.status == 0
    assert ran.facts["check"]["value"] > fitted.facts["check"]["value"]
    assert records("out.csv") == records("part.csv")
    assert text("out.csv")["hired"].equals(text("part.csv")["hired"])

    wide[wide["sex"] == "F"].to_csv("women.csv", index=False)
    assert "--method cells" in run("apply model women.csv -o out.csv").err
    assert "--id" in run("apply model part.csv --id age -o out.csv").err
    for command in ("certify model part.csv", "check-transfer model part.csv"):
        assert "This is a swap" in run(command).err


@pytest.mark.parametrize("method", ["swap", "cells"])
def test_real_rows_are_shown_only_on_request(run, wide, method):
    repair = f"repair {ASK} --method {method} -o out.csv --report report.html --json"
    [person] = run(f"{repair} --show-rows 1").facts["comparison"]["people"]
    assert float(person["before"]["pay"]) == wide["pay"][person["row"]]
    assert person["before"]["pay"] in Path("report.html").read_text()
    assert run(repair).facts["comparison"]["people"] == []
    assert person["before"]["pay"] not in Path("report.html").read_text()


def test_an_output_is_read_back_without_its_inputs_layout(run, wide):
    wide.to_csv("wide.csv", sep=";", header=False, index=False, encoding="utf-16")
    layout = f"--names {','.join(wide)} --encoding utf-16 --separator ';'"
    assert run(f"repair {ASK} {layout} -o out.csv").status == 0
    assert run(f"compare wide.csv out.csv {layout}").status == 0
    assert run(f"audit out.csv --sensitive sex --sensitive-from wide.csv {layout}").status == 0
