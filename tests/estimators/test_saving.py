import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans

from tests.tables import wide
from tvrepair import GridDiscretizer, TVRepair, load

OPTIONS = [
    {},
    {"discretizer": "exact", "columns": ["job", "union"], "keep": ["age"], "reference": "f"},
    {"discretizer": GridDiscretizer({"age": [30, 50]}), "columns": ["age", "pay"]},
    {"discretizer": "score", "objective": "accuracy", "blind": True},
    {"discretizer": "tree", "constraint": "equalized_odds", "given": ["town"]},
    {
        "allowed": {"job": lambda old, new: new > old, "age": (-20, None)},
        "cost": {"pay": 2},
        "rho": 0.1,
    },
    {
        "sensitive": ["sex", "age"],
        "groups": {"age": [40]},
        "weights": "equal",
        "label_shift": 0.05,
        "rho": 0.1,
    },
]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
def test_a_loaded_repair_does_all_that_the_saved_one_did(options, tmp_path):
    (X, y), (new, truth) = wide(), wide(seed=1)
    repair = TVRepair(**{"sensitive": "sex", "random_state": 0, **options})
    repair.fit_transform(X, y)
    repair.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.transform(new).equals(repair.transform(new))
    assert loaded.summary() == repair.summary()
    assert loaded.certify(new, truth).bound == repair.certify(new, truth).bound
    assert loaded.fit(X, y).plan_.objective == pytest.approx(repair.plan_.objective)


def test_a_new_process_gives_the_same_rows_for_the_same_ids_from_pandas_and_polars(tmp_path):
    X, y = wide()
    X["id"] = [f"p{i}" for i in range(len(X))]
    repair = TVRepair("sex", objective="accuracy")
    expected = repair.fit_transform(X, y, row_ids="id")
    repair.save(tmp_path / "model")
    X.sample(frac=1, random_state=0).to_parquet(tmp_path / "in.parquet", index=False)
    script = """
import pandas, polars, tvrepair
repair = tvrepair.load("model")
repair.transform(pandas.read_parquet("in.parquet"), row_ids="id").to_parquet("pandas.parquet")
repair.transform(polars.read_parquet("in.parquet"), row_ids="id").write_parquet("polars.parquet")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = expected.sample(frac=1, random_state=0).reset_index(drop=True).astype(str)
    for name in ("pandas", "polars"):
        assert pd.read_parquet(tmp_path / f"{name}.parquet").astype(str).equals(expected)


@pytest.fixture
def saved(tmp_path):
    TVRepair("sex").fit(*wide()).save(tmp_path / "model")
    return tmp_path / "model"


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = json.dumps(change(json.loads(members["model.json"])))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_later_version_asks_for_an_upgrade(saved):
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        load(rewritten(saved, lambda document: {**document, "version": 99}))


def test_only_known_records_are_built(saved):
    with pytest.raises(ValueError, match="damaged"):
        load(
            rewritten(
                saved, lambda document: {**document, "content": {"record": "Path", "fields": {}}}
            )
        )


def test_any_damage_is_a_clear_error_or_harmless(saved):
    whole, X = saved.read_bytes(), wide(100)[0]
    expected, refused = load(saved).transform(X, row_ids=X.index), 0
    flips = [
        whole[:i] + bytes([whole[i] ^ 16]) + whole[i + 1 :]
        for i in range(0, len(whole), len(whole) // 60)
    ]
    for content in [b"", b"not a model", whole[: len(whole) // 2], *flips]:
        saved.write_bytes(content)
        try:
            loaded = load(saved)
        except ValueError as error:
            refused += "damaged" in str(error)
        else:
            assert loaded.transform(X, row_ids=X.index).equals(expected)
    assert refused > 30


def test_code_is_refused_and_the_old_file_stays_whole(saved):
    before = saved.read_bytes()
    repair = TVRepair("sex", columns=["pay"], discretizer=KMeans(3)).fit(wide()[0])
    with pytest.raises(ValueError, match="holds no code"):
        repair.save(saved)
    assert saved.read_bytes() == before


def test_the_file_does_not_grow_with_the_table(tmp_path):
    for rows in (2_000, 40_000):
        repair = TVRepair("sex", discretizer=GridDiscretizer(2), deterministic=False)
        repair.fit(*wide(rows)).save(tmp_path / str(rows))
    assert np.ptp(np.log([path.stat().st_size for path in tmp_path.iterdir()])) < 0.3
