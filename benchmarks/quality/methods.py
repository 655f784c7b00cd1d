"""Each method, as a function from a split to the tables that a model then sees.

To add your own, write `def repair(train, y, test, seed)` in a module of yours, and return the two
repaired DataFrames. Both inputs have a 0/1 column "group", which the outputs must not have. Then:

    python -m benchmarks.quality compas-race --data FOLDER --add my_module:repair
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from benchmarks import peers
from benchmarks.peers import GROUP
from tvrepair import SwapRepair, TVRepair

PARITY, ODDS = "demographic_parity", "equalized_odds"


class Prepared(NamedTuple):
    """`weights` are for the training rows. `certify` gives the bound from the test labels."""

    train: pd.DataFrame
    test: pd.DataFrame
    weights: Any = None
    certify: Callable[[Any], float] | None = None


@dataclass(frozen=True)
class Method:
    """It either prepares tables, or makes one fair model and predicts with that.

    A `main` method runs on every task, and a `slow` one on the fewest. `needs` is its package.
    """

    name: str
    prepare: Callable[..., tuple[Any, ...]] | None = None
    predict: Callable[..., Any] | None = None
    main: bool = False
    slow: bool = False
    needs: str = "tvrepair"


def unrepaired(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int) -> Prepared:
    return Prepared(train.drop(columns=GROUP), test.drop(columns=GROUP))


def on_cells(
    train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int, **options: Any
) -> Prepared:
    repair = TVRepair(GROUP, random_state=seed, **options)
    fair = repair.fit_transform(train, y)
    return Prepared(
        fair, repair.transform(test), None, lambda truth: repair.certify(test, truth).bound
    )


def swapped(train: pd.DataFrame, y: pd.Series | None, test: pd.DataFrame, seed: int) -> Prepared:
    swap = SwapRepair(GROUP, random_state=seed)
    return Prepared(swap.fit_transform(train, y), swap.transform(test))


def swapped_without_labels(
    train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int
) -> Prepared:
    return swapped(train, None, test, seed)


def numbers(train: pd.DataFrame, test: pd.DataFrame) -> list[pd.DataFrame]:
    """One-hot encoded, with the training medians for missing numbers."""
    medians = train.select_dtypes("number").median()
    return [peers.one_hot(table.fillna(medians)) for table in (train, test)]


def correlation_remover(
    train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int
) -> Prepared:
    from fairlearn.preprocessing import CorrelationRemover

    tables = numbers(train, test)
    remover = CorrelationRemover(sensitive_feature_ids=[GROUP]).fit(tables[0])
    names = tables[0].columns.drop(GROUP)
    return Prepared(*(pd.DataFrame(remover.transform(table), columns=names) for table in tables))


def data_repairer(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int) -> Prepared:
    parts = [(t.drop(columns=GROUP), y, t[GROUP].astype("category")) for t in (train, test)]
    repairer = peers.aequitas("data_repairer").DataRepairer()
    repairer.fit(*parts[0])
    return Prepared(*(repairer.transform(*part)[0] for part in parts))


def _features(data: Any) -> pd.DataFrame:
    return pd.DataFrame(data.features, columns=data.feature_names).drop(columns=GROUP)


def impact_remover(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int) -> Prepared:
    """It has no `transform`, so each table is repaired on its own, as its documentation does."""
    remover = peers.aif360().DisparateImpactRemover(sensitive_attribute=GROUP)
    data = (peers.dataset(table, np.zeros(len(table))) for table in numbers(train, test))
    return Prepared(*(_features(remover.fit_transform(table)) for table in data))


def reweighing(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int) -> Prepared:
    weighted = (
        peers.aif360().Reweighing(**peers.SIDES).fit_transform(peers.dataset(train[[GROUP]], y))
    )
    return Prepared(train.drop(columns=GROUP), test.drop(columns=GROUP), weighted.instance_weights)


def fair_representations(
    train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int
) -> Prepared:
    """LFR. Its gradients are numerical, so it learns on 2,000 rows with a bounded budget."""
    tables = numbers(train, test)
    scaler = StandardScaler().set_output(transform="pandas").fit(tables[0].drop(columns=GROUP))
    tables = [scaler.transform(t.drop(columns=GROUP)).assign(**{GROUP: t[GROUP]}) for t in tables]
    model = peers.aif360().LFR(**peers.SIDES, k=5, Ax=0.1, Ay=1.0, Az=2.0, seed=seed)
    model.fit(peers.dataset(tables[0][:2000], y[:2000]), maxiter=5000, maxfun=10_000)
    return Prepared(
        *(_features(model.transform(peers.dataset(t, np.zeros(len(t))))) for t in tables)
    )


def optimized(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int) -> Prepared:
    """`OptimPreproc` on the two numeric columns that follow the label best, in up to 5 bins each.

    Its own `transform` fails on pandas 3, so rows are drawn here from the mapping that it learned.
    """
    tables = numbers(train, test)
    numeric = train.drop(columns=GROUP).select_dtypes("number").columns
    names = list(tables[0][numeric].corrwith(y).abs().nlargest(2).index)
    edges = {name: np.unique(tables[0][name].quantile([0.2, 0.4, 0.6, 0.8])) for name in names}
    coded = [
        pd.DataFrame({GROUP: t[GROUP], **{n: np.searchsorted(edges[n], t[n]) for n in names}})
        for t in tables
    ]
    data = peers.dataset(peers.one_hot(coded[0].astype(dict.fromkeys(names, "category"))), y)
    learned = peers.optimized_preprocessing(names).fit(data).OpT
    joint = learned.dfP.clip(lower=0).mul(
        learned.dfPxyd["Frequency"].astype(float).fillna(0) + 1e-12, axis=0
    )
    joint = joint.groupby([GROUP, *names]).sum().T.groupby(names).sum().T
    chances = {
        tuple(map(float, key)): row / row.sum()
        for key, row in zip(joint.index, joint.to_numpy(), strict=True)
    }
    targets, random = np.array(joint.columns.tolist(), float), np.random.default_rng(seed)
    for table in coded:
        for key, rows in table.groupby([GROUP, *names]).groups.items():
            if key in chances:
                table.loc[rows, names] = targets[
                    random.choice(len(targets), len(rows), p=chances[key])
                ]
    return Prepared(*(table[names].add_prefix("bin of ") for table in coded))


def threshold_optimizer(
    model: Any, constraint: str, train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int
) -> Any:
    from fairlearn.postprocessing import ThresholdOptimizer

    fair = ThresholdOptimizer(
        estimator=model, constraints=constraint, predict_method="predict_proba"
    )
    fair.fit(train, y, sensitive_features=train[GROUP])
    return fair.predict(test, sensitive_features=test[GROUP], random_state=seed)


def exponentiated_gradient(
    model: Any, constraint: str, train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, seed: int
) -> Any:
    """It never reads the group when it predicts, so it is the peer of a blind repair."""
    from fairlearn import reductions

    moment = reductions.EqualizedOdds if constraint == ODDS else reductions.DemographicParity
    fair = reductions.ExponentiatedGradient(
        model, moment(), sample_weight_name="model__sample_weight"
    )
    fair.fit(train.drop(columns=GROUP), y, sensitive_features=train[GROUP])
    return fair.predict(test.drop(columns=GROUP), random_state=seed)


UNREPAIRED = Method("No repair", unrepaired, main=True)
SWAP = Method("`SwapRepair`, defaults", swapped, main=True)
SWAP_UNLABELLED = Method("`SwapRepair`, without `y`", swapped_without_labels, main=True)
CELLS = Method("`TVRepair`, defaults", on_cells, main=True)
FEWEST = Method(
    "`TVRepair`, fewest moves", partial(on_cells, objective="tv", deterministic=False), main=True
)
SCORE = Method("`TVRepair`, score cells", partial(on_cells, discretizer="score"), main=True)
THRESHOLDS = Method(
    "fairlearn `ThresholdOptimizer`", predict=threshold_optimizer, main=True, needs="fairlearn"
)
GRADIENT = Method(
    "fairlearn `ExponentiatedGradient`",
    predict=exponentiated_gradient,
    slow=True,
    needs="fairlearn",
)
METHODS = {
    PARITY: [
        UNREPAIRED,
        SWAP,
        SWAP_UNLABELLED,
        CELLS,
        FEWEST,
        SCORE,
        Method("`TVRepair`, blind", partial(on_cells, blind=True)),
        Method(
            "`TVRepair`, blind, score cells",
            partial(on_cells, blind=True, discretizer="score"),
        ),
        Method("fairlearn `CorrelationRemover`", correlation_remover, needs="fairlearn"),
        Method("aequitas `DataRepairer`", data_repairer, needs="aequitas"),
        Method("AIF360 `DisparateImpactRemover`", impact_remover, needs="aif360"),
        Method("AIF360 `Reweighing`", reweighing, needs="aif360"),
        Method("AIF360 `LFR`", fair_representations, slow=True, needs="aif360"),
        Method("AIF360 `OptimPreproc`", optimized, slow=True, needs="aif360"),
        THRESHOLDS,
        GRADIENT,
    ],
    ODDS: [
        UNREPAIRED,
        Method(CELLS.name, partial(on_cells, constraint=ODDS)),
        Method(SCORE.name, partial(on_cells, constraint=ODDS, discretizer="score")),
        THRESHOLDS,
        GRADIENT,
    ],
}
