import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tvrepair.plot.bars import MOST_DRAWN, Bars, Lost, bar_labels, drawn
from tvrepair.table.columns import Column


@settings(derandomize=True)
@given(st.lists(st.integers(-30, 30) | st.sampled_from([np.nan, np.inf]), min_size=1, max_size=90))
def test_each_number_lies_in_the_range_that_its_bar_names(values):
    values, rows = np.unique(np.array(values, float), return_counts=True)
    bars = Bars.of(Column("x", "number"), values, rows**2.0, rows)
    labels = bar_labels(Column("x", "number"), bars.ends, bars.more)
    assert len(set(labels)) == len(labels) == len(bars) <= MOST_DRAWN
    for value, code in zip(values, bars.codes, strict=True):
        ends = labels[code].split(" to ")
        if np.isnan(value):
            assert ends == ["missing"]
        elif ends in (["lowest"], ["highest"]):
            beyond = values <= value if ends == ["lowest"] else values >= value
            assert rows[beyond].sum() < 5 or value == np.inf
        else:
            ends = [float({"lowest": "-inf", "highest": "inf"}.get(end, end)) for end in ends]
            assert ends[0] <= value <= ends[-1]


def test_rare_categories_are_measured_apart_and_drawn_together():
    column, rows = Column("x", "category", ["a", "b", "c", "d", None]), np.array([2.0, 10, 3, 4, 1])
    bars = Bars.of(column, np.arange(5), rows, rows)
    labels = bar_labels(column, bars.ends, bars.more)
    assert labels == ["missing", "b", "(3 more)"] and len(bars) == 5
    np.testing.assert_allclose(drawn(np.bincount(bars.codes, rows), labels), [0.05, 0.5, 0.45])


def test_lost_numbers_are_told_as_the_ends_of_the_range_and_the_gaps_in_it():
    values, rows = np.array([1, 2, 3, 4, 5, 6, np.nan]), np.array([5, 30, 10, 30, 9, 6, 10.0])
    lost = Lost.of(Column("x", "number"), values, rows, rows, np.isin(values, [2, 4]))
    assert str(lost) == (
        "5 values, held by 40.0% of rows: all below 2 (5.0%); all above 4 (15.0%); 3 (10.0%); "
        "missing (10.0%)"
    )


def test_an_extreme_is_named_only_if_five_rows_reach_it():
    column, values = Column("pay", "number"), np.array([10.0, 20, 30, 700, 900])
    rows = np.array([5, 9, 9, 2, 1])
    bars = Bars.of(column, values, rows * 1.0, rows)
    assert bar_labels(column, bars.ends, bars.more) == ["10", "20", "30", "highest"]
    assert "700" not in str(Lost.of(column, values, rows * 1.0, rows, values < 900))
