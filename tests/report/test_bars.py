import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tvrepair.report.bars import Bars
from tvrepair.table.columns import Column


@given(st.lists(st.integers(-30, 30) | st.sampled_from([np.nan, np.inf]), min_size=1, max_size=90))
def test_each_number_lies_in_the_range_that_its_bar_names(values):
    values = np.array(values, float)
    bars = Bars.of(Column("x", "number"), values, 1.0 + np.arange(len(values)) ** 2, 5)
    assert len(set(bars.labels)) == len(bars.labels) <= 5
    for value, code in zip(values, bars.codes, strict=True):
        ends = bars.labels[code].split(" to ")
        if np.isnan(value):
            assert ends == ["missing"]
        else:
            assert float(ends[0]) <= value <= float(ends[-1])


def test_rare_categories_are_pooled_but_missing_keeps_its_bar():
    column = Column("x", "category", ["a", "b", "c", "d", None])
    mass = np.array([2.0, 10, 3, 4, 1])
    bars = Bars.of(column, np.arange(5), mass, 3)
    assert bars.labels == ["missing", "b", "(3 others)"]
    np.testing.assert_allclose(bars.shares(mass[None]), [[0.05, 0.5, 0.45]])
