import numpy as np
import pandas as pd
import pytest

from tests.tables import people, wide, written_tv
from tvrepair import TVRepair
from tvrepair.errors import InfeasibleError

DISCRETIZERS = ["auto", "grid", "tree", "score"]


@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.parametrize("make", [people, wide])
@pytest.mark.parametrize("constraint", ["equal_opportunity", "equalized_odds"])
def test_each_constrained_population_of_100_000_rows_is_within_rho(constraint, make, sort):
    X, y = make(100_000)
    rows = np.argsort(np.asarray(y), kind="stable") if sort else np.arange(len(X))
    X, y = X.iloc[rows], np.asarray(y)[rows]
    repair = TVRepair("sex", rho=0.05, constraint=constraint, random_state=0)
    for fair in (repair.fit_transform(X, y), repair.transform(X)):
        for label in (0, 1) if constraint == "equalized_odds" else (1,):
            assert written_tv(fair[y == label], X.sex[y == label]) <= 0.062
    assert "label" in repair.summary().promise


@pytest.mark.parametrize("discretizer", DISCRETIZERS)
def test_a_blind_repair_neither_needs_nor_reads_the_group(discretizer):
    X, y = wide()
    repair = TVRepair("sex", blind=True, discretizer=discretizer, random_state=0)
    assert written_tv(repair.fit_transform(X, y), X.sex) < 0.02
    fair = repair.transform(X.drop(columns="sex"))
    assert fair.equals(repair.transform(X.assign(sex=None)))
    with pytest.raises(ValueError, match="missing: 'sex'"):
        repair.certify(wide(seed=1)[0].drop(columns="sex"))


@pytest.mark.parametrize("discretizer", DISCRETIZERS)
def test_given_columns_never_change_and_parity_holds_within_them(discretizer):
    X, y = wide(100_000 if discretizer == "auto" else 8000)
    repair = TVRepair("sex", rho=0.05, given=["job"], discretizer=discretizer, random_state=0)
    fair = repair.fit_transform(X, y)
    assert fair.job.equals(X.job)
    for _, rows in X.groupby("job", observed=True):
        assert written_tv(fair.loc[rows.index], rows.sex) <= 0.062
    with pytest.raises(ValueError, match="2 rows have a value in the `given` column 'job'"):
        repair.transform(X.iloc[:3].assign(job=["care", "new", "new"]))


def test_a_group_absent_from_a_stratum_is_reported_and_still_certified():
    X, _ = wide()
    repair = TVRepair("sex", given=["job"]).fit(X[(X.job != "site") | (X.sex == "m")])
    assert "'f' had no rows" in str(repair.summary())
    certificate = repair.certify(wide(seed=1)[0])
    assert len(certificate.gaps.tv) == 4 and "where job = site" in str(certificate)


RULES = {
    "up": ({"pay": "up"}, lambda old, new: new.pay >= old.pay),
    "down, with missing": (
        {"test": "down"},
        lambda old, new: (new.test <= old.test) | (new.test.isna() & old.test.isna()),
    ),
    "at most": ({"age": 10}, lambda old, new: abs(new.age - old.age) <= 10),
    "range": ({"age": (0, 15)}, lambda old, new: (new.age - old.age).between(0, 15)),
    "fixed": ({"town": "fixed"}, lambda old, new: new.town == old.town),
    "listed": (
        {"job": {"care": ["desk", "shop"], "desk": "site"}},
        lambda old, new: (
            (new.job == old.job)
            | (old.job.astype(str) + new.job.astype(str)).isin(["caredesk", "careshop", "desksite"])
        ),
    ),
    "function": (
        {"job": lambda old, new: new > old},
        lambda old, new: new.job.astype(str) >= old.job.astype(str),
    ),
}


@pytest.mark.parametrize("discretizer", ["auto", "grid"])
@pytest.mark.parametrize("rule", RULES)
def test_no_written_row_breaks_a_rule(rule, discretizer):
    allowed, obeyed = RULES[rule]
    X, y = wide(100_000 if (rule, discretizer) == ("up", "auto") else 6000)
    repair = TVRepair("sex", rho=0.05, allowed=allowed, discretizer=discretizer, random_state=0)
    fair = repair.fit_transform(X, y)
    assert obeyed(X, fair).all() and written_tv(fair, X.sex) < 0.07
    new = wide(seed=1)[0]
    new = new[(new.pay <= X.pay.max()) & ~(new.test < X.test.min())]
    assert obeyed(new, repair.transform(new)).all()


def test_a_new_row_stays_put_where_its_cells_moves_would_break_a_rule():
    X = pd.DataFrame({"g": [0] * 100 + [1] * 200, "x": [10] * 100 + [10, 20] * 100})
    repair = TVRepair("g", allowed={"x": 10}, random_state=0).fit(X)
    new = pd.DataFrame({"g": [0] * 200 + [1] * 100, "x": [8] * 100 + [12] * 100 + [10] * 100})
    fair = repair.transform(new).x
    assert (fair[:100] == 10).all() and (fair[100:200] == 20).sum() == 50
    assert repair.certify(new).observed == pytest.approx(0.25)
    with pytest.raises(ValueError, match=r"300 rows have no lawful output.*'x'"):
        repair.transform(new.assign(x=31))


def test_rules_on_dates_and_ordered_categories():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"g": np.arange(4000) % 3 == 0})
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 60, 4000) + 5 * X.g, "D")
    X["level"] = pd.Categorical.from_codes(
        random.binomial(2, 0.5 - X.g / 5), ["lo", "mid", "hi"], True
    )
    fair = TVRepair(
        "g", rho=0.02, allowed={"day": pd.Timedelta(days=20), "level": "up"}
    ).fit_transform(X)
    assert (fair.level >= X.level).all() and (fair.level > X.level).any()
    assert abs(fair.day - X.day).max() <= pd.Timedelta(days=20)


def test_a_rule_on_the_score():
    X, y = wide()
    repair = TVRepair("sex", discretizer="score", allowed={"score": "up"}, random_state=0)
    fair = repair.fit_transform(X, y)
    assert (fair.score >= repair.discretize(X).score).all() and written_tv(fair, X.sex) < 0.02


def test_a_cost_steers_moves_to_other_columns():
    cells = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 1, 1, 0]})
    X = cells.iloc[[0, 1] * 50 + [2, 3] * 100].assign(g=[0] * 100 + [1] * 200)
    for dear, cheap in ("ab", "ba"):
        fair = TVRepair("g", cost={dear: 5}).fit_transform(X)
        assert fair[dear].equals(X[dear]) and (fair[cheap] != X[cheap]).sum() == 100


def test_infeasible_rules_name_the_smallest_rho():
    X = pd.DataFrame({"g": [0] * 100 + [1] * 100, "x": [0] * 70 + [50] * 30 + [0] * 30 + [50] * 70})
    with pytest.raises(InfeasibleError, match=r"allowed.*0.4") as caught:
        TVRepair("g", allowed={"x": 10}).fit(X)
    assert caught.value.smallest_rho == pytest.approx(0.4, abs=1e-5)


def test_label_shift_holds_at_every_corner_where_the_plain_repair_does_not():
    X, y = people(20_000)

    def worst(repair):
        after = repair.count(X, y)[1].counts
        classes, rate = (
            after / after.sum(axis=1, keepdims=True),
            after[..., 1].sum(1) / after.sum((1, 2)),
        )
        mixed = [[classes[g] @ [1 - q, q] for q in (rate[g] - 0.1, rate[g] + 0.1)] for g in (0, 1)]
        return max(abs(a - b).sum() / 2 for a in mixed[0] for b in mixed[1])

    with pytest.warns(UserWarning, match="label_shift"):
        assert worst(TVRepair("sex", rho=0.05, label_shift=0.1).fit(X, y)) <= 0.05 + 1e-6
    assert worst(TVRepair("sex", rho=0.05).fit(X, y)) > 0.06


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blind": True, "reference": "m"}, "blind=True conflicts with `reference`"),
        ({"label_shift": 0.1}, "label_shift"),
        ({"allowed": {"job": "up"}}, "needs an order"),
        ({"allowed": {"age": "upward"}}, "'up'"),
        ({"allowed": {"age": (1, 5)}}, "forbids a row to stay"),
        ({"allowed": {"job": {"Care": ["desk"]}}}, "Did you mean 'care'"),
        ({"allowed": {"job": "fixed"}, "given": "job"}, "only repaired columns"),
        ({"allowed": {"age": 5}, "discretizer": "score"}, "score cells write only"),
        ({"cost": {"age": 0}}, "positive, finite"),
        ({"given": "sex"}, "already sensitive"),
        ({"given": "pay"}, "`given`.*'pay'.*Bin"),
    ],
)
def test_conflicting_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        TVRepair("sex", **options).fit(*wide(300))


def test_a_group_that_lacks_a_constrained_label_is_named():
    X, y = people()
    with pytest.raises(ValueError, match="group 'f' has no row with the label 1"):
        TVRepair("sex", constraint="equalized_odds").fit(X, y * (X.sex == "m"))
