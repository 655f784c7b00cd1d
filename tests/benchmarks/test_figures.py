import numpy as np
import pandas as pd
import pytest

from benchmarks.peers import GROUP
from benchmarks.quality import figures, labels, models
from benchmarks.quality.parts import Bench
from benchmarks.quality.tasks import TASKS, Split, Task
from tvrepair.errors import InfeasibleError


def test_the_largest_gap_is_that_of_the_worst_cut_off():
    random = np.random.default_rng(0)
    groups = pd.Series(random.integers(2, size=200))
    scores = random.integers(12, size=200) + groups
    gaps = [np.ptp((scores > cut).groupby(groups).mean()) for cut in range(13)]
    assert figures.largest_gap(scores, groups) == pytest.approx(max(gaps))


def test_rows_that_tie_at_the_cut_off_are_accepted_in_part():
    assert figures.impact_ratio([2, 1, 1, 0], pd.Series([0, 0, 1, 1]), 0.5) == pytest.approx(1 / 3)


def test_a_lottery_is_taken_at_its_mean():
    split = Split(None, None, pd.DataFrame({GROUP: [0, 1]}), pd.Series([0, 1]))
    assert figures.accuracy_and_gap([0.2, 0.6], split) == pytest.approx((0.7, 0.4))


@pytest.mark.parametrize(("gap", "accuracy"), [(0.02, 0.8), (0.11, 0.85), (0.0, 0.78)])
def test_a_lottery_is_mixed_with_another_model_to_reach_a_gap(gap, accuracy):
    others = [(0.9, 0.2), (0.7, -0.08), (0.5, -0.08)]
    assert figures.accuracy_at(gap, (0.8, 0.02), others) == pytest.approx(accuracy)


def test_a_peer_that_is_never_as_fair_has_no_figure():
    assert np.isnan(figures.accuracy_at(0.01, (0.8, 0.1), [(0.9, 0.2)]))
    assert np.isnan(figures.auc_at(0.9, [(0.8, 0.5), (0.7, 0.8)]))


def test_refusals_and_losses_are_reported_and_peers_run_once(tmp_path, monkeypatch):
    X = pd.DataFrame({GROUP: [0, 1] * 60, "merit": [0.1, 0.1, 0.9, 0.9] * 30})
    y, calls = (X.merit > 0.5).astype(int), []

    def right(split, seed):
        calls.append(seed)
        return models.by_score(split.test.merit)

    def backwards(split, seed, rho=0):
        if rho != 0.1:
            raise InfeasibleError("No.", 0.1)
        return models.by_score(1 - split.test.merit)

    monkeypatch.setitem(TASKS, "made-up", lambda folder: Task(X, y, y, official=80))
    monkeypatch.setattr(models, "fair_classifier", backwards)
    for peer in ("unrepaired", "exponentiated_gradient", "grid_search"):
        monkeypatch.setattr(models, peer, right)
    _, row = labels.tasks(Bench(tmp_path, ["made-up"], tmp_path))
    assert row[1:3] == ["2 of 2", "0.0%"] and row[6:8] == ["-100.00", "2 of 2"]
    assert row[-2:] == ["-1.000", "2 of 2"] and calls == [0]
