"""Certificates, frontiers, the choice of `rho` and the evaluation of one model."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, norm
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from tests.tables import people, wide, written_tv
from tvrepair import (
    GridDiscretizer,
    ScoreDiscretizer,
    TreeDiscretizer,
    TVRepair,
    frontier,
    meet_bound,
)
from tvrepair.bounds.overlap import _pearson
from tvrepair.datasets import load_adult
from tvrepair.errors import InfeasibleError
from tvrepair.measure.certify.held_out import HeldOut, _draws
from tvrepair.table.batches import Source


def test_the_certificate_is_the_held_out_tv_plus_hoeffdings_margin():
    (X, _), (new, _) = people(), people(3000, seed=1)
    certificate = TVRepair("sex", rho=1).fit(X).certify(new, confidence=0.9)
    margin = np.sqrt(np.log(10) / 2 * (1 / new.sex.value_counts()).sum())
    assert certificate.observed == pytest.approx(written_tv(new.drop(columns="sex"), new.sex))
    assert certificate.bound == pytest.approx(certificate.observed + margin)


def test_the_certificate_covers_a_known_population():
    random = np.random.default_rng(0)
    truth = random.dirichlet(np.ones(12), 2)
    everyone = pd.DataFrame({"g": np.repeat([0, 1], 12), "x": np.tile(np.arange(12), 2)})

    def draw(rows):
        return everyone.iloc[random.choice(24, rows, p=truth.ravel() / 2)]

    covered = 0
    for _ in range(200):
        repair = TVRepair("g", rho=0.1).fit(draw(300))
        after = repair.count(everyone, sample_weight=truth.ravel())[1].counts
        covered += repair.certify(draw(300)).bound >= abs(after[0] - after[1]).sum() / 2
    assert covered >= 190


def test_certify_refuses_the_training_rows_and_asks_for_labels_only_where_needed():
    X, y = people()
    repair = TVRepair("sex").fit(X, y)
    with pytest.raises(ValueError, match="training rows"):
        repair.certify(X.sample(frac=1, random_state=0))
    assert repair.certify(X[X.sex == "m"]).bound == 1
    with pytest.raises(ValueError, match="Pass `y`"):
        TVRepair("sex", constraint="equalized_odds").fit(X, y).certify(people(seed=1)[0])


@pytest.mark.parametrize(
    ("options", "accuracy"),
    [({"discretizer": "score"}, 0.848), ({"discretizer": "tree"}, 0.84), ({"blind": True}, 0.8)],
)
def test_adults_official_split_keeps_its_accuracy_at_parity(options, accuracy):
    (X, y), (new, truth) = (
        (table.drop(columns=["income", "fnlwgt"]), table.income)
        for table in map(load_adult, ("train", "test"))
    )
    repair = TVRepair("sex", objective="accuracy", random_state=0, **options)
    model = HistGradientBoostingClassifier(random_state=0).fit(repair.fit_transform(X, y), y)
    predicted = pd.Series(model.predict(repair.transform(new)))
    assert (predicted == truth).mean() >= accuracy
    assert np.ptp(predicted.groupby(new.sex, observed=True).mean()) <= 0.015
    assert repair.certify(new).bound <= 0.08


def test_a_search_over_cells_warns_of_its_table_once():
    X, y = people(12_000)
    X["person_id"] = np.arange(len(X))
    with pytest.warns(UserWarning, match="identify rows") as caught:
        choice = meet_bound(X[:6000], y[:6000], X[6000:], y[6000:], sensitive="sex", bound=0.2)
    assert len(caught) == 1 and choice.candidates.cells.nunique() > 1


def test_a_frontier_equals_separate_fits():
    (X, y), (new, truth) = wide(), wide(seed=1)
    found = frontier(X, y, sensitive="sex", rhos=[0.1, 0, 0.2], X_test=new, y_test=truth)
    for row in found.table.itertuples():
        alone = TVRepair("sex", rho=row.rho).fit(X, y)
        assert row.change == pytest.approx(alone.plan_.change)
        assert row.bound == pytest.approx(alone.certify(new).bound)
        assert found.repair(row.rho).plan_.change == row.change
    assert json.dumps(found.to_dict()) and found.plot().axes


def test_the_frontiers_accuracy_is_that_of_the_best_model_on_the_cells():
    X, y = people()
    last = frontier(X, y, sensitive="sex", holdout=None).table.iloc[-1]
    best = pd.crosstab([X.hours, X.school], y).max(axis=1).sum() / len(X)
    assert (last.change, last.accuracy) == pytest.approx((0, best))


def test_the_default_frontier_holds_rows_out_and_starts_at_the_least_feasible_rho():
    X, _ = people()
    found = frontier(X, sensitive="sex", allowed={"hours": "fixed"})
    assert found.fits[0].histogram.sizes.sum() == pytest.approx(1500, abs=2)
    assert found.table.rho[0] > 0.2 and (found.table.bound > found.table.observed).all()


def test_meet_bound_certifies_on_rows_that_did_not_choose():
    (X, y), (new, truth) = wide(6000), wide(12_000, seed=1)
    loose, tight = (meet_bound(X, y, new, truth, sensitive="sex", bound=b) for b in (0.25, 0.1))
    assert loose.met and tight.met and loose.rho > tight.rho
    assert tight.certificate.rows.sum() == pytest.approx(6000, abs=2)
    assert tight.repair.certify(wide(50_000, seed=2)[0]).observed <= tight.certificate.bound
    with pytest.raises(InfeasibleError, match="hold out more"):
        meet_bound(X, y, new[:200], truth[:200], sensitive="sex", bound=0.05)


def test_evaluate_agrees_with_the_rows_written():
    X, y = wide(40_000)
    repair = TVRepair("sex", rho=0.1, columns=["pay", "age"], random_state=0)
    fair = repair.fit_transform(X, y)
    model = LogisticRegression().fit(fair, y)
    found, predicted = repair.evaluate(model, X, y), pd.Series(model.predict(fair))
    raw, coarse = (1 - model.score(table, y) for table in (X[["pay", "age"]], repair.discretize(X)))
    assert found.disparate_impact == pytest.approx(
        np.ptp(predicted.groupby(X.sex).mean()), abs=0.003
    )
    assert found.disparate_impact <= found.disparate_impact_bound == pytest.approx(0.095, abs=0.005)
    assert found.error == pytest.approx((predicted != y).mean(), abs=0.003)
    assert found.discretizing == pytest.approx(coarse - raw)
    assert found.degradation <= found.degradation_bound == pytest.approx(repair.plan_.change)


def test_certify_refuses_a_table_that_is_mostly_the_training_rows():
    X, _ = wide(12_000)
    repair = TVRepair("sex").fit(X[:9000])
    for rows in (X, X[:7000]):
        with pytest.raises(ValueError, match="training rows"):
            repair.certify(rows)
    for rows in (X[9000:], wide(200_000, seed=1)[0]):
        assert repair.certify(rows).bound < 0.25


def test_a_fitted_column_of_weights_is_used_again():
    X, y = wide(4000)
    X["weight"] = np.random.default_rng(0).lognormal(size=len(X))
    repair, new = TVRepair("sex").fit(X[:2000], y[:2000], "weight"), X[2000:]
    weighted = repair.certify(new, sample_weight=new.weight.to_numpy())
    assert repair.certify(new).bound == weighted.bound
    assert weighted.bound > repair.certify(new.drop(columns="weight")).bound
    observed = repair.check_transfer(new).observed
    assert observed == pytest.approx(weighted.observed)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"discretizer": "score", "deterministic": True},
        {"discretizer": "score", "blind": True},
        {"discretizer": ScoreDiscretizer(1500), "deterministic": False, "objective": "tv"},
        {"discretizer": TreeDiscretizer(800), "deterministic": False, "objective": "tv"},
        {"discretizer": GridDiscretizer(1500), "columns": ["pay"], "objective": "tv"},
        {"discretizer": "exact", "columns": ["age", "job", "town", "union"]},
    ],
)
def test_honest_rows_follow_the_fitted_counts_no_more_than_chance_allows(options):
    """A false alarm lies four standard deviations into the lower tail, so it is as rare as stated
    if the statistic is not shifted down."""
    deviations = []
    for seed in range(3):
        repair = TVRepair("sex", rho=1, **options).fit(*wide(2500, seed))
        for rows in (1000, 4000, 12_000):
            held = HeldOut.of(repair.fitted_, Source(wide(rows, rows + seed)[0]))
            statistic, freedom = map(np.sum, _pearson(*_draws(repair.fitted_, held.tally)))
            deviations.append(norm.ppf(chi2.cdf(statistic, freedom)))
    assert np.mean(deviations) > -1 and min(deviations) > -3
