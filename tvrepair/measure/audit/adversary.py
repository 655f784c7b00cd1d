"""How well a table gives the group away: to a trained model."""

from dataclasses import replace

import numpy as np

from tvrepair.discretize.parts import joint_codes
from tvrepair.learn.boosting import boost_groups
from tvrepair.repair.parity import Parity
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name
from tvrepair.table.sample import Sample

_FOLDS = 3
_ROUNDS = 50


def adversary_auc(sample: Sample, parity: Parity, given: list[Name], seed: int) -> float | None:
    """The cross-validated AUC of boosted trees that tell one group from the rest, averaged over
    groups. Rows are compared only within the populations that the constraint compares."""
    from sklearn.metrics import roc_auc_score

    groups, weights = sample.group_codes, sample.weights
    strata = joint_codes((sample.data[name] for name in given), len(sample))
    labels = np.zeros(len(groups), np.intp)
    if parity.constraint != "demographic_parity":
        labels = np.asarray(sample.target, np.intp)
    order = np.lexsort((generator("folds", seed).random(len(groups)), groups, labels))
    folds = np.empty(len(groups), np.intp)
    folds[order] = np.arange(len(groups)) % _FOLDS
    compared = [parity.positive] if parity.constraint == "equal_opportunity" else np.unique(labels)

    sums, mass = np.zeros((2, len(sample.groups.names)))
    for label, fold in ((label, fold) for label in compared for fold in range(_FOLDS)):
        train, test = (
            np.flatnonzero((labels == label) & side) for side in (folds != fold, folds == fold)
        )
        known = np.unique(groups[train])
        if len(known) < 2 or not len(test):
            continue
        training = replace(
            sample.subset(train), group_codes=known.searchsorted(groups[train]), target=None
        )
        training = training.merged()
        forest = boost_groups(training, training.varying(training.features), _ROUNDS)
        chances = forest.predict(sample.subset(test).data)
        chances = np.hstack([1 - chances, chances]) if len(known) == 2 else chances
        for stratum in np.unique(strata[test]):
            inside = strata[test] == stratum
            for group, scores in zip(known, chances[inside].T, strict=True):
                member, weight = groups[test[inside]] == group, weights[test[inside]]
                if share := weight[member].sum() * weight[~member].sum() / weight.sum():
                    sums[group] += share * roc_auc_score(member, scores, sample_weight=weight)
                    mass[group] += share
    return float((sums[mass > 0] / mass[mass > 0]).mean()) if mass.any() else None
