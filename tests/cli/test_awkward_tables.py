import numpy as np
import pandas as pd
import pytest

ASK = "--sensitive sex --label hired --drop id --seed 0"


def written(name):
    return pd.read_csv(name, dtype=str)


@pytest.mark.parametrize("seed", range(4))
def test_a_group_of_one_row_is_never_held_out_and_is_warned_of(run, staff, seed):
    staff.loc[700, "sex"] = "X"
    staff.to_csv("in.csv", index=False)
    ran = run(f"repair in.csv --sensitive sex --drop id --holdout 0.5 --seed {seed} -o out.csv")
    assert ran.status == 0 and "'X' has 1 row," in ran.err


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (["1.1", "1.10", "1.2", "1.20"], "--categorical zip"),
        (["01234", "90210", "10001-1234", "99501"], ""),
        (["+4917012345", "+4917012346", "+3312345678", "+3312345679"], ""),
    ],
)
def test_codes_stay_apart_and_as_they_were(run, staff, values, options):
    staff.assign(zip=np.resize(values, len(staff))).to_csv("in.csv", index=False)
    assert run(f"repair in.csv {ASK} --rho 1 --discretizer exact {options} -o out.csv").status == 0
    assert written("out.csv").zip.equals(written("in.csv").zip)


def test_a_blind_model_of_one_column_reads_a_file_of_one_column(run, staff):
    assert run(f"fit in.csv {ASK} --columns hours --blind --rho 1 -o model").status == 0
    staff[["hours"]].to_csv("one.csv", index=False)
    ran = run("apply model one.csv -o out.csv")
    assert ran.status == 0, ran.err
    assert written("out.csv").equals(written("one.csv"))
