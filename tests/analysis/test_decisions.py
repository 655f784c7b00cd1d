"""Scores, selection rates and impact ratios, against pandas, SciPy and scikit-learn."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from tests.audits import figures, same
from tests.tables import people, wide
from tvrepair import TVRepair, audit, frontier, meet_bound
from tvrepair.display import rounded_up
from tvrepair.errors import InfeasibleError, InputError


@pytest.fixture(scope="module")
def scored():
    X, y = wide(1200)
    return X[["sex", "town", "age"]].assign(score=np.log(X.pay)), y


def decisions(X, y=None, sensitive="sex", predictions="score", **options):
    return audit(X, y, sensitive=sensitive, predictions=predictions, **options).decisions


@pytest.mark.parametrize("rate", [None, 0.2])
def test_each_table_matches_pandas(scored, rate):
    X, y = scored
    found = decisions(X, y, ["sex", "town"], selection_rate=rate)
    selected = X.score > X.score.quantile(1 - (rate or 0.5))
    for table, by in zip(found.impacts, (X.sex, X.town, [X.sex, X.town]), strict=True):
        expected = selected.groupby(by).agg(["size", "sum", "mean"])
        expected["ratio"] = expected["mean"] / expected["mean"].max()
        shown = [(g.rows, g.selected, g.rate, g.ratio) for g in table.groups]
        assert np.array(shown) == pytest.approx(expected.to_numpy())
        assert all(g.low <= g.ratio <= g.high for g in table.groups)
    between_sexes = ks_2samp(X.score[X.sex == "f"], X.score[X.sex == "m"]).statistic
    assert found.impacts[0].cutoff_gap == pytest.approx(between_sexes)
    assert found.cutoff_gap == found.impacts[2].cutoff_gap >= found.parity_gap
    assert found.auc == pytest.approx(roc_auc_score(y, X.score))
    assert found.accuracy == pytest.approx((selected == y).mean())


def test_dask_and_frequency_weights_give_the_figures_of_the_rows(scored):
    X = scored[0].assign(w=np.arange(1200) % 3)
    expected = same(decisions(X.loc[X.index.repeat(X.w)].drop(columns="w")))
    lazy = dd.from_pandas(X, npartitions=3)
    options = {"sample_weight": "w", "weight_kind": "frequency"}
    assert figures(decisions(X, **options)) == expected
    assert figures(decisions(lazy, predictions=lazy.score, **options)) == expected


def test_groups_and_scores_alone_are_enough(scored):
    X = scored[0]
    expected = decisions(X).rates
    assert decisions(X[["sex", "score"]]).rates == expected
    assert decisions(X[["sex"]], predictions=X.score).rates == expected
    assert decisions(X[["sex"]].to_numpy(), sensitive=0, predictions=X.score).rates == expected


def test_the_unknown_are_counted_and_serve_the_attributes_that_they_have(scored):
    X = scored[0].assign(town=lambda X: X.town.mask(X.index < 40))
    options = {"sensitive": ["sex", "town"], "predictions": "score"}
    skipped, own = (audit(X, missing_group=how, **options) for how in ("skip", "own"))
    assert [table.unknown for table in skipped.decisions.impacts] == [0, 40, 40]
    assert sum(group.rows for group in skipped.groups) == 1160
    assert skipped.unknown == own.unknown == 40 and "unknown in 40 rows" in str(skipped)
    assert {g.name: g.rows for g in own.decisions.impacts[1].groups}["(missing)"] == 40


def test_a_gap_inside_bins_shows_where_the_bins_agree():
    age = np.tile(np.arange(20, 60), 30)
    X = pd.DataFrame({"age": age, "x": np.arange(1200) % 7, "score": age % 20 / 2})
    found = decisions(X, sensitive="age", groups={"age": [40]})
    assert found.parity_gap == 0
    assert [(own.bin, own.lowest, own.gap) for own in found.inside_bins] == [
        ("<40", "20 to 24", 1),
        (">=40", "40 to 44", 1),
    ]


def test_a_regression_gets_its_error_and_a_classifier_gives_its_scores(scored):
    X, y = scored
    target = X.score + X.age / 50
    assert decisions(X, target).rmse == pytest.approx(root_mean_squared_error(target, X.score))
    model = LogisticRegression().fit(X[["score"]], y)
    found = decisions(X, y, predictions=None, model=model, selection_rate=0.1)
    assert found.rates == decisions(X, selection_rate=0.1).rates


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selection_rate": 1}, "strictly between"),
        ({"selection_rate": 60}, "strictly between"),
        ({"selection_rate": 0.5, "predictions": None}, "Pass them as"),
        ({"selection_rate": 0.5, "predictions": "town"}, "Pass numbers"),
        ({"predictions": np.full(1200, 0.3)}, "Every score"),
        ({"predictions": np.r_[np.inf, np.arange(1199)]}, "infinite"),
        ({"predictions": np.arange(1200) % 2 + 1}, "same form"),
    ],
)
def test_bad_predictions_are_refused(scored, options, message):
    with pytest.raises(InputError, match=message):
        decisions(*scored, **options)


def test_evaluate_cuts_scores_and_states_the_rate_of_its_bound():
    X, _ = people(20_000)
    y = X.hours / 10 + X.school + np.random.default_rng(0).normal(size=len(X))
    repair = TVRepair("sex", rho=0.1, random_state=0)
    fair = repair.fit_transform(X, y)
    model = LinearRegression().fit(fair, y)
    found, scores = repair.evaluate(model, X, y, selection_rate=0.3), model.predict(fair)
    gap = ks_2samp(scores[X.sex == "f"], scores[X.sex == "m"]).statistic
    assert found.cutoff_gap == pytest.approx(gap, abs=0.002)
    assert found.rmse == pytest.approx(root_mean_squared_error(y, scores), abs=0.01)
    assert found.four_fifths_bound == pytest.approx(1 - 0.1 / found.highest_rate)
    (line,) = (line for line in str(found).splitlines() if "Four-fifths" in line)
    assert rounded_up(found.highest_rate, 4) in line


def test_the_frontiers_auc_and_ratio_are_those_of_the_rows():
    X, y = people()
    scores = pd.Series(y).groupby([X.hours, X.school]).transform("mean")
    selected = scores > scores.median()
    options = {"rhos": [0, 1], "holdout": None, "selection_rate": selected.mean()}
    table = frontier(X, y, sensitive="sex", **options).table
    rates = selected.groupby(X.sex).mean()
    assert table.impact_ratio.tolist() == pytest.approx([1, rates.min() / rates.max()])
    assert table.auc[1] == pytest.approx(roc_auc_score(y, scores))


def test_a_certified_ratio_holds_for_the_worst_model_and_rare_labels_still_choose():
    (X, y), (new, truth) = people(6000), people(20_000, seed=1)
    y, truth = (own * (np.arange(len(own)) % 5 == 0) for own in (y, truth))
    choice = meet_bound(X, y, new, truth, sensitive="sex", ratio=0.8, selection_rate=0.6)
    assert choice.met and choice.certified_ratio >= 0.8 and "0.6 or more" in str(choice)
    passing = choice.candidates.query("expected <= 0.12")
    assert np.ptp(passing.accuracy) < 1e-9 and choice.rho == passing.rho[passing.auc.idxmax()]
    women, men = choice.repair.count(people(200_000, seed=2)[0])[1].cell_counts
    order = np.argsort(women / (women + men))
    last = np.searchsorted(np.cumsum((women + men)[order]), 0.6 * 200_000)
    accepted = order[: last + 1]
    assert women[accepted].sum() / women.sum() >= 0.8 * men[accepted].sum() / men.sum()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ratio": 0.9, "selection_rate": 0.1}, InfeasibleError, "cannot certify a ratio of 0.9"),
        ({"ratio": 0.8}, InputError, "needs `selection_rate`"),
        ({"ratio": 80, "selection_rate": 0.5}, InputError, "strictly between"),
        ({"ratio": 0.8, "bound": 0.1}, InputError, "either"),
        ({"ratio": 0.8, "selection_rate": 0.5, "given": ["school"]}, InputError, "whole groups"),
    ],
)
def test_a_ratio_that_cannot_be_had_is_a_clear_error(options, error, message):
    with pytest.raises(error, match=message):
        meet_bound(*people(), *people(seed=1), sensitive="sex", **options)
