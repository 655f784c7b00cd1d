"""Certificates under shared rows and several rows a person, and the holdout that prevents both."""

from collections import Counter
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from benchmarks.coverage import overlap_outcomes, people_outcomes
from tests.tables import people, wide
from tvrepair import PrivateRepair, TVRepair, frontier, load, meet_bound
from tvrepair.errors import InputError
from tvrepair.fitted.cells.options import checked_options
from tvrepair.measure.certify.split import split
from tvrepair.table.batches import Source


class Stream:
    def __init__(self, table):
        self.table, self.columns = table, list(table)

    def batches(self, columns):
        return (self.table[columns][at : at + 700] for at in range(0, len(self.table), 700))


FORMS = [lambda X: X, Stream, lambda X: dd.from_pandas(X.reset_index(drop=True), npartitions=3)]


def copied(rows, copies, seed):
    X = wide(rows, seed)[0].assign(person=np.arange(rows) + 10**6 * seed)
    return X.loc[X.index.repeat(copies)].sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def repair():
    return TVRepair("sex").fit(wide()[0])


@pytest.mark.parametrize("case", ["9 distinct rows", "64 distinct rows", "all distinct"])
def test_any_overlap_is_refused_or_covered(case):
    found = overlap_outcomes(case, fits=2)
    assert sum(found.values(), Counter())["missed"] == 0
    assert set(found["0%"]) == {"covered"}
    assert all(set(found[name]) == {"refused"} for name in ("one changed", "doubled", "one group"))


@pytest.mark.parametrize(("copies", "has_ids"), [(20, True), (None, True), (20, False)])
def test_people_with_many_rows_are_covered(copies, has_ids):
    assert people_outcomes(copies, 20, has_ids)["covered"] >= 19


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_repair_recognizes_a_part_of_its_rows_in_any_form(form, tmp_path):
    X, new = wide()[0], wide(seed=1)[0]
    TVRepair("sex").fit(form(X)).save(tmp_path / "m.tvr")
    repair = load(tmp_path / "m.tvr")
    with pytest.raises(InputError, match="training rows"):
        repair.certify(form(pd.concat([new[:1400], X[:600]])))
    assert repair.certify(form(new)).bound == pytest.approx(repair.certify(new).bound)


def test_probes_change_no_honest_certificate_on_a_wide_table(repair):
    before = TVRepair("sex")
    before.fitted_ = replace(repair.fitted_, probes=None)
    for rows in (300, 30_000):
        new = wide(rows, seed=1)[0]
        assert before.certify(new).bound == repair.certify(new).bound


def test_a_long_table_that_could_hide_the_fitted_rows_gets_a_wider_margin():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"g": random.integers(0, 2, 220_000), "x": random.integers(0, 500, 220_000)})
    repair = TVRepair("g", discretizer="exact").fit(X[:10_000])
    found = repair.certify(X)
    uniform = pd.MultiIndex.from_product([[0, 1], range(500)], names=["g", "x"]).to_frame()
    after = repair.count(uniform)[1].counts / 500
    assert found.bound >= abs(after[0] - after[1]).sum() / 2
    assert found.margins[0] > 1.05 * np.sqrt(np.log(20) / 2 * (1 / found.rows).sum())


@pytest.mark.parametrize("form", FORMS)
def test_copies_of_people_give_the_certificate_of_the_people(repair, form):
    X, once = copied(500, 6, seed=1), repair.certify(wide(500, seed=1)[0])
    found = repair.certify(form(X), row_ids="person")
    assert (found.bound, found.people, found.approximate) == (pytest.approx(once.bound), 500, False)
    assert repair.certify(form(X.drop(columns="person"))).bound == pytest.approx(once.bound)
    assert "500 held-out people" in str(found) and "`row_ids`" in str(once)


def test_people_of_unequal_weight_count_by_kishs_formula(repair):
    X = copied(600, np.arange(600) % 9 + 1, seed=1).assign(w=lambda X: 1 + X.age / 50)
    totals = X.groupby(["sex", "person"]).w.sum()
    found = repair.certify(X, sample_weight="w", row_ids="person")
    kish = totals.groupby("sex").sum() ** 2 / (totals**2).groupby("sex").sum()
    assert found.rows == pytest.approx(kish.to_numpy()) and found.approximate


def test_a_column_that_identifies_people_is_their_id():
    X, new = (
        copied(800, 3, seed).assign(person=lambda X: "p" + X.person.astype(str), pay=range(2400))
        for seed in (1, 2)
    )
    with pytest.warns(match="identify rows"):
        repair = TVRepair("sex", columns=["person", "age", "job"]).fit(X)
    assert repair.certify(new).people == 800


def test_a_private_certificate_counts_people():
    X = people(400)[0][["sex", "school"]]
    private = PrivateRepair("sex", epsilon=1, domain={"school": [0, 1, 2]}).fit(X)
    thrice = pd.concat([X] * 3)
    found = private.certify(thrice, row_ids=thrice.index)
    assert found.bound == pytest.approx(private.certify(X).bound)


def test_a_split_of_copied_rows_is_refused_unless_people_are_kept_whole():
    X = copied(600, 8, seed=1)
    with pytest.raises(InputError, match="`row_ids`"):
        frontier(X.drop(columns="person"), sensitive="sex", rhos=[0])
    found = frontier(X, sensitive="sex", rhos=[0], row_ids="person")
    held = 600 - found.repair(0).histogram_.sizes.sum() / 8
    assert f"the {held:.0f} held-out people" in str(found)


def test_meet_bound_halves_people_and_refuses_one_on_both_sides():
    X, new, ids = copied(1500, 2, seed=1), copied(1200, 5, seed=2), {"row_ids": "person"}
    found = meet_bound(X, None, new, sensitive="sex", bound=0.4, **ids).certificate
    assert found.rows.sum() == pytest.approx(found.people) == pytest.approx(600, abs=70)
    with pytest.raises(InputError, match="of the ids"):
        meet_bound(
            X, None, new.assign(person=new.person - 10**6), sensitive="sex", bound=0.4, **ids
        )
    with pytest.raises(InputError, match="`test_ids`"):
        meet_bound(X, None, new, sensitive="sex", bound=0.4, row_ids=X.person)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("row_ids", [None, "person"])
def test_the_holdout_parts_the_rows_and_leaves_the_fit_every_group(form, row_ids):
    X = copied(800, 3, seed=1).assign(number=range(2400))
    X.loc[X.person == X.person.iloc[-1], "sex"] = "x"
    source = Source(form(X), row_ids=row_ids)
    sides = split(source, checked_options(source, sensitive="sex"), 0.8, seed=0)
    fitted, held = (
        X.iloc[np.concatenate([batch.table.read("number") for batch in side.batches()])]
        for side in sides
    )
    assert sorted([*fitted.number, *held.number]) == list(range(2400))
    assert set(fitted.sex) == {"f", "m", "x"}
    assert len(held) == pytest.approx(1920, abs=120 if row_ids else 3)
    assert set(fitted.person).isdisjoint(held.person) == bool(row_ids)


def test_other_evidence_says_when_it_is_given_the_training_rows(repair):
    for X, is_training in ((wide()[0][:1000], True), (wide(seed=1)[0], False)):
        for found in (repair.check_transfer(X), repair.evaluate(lambda rows: rows.pay > 1, X)):
            assert found.to_dict()["has_training_rows"] is is_training
            assert ("training rows" in str(found)) is is_training
