import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.binning import Binning
from tests.tables import people
from tvrepair import GridDiscretizer, TVRepair


class Binned(Binning, TVRepair):
    pass


EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_sparse_data": (
        "Sparse input is refused. scikit-learn 1.6 runs this check whatever the tags say."
    ),
    "check_pipeline_consistency": "One of its features equals `y`, which is refused.",
    "check_estimators_pickle": (
        "It compares the draws for 30 rows. An unpickled repair draws such small batches from "
        "fresh entropy, so that the workers of a service do not share their random numbers."
    ),
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are survey weights by default, so a weight of 2 is less evidence than two rows "
        "and may give other cells. With weight_kind='frequency' they are equal."
    ),
}


@parametrize_with_checks(
    [Binned(0, random_state=0)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
def test_the_estimator_checks(estimator, check):
    check(estimator)


def pipeline(**options):
    return make_pipeline(TVRepair("sex", random_state=0, **options), LogisticRegression())


def test_cross_validated_predictions_are_fair_and_the_same_in_two_processes():
    X, y = people(6000)
    alone, shared = (cross_val_predict(pipeline(), X, y, cv=3, n_jobs=jobs) for jobs in (1, 2))
    assert (alone == shared).all()
    assert abs(alone[X.sex == "m"].mean() - alone[X.sex == "f"].mean()) < 0.04


def test_a_grid_search_finds_that_a_larger_rho_is_more_accurate():
    X, y = people(6000)
    grid = {"tvrepair__rho": [0, 0.5], "tvrepair__discretizer__bins": [1, 4]}
    search = GridSearchCV(
        pipeline(discretizer=GridDiscretizer()), grid, scoring="accuracy", cv=2, n_jobs=2
    )
    assert search.fit(X, y).best_params_ == {"tvrepair__rho": 0.5, "tvrepair__discretizer__bins": 4}


def test_a_clone_is_unfitted_with_equal_parameters():
    repair = TVRepair(["sex"], rho=0.1, weights={"f": 1, "m": 2}).fit(people()[0])
    assert clone(repair).get_params() == repair.get_params()
    assert not hasattr(clone(repair), "plan_")


@pytest.mark.parametrize(
    ("kind", "container"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)]
)
def test_set_output(kind, container):
    X, _ = people()
    for table, sensitive, names in [
        (X, "sex", ["hours", "school"]),
        (pl.from_pandas(X), "sex", ["hours", "school"]),
        (pa.table(X), "sex", ["hours", "school"]),
        (X.assign(sex=X.sex == "m").to_numpy(int), 0, ["x1", "x2"]),
    ]:
        fair = TVRepair(sensitive, rho=1).set_output(transform=kind).fit_transform(table)
        assert isinstance(fair, container) and list(fair.columns) == names
        assert (fair.to_numpy() == X[["hours", "school"]].to_numpy()).all()


def test_set_output_keeps_the_types_of_another_container():
    X = pl.from_pandas(people()[0]).with_columns(town=pl.lit("north"))
    assert TVRepair("sex").set_output(transform="pandas").fit_transform(X).hours.dtype == np.int64
