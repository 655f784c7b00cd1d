import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ASK = "wide.csv --sensitive sex --label hired --seed 0"
RECORD = ["hours", "zip", "pay", "age", "w"]


def text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def records(path, names=RECORD):
    return sorted(text(path)[names].itertuples(index=False))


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
        ("--save model", "swap"),
        ("--id pay", "swap"),
        ("--fail-above 0.2 --given zip --cost hours=2 --rho 0.01 --keep age", "swap"),
    ],
)
def test_the_method_is_chosen_and_named(run, wide, options, said):
    ran = run(f"repair {ASK} {options} -o out.csv")
    assert ran.status == 0, ran.err
    assert ran.out.startswith(f"Method: {said}")


def test_a_check_that_fails_or_a_kept_weight_does_not_switch_to_cells(run, wide):
    ran = run(f"repair {ASK} --fail-above 0.05 -o out.csv")
    assert ran.status == 3 and records("out.csv") == records("wide.csv")
    assert "--method cells" in run(f"repair {ASK} --weight w --keep w -o out.csv").err
    assert run(f"fit {ASK} -o model --json").facts["method"] == "cells"


@pytest.mark.parametrize("method", ["swap", "cells"])
def test_no_check_passes_over_a_kept_column_that_gives_the_group_away(run, wide, method):
    wide.assign(title=wide.sex.map({"F": "Ms", "M": "Mr"}), id=wide.index).to_csv(
        "wide.csv", index=False
    )
    ask = f"repair {ASK} --method {method} --fail-above 0.3 -o out.csv"
    assert run(f"{ask} --drop title --keep id").status == 0
    ran = run(f"{ask} --keep title,id")
    assert ran.status == 3 and "'title'" in ran.err and ran.out.count("gives the group away:") == 1


def test_apply_checks_columns_that_the_model_does_not_know(run, wide):
    run(f"fit {ASK} --method swap -o model")
    wide.assign(height=(wide.sex == "M") * 20 + wide.pay.rank(pct=True)).to_csv(
        "new.csv", index=False
    )
    assert run("apply model new.csv --fail-above 0.3 -o out.csv").status == 0
    assert run("apply model new.csv --fail-above 0.3 --keep height -o out.csv").status == 3


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_file_sorted_by_group_passes_only_when_shuffled(run, wide, monkeypatch, output):
    monkeypatch.setattr("tvrepair.io.shelves._SHUFFLED_VALUES", 1000)
    wide.assign(id=wide.index).sort_values("sex").to_csv("wide.csv", index=False)
    ask = f"repair {ASK} --keep id --fail-above 0.3 -o {output}"
    read = pd.read_csv if output.endswith("csv") else pd.read_parquet
    ran, in_order = run(ask), read(output)
    assert ran.status == 3 and "order of the rows" in ran.err
    ran, mixed = run(f"{ask} --shuffle"), read(output)
    assert ran.status == 0 and "gives the group away:" not in ran.out
    assert mixed.set_index("id").sort_index().equals(in_order.set_index("id").sort_index())
    assert abs(np.corrcoef(wide.sex[mixed.id] == "F", mixed.index)[0, 1]) < 0.1


@pytest.mark.parametrize("method", ["swap", "cells"])
def test_a_saved_index_that_is_the_group_is_not_written(run, wide, method):
    wide.set_index("sex", drop=False).to_parquet("wide.parquet")
    assert run(f"repair wide.parquet --sensitive sex --method {method} -o out.parquet").status == 0
    assert not pd.read_parquet("out.parquet").reset_index().isin(["F", "M"]).any(axis=None)


def test_scaled_weights_keep_the_files_decimal_mark(run, wide):
    wide.assign(w=wide.w / 8).to_csv("wide.csv", sep=";", decimal=",", index=False)
    assert run(f"repair {ASK} --weight w -o out.csv").status == 0
    assert pd.read_csv("out.csv", decimal=",").w.sum() == pytest.approx(wide.w.sum() / 8)


@pytest.mark.parametrize(
    "method", ["swap", "cells", "cells --objective tv", "cells --discretizer grid", "cells --blind"]
)
def test_no_model_or_report_holds_an_extreme_of_few_rows(run, wide, method):
    extremes = [-7654321.5, 8765432.5, 9876543.5]
    table = wide.assign(pay=[*extremes, *wide.pay[3:]])[:300]
    if "grid" not in method:  # there it would be a bin of its own, and be written
        table["bonus"] = (table.index == 7) * extremes[-1]
    table.to_csv("wide.csv", index=False)
    ran = run(f"repair {ASK} --method {method} -o out.csv --save model --report report.html")
    with zipfile.ZipFile("model") as saved:
        stored = b"".join(map(saved.read, saved.namelist()))
    told = (ran.out + Path("report.html").read_text("utf-8")).replace(",", "").encode() + stored
    for value in extremes:
        assert np.float64(value).tobytes() not in stored and str(value)[:6].encode() not in told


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
    assert records("out.csv", RECORD[:-1]) == records("wide.csv", RECORD[:-1])
    totals = pd.read_csv("out.csv").w.groupby(wide.sex).sum()
    assert totals.tolist() == pytest.approx(wide.w.groupby(wide.sex).sum().tolist())
    assert text("out.csv")["id"].equals(text("wide.csv")["id"])


def test_a_saved_swap_deals_each_table_anew(run, wide):
    fitted = run(f"fit {ASK} --method swap --weight w -o model --fail-above 0.01 --json")
    assert fitted.status == 3
    wide[:400].to_csv("part.csv", index=False)
    ran = run("apply model part.csv -o out.csv --fail-above 0.5 --report report.html --json")
    assert ran.status == 0
    assert ran.facts["check"]["value"] > fitted.facts["check"]["value"]
    assert records("out.csv", RECORD[:-1]) == records("part.csv", RECORD[:-1])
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
