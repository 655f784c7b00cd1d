"""Month by month, with an alarm that allows for chance."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.audits import figures, same
from tvrepair import audit
from tvrepair.errors import InputError


def year(seed, ratio=1.0, june=None, rows=1000):
    random = np.random.default_rng(seed)
    month, minority = np.repeat(np.arange(1, 13), rows), random.random(12 * rows) < 0.4
    ratios = np.where(month == 6, ratio if june is None else june, ratio)
    offer = random.random(12 * rows) < np.where(minority, 0.5 * ratios, 0.5)
    return pd.DataFrame({"minority": minority, "month": month, "offer": offer})


def monthly(X, **options):
    return audit(X, sensitive="minority", predictions="offer", by="month", **options)


def test_chance_seldom_raises_an_alarm_at_the_limit_itself_and_a_fall_to_a_half_is_caught():
    assert np.mean([not monthly(year(seed, 0.8)).verdict.passed for seed in range(200)]) < 0.05
    assert np.mean([monthly(year(seed, june=0.5)).periods[5].alarm for seed in range(40)]) > 0.9


def test_a_gap_allows_for_chance_too():
    assert all(monthly(year(seed, 0.8), fail_above=0.1).verdict.passed for seed in range(5))
    found = monthly(year(0, june=0.4), fail_above=0.1)
    assert [(p.name, p.fails) for p in found.periods if p.alarm] == [("6", ("gap",))]
    assert 0.1 < found.periods[5].least_gap < 0.3 and not found.verdict.passed


def test_a_steady_shortfall_that_no_month_can_show_fails_over_all_of_them():
    found = monthly(year(0, 0.62, rows=200))
    assert found.decisions.all_periods.alarm and not found.verdict.passed


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        lambda X: X.assign(month=X.month.dt.strftime("%Y-%m-%d")),
        lambda X: X.assign(month=X.month.dt.date),
        lambda X: pl.from_pandas(X).with_columns(pl.col("month").dt.date()),
        lambda X: dd.from_pandas(X, npartitions=5),
    ],
)
def test_dates_are_taken_by_month_and_each_ratio_is_a_plain_count(convert):
    X = year(1, rows=100)
    rates = X.groupby(["month", "minority"]).offer.mean().unstack()
    days = pd.to_datetime({"year": 2025, "month": X.month, "day": X.index % 28 + 1})
    periods = monthly(convert(X.assign(month=days))).periods
    assert [period.name for period in periods] == [f"2025-{month:02}" for month in range(1, 13)]
    assert [p.ratio for p in periods] == pytest.approx(list(rates.min(axis=1) / rates.max(axis=1)))
    assert figures(periods, ["name"]) == same(monthly(X).periods, ["name"])


@pytest.mark.parametrize(("rows", "passed"), [(2, True), (300, False)])
@pytest.mark.parametrize("month", [{"offer": False}, {"minority": False}])
def test_a_month_with_no_ratio_fails_unless_it_has_too_few_rows(rows, passed, month):
    X = year(2, rows=100)
    found = monthly(pd.concat([X, X[:rows].assign(month=np.nan, **month)], ignore_index=True))
    assert found.verdict.passed is passed and "(missing)" in found.verdict.sentence


def test_the_plot_marks_the_alarms_at_their_ratios():
    found = monthly(year(0, june=0.3), fail_ratio_below=0.7)
    lines = {line.get_label(): line for line in found.plot().axes[0].lines}
    assert lines["Alarm"].get_xydata().tolist() == [[5, found.periods[5].ratio]]
    assert len(lines["No alarm"].get_xdata()) == 11 and "Limit, 0.7" in lines


@pytest.mark.parametrize("start", [45_658, 20_250_101])
def test_numbers_that_may_be_days_are_not_taken_for_periods_in_silence(start):
    X = year(0, rows=20).assign(month=lambda X: X.month + start)
    with pytest.raises(InputError, match="may stand for days"):
        monthly(X)
    assert len(monthly(X, categorical="month").periods) == 12
