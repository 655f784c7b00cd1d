"""What a column is taken for: the same in any container, never hidden if it may be an amount."""

import datetime as dt
import uuid
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tvrepair import PrivateRepair, SwapRepair, TVRepair, load
from tvrepair.errors import InputError, RepairWarning
from tvrepair.io.read import open_table
from tvrepair.io.write import write_repaired
from tvrepair.table.adapter import as_table
from tvrepair.table.columns import Column
from tvrepair.table.kinds import infer_columns, is_named_like_id, warn_of_identifiers

pytestmark = pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
ROWS = 600
RANDOM = np.random.default_rng(0)
GROUP = RANDOM.integers(0, 2, ROWS)
AMOUNTS = (RANDOM.normal(40_000, 6000, ROWS) + 5000 * GROUP).astype(int).tolist()
START = dt.datetime(1950, 1, 1)


def day(amount, pattern):
    return (START + dt.timedelta(amount // 2)).strftime(pattern)


def table(values, name="x"):
    return pd.DataFrame({"g": GROUP, name: values, "other": np.arange(ROWS) % 3})


def inferred(values, name="x", **options):
    rows = as_table(table(values, name))
    column = infer_columns(rows, [name, "other"], ROWS, **options)[0]
    return column, rows.read(name)


# Each spelling keeps the order of the amounts.
QUANTITIES = {
    "plain": str,
    "dollars": "${:,.2f}".format,
    "whole dollars": "${:,}".format,
    "percent": lambda n: f"{n / 1000}%",
    "decimal comma": lambda n: f"{n:,}.50".translate(str.maketrans(",.", ".,")),
    "currency first": "USD {}".format,
    "currency joined": "EUR{}".format,
    "currency last": "{:,}.00 SEK".format,
    "reais": lambda n: f"R$ {n},25",
    "kilos": lambda n: f"{n / 500} kg",
    "square metres": "{}m2".format,
    "degrees": lambda n: f"{n / 1000} °C",
    "speed": "{} km/h".format,
    "padded": "{:06}".format,
    "padded fraction": lambda n: f"{n / 100:08.2f}",
    "clock": lambda n: f"{n // 3600}:{n // 60 % 60:02}",
    "afternoon": lambda n: (START + dt.timedelta(seconds=n)).strftime("%I:%M:%S %p"),
    "ISO date": lambda n: day(n, "%Y-%m-%d"),
    "day first": lambda n: day(n, "%d/%m/%Y"),
    "SAS date": lambda n: day(n, "%d%b%Y").upper(),
    "month": lambda n: day(n, "%Y-%m"),
    "month name": lambda n: day(n, "%b-%Y"),
}


@pytest.mark.parametrize("spelling", QUANTITIES)
def test_a_quantity_is_read_in_its_order_and_written_as_it_was_spelled(spelling, tmp_path):
    text = list(map(QUANTITIES[spelling], AMOUNTS))
    text[7] = "?"
    column, values = inferred(text)
    encoded = column.encode(values)
    assert np.isnan(encoded).nonzero()[0].tolist() == [7]
    rising = np.diff(np.delete(encoded, 7)[np.argsort(np.delete(AMOUNTS, 7))])
    assert (rising >= 0).all() and (rising > 0).sum() == len(set(text)) - 2

    X = table(text)
    repair = TVRepair("g", random_state=0).fit(X)
    fair = repair.transform(X)
    assert fair.x.dtype == X.x.dtype and fair.x.isin(text).all() and fair.x.nunique() > 1
    repair.save(tmp_path / "model")
    assert load(tmp_path / "model").transform(X).equals(fair)
    X.to_csv(tmp_path / "in.csv", index=False)
    with open_table(tmp_path / "in.csv") as source:
        from_file = TVRepair("g", random_state=0).fit(source)
        write_repaired(tmp_path / "out.csv", source, from_file.transform_batches(source))
    assert from_file.representatives().equals(repair.representatives())
    assert pd.read_csv(tmp_path / "out.csv", dtype=str).x.tolist() == fair.x.tolist()


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: f"{n // 1000}'{n % 12}\"",
        lambda n: f"{n // 300}/{n % 90}",
        lambda n: f"{n} - {n + 500}",
        lambda n: f"{n // 600}h {n % 60}m",
        lambda n: f"{n % 9} days {n % 24:02}:{n % 60:02}:00",
        lambda n: f"{n} {'kg' if n % 2 else 'lb'}",
        lambda n: f"{n / 1000}k" if n % 2 else str(n),
        lambda n: f"{'USD' if n % 2 else 'EUR'} {n}",
        lambda n: f"XOF {n}",
        lambda n: f"about {n}",
        lambda n: f"PT{n // 600}H{n % 60}M",
        lambda n: f"({n / 1000}, {-n / 700:.3f})",
        lambda n: day(n, "%d%b%y"),
        lambda n: day(n, "%A, %d %B %Y"),
        lambda n: day(n, "%Y-W%W"),
    ],
)
def test_what_may_be_a_quantity_is_refused_and_no_advice_hides_it(spell):
    text = list(map(spell, AMOUNTS))
    for categorical in ([], ["x"]):
        with pytest.raises(InputError, match="'x'"):
            inferred(text, categorical=categorical)


@pytest.mark.parametrize(
    "spell",
    [
        "EMP{:05}".format,
        "P-{}".format,
        "rang back about {}".format,
        lambda n: f"10.{n % 250}.{n % 7}.{n % 199}",
        "Patient {}".format,
        "user{}@example.org".format,
        lambda n: f"555-{n % 1000:03}-{n // 10:04}",
        lambda n: f"+4917{n * 7919}",
        lambda n: str(uuid.UUID(int=n**7)),
        lambda n: f"{n * 2654435761 * 40503:x}",
        lambda n: f"{n % 900} {''.join(chr(97 + int(digit)) for digit in str(n))} Road",
    ],
)
def test_a_true_identifier_is_hidden_with_a_warning_that_names_it(spell):
    with pytest.warns(RepairWarning, match="'x' identify rows"):
        fair = TVRepair("g").fit_transform(table(list(map(spell, AMOUNTS))))
    assert set(fair.x) == {"(hidden)"}


def test_names_of_identifiers_in_any_case_or_order():
    ids = (
        "id ID id_student StudentID studentId PERSONID userid patient_nbr SERIALNO serial_no "
        "employee_number EmployeeNumber no_client CASENUM policy-number SSN Case# uuid "
        "acct_num record_id_2 respid"
    )
    measures = (
        "paid AMTPAID number_of_children num_employees number_inpatient nr_employed education_num "
        "uric_acid URICACID valid bid fluid covid DAYS_ID_PUBLISH id_count phone_minutes loan "
        "views_number customers width idle_time casino fnlwgt"
    )
    assert [name for name in ids.split() if not is_named_like_id(name)] == []
    assert [name for name in measures.split() if is_named_like_id(name)] == []


@pytest.mark.parametrize("name", ["mobile", "phone", "ticket", "staff", "NHS_number"])
def test_a_name_that_may_be_an_id_hides_only_long_numbers(name):
    numbers = RANDOM.choice(5000, ROWS, replace=False)
    assert inferred(numbers, name)[0].kind == "number"
    assert inferred(numbers * 7919 + 4 * 10**9, name)[0].kind == "identifier"


def test_numbers_that_count_the_rows_off_are_hidden_only_in_that_order():
    assert inferred(np.arange(ROWS) * 3 // 2 + 1000)[0].kind == "identifier"
    assert inferred(RANDOM.permutation(ROWS) + 1, "rank")[0].kind == "number"
    assert inferred(RANDOM.permutation(ROWS), "Unnamed: 0")[0].kind == "identifier"


def word(number):
    return "".join(chr(97 + int(digit)) for digit in str(number))


@pytest.mark.parametrize(
    ("name", "numbers", "kind"),
    [
        ("state", np.maximum(np.arange(ROWS), ROWS - 45), "category"),
        ("offence", RANDOM.zipf(1.2, ROWS) % 400, "category"),
        ("town", RANDOM.integers(0, 600, ROWS), "category"),
        ("note", np.maximum(np.arange(ROWS), ROWS - 150), "identifier"),
        ("surname", RANDOM.integers(0, 2000, ROWS), "identifier"),
        ("who", np.arange(ROWS) // 3, "identifier"),
    ],
)
def test_text_is_judged_by_the_rows_whose_value_is_their_own(name, numbers, kind):
    assert inferred(list(map(word, numbers)), name)[0].kind == kind


@pytest.mark.parametrize("name", ["name", "E-mail", "patient_id", "town"])
def test_people_with_many_rows_are_known_by_the_name_of_the_column(name):
    rows = as_table(pd.DataFrame({name: [word(row // 12) for row in range(3000)], "x": 1}))
    assert (infer_columns(rows, rows.names, 3000)[0].kind == "identifier") == (name != "town")


def test_the_warning_about_identifiers_suits_an_audit_too():
    with pytest.warns(RepairWarning, match="identify rows") as caught:
        warn_of_identifiers([Column("who", "identifier")])
    assert "repair" not in str(caught[0].message)


def test_one_error_names_every_column_that_cannot_be_read():
    X = table([*map(str, AMOUNTS[1:]), "N"]).assign(day="01/02/2024")
    with pytest.raises(InputError, match=r"(?s)2 columns.*'x'.*'day'"):
        TVRepair("g").fit(X)


def test_whole_numbers_are_hidden_only_under_the_name_of_an_id():
    ids = RANDOM.choice(10**9, ROWS, replace=False)
    assert inferred(ids, "paid")[0].kind == "number"
    for values in (ids, ids.astype(str), np.repeat(ids[:200], 3), list(map(Decimal, ids.tolist()))):
        assert inferred(values, "id_student")[0].kind == "identifier"
    for counting in (np.arange(ROWS).astype(object), pd.Categorical(range(ROWS))):
        assert inferred(counting)[0].kind == "identifier"
    assert inferred(ids % 40, "region_id")[0].kind == "number"
    assert inferred(ids * 10**7 + 1_600_000_000 * 10**9, "seen")[0].kind == "number"


def test_many_categories_that_repeat_are_kept_when_they_are_declared():
    column, _ = inferred([f"{n:05}" for n in [*range(100, 140)] + [7, 8] * 280], categorical=["x"])
    assert (column.kind, len(column.categories)) == ("category", 42)


@pytest.mark.parametrize("word", ["today", "now"])
@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y"])
def test_today_is_a_word(word, pattern):
    text = [day(amount, pattern) for amount in AMOUNTS]
    repair = TVRepair("g").fit(table(text))
    text[5] = word
    for act in (TVRepair("g").fit, repair.transform):
        with pytest.raises(InputError, match=word):
            act(table(text))


def test_an_ambiguous_column_in_memory_names_the_conversion():
    with pytest.raises(InputError, match=r"pandas.to_datetime\(column, format='%d/%m/%Y'\)"):
        inferred(["01/02/2024", "03/04/2024"] * (ROWS // 2))


@pytest.mark.parametrize(
    ("fitted", "new"),
    [("kilos", "70 lb"), ("plain", "70 kg"), ("dollars", "€5"), ("day first", "01/13/2024")],
)
def test_new_rows_in_another_unit_or_order_are_refused(fitted, new):
    X = table(list(map(QUANTITIES[fitted], AMOUNTS)))
    with pytest.raises(InputError, match="'x'"):
        TVRepair("g").fit(X).transform(X[:1].assign(x=new))


@pytest.mark.parametrize("fitted", [1.5, "1.5"])
@pytest.mark.parametrize("new", ["many", START])
def test_a_column_that_the_cells_do_not_read_must_fit_its_kind_too(fitted, new):
    X = table(AMOUNTS).assign(constant=fitted)
    repair = TVRepair("g", discretizer="tree").fit(X)
    repair.transform(X)
    with pytest.raises(InputError, match="'constant'"):
        repair.transform(X.assign(constant=new))


def test_one_new_row_is_read_in_the_fitted_form():
    column, _ = inferred(list(map(QUANTITIES["day first"], AMOUNTS)))
    assert column.number("01/02/2024") == column.number(dt.date(2024, 2, 1))


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, pa.table])
def test_a_repair_serves_text_and_numbers_alike(convert):
    typed = pd.DataFrame(
        {
            "g": GROUP * 8 + 2,
            "pay": AMOUNTS,
            "day": pd.to_datetime([day(amount, "%Y-%m-%d") for amount in AMOUNTS]),
            "code": np.arange(ROWS) % 11,
            "union": np.arange(ROWS) % 4 == 0,
        }
    )
    text, y = typed.astype(str), (typed.pay > 42_000).astype(int)
    options = {"categorical": ["code"], "constraint": "equal_opportunity", "random_state": 0}
    ids = np.arange(ROWS)
    outputs = []
    for X, labels in ((typed, y), (text, y.astype(str))):
        repair = TVRepair("g", reference=10, **options).fit(convert(X), labels)
        numbers, words = (repair.transform(convert(each), ids) for each in (typed, text))
        assert pa.table(numbers).schema.types == pa.table(convert(typed)).schema.types[1:]
        outputs.append(pa.table(numbers).to_pandas())
        assert pa.table(words).to_pydict() == outputs[0].astype(str).to_dict("list")
    assert outputs[0].equals(outputs[1])


def test_a_swap_moves_values_as_they_are_spelled_and_matches_them_as_what_they_mean():
    text = table(list(map(QUANTITIES["kilos"], AMOUNTS)))
    spelled, plain = (
        SwapRepair("g", random_state=0).fit_transform(X).x
        for X in (text, text.assign(x=np.divide(AMOUNTS, 500)))
    )
    assert sorted(spelled) == sorted(text.x)
    assert spelled.str.removesuffix(" kg").astype(float).equals(plain)


@pytest.mark.parametrize("repair", [TVRepair("g", rho=1), SwapRepair("g")])
def test_dask_keeps_dates_and_decimals_that_are_objects(repair):
    import dask
    import dask.dataframe as dd

    X = table([dt.date(2020, 1, 1 + row % 2) for row in range(ROWS)])
    X["other"] = [Decimal(f"{row % 2}.10") for row in range(ROWS)]
    with dask.config.set({"dataframe.convert-string": False}):
        parts = dd.from_pandas(X, npartitions=3)
    fair = repair.fit_transform(parts).compute()
    assert set(fair.itertuples(index=False)) == set(X[["x", "other"]].itertuples(index=False))


def test_a_long_arrow_table_is_checked_by_evenly_spaced_rows():
    X = pa.table(table(["a", "b"] * (ROWS // 2)))
    long = X.take(np.arange(150_000) % ROWS)
    assert TVRepair("g").fit(X).transform(long).num_rows == 150_000


def test_a_declared_domain_may_list_any_text():
    bands = [f"{age}-{age + 9}" for age in range(0, 100, 10)]
    X = table(RANDOM.choice(bands, ROWS))[["g", "x"]]
    assert set(PrivateRepair("g", epsilon=1, domain={"x": bands}).fit_transform(X).x) == set(bands)


def test_a_new_word_among_declared_codes_is_an_unseen_category():
    X = table((np.arange(ROWS) % 4).astype(str))
    repair = TVRepair("g", categorical=["x"]).fit(X)
    X.loc[3, "x"] = "4+"
    with pytest.warns(RepairWarning, match=r"4\+"):
        assert set(repair.transform(X).x) <= set("0123")


def test_codes_among_words_match_numbers():
    X = table(RANDOM.choice(["0", "1", "2", "3+"], ROWS))
    repair, later = TVRepair("g", rho=1, discretizer="exact").fit(X), X[X.x != "3+"]
    assert repair.transform(later.astype({"x": int})).x.tolist() == later.x.astype(int).tolist()


def test_groups_and_labels_are_spelled_as_in_a_file():
    X = table(AMOUNTS).assign(g=RANDOM.choice(["F", "Male", "Male ", "MALE"], ROWS))
    with pytest.warns(RepairWarning, match="'MALE' and 'Male'"):
        repair = TVRepair("g").fit(X, [f"${amount + 1:,}.50" for amount in AMOUNTS])
    assert repair.groups_.names == ["F", "MALE", "Male"]
    assert repair.labels_.classes is None
    for blank in (" ", "?"):
        with pytest.raises(InputError, match="missing value in the sensitive"):
            TVRepair("g").fit(X.assign(g=[blank, *GROUP[1:].astype(str)]))


def test_words_and_numbers_raise_no_warning():
    with warnings.catch_warnings(action="error"):
        TVRepair("g").fit(table(RANDOM.choice(["NA", "US", "11th"], ROWS)).assign(pay=AMOUNTS))


def test_an_id_draws_alike_in_any_type():
    X = table(np.arange(ROWS) % 2 * GROUP)
    repair = TVRepair("g").fit(X)
    days = pd.date_range("2001-01-01", periods=ROWS)
    keys = [uuid.UUID(int=n**9) for n in range(ROWS)]
    halves = [Decimal(f"{n}.50") for n in range(ROWS)]
    for first, *others in (
        [days, days.date, pa.array(days.date), pl.Series(days.date), days.strftime("%Y-%m-%d")],
        [list(map(str, keys)), keys, pa.array([key.bytes for key in keys], pa.uuid())],
        [np.arange(ROWS) + 0.5, halves, pa.array(halves)],
    ):
        fair = repair.transform(X, first)
        for ids in others:
            assert repair.transform(X, ids).equals(fair), ids[:2]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("levels", [["10", "01", "02"], ["1.5", "2.50", "3"], [3, 1, 2]])
def test_an_arrow_dictionary_in_pandas_keeps_its_dtype_and_spelling(levels, ordered):
    codes = pa.array(np.arange(ROWS) % 3, pa.int8())
    array = pa.DictionaryArray.from_arrays(codes, pa.array(levels), ordered=ordered)
    X = table(pd.array(array, pd.ArrowDtype(array.type)))
    fair = TVRepair("g").fit_transform(X)
    assert fair.x.dtype == X.x.dtype and set(fair.x) == set(levels)
    assert not ordered or pa.array(fair.x).dictionary.to_pylist() == levels
