"""Bins of equal size, and rows whose group is unknown."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from tvrepair import TVRepair
from tvrepair.errors import InputError


def people(rows=2000):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": random.permutation(np.arange(rows) % 40 + 20),
            "sex": random.choice(["f", "m"], rows),
            "x": random.integers(0, 4, rows),
        }
    )


@pytest.mark.parametrize("wrap", [lambda table: table, lambda table: dd.from_pandas(table, 3)])
def test_a_number_of_bins_gives_groups_of_equal_size(wrap):
    repair = TVRepair("age", groups={"age": 4}, columns=["x"]).fit(wrap(people()))
    assert repair.groups_.names == ["<30", "30 to <40", "40 to <50", ">=50"]
    assert repair.histogram_.sizes.tolist() == [500] * 4


def test_bins_of_equal_size_follow_the_weights_and_never_split_a_tie():
    X = people().assign(age=lambda table: table.age.clip(upper=30))
    assert TVRepair("age", groups={"age": 4}).fit(X).groups_.names == ["<30", ">=30"]
    X = people()
    repair = TVRepair("age", groups={"age": 2}).fit(X, sample_weight=np.where(X.age < 30, 3, 1))
    assert repair.groups_.names == ["<30", ">=30"]


@pytest.mark.parametrize("rule", [1, 0, 2.5, True])
def test_a_number_of_bins_is_whole_and_at_least_two(rule):
    with pytest.raises(InputError, match="number of bins"):
        TVRepair("age", groups={"age": rule}).fit(people())


def with_blanks():
    X = people()
    return X.assign(sex=X.sex.mask(X.index < 200), age=X.age.mask(X.index.isin(range(150, 250))))


def test_a_blank_group_is_refused_with_both_remedies():
    with pytest.raises(InputError, match=r"200 rows.*missing_group='own'.*missing_group='skip'"):
        TVRepair("sex").fit(with_blanks())


def test_blanks_can_be_a_group_of_their_own_in_each_column():
    repair = TVRepair("sex", missing_group="own", columns=["x"]).fit(with_blanks())
    assert repair.groups_.names == ["f", "m", "(missing)"]
    assert repair.histogram_.sizes[-1] == repair.groups_.missing_rows == 200
    both = TVRepair(["sex", "age"], groups={"age": [40]}, missing_group="own").fit(with_blanks())
    assert both.groups_.names[-1] == ("(missing)", "(missing)")
    assert both.groups_.missing_rows == 250


def test_skipped_rows_are_counted_and_leave_the_plan_as_it_is_without_them():
    X, options = with_blanks(), {"blind": True, "columns": ["x"]}
    repair = TVRepair("sex", missing_group="skip", **options).fit(X)
    known = TVRepair("sex", **options).fit(X[200:])
    assert repair.groups_.missing_rows == 200
    assert np.array_equal(repair.histogram_.counts, known.histogram_.counts)
    assert len(repair.transform(X)) == len(X)
