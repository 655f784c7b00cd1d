import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tests.tables import wide
from tvrepair import ScoreDiscretizer, TreeDiscretizer, TVRepair


def leaning(groups, rows, seed):
    """Groups that differ in `skill`, which sets the label, and in a proxy that does not."""
    random = np.random.default_rng(seed)
    group = random.integers(groups, size=rows)
    skill, proxy = random.normal(size=(2, rows)) + np.outer([0.8, 2], group / (groups - 1))
    table = pd.DataFrame({"group": group, "skill": skill, "proxy": proxy})
    return table, (random.logistic(size=rows) < 2.5 * skill - 2.5).astype(int)


def impact_ratios(scores, groups, rate):
    """Each group's rate over the greatest. Rows that tie at the cut-off share its places."""
    above, tied = scores.rank(method="min", ascending=False) - 1, scores.map(scores.value_counts())
    rates = ((rate * len(scores) - above) / tied).clip(0, 1).groupby(groups).mean()
    return rates / rates.max()


@pytest.mark.parametrize("groups", [2, 6, 18])
def test_with_no_bound_a_blind_repair_keeps_the_scores_ranking(groups):
    (X, y), (new, truth) = leaning(groups, 4000, 0), leaning(groups, 20_000, 1)
    model = LogisticRegression().fit(X.drop(columns="group"), y)
    repair = TVRepair("group", rho=1, blind=True, discretizer=ScoreDiscretizer(model=model))
    output = repair.fit(X, y).transform(new).score
    scores = pd.Series(model.predict_proba(new.drop(columns="group"))[:, 1])
    assert roc_auc_score(truth, output) == pytest.approx(roc_auc_score(truth, scores), abs=0.01)
    for rate in (0.1, 0.25, 0.6):
        ours, own = (impact_ratios(each, new.group, rate) for each in (output, scores))
        assert abs(ours - own).max() <= 0.05


@pytest.mark.parametrize("discretizer", [ScoreDiscretizer(6), TreeDiscretizer(6)])
def test_a_named_size_counts_the_outputs(discretizer):
    X, y = wide()
    repair = TVRepair("sex", blind=True, objective="accuracy", discretizer=discretizer).fit(X, y)
    inputs, outputs = repair.plan_.kernels[0].shape
    assert outputs == len(repair.cells_) == len(repair.representatives()) == 6 < inputs
    assert len(repair.discretize(X).drop_duplicates()) == 6
    before, after = repair.count(X, y)
    assert before.counts.shape == after.counts.shape == (2, 6, 2)
    cells = pd.crosstab(X.sex, repair.explain(X).cell)
    np.testing.assert_array_equal(before.rows, cells)
    np.testing.assert_allclose(after.rows / after.rows.sum(axis=1)[:, None], repair.plan_.repaired)


@pytest.mark.parametrize(
    "options",
    [{"blind": True}, {"blind": True, "deterministic": True, "across": "each"}],
    ids=["randomized", "deterministic"],
)
def test_the_certificate_covers_the_true_tv(options):
    def table(rows, seed):
        X, y = leaning(4, rows, seed)
        return X.assign(half=X.group // 2, group=X.group % 2), y

    sensitive = ["half", "group"]
    repair = TVRepair(sensitive, discretizer="score", objective="accuracy", **options)
    repair.fit(*table(1000, 0))
    population = table(100_000, 1)[0]
    output = repair.transform(population).score
    compared = [[name] for name in sensitive] if "across" in options else [sensitive]
    tables = [
        pd.crosstab([population[n] for n in own], output, normalize="index") for own in compared
    ]
    truth = max(abs(own.values[:, None] - own.values).sum(axis=2).max() / 2 for own in tables)
    bounds = np.array([repair.certify(table(8000, seed)[0]).bound for seed in range(2, 42)])
    assert truth > 0.04  # the fit is small, so there is something to cover
    assert (bounds >= truth).mean() >= 0.95 and bounds.mean() < truth + 0.08


def test_the_transfer_bound_does_not_grow_with_the_input_cells():
    (X, y), (new, _) = wide(20_000), wide(20_000, seed=1)
    repair = TVRepair("sex", discretizer="score", deterministic=True).fit(X, y)
    check = repair.check_transfer(new)
    assert repair.histogram_.n_cells > 2000 and check.observed <= check.bound < 0.1
