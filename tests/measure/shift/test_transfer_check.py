import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tvrepair import ScoreDiscretizer, TVRepair
from tvrepair.errors import InputError


def people(seed, rows=6000, base=(0.5, 0.3), lift=0):
    """`lift` raises the women's scores within each label, which is no label shift."""
    random = np.random.default_rng(seed)
    woman = random.random(rows) < 0.5
    y = (random.random(rows) < np.where(woman, base[1], base[0])).astype(int)
    score = random.binomial(4, 0.25 + 0.4 * y + lift * woman)
    sex = np.where(woman, "female", "male")
    return pd.DataFrame({"sex": sex, "score": score, "town": random.integers(0, 2, rows)}), y


def fit(**options):
    return TVRepair("sex", **{"rho": 0.02, "random_state": 0} | options).fit(*people(0))


@pytest.fixture(scope="module")
def repair():
    return fit()


def tv(first, second):
    shares = (rows.value_counts(normalize=True) for rows in (first, second))
    return next(shares).sub(next(shares), fill_value=0).abs().sum() / 2


def test_a_target_gives_its_shift_the_observed_gap_and_the_bound(repair):
    (source, _), (target, _) = people(0), people(1, 40_000, lift=0.1)
    check = repair.check_transfer(target)
    shifts = [tv(source[source.sex == sex], target[target.sex == sex]) for sex in check.groups]
    assert check.shifts["tv"] == pytest.approx(shifts)
    assert check.bound == pytest.approx(0.02 + sum(shifts))
    written = repair.transform(target)
    women = target.sex == "female"
    assert check.observed == pytest.approx(tv(written[women], written[~women]), abs=0.005)
    assert 0.05 < check.observed < check.bound
    assert f"On the target it is {check.observed:.3f}" in str(check)
    assert json.loads(json.dumps(check.to_dict(), allow_nan=False))["bound"] == check.bound


def test_the_fitted_table_has_no_shift(repair):
    check = repair.check_transfer(*people(0))
    assert check.bounds == pytest.approx(dict.fromkeys(["tv", "variance", "label"], 0.02))
    assert check.observed == pytest.approx(0.02) and not check.broken


def test_label_shift_is_told_from_changed_class_conditionals(repair):
    pure = repair.check_transfer(*people(1, base=(0.7, 0.2)), shift="label")
    assert not pure.broken and pure.observed <= pure.bound

    changed = repair.check_transfer(*people(1, lift=0.2), shift="label")
    assert "'female' changed" in changed.broken["label"] and changed.broken["label"] in str(changed)
    assumed = repair.check_transfer(budget=changed.shifts["label"], shift="label").bound
    assert assumed < changed.observed <= changed.bound <= changed.bounds["tv"]


def test_new_support_falls_back_on_total_variation(repair):
    target, _ = people(1)
    target.loc[target.index[target.sex == "male"][:50], "score"] = 9
    check = repair.check_transfer(target, shift="variance")
    assert "New support: the target has rows of 'male'" in str(check)
    assert check.bounds["variance"] == np.inf
    assert check.observed <= check.bound == check.bounds["tv"]
    assert check.to_dict()["bounds"]["variance"] is None


def test_budgets_stand_in_for_a_target(repair):
    check = repair.check_transfer(budget={"male": 0.01, "female": 0.05})
    assert (check.observed, check.bound) == (None, pytest.approx(0.08))
    assert check.shifts == {"tv": [0.05, 0.01]}
    assert repair.check_transfer(budget=0.01, shift="variance").bound == pytest.approx(0.12)


def test_how_much_shift_the_gap_can_take(repair):
    check = repair.check_transfer()
    assert check.tolerance(0.1) == check.tolerated == pytest.approx(0.04)
    assert check.tolerance(0.1, "variance") == pytest.approx(0.08**2)
    assert check.tolerance(0.1, "label") > 0.04
    assert "no shift at all" in str(repair.check_transfer(gap=0.01))


@pytest.mark.filterwarnings("ignore:With rho")
def test_a_repair_with_label_shift_tolerates_that_shift(repair):
    check = fit(rho=0.05, label_shift=0.1).check_transfer(budget=0.1, gap=0.05 + 1e-6)
    assert check.shift == "label" and check.bound <= 0.05 + 1e-6 and check.tolerated >= 0.1
    assert fit(rho=0.05).check_transfer(budget=0.1, shift="label").bound > 0.1


@pytest.mark.parametrize("names", [[0, 1], ["no", "yes"]])
def test_a_model_gets_its_own_bounds(repair, names):
    (source, y), (target, labels) = people(0), people(1, 40_000, lift=0.1)
    model = LogisticRegression().fit(repair.transform(source), np.take(names, y))
    check = repair.check_transfer(target, labels, model=model)
    accepted = pd.Series(model.predict(repair.transform(target)) == names[1])
    assert check.model.observed == pytest.approx(
        np.ptp(accepted.groupby(target.sex).mean()), abs=0.005
    )
    for kind, bound in check.model.bounds.items():
        assert check.model.observed <= bound + 1e-9
        assert bound <= min(check.bounds[kind], check.model.closed_forms[kind]) + 1e-9
    timid = repair.check_transfer(model=lambda rows: 0.4 + rows["score"] / 20)
    assert timid.tolerance(0.1, model=True) > 4 * timid.tolerance(0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"constraint": "equal_opportunity"},
        {"constraint": "equalized_odds", "given": ["town"]},
        {"given": ["town"]},
        {"blind": True},
        {"allowed": {"score": "up"}},
        {"discretizer": "score"},
    ],
)
def test_it_follows_the_repairs_promise(options):
    repair = fit(**options)
    target, y = people(1, lift=0.1)
    target.loc[:300, "score"] = -1
    weights = np.random.default_rng(0).random(len(y)) + 0.5
    check = repair.check_transfer(target, y, sample_weight=weights)
    assert check.observed == pytest.approx(
        repair.certify(target, y, sample_weight=weights).observed
    )
    assert check.observed <= min(check.bounds.values()) + 1e-9
    assert check.source <= 0.02 + 1e-6 and check.promise == repair.parity_.promise


def test_the_bound_covers_rows_that_a_rule_holds_in_place():
    rows = pd.DataFrame({"sex": ["f"] * 100 + ["m"] * 200, "score": [0] * 100 + [1] * 200})
    repair = TVRepair("sex", allowed={"score": 1}).fit(rows)
    # These rows join the cell of 0, but moving on to 1 would change them by too much.
    rows.loc[:29, "score"] = -1
    check = repair.check_transfer(rows)
    assert check.shifts["tv"] == [0, 0]
    assert (check.observed, check.bound) == pytest.approx((0.3, 0.3))


def test_label_shift_cannot_move_equalized_odds():
    check = fit(constraint="equalized_odds").check_transfer(shift="label", budget=0.3)
    assert check.bound == pytest.approx(check.source) and check.tolerated == np.inf


def test_a_dask_table_gives_the_same_check(repair):
    dd = pytest.importorskip("dask.dataframe")
    target, _ = people(1, lift=0.1)
    lazy = repair.check_transfer(dd.from_pandas(target, npartitions=3))
    assert lazy.to_dict() == repair.check_transfer(target).to_dict()


TARGET, LABELS = people(1, 200)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"X": TARGET, "budget": 0.1}, "not both"),
        ({"y": LABELS}, "Pass its `X`"),
        ({"budget": -0.1}, "negative"),
        ({"budget": {"male": 0.1}}, "leaves out 'female'"),
        ({"budget": {"Male": 0.1}}, "Did you mean 'male'"),
        ({"shift": "norm"}, "not known"),
        ({"gap": 10}, r"\[0, 1\]"),
        ({"X": TARGET, "shift": "label"}, "needs classes"),
        ({"X": TARGET[TARGET.sex == "male"]}, "no row of the group 'female'"),
        ({"X": TARGET.assign(sex="other")}, "'other'"),
        ({"X": TARGET.drop(columns="score")}, "missing: 'score'"),
        ({"model": "forest"}, "one outcome for each"),
        ({"model": lambda rows: rows["score"] * 1.5}, "regression"),
    ],
)
def test_bad_input_names_its_cause(repair, options, cause):
    with pytest.raises(InputError, match=cause):
        repair.check_transfer(**options)


def test_a_constraint_on_the_label_needs_the_targets_labels():
    repair = fit(constraint="equal_opportunity")
    with pytest.raises(InputError, match="Pass `y`"):
        repair.check_transfer(TARGET)
    with pytest.raises(InputError, match="with the label 1"):
        repair.check_transfer(TARGET, LABELS * (TARGET.sex == "male"))


def test_chance_raises_no_alarm_where_it_raises_the_gap():
    def month(seed, rows, lift=0.0):
        random = np.random.default_rng(seed)
        woman = random.random(rows) < 0.3
        values = random.binomial(5, 0.5 + lift * woman[:, None], (rows, 2))
        return pd.DataFrame(values, columns=["a", "b"]).assign(sex=woman)

    repair = TVRepair("sex", random_state=0).fit(month(0, 50_000))
    checks = [repair.check_transfer(month(seed, 800), gap=0.05) for seed in range(1, 25)]
    assert all(check.observed > 0.05 and not check.alarm for check in checks)
    truth = repair.check_transfer(month(30, 200_000, 0.15)).observed
    shifted = repair.check_transfer(month(31, 800, 0.15), model=lambda rows: rows.a > 2)
    assert shifted.alarm and 0.1 < shifted.at_least < truth and str(shifted).startswith("Alarm")
    assert 0 < shifted.model.at_least < shifted.model.observed


def test_a_target_too_small_to_show_any_gap_is_no_pass(repair):
    check = repair.check_transfer(people(1, 6)[0])
    assert check.alarm and check.at_least is None and "more rows" in str(check)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_native_booster_is_a_model(repair, library):
    module, (X, y) = pytest.importorskip(library), people(0)
    rows = repair.transform(X)
    if library == "lightgbm":
        booster = module.train({"objective": "binary", "verbose": -1}, module.Dataset(rows, y), 3)
        predict = booster.predict
    else:
        booster = module.train({"objective": "binary:logistic"}, module.DMatrix(rows, y), 3)
        predict = booster.inplace_predict
    found, expected = (repair.check_transfer(people(1)[0], model=m) for m in (booster, predict))
    assert found.model.bounds == expected.model.bounds


def test_the_cells_own_model_is_never_called_on_no_rows():
    X, y = people(0)
    model = LogisticRegression().fit(X[["score", "town"]], y)  # it refuses an empty table
    check = fit(discretizer=ScoreDiscretizer(model=model)).check_transfer(people(1)[0])
    assert check.rows == 6000 and not check.alarm
