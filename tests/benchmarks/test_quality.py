import numpy as np
import pandas as pd
import pytest

from benchmarks.peers import GROUP, one_hot
from benchmarks.quality import methods
from benchmarks.quality.__main__ import main
from benchmarks.quality.measures import values_unchanged
from benchmarks.quality.tables import tables
from benchmarks.quality.tasks import TASKS, Task


def without_the_proxy(train, y, test, seed):
    return train[["merit"]], test[["merit"]]


def test_a_method_of_ones_own_is_measured_and_written_beside_ours(tmp_path, monkeypatch):
    random = np.random.default_rng(1)
    X = pd.DataFrame({GROUP: random.integers(2, size=900), "merit": random.normal(size=900)})
    X["proxy"] = X[GROUP] + random.normal(0, 0.1, 900)
    y = (X.merit + X[GROUP] > 0.5).astype(int)
    monkeypatch.setitem(TASKS, "made-up", lambda folder: Task(X, y, y))
    output = tmp_path / "runs.csv"
    common = f"made-up --data . --seeds 1 --jobs 1 -o {output} --tables {tmp_path}".split()
    main([*common, "--methods", "No repair"])
    main(
        [
            *common,
            "--methods",
            "No repair|without `y`",
            "--resume",
            "--add",
            f"{__name__}:without_the_proxy",
        ]
    )

    raw, swap, own = pd.read_csv(output).to_dict("records")
    assert (raw["unchanged"], own["unchanged"]) == (1, 0.5)
    for kind in ("boosted", "forest", "neighbours"):
        assert raw[f"{kind} adversary"] > 0.99 and abs(swap[f"{kind} adversary"] - 0.5) < 0.1
    page = (tmp_path / "quality-made-up.md").read_text()
    assert f"without_the_proxy | {own['boosted accuracy']:.1%} |" in page


def test_a_one_hot_category_is_unchanged_only_if_all_its_indicators_are():
    table = pd.DataFrame({GROUP: 0, "job": pd.Categorical(list("abca")), "pay": [1, 2, None, 4]})
    prepared = one_hot(table.drop(columns=GROUP))
    prepared.loc[0, "job=b"] = 0.5
    assert values_unchanged(table, prepared) == pytest.approx(7 / 8)


def test_a_loss_is_to_a_peer_that_is_as_fair():
    figures = {
        methods.SWAP.name: (0.83, 0.01),
        methods.SCORE.name: (0.85, 0.01),
        methods.THRESHOLDS.name: (0.85, 0.01),
        methods.GRADIENT.name: (0.87, 0.1),
    }
    results = pd.DataFrame(
        {"constraint": methods.PARITY, "task": "t", "method": name, "seed": 0}
        | {"boosted accuracy": accuracy, "boosted gap": gap}
        for name, (accuracy, gap) in figures.items()
    )
    (loss,) = tables(results)["quality-losses.md"].splitlines()[2:]
    assert methods.SWAP.name in loss and methods.THRESHOLDS.name in loss and loss.endswith("2.0 |")
