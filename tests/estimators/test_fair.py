import json
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn import config_context, metrics
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from tests.labelled import largest_gap, people
from tvrepair import FairClassifier, FairRegressor, frontier
from tvrepair.errors import InfeasibleError, InputError, RepairWarning
from tvrepair.table import sample

X, Y, AMOUNT = people(4000)
NEW, NEW_Y, NEW_AMOUNT = people(10_000, seed=1)
FEATURES = ["a", "b", "proxy"]


def fair(estimator=None, **options):
    options = {"sensitive": "s", "random_state": 0} | options
    return FairClassifier(LogisticRegression() if estimator is None else estimator, **options)


@pytest.fixture(scope="module")
def model():
    return fair().fit(X, Y)


def test_it_is_fair_on_new_rows_and_never_reads_their_group(model):
    chances = model.predict_proba(NEW)
    assert largest_gap(chances[:, 1], NEW.s) < 0.05
    assert metrics.roc_auc_score(NEW_Y, chances[:, 1]) > 0.77
    for new in (NEW[FEATURES], NEW[FEATURES[::-1]], NEW.assign(s=None), pl.from_pandas(NEW)):
        assert np.allclose(model.predict_proba(new), chances)
    assert type(model.estimator_) is LogisticRegression
    assert np.array_equal(model.estimator_.predict(NEW[FEATURES]), model.predict(NEW))
    with pytest.raises(InputError, match="missing: 'b'"):
        model.predict(NEW.drop(columns="b"))


def test_evaluate_agrees_with_scikit_learn(model):
    result = model.evaluate(NEW, NEW_Y)
    plain = LogisticRegression().fit(X[FEATURES], Y)
    for figures, each in ((result.before, plain), (result.after, model)):
        decisions, scores = each.predict(NEW[FEATURES]), each.decision_function(NEW[FEATURES])
        rates = pd.Series(decisions).groupby(NEW.s).mean()
        assert {name: figure.value for name, figure in figures.items()} == {
            "accuracy": pytest.approx(metrics.accuracy_score(NEW_Y, decisions)),
            "auc": pytest.approx(metrics.roc_auc_score(NEW_Y, scores)),
            "precision": pytest.approx(metrics.precision_score(NEW_Y, decisions)),
            "gap": pytest.approx(np.ptp(rates)),
            "ratio": pytest.approx(rates.min() / rates.max()),
            "largest_gap": pytest.approx(largest_gap(scores, NEW.s), abs=0.006),
        }
        assert all(figure.low <= figure.value <= figure.high for figure in figures.values())
    gained = pd.Series(model.predict(NEW) > plain.predict(NEW[FEATURES])).groupby(NEW.s).mean()
    assert [group.gained for group in result.groups] == pytest.approx(gained.tolist())
    assert result.cost["auc"].high < 0 and result.bound > result.after["largest_gap"].value
    assert "one model" in str(result) and json.dumps(result.to_dict())
    assert model.summary().bound is None and "cross-validation" in str(model.summary())


def test_the_training_rows_are_not_taken_for_held_out_ones(model):
    with pytest.raises(InputError, match="training rows"):
        model.evaluate(X, Y)


def test_a_gap_within_chance_is_left_alone_and_fit_parameters_are_passed_on():
    table = X.assign(s=np.arange(4000) % 2)
    fitted = fair(LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1))
    fitted.fit(table, Y, feature_name=["p", "q", "r"])
    assert fitted.summary().changed == 0 and fitted.estimator_.feature_name_ == ["p", "q", "r"]


def test_a_selection_rate_weights_and_people_change_the_evidence(model):
    result = model.evaluate(NEW, NEW_Y, selection_rate=0.2)
    assert sum(group.rows * group.after.value for group in result.groups) == pytest.approx(2000)
    assert (model.predict_proba(NEW)[:, 1] >= result.cut_off).mean() == pytest.approx(0.2)
    twice = pd.concat([NEW, NEW]), pd.concat([NEW_Y, NEW_Y])
    assert model.evaluate(*twice).bound < result.bound
    assert model.evaluate(*twice, row_ids=twice[0].index).bound == pytest.approx(result.bound)
    weights = 1 + 3 * NEW_Y
    expected = metrics.accuracy_score(NEW_Y, model.predict(NEW), sample_weight=weights)
    assert model.evaluate(NEW, NEW_Y, weights).after["accuracy"].value == pytest.approx(expected)


@pytest.mark.parametrize("rate", [0.2, 0.6])
def test_a_ratio_is_met_on_average_and_not_by_far(rate):
    ratios = []
    for seed in range(2, 7):
        fitted = fair(ratio=0.8, selection_rate=rate).fit(*people(3000, seed)[:2])
        ratios.append(fitted.evaluate(NEW, NEW_Y).after["ratio"].value)
    assert 0.8 <= np.mean(ratios) < 0.9


@pytest.mark.parametrize("rho", [0.1, 0.2])
def test_a_rigid_model_is_brought_near_rho(rho):
    assert largest_gap(fair(rho=rho).fit(X, Y).decision_function(NEW), NEW.s) == pytest.approx(
        rho, abs=0.04
    )


@pytest.mark.parametrize("aim", [{"rho": 0.5}, {"ratio": 0.3, "selection_rate": 0.7}])
def test_a_model_that_meets_the_aim_is_left_alone(aim):
    fitted = fair(**aim).fit(X, Y)
    assert fitted.summary().changed == 0
    assert np.allclose(fitted.estimator_.coef_, LogisticRegression().fit(X[FEATURES], Y).coef_)


def test_the_rows_compared_follow_the_constraint_given_and_across():
    scores = fair(constraint="equalized_odds").fit(X, Y).decision_function(NEW)
    assert all(largest_gap(scores[k == NEW_Y], NEW.s[k == NEW_Y]) < 0.09 for k in (0, 1))
    assert largest_gap(scores, NEW.s) > 0.09
    table, new = (each.assign(k=1 * (each.b > 0)) for each in (X, NEW))
    scores = fair(given="k").fit(table, Y).decision_function(new)
    assert all(largest_gap(scores[new.k == k], new.s[new.k == k]) < 0.08 for k in (0, 1))
    table = X.assign(t=np.arange(4000) % 2)
    summary = fair(sensitive=["s", "t"], across="each").fit(table, Y).summary()
    assert [group.name for group in summary.groups] == ["u", "v", "0", "1"]
    assert summary.after["largest_gap"].value < 0.06


def test_groups_known_only_as_probabilities():
    table, y, _ = people(12_000)
    hint = np.random.default_rng(9).normal(size=12_000) + 2 * (table.s == "v")
    chance = 1 / (1 + np.exp(2 - 2 * hint))
    table = table[FEATURES].assign(p_u=1 - chance, p_v=chance)
    fitted = fair(sensitive=None, group_probabilities=["p_u", "p_v"]).fit(table, y)
    assert largest_gap(fitted.decision_function(NEW[FEATURES]), NEW.s) < 0.06
    assert fitted.summary().before["largest_gap"].value == pytest.approx(0.35, abs=0.04)
    assert "least-squares" in str(fitted.summary())


def test_a_pipeline_gets_raw_columns_text_labels_and_weights():
    table, new = (each.assign(town=np.where(each.b > 0, "hill", "dale")) for each in (X, NEW))
    steps = make_column_transformer((OneHotEncoder(), ["town"]), remainder=StandardScaler())
    fitted = fair(make_pipeline(steps, LinearSVC()), pos_label="approve")
    fitted.fit(table, Y.map({1: "approve", 0: "deny"}), sample_weight=np.full(4000, 2.0))
    assert fitted.classes_.tolist() == ["approve", "deny"] and not hasattr(fitted, "predict_proba")
    result = fitted.evaluate(new, NEW_Y.map({1: "approve", 0: "deny"}))
    assert result.after["auc"].value > 0.77 and result.after["largest_gap"].value < 0.06


class Recorded(LGBMClassifier):
    def fit(self, X, y, sample_weight=None, **options):
        self.seen_ = pd.DataFrame({"y": y, "weight": sample_weight}, X.index)
        return super().fit(X, y, sample_weight, **options)


def boosted():
    return Recorded(n_estimators=20, n_jobs=1, verbosity=-1)


@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(4000) % 3])
def test_a_boosted_model_gets_labels_turned_in_part_and_each_row_keeps_its_weight(weights):
    frames = make_column_transformer((StandardScaler(), ["a"]), remainder="passthrough")
    fitted = fair(make_pipeline(frames.set_output(transform="pandas"), boosted()))
    seen = fitted.fit(X, Y, weights).estimator_[-1].seen_
    total = np.ones(4000) if weights is None else weights
    assert len(seen) > 4000 and np.allclose(seen.weight.groupby(level=0).sum(), total)
    is_new = seen.y != Y[seen.index]
    assert seen.weight[is_new].sum() / total.sum() == pytest.approx(fitted.summary().changed)
    assert largest_gap(fitted.predict_proba(NEW)[:, 1], NEW.s) < 0.06


def test_labels_turn_whole_where_weights_would_not_follow_the_rows():
    from imblearn.pipeline import make_pipeline as resampling
    from imblearn.under_sampling import RandomUnderSampler

    passed_on = fair(boosted()).fit(X, Y, init_score=None).estimator_.seen_
    resampled = fair(resampling(RandomUnderSampler(random_state=0), boosted())).fit(X, Y)
    with config_context(enable_metadata_routing=True):
        routed = fair(make_pipeline(boosted())).fit(X, Y)
    assert len(passed_on) == 4000 and (passed_on.y != Y).any()
    for seen in (passed_on, resampled.estimator_[-1].seen_, routed.estimator_[-1].seen_):
        assert seen.weight.isna().all()


def test_folds_fitted_side_by_side_give_the_same_model_with_its_own_settings():
    together, in_turn = (
        fair(LGBMClassifier(n_estimators=20, n_jobs=cores, verbosity=-1)).fit(X, Y)
        for cores in (None, 1)
    )
    assert np.allclose(together.predict_proba(NEW), in_turn.predict_proba(NEW))
    assert together.summary().changed == in_turn.summary().changed > 0
    assert together.estimator_.n_jobs is None and together.baseline_.n_jobs is None


def test_it_follows_scikit_learns_protocol(model, tmp_path):
    assert is_classifier(model) and is_regressor(FairRegressor(Ridge()))
    assert model.feature_names_in_.tolist() == list(X) and model.n_features_in_ == 4
    with pytest.raises(NotFittedError):
        clone(model).predict(NEW)
    assert np.array_equal(clone(model).fit(X, Y).estimator_.coef_, model.estimator_.coef_)
    grid = {"fairclassifier__rho": [0.0, 0.2], "fairclassifier__estimator__C": [0.5]}
    search = GridSearchCV(make_pipeline(fair()), grid, cv=2, error_score="raise").fit(X, Y)
    assert search.best_params_["fairclassifier__rho"] == 0.2
    joblib.dump(model, tmp_path / "model")
    assert np.array_equal(joblib.load(tmp_path / "model").predict(NEW), model.predict(NEW))
    assert (tmp_path / "model").stat().st_size < 20_000  # so it holds no rows


def test_xgboosts_own_file_predicts_the_same_without_this_package(tmp_path):
    booster = pytest.importorskip("xgboost").XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1)
    fitted = fair(booster, sensitive=0).fit(np.c_[X.s == "v", X[FEATURES]], Y)
    new = NEW[FEATURES].to_numpy()
    fitted.estimator_.save_model(tmp_path / "model.json")
    np.save(tmp_path / "rows.npy", new)
    service = """
import sys; sys.modules["tvrepair"] = None
import numpy, xgboost
booster = xgboost.Booster(model_file="model.json")
numpy.save("scores.npy", booster.inplace_predict(numpy.load("rows.npy")))
"""
    subprocess.run([sys.executable, "-c", service], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "scores.npy"), fitted.predict_proba(new)[:, 1])
    assert largest_gap(fitted.predict_proba(new)[:, 1], NEW.s) < 0.08


def test_a_long_table_is_corrected_on_a_sample_and_trained_on_whole(monkeypatch):
    monkeypatch.setattr(sample, "LARGE_SAMPLE_ROWS", (8000, 8000))
    fitted = fair(make_pipeline(StandardScaler(), LogisticRegression()))
    fitted.fit(*people(30_000)[:2])
    assert fitted.summary().rows < 8000 and fitted.estimator_[0].n_samples_seen_ == 30_000
    assert largest_gap(fitted.decision_function(NEW), NEW.s) < 0.06


def test_a_person_stays_in_one_fold():
    rows = np.arange(600).repeat(4)
    fitted = fair(KNeighborsClassifier(1), rho=1)
    fitted.fit(X.iloc[rows].assign(person=rows), Y.iloc[rows], row_ids="person")
    assert fitted.summary().before["accuracy"].value < 0.8
    assert fitted.fit(X.iloc[rows], Y.iloc[rows]).summary().before["accuracy"].value > 0.9


def test_a_class_of_one_row_survives():
    y = np.where(Y, 1, np.where(X.b > 0, 2, 0))
    y[np.flatnonzero((X.s == "u") & (X.a > 1))[:1]] = 3
    fitted = fair(LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1), pos_label=1, rho=0.1)
    assert fitted.fit(X, y).predict_proba(NEW).shape == (10_000, 4)


def test_a_regressor_takes_amounts_and_a_few_whole_numbers():
    fitted = FairRegressor(Ridge(), "s", random_state=0).fit(X, AMOUNT)
    result, predictions = fitted.evaluate(NEW, NEW_AMOUNT), fitted.predict(NEW)
    assert result.after["r2"].value == pytest.approx(metrics.r2_score(NEW_AMOUNT, predictions))
    assert result.after["r2"].value > 0.5 and largest_gap(predictions, NEW.s) < 0.05
    assert largest_gap(fitted.fit(X, AMOUNT.clip(-2, 2).round()).predict(NEW), NEW.s) < 0.06


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("aim", [{}, {"ratio": 0.9, "selection_rate": 0.5}])
def test_a_model_that_cannot_be_fair_is_refused_with_a_rho_that_works(seed, aim):
    table = X[["a", "s"]]
    with pytest.raises(InfeasibleError, match="works") as caught:
        fair(random_state=seed, **aim).fit(table, Y)
    fitted = fair(rho=caught.value.smallest_rho, random_state=seed).fit(table, Y)
    assert fitted.evaluate(NEW[["a", "s"]], NEW_Y).after["auc"].value > 0.75


def test_a_model_that_pays_dearly_is_not_returned_in_silence():
    table, y, _ = people(6000, proxy=0.3)
    with pytest.warns(RepairWarning, match="power to rank"):
        fair().fit(table, y)


@pytest.mark.parametrize(
    ("estimator", "table", "y", "words"),
    [
        (LogisticRegression, X, Y, "must be a model"),
        ("xgboost", X, Y, "must be a model"),
        (Ridge(), X, Y, "FairRegressor"),
        (LogisticRegression(), X, AMOUNT, "FairRegressor"),
        (LogisticRegression(), X.assign(town="dale"), Y, "could not be fitted"),
        (LogisticRegression(), X.assign(s=["w", "w", *X.s[2:]]), Y, "'w' has fewer than 3"),
        (LogisticRegression(), X, 1 * (np.arange(4000) < 2), "at least 3 rows"),
    ],
)
def test_bad_input_is_refused(estimator, table, y, words):
    with pytest.raises(InputError, match=words):
        fair(estimator).fit(table, y)


def test_the_frontier_measures_each_rho_on_held_out_rows():
    options = {"sensitive": "s", "estimator": LogisticRegression(), "random_state": 0}
    found = frontier(X, Y, rhos=[0.2, 0, 1], X_test=NEW, y_test=NEW_Y, **options)
    table = found.table
    assert table.rho.tolist() == [0, 0.2, 1] and table.changed.is_monotonic_decreasing
    assert table.auc.is_monotonic_increasing and (table.bound > table.largest_gap).all()
    assert table.largest_gap[1] == pytest.approx(0.2, abs=0.04)
    assert found.repair(0.2).score(NEW, NEW_Y) == pytest.approx(table.accuracy[1])
    assert found.repair(0.1).rho == 0.1 and len(found.plot(0.2).axes) == 4
    assert "no repair" in str(found) and json.dumps(found.to_dict())
    assert frontier(X, Y, **options).alternatives[0].summary.rows == 1000
    refused = frontier(X[["a", "s"]], Y, rhos=[0], holdout=None, **options)
    assert refused.alternatives[0].refused and not refused.alternatives[0].summary.held_out
    options["estimator"] = Ridge()
    assert "r2" in frontier(X.assign(amount=AMOUNT), "amount", rhos=[0], **options).table
