from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.tables import wide, written_tv
from tvrepair import TVRepair, load
from tvrepair.errors import InputError, RepairWarning
from tvrepair.report import write_report

BOTH = ["sex", "race"]
VALUES = ["f", "m", "a", "b"]


def crossed(rows=6000, seed=0):
    """Pay depends on both attributes, and women of race "b" are one row in 200."""
    table, y = wide(rows, seed)
    is_b = np.random.default_rng(seed + 99).random(rows) < np.where(table.sex == "m", 0.5, 0.0125)
    return table.assign(race=np.where(is_b, "b", "a"), pay=table.pay * (1 + is_b)), y


X, Y = crossed()
NEW, NEW_Y = crossed(seed=1)
OPTIONS = {
    "default": {},
    "blind": {"blind": True, "discretizer": "score", "objective": "accuracy"},
    "deterministic": {"deterministic": True, "discretizer": "score", "given": ["union"]},
}


@cache
def each(name="default"):
    repair = TVRepair(BOTH, across="each", random_state=0, **OPTIONS[name])
    return repair, repair.fit_transform(X, Y)


@pytest.mark.parametrize("name", OPTIONS)
def test_each_attribute_is_repaired_and_named_by_its_values(name, tmp_path):
    repair, output = each(name)
    for _, own in output.groupby(X.union if "union" in repair.roles_.given else Y * 0):
        assert max(written_tv(own, X[column][own.index]) for column in BOTH) <= 0.02
    summary, certificate = repair.summary(), repair.certify(NEW)
    assert [group.name for group in summary.groups] == certificate.group_names == VALUES
    counts = [*X.sex.value_counts().sort_index(), *X.race.value_counts().sort_index()]
    assert [group.rows for group in summary.groups] == counts and summary.rows == len(X)
    assert {move.group for move in summary.moves} <= set(VALUES)

    check, frontier = repair.check_transfer(NEW, NEW_Y), repair.frontier([0, 0.1], NEW, NEW_Y)
    assert check.groups == VALUES and check.observed == pytest.approx(certificate.observed)
    assert check.observed <= check.bound < 1
    write_report(
        tmp_path / "report.html", repair, certificate=certificate, transfer=check, frontier=frontier
    )
    repair.save(tmp_path / "model")
    assert load(tmp_path / "model").certify(NEW).to_dict() == certificate.to_dict()


def test_a_small_intersection_limits_neither_the_cells_nor_the_certificate():
    repair, crossing = each()[0], TVRepair(BOTH).fit(X, Y)
    assert len(repair.cells_) >= 3 * len(crossing.cells_)
    assert repair.certify(NEW).bound < crossing.certify(NEW).bound / 2


def test_a_models_gap_and_its_budgets_are_within_an_attribute():
    repair, _ = each("deterministic")

    def model(table):
        return (table.score > 0.5).astype(int)

    accepted = model(repair.transform(NEW))
    by = [accepted.groupby([NEW.union, NEW[column]]).mean().unstack() for column in BOTH]
    gap = max(np.ptp(rates.to_numpy(), axis=1).max() for rates in by)
    assert repair.check_transfer(NEW, model=model).model.observed == pytest.approx(gap)
    check = repair.check_transfer(budget={"f": 0.1, "m": 0.02, "a": 0.1, "b": 0.0})
    assert check.bound == pytest.approx(0.12, abs=check.source + 1e-9)


def test_values_that_two_attributes_share_are_told_apart():
    flags = X.assign(sex=(X.sex == "m").astype(int), race=(X.race == "b").astype(int))
    names = [group.name for group in TVRepair(BOTH, across="each").fit(flags).summary().groups]
    assert names == ["sex = 0", "sex = 1", "race = 0", "race = 1"]


def test_one_attribute_is_the_same_either_way():
    plans = [TVRepair("sex", across=how).fit(X, Y).plan_ for how in ("each", "intersections")]
    assert plans[0].change == plans[1].change
    with pytest.raises(InputError, match="Did you mean 'each'"):
        TVRepair(BOTH, across="Each ").fit(X)


def test_a_new_combination_is_drawn_from_all_repaired_rows():
    is_rare = (X.sex == "f") & (X.race == "b")
    repair = TVRepair(BOTH, given=["union"], random_state=0)
    output = repair.fit_transform(X[~is_rare], Y[~is_rare])
    strangers = NEW.assign(sex="f", race="b")
    with pytest.warns(RepairWarning, match=r"6,000 rows together: \('f', 'b'\)"):
        drawn = repair.transform(strangers)
    assert drawn.union.equals(NEW.union)
    assert written_tv(pd.concat([output, drawn]), [0] * len(output) + [1] * len(drawn)) < 0.03
    with pytest.warns(RepairWarning, match="leave them out"):
        assert repair.certify(NEW).rows.sum() == ((NEW.sex == "m") | (NEW.race == "a")).sum()
    with pytest.raises(InputError, match="not seen at fit"):
        repair.transform(NEW.assign(race="c"))
    with pytest.raises(InputError, match="not seen at fit"):
        TVRepair(BOTH, deterministic=True).fit(X[~is_rare]).transform(strangers)


def test_only_a_blind_repair_may_skip_rows_without_a_group():
    table = X.assign(sex=X.sex.mask(X.index % 10 == 0))
    repair = TVRepair("sex", missing_group="skip", random_state=0, **OPTIONS["blind"])
    output, known = repair.fit_transform(table, Y), table.sex.notna()
    assert len(output) == len(X) and repair.summary().rows == known.sum()
    assert repair.written_.worst == pytest.approx(written_tv(output[known], X.sex[known]))
    with pytest.raises(InputError, match="needs blind=True"):
        TVRepair("sex", missing_group="skip").fit(table)
