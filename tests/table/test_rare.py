"""Text that few rows share stays out of a model, and text that it never saw is noticed."""

import pickle
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.tables import wide
from tvrepair import GridDiscretizer, TVRepair
from tvrepair.errors import InputError, RepairWarning
from tvrepair.table import sample


def with_remarks(rows=3000):
    X, y = wide(rows)
    remarks = np.random.default_rng(0).choice(["fine", "late", "absent"], rows).astype(object)
    remarks[:40] = [f"secret {number // 4}" for number in range(40)]
    remarks[40:45] = "five of these"
    return X.assign(remark=remarks), y


OPTIONS = [
    {},
    {"columns": ["pay", "remark"]},
    {"columns": ["union", "remark"], "discretizer": GridDiscretizer(50)},
    {"discretizer": "score", "blind": True},
    {"given": ["job"], "objective": "accuracy"},
]


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("options", OPTIONS)
def test_a_model_holds_no_text_of_under_five_rows(options, is_long, tmp_path, monkeypatch):
    if is_long:
        monkeypatch.setattr(sample, "SAMPLE_ROWS", (1000, 1000))
        monkeypatch.setattr(sample, "LARGE_SAMPLE_ROWS", (1000, 1000))
    X, y = with_remarks()
    repair = TVRepair("sex", **options).fit(X, y)
    repair.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as saved:
        stored = b"".join(map(saved.read, saved.namelist()))
    assert b"secret" not in stored + pickle.dumps(repair) + str(repair.summary()).encode()
    assert is_long or b"five of these" in stored
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "secret" not in repair.transform(X).to_csv()


def test_a_cell_of_rare_values_alone_says_so():
    X, _ = with_remarks()
    repair = TVRepair("sex", rho=1, columns=["remark"], discretizer=GridDiscretizer(50)).fit(X)
    assert repair.transform(X).remark.tolist() == ["(rare)"] * 40 + X.remark[40:].tolist()


def test_categories_that_are_rare_only_in_the_sample_are_kept(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", (1000, 1000))
    X, _ = wide(12_000)
    X["shop"] = [f"shop {number % 400}" for number in range(len(X))]
    assert TVRepair("sex").fit_transform(X).shop.isin(X.shop).all()


@pytest.fixture
def fitted():
    X = pd.DataFrame({"sex": ["f", "m"] * 300, "job": ["care", "site", "desk"] * 200})
    return TVRepair("sex").fit(X), X


@pytest.mark.parametrize("rows", [1, 600])
def test_a_column_in_another_spelling_is_refused_with_its_count_and_examples(fitted, rows):
    repair, X = fitted
    with pytest.raises(InputError, match=rf"'job'.* {rows} row.*'CARE'"):
        repair.transform(X.assign(job=X.job.str.upper())[:rows])


def test_a_few_unseen_values_are_a_warning_and_many_an_error(fitted):
    repair, X = fitted
    with pytest.warns(RepairWarning, match="'job'.* 3 rows.*'mine'"):
        assert repair.transform(X.assign(job=X.job.mask(X.index < 3, "mine"))).job.isin(X.job).all()
    with pytest.warns(RepairWarning, match="1 row"):
        repair.transform(X[:1].assign(job="mine"))
    with pytest.raises(InputError, match="300 rows"):
        repair.transform(X.assign(job=X.job.mask(X.index < 300, "mine")))
