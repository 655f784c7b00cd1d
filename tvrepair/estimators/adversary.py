"""How well a table gives the group away: to a trained model, and column by column."""

from __future__ import annotations

import numpy as np

from tvrepair.discretize.boosting import boost_groups
from tvrepair.discretize.columns import Encoded
from tvrepair.discretize.grid import binned
from tvrepair.discretize.parts import Combinations, joint_codes
from tvrepair.discretize.sample import Sample
from tvrepair.discretize.table import Name
from tvrepair.discretize.values import Codes, Floats
from tvrepair.estimators.fitting import Sampled
from tvrepair.histogram import count_codes
from tvrepair.repair.draws import generator
from tvrepair.repair.parity import Parity

_FOLDS = 3
_ROUNDS = 50
_BINS = 16


def _strata(data: Encoded, given: list[Name]) -> Codes:
    return joint_codes((data[name] for name in given), data.size)


def adversary_auc(sampled: Sampled, parity: Parity, given: list[Name], seed: int) -> float | None:
    """The cross-validated AUC of boosted trees that tell one group from the rest, averaged over
    groups. Rows are compared only within the populations that the constraint compares."""
    from sklearn.metrics import roc_auc_score

    found, weights, request = sampled.found, sampled.weights, sampled.request
    columns = request.sample.columns
    groups, strata = (
        sampled.groups.codes(found.groups),
        _strata(Encoded(found.table, columns), given),
    )
    labels = np.zeros(len(groups), np.intp)
    if parity.constraint != "demographic_parity":
        assert sampled.labels is not None and found.target is not None
        labels = sampled.labels.encode(found.target).astype(np.intp)
    order = np.lexsort((generator("folds", seed).random(len(groups)), groups, labels))
    folds = np.empty(len(groups), np.intp)
    folds[order] = np.arange(len(groups)) % _FOLDS
    compared = [parity.positive] if parity.constraint == "equal_opportunity" else np.unique(labels)

    sums, mass = np.zeros((2, len(sampled.groups.names)))
    for label, fold in ((label, fold) for label in compared for fold in range(_FOLDS)):
        train, test = (
            np.flatnonzero((labels == label) & side) for side in (folds != fold, folds == fold)
        )
        known = np.unique(groups[train])
        if len(known) < 2 or not len(test):
            continue
        table = found.table.subset(found.table.names, train)
        sample = Sample.of(
            table, list(columns.values()), weights[train], known.searchsorted(groups[train])
        )
        forest = boost_groups(sample, sample.varying(request.features), _ROUNDS)
        chances = forest.predict(Encoded(found.table, columns, test))
        chances = np.hstack([1 - chances, chances]) if len(known) == 2 else chances
        for stratum in np.unique(strata[test]):
            inside = strata[test] == stratum
            for group, scores in zip(known, chances[inside].T, strict=True):
                member, weight = groups[test[inside]] == group, weights[test[inside]]
                if share := weight[member].sum() * weight[~member].sum() / weight.sum():
                    sums[group] += share * roc_auc_score(member, scores, sample_weight=weight)
                    mass[group] += share
    return float((sums[mass > 0] / mass[mass > 0]).mean()) if mass.any() else None


def column_gaps(sampled: Sampled, parity: Parity, given: list[Name]) -> list[tuple[Name, float]]:
    """Each column's own TV between groups, on up to 16 bins, from the largest down."""
    sample, gaps = sampled.request.sample, []
    strata = _strata(sample.data, given)
    for name in sample.varying([name for name in sampled.request.features if name not in given]):
        part = binned(sample, name, _BINS)
        combinations, cells = Combinations.of(
            [strata, part.codes(sample.data)], [len(sample), part.size]
        )
        shape, codes = [len(sampled.groups.names), len(combinations)], [sample.groups, cells]
        if parity.needs_labels:
            shape.append(len(sampled.labels.classes))  # type: ignore[arg-type, union-attr]
            codes.append(sample.target)  # type: ignore[arg-type]
        counts: Floats = count_codes(tuple(shape), codes, sample.weights)
        own = combinations.split(np.arange(len(combinations)))[0] if given else None
        gaps.append((name, Parity(parity.constraint, parity.positive, own).gaps(counts).worst))
    return sorted(gaps, key=lambda gap: -gap[1])
