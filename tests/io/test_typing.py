from datetime import UTC, date, datetime

import pytest

from tvrepair.errors import InputError, RepairWarning
from tvrepair.table.forms import Form

pytestmark = pytest.mark.filterwarnings("error::tvrepair.errors.RepairWarning")

DAYS = [date(2024, 1, 31), date(2023, 2, 1)]


@pytest.fixture
def column(read):
    def column(values, separator=",", kind=None, **options):
        lines = [f'r{separator}"{value}"\n' for value in ["x", *values]]
        return read("".join(lines), kinds={"x": kind}, **options)["x"]

    return column


@pytest.mark.parametrize(
    ("spelled", "values"),
    [
        (["1", "-2", "0", ""], [1, -2, 0, None]),
        (["1.50", "+2", "1e3", ".5", " 7 ", "inf"], [1.5, 2.0, 1000.0, 0.5, 7.0, float("inf")]),
        (["1.234", "2.000"], [1.234, 2.0]),
        (["1,234.5", "1,000", "1,23,456"], [1234.5, 1000.0, 123456.0]),
        (["1.234,5", "1,5"], [1234.5, 1.5]),
        (["1\xa0234,5", "1'000"], [1234.5, 1000.0]),
        (["\u22121.5", "(2.5)", "3.5-", "\uff14"], [-1.5, -2.5, -3.5, 4.0]),
        (["$1,200.50", "-$3"], [1200.5, -3.0]),
        (["12%", "0.5 %"], [12.0, 0.5]),
        (["TRUE", "false", ""], [True, False, None]),
        (["2024-01-31", "2023-02-01"], DAYS),
        (["31/01/2024", "01/02/2023"], DAYS),
        (["1/31/2024", "2/1/2023"], DAYS),
        (["31.01.2024", "01.02.2023"], DAYS),
        (["2024/01/31", "2023/02/01"], DAYS),
        (["31 Jan 2024", "1 Feb 2023"], DAYS),
        (["January 31, 2024", "February 1, 2023"], DAYS),
        (["2024-01-31 10:30", "2023-02-01"], [datetime(2024, 1, 31, 10, 30), datetime(2023, 2, 1)]),
        (["2024-01-31T10:30:00+01:00"], [datetime(2024, 1, 31, 9, 30, tzinfo=UTC)]),
        (["1/31/2024 1:05 PM"], [datetime(2024, 1, 31, 13, 5)]),
    ],
)
def test_values_are_typed(column, spelled, values):
    typed = column(spelled)
    assert typed == values
    assert type(typed[0]) is type(values[0])


@pytest.mark.parametrize(
    "spelled",
    [
        ["1234", "01234"],
        ["0x10", "0x20"],
        ["12345678901234567890", "12345678901234567891"],
        ["NA", "US", "None", "?"],
        ["NA", "NA"],
        ["yes", "no"],
        ["1.2.3", "1.10.2"],
        ["25-00703", "25-00503"],
        ["A", "B", "C", "D", "1"],
    ],
)
def test_codes_and_words_stay_text(column, spelled):
    assert column(spelled) == spelled


def test_the_last_row_counts_as_much_as_the_first(column, small_batches):
    numbers = list(range(1, 300))
    assert column([*numbers, 0.5]) == [*numbers, 0.5]
    assert column([*numbers, "007"]) == [*map(str, numbers), "007"]
    assert column([""] * 200 + ["5"])[-2:] == [None, 5]
    assert column(["01/02/2024"] * 200 + ["13/02/2024"])[0] == date(2024, 2, 1)
    with pytest.raises(InputError, match="data row 300 has 'oops'"):
        column([*numbers, "oops"])


@pytest.mark.parametrize("marker", ["NA", "?", "n/a", "NaN", "#N/A"])
def test_a_common_marker_among_numbers_is_missing_and_the_user_is_told(column, marker):
    with pytest.warns(RepairWarning, match="in 2 of its rows"):
        assert column(["1.5", marker, marker]) == [1.5, None, None]
    assert column(["1.5", marker], missing=(marker,)) == [1.5, None]


def test_any_other_word_among_numbers_needs_a_decision(column):
    spelled = ["N", *map(str, range(40))] * 10
    with pytest.raises(InputError, match=r"missing=\['N'\].*categorical=\['x'\]"):
        column(spelled)
    with pytest.warns(RepairWarning, match="'3\\+' among its numbers"):
        assert column(["1", "2", "3+"]) == ["1", "2", "3+"]
    assert column(spelled, missing=("N",))[:3] == [None, 0, 1]
    assert column(spelled, kind="codes") == spelled
    assert column(["-999", "1"], missing=("-999",)) == [None, 1]


@pytest.mark.parametrize(("spelled", "separator"), [("1,234", ","), ("1.234", ";"), ("1,234", ";")])
def test_an_ambiguous_number_needs_the_decimal_mark(column, spelled, separator):
    with pytest.raises(InputError, match="decimal"):
        column([spelled, "5"], separator)
    read = {mark: column([spelled, "5"], separator, decimal=mark)[0] for mark in ".,"}
    assert read.pop(spelled[1]) == 1.234
    assert list(read.values()) == [1234]


def test_another_column_settles_the_decimal_mark(read):
    assert read("a;b\n1.234;0,5\n")["a"] == [1234]
    assert read("a;b\n1.234;0.5\n")["a"] == [1.234]


@pytest.mark.parametrize(
    ("spelled", "form"),
    [("01/02/2023", "%d/%m/%Y"), ("02/01/2023", "%m/%d/%Y"), ("01/02/23", "%d/%m/%y")],
)
def test_an_ambiguous_date_needs_its_format(column, spelled, form):
    with pytest.raises(InputError, match="date_format"):
        column([spelled])
    assert column([spelled], date_format=form) == [date(2023, 2, 1)]


@pytest.mark.parametrize(
    ("spelled", "message"),
    [
        (["31/01/2024", "31/02/2024"], "no one way"),
        (["31/01/2024", "01/31/2024"], "no one way"),
        (["1.5", "2,5"], "decimal"),
        (["2024-01-31", "2024-02-01", "soon"], "data row 3 has 'soon'"),
    ],
)
def test_a_column_that_no_reading_suits_is_refused(column, spelled, message):
    with pytest.raises(InputError, match=message):
        column(spelled)


def test_a_known_kind_overrides_what_the_rows_suggest(column):
    assert column(["1234"], kind="text") == ["1234"]
    assert column(["007"], kind="number") == [7]
    assert column([""], kind="number") == [None]
    with pytest.raises(InputError, match="row 1 has 'many'"):
        column(["many"], kind="number")


@pytest.mark.parametrize("years", [range(1945, 2004), range(1950, 1966), range(1995, 2031)])
@pytest.mark.parametrize("long_first", [0, 1])
def test_years_of_two_digits_stand_beside_those_of_four(column, years, long_first):
    days = [date(year, 7, 10) for year in years]
    forms = ["%m/%d/%y", "%m/%d/%Y"]
    spelled = [day.strftime(forms[(day.year + long_first) % 2]) for day in days]
    assert column(spelled, date_format="%m/%d/%y") == days


def test_new_rows_keep_the_century_of_the_fit(column):
    fitted = Form("date", "%d/%m/%y", first_year=1925)
    assert column(["01/02/55"], kind=fitted, date_format="%d/%m/%y") == [date(1955, 2, 1)]
    assert column(["01/02/55"], kind=Form("date", "%d/%m/%y")) == [date(2055, 2, 1)]


def test_several_words_among_numbers_make_a_category(column):
    codes = [*map(str, range(300, 400)), "250.01", "V57", "V58", "E888", "E849"]
    with pytest.warns(RepairWarning, match="count as categories"):
        assert column(codes) == codes
    with pytest.raises(InputError, match="holds numbers, except in 4 rows"):
        column([*range(1000, 1100), "tbd", "ask", "refused", "12OO"])


def test_one_error_lists_every_column_and_marker(read):
    rows = "".join(f"{n},01/02/2024,{n}\n" for n in ["N", "X", *range(50)])
    with pytest.raises(InputError, match=r"(?s)3 columns.*'a'.*\['N', 'X'\].*'b'.*'c'"):
        read("a,b,c\n" + rows)
