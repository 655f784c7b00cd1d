import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tvrepair import TVRepair
from tvrepair.report.profiles import profiles_of_plan, widest_gaps


def test_a_small_repair_is_profiled_as_worked_by_hand():
    table = pd.DataFrame({"g": ["a"] * 10 + ["b"] * 20, "x": [0] * 8 + [1] * 12 + [0] * 10, "c": 7})
    profiles = profiles_of_plan(TVRepair("g", rho=0.1, discretizer="exact").fit(table).fitted_)
    moved, constant = profiles
    assert (moved.name, moved.labels, constant.labels) == ("x", ["0", "1"], ["7"])
    assert_allclose(moved.views[0].shares[0], [[0.8, 0.2], [0.5, 0.5]])
    assert_allclose(moved.views[0].shares[1], [[0.6, 0.4], [0.5, 0.5]])
    assert_allclose([moved.before, moved.after], [0.3, 0.1])


@pytest.mark.parametrize(
    ("constraint", "labels"), [("equal_opportunity", ["yes"]), ("equalized_odds", ["no", "yes"])]
)
def test_the_plots_show_the_rows_that_the_promise_compares(people, constraint, labels):
    table = people()
    repair = TVRepair("group", constraint=constraint, pos_label="yes", discretizer="exact")
    profiles = profiles_of_plan(repair.fit(table, "hired").fitted_)
    grade = next(profile for profile in profiles if profile.name == "grade")
    for view, label in zip(grade.views, labels, strict=True):
        rows = table[table["hired"] == label]
        assert_allclose(
            view.shares[0], pd.crosstab(rows["group"], rows["grade"], normalize="index")
        )
        assert_allclose(*view.shares[1], atol=1e-6)


def test_a_group_between_two_others_has_the_smaller_gap():
    table = pd.DataFrame({"g": list("aabbcc"), "x": [0, 0, 0, 1, 1, 1]})
    repair = TVRepair("g", rho=1, discretizer="exact").fit(table)
    gaps = repair.parity_.gaps(repair.histogram_.counts)
    assert_allclose(widest_gaps(gaps, np.array([True, True, True])), [1, 0.5, 1])
    assert_allclose(widest_gaps(gaps, np.array([True, True, False])), [0.5, 0.5, 1])
