"""The paper's bounds against real shifts of the American Community Survey, by place and by year."""

from collections.abc import Iterator
from itertools import permutations
from os import PathLike

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from tvrepair import transfer
from tvrepair.errors import InputError
from tvrepair.histogram import Floats, Histogram
from tvrepair.report.experiments.acs_files import FEATURES, SEXES, load_excerpts
from tvrepair.report.experiments.grids import crossed, grid_experiment, grid_table
from tvrepair.report.experiments.result import Experiment

_SETTINGS = (
    "Regions: demographic parity, variance budget",
    "Regions: the same, randomized policy",
    "Regions: equal opportunity, norm budget",
    "Years: demographic parity, label-shift budget",
)


def acs_experiment(path: str | PathLike[str], bands: int = 30) -> Experiment:
    """Threshold a logistic model of income for each sex, and use it in another region or year.

    The cells are `bands` quantile bands of the source's scores, and the thresholds are their edges.
    Each budget is the measured shift. Regions are compared in the first year that each pair shares.
    """
    if not 3 <= bands <= 200:
        raise InputError(f"`bands` must be from 3 to 200; got {bands}.")
    tables = load_excerpts(path)
    pairs: dict[tuple[str, str], tuple[tuple[str, int], tuple[str, int]]] = {}
    for source, target in permutations(tables, 2):
        if source[1] == target[1] or (source[0] == target[0] and source[1] < target[1]):
            pairs.setdefault((source[0], target[0]), (source, target))
    if not pairs:
        raise InputError(f"No two excerpts in {str(path)!r} share a region or a year.")
    models = {source: _fit(tables[source]) for source in {source for source, _ in pairs.values()}}

    grids: list[pd.DataFrame] = []
    for source, target in pairs.values():
        scores = [models[source].predict_proba(tables[key])[:, 1] for key in (source, target)]
        edges = np.unique(np.quantile(scores[0], np.arange(1, bands) / bands))
        before, after = (
            _count(tables[key], np.searchsorted(edges, each), len(edges) + 1)
            for key, each in zip((source, target), scores, strict=True)
        )
        name = "{} {} to {} {}".format(*source, *target)
        grids += (_years if source[0] == target[0] else _regions)(name, edges, before, after)
    grids.sort(key=lambda grid: _SETTINGS.index(grid["setting"].iloc[0]))
    return grid_experiment("acs", "Income by sex in the American Community Survey", SEXES, grids)


def _fit(table: pd.DataFrame) -> Pipeline:
    columns = make_column_transformer(
        (SplineTransformer(), ["AGEP"]),
        (OneHotEncoder(handle_unknown="ignore"), [name for name in FEATURES if name != "AGEP"]),
    )
    weights = table["PWGTP"] / table["PWGTP"].mean()
    model = make_pipeline(columns, LogisticRegression(max_iter=1000))
    return model.fit(table, table["income"], logisticregression__sample_weight=weights)


def _count(table: pd.DataFrame, cells: np.ndarray, size: int) -> Floats:
    codes = (table["SEX"] == SEXES[1]).to_numpy(), cells, table["income"].to_numpy()
    weights = (table["PWGTP"] / table["PWGTP"].mean()).to_numpy()
    return Histogram.from_codes((2, size, 2), *codes, weights=weights).counts


def _thresholds(edges: Floats) -> Floats:
    """Policies (thresholds, 1, cells) that accept the bands above each edge."""
    return np.triu(np.ones((len(edges), len(edges) + 1)), 1)[:, None]


def _regions(name: str, edges: Floats, source: Floats, target: Floats) -> Iterator[pd.DataFrame]:
    hard = _thresholds(edges)
    middles = np.convolve(np.r_[0, edges, 1], [0.5, 0.5], "valid")
    soft = expit(logit(middles) - logit(edges)[:, None])[:, None]  # the model's odds, shifted
    variance = transfer.measure_shift(source, target, "variance")
    for setting, policies in zip(_SETTINGS[:2], (hard, soft), strict=True):
        rates = transfer.group_rates(source, policies)
        yield grid_table(
            setting,
            name,
            edges,
            before=rates,
            after=transfer.group_rates(target, policies),
            intervals=transfer.rate_intervals(source, policies, variance, "variance"),
            paper=transfer.covariate_shift_bound(crossed(rates), variance),
        )

    # The norm needs a positive chance in every band, so add half a row of each label.
    chances = (source[..., 1] + 0.5) / (source.sum(axis=2) + 1)
    norm = transfer.measure_shift(source, target, "norm", outcomes=chances)
    geometric = transfer.geometric_intervals(source, hard, norm, outcomes=chances)
    yield grid_table(
        _SETTINGS[2],
        name,
        edges,
        before=transfer.group_rates(source.sum(axis=2) * chances, hard),
        after=transfer.group_rates(target, hard, constraint="equal_opportunity"),
        intervals=transfer.rate_intervals(source, hard, norm, "norm", label=1, outcomes=chances),
        paper=transfer.interval_bound(*map(crossed, geometric)),
        drift=transfer.covariate_shift_drift(source, target, outcomes=chances).sum(),
    )


def _years(name: str, edges: Floats, source: Floats, target: Floats) -> Iterator[pd.DataFrame]:
    policies = _thresholds(edges)
    by_label = transfer.group_rates(source, policies, constraint="equalized_odds")
    fpr, tpr = np.moveaxis(by_label, 2, 0)
    base_rates = source[..., 1].sum(axis=1) / source.sum(axis=(1, 2))
    change = transfer.measure_shift(source, target, "label")
    yield grid_table(
        _SETTINGS[3],
        name,
        edges,
        before=transfer.group_rates(source, policies),
        after=transfer.group_rates(target, policies),
        intervals=transfer.rate_intervals(source, policies, change, "label"),
        paper=transfer.label_shift_bound(crossed(tpr), crossed(fpr), base_rates, change),
        drift=transfer.label_shift_drift(source, target).sum(),
    )
