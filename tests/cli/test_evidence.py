"""The gates that an auditor reads must not pass on false evidence."""

import pandas as pd
import pytest


def test_a_holdout_keeps_an_id_on_one_side_and_counts_people(run, staff):
    pd.concat([staff] * 6).to_csv("panel.csv", index=False)
    facts = run(
        "fit panel.csv --sensitive sex --id id --holdout 0.25 --seed 0 -o m.tvr --json"
    ).facts
    fitted, held = (
        sum(group["rows"] for group in facts[part]["groups"]) for part in ("summary", "certificate")
    )
    assert held == pytest.approx(facts["certificate"]["people"])
    assert fitted / 6 + held == pytest.approx(len(staff))


@pytest.mark.parametrize(("fixes_sex", "status"), [(True, 3), (False, 0)])
def test_an_audit_fails_on_names_only_if_they_fix_the_group(run, staff, fixes_sex, status):
    first = staff.sex if fixes_sex else "X"
    table = staff[["sex", "zip"]].assign(name=first + "name" + staff.id.astype(str))
    table.to_csv("t.csv", index=False)
    assert run("audit t.csv --sensitive sex --fail-above 0.2").status == status
