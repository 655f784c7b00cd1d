"""The README's table: each way to a fair LightGBM, on Adult's official split by sex.

python -m benchmarks.quality.headline headline --tables docs/tables
"""

from collections.abc import Callable
from functools import partial

import pandas as pd

from benchmarks.quality import methods, models, scores
from benchmarks.quality.figures import figures, shown
from benchmarks.quality.labels import RUNS
from benchmarks.quality.models import Predicted, by_score
from benchmarks.quality.parts import Bench, Rows, run
from benchmarks.quality.tasks import HEADLINE_TASK, Split

_COLUMNS = ["Accuracy", "AUC", "Gap"]


def _on_table(prepare: Callable[..., methods.Prepared], split: Split, seed: int) -> Predicted:
    data = prepare(split.train, split.y, split.test, seed)
    return by_score(models.chances(models.new_model().fit(data.train, split.y), data.test))


def headline(bench: Bench) -> Rows:
    split, scored = bench.split(HEADLINE_TASK), bench.peer(scores.model_scores, HEADLINE_TASK)

    def each_seed(method: Callable[[Split, int], Predicted]) -> list[Predicted]:
        return [method(split, seed) for seed in range(RUNS)]

    lottery = bench.peer(models.exponentiated_gradient, HEADLINE_TASK)
    thresholds = [scores.threshold_optimizer(scored, split.y, seed) for seed in range(RUNS)]
    yield ["Method", *_COLUMNS, "Reads the group in service"]
    for name, runs, reads in (
        ("No repair", [by_score(scored.test.score)], "No"),
        ("`FairClassifier`", each_seed(models.fair_classifier), "No"),
        ("fairlearn `ExponentiatedGradient`", [Predicted(lottery.accepted)], "No"),
        ("`ScoreRepair`", [by_score(scores.score_repair(scored))], "Yes"),
        (scores.THRESHOLDS, thresholds, "Yes"),
        ("`SwapRepair`", each_seed(partial(_on_table, methods.swapped)), "Yes"),
        ("`TVRepair`", each_seed(partial(_on_table, methods.on_cells)), "Yes"),
    ):
        mean = pd.DataFrame(figures(predicted, split) for predicted in runs).mean()
        yield [name, *shown(mean, _COLUMNS), reads]


if __name__ == "__main__":
    run("quality", [headline], __doc__, None)
