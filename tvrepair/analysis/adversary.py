"""How well a table gives the group away: to a trained model, and column by column."""

from __future__ import annotations

import operator
from dataclasses import replace

import numpy as np

from tvrepair.blocks import map_blocks
from tvrepair.discretize.boosting import boost_groups
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.grid import binned
from tvrepair.discretize.parts import joint_codes
from tvrepair.histogram import count_codes
from tvrepair.repair.parity import Parity
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import Encoded
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

_FOLDS = 3
_ROUNDS = 50
_BINS = 16


def _strata(data: Encoded, given: list[Name]) -> Codes:
    return joint_codes((data[name] for name in given), data.size)


def adversary_auc(sample: Sample, parity: Parity, given: list[Name], seed: int) -> float | None:
    """The cross-validated AUC of boosted trees that tell one group from the rest, averaged over
    groups. Rows are compared only within the populations that the constraint compares."""
    from sklearn.metrics import roc_auc_score

    groups, weights, strata = sample.group_codes, sample.weights, _strata(sample.data, given)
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
        own = replace(
            sample.subset(train), group_codes=known.searchsorted(groups[train]), target=None
        )
        own = own.merged()
        forest = boost_groups(own, own.varying(own.features), _ROUNDS)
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


def column_gaps(
    source: Source, sample: Sample, cells: Cells, parity: Parity
) -> list[tuple[Name, float]]:
    """Each column's own TV between groups, on up to 16 bins, from the largest down."""
    names = sample.varying([name for name in sample.features if name not in cells.given])
    parts = [binned(sample, name, _BINS) for name in names]
    shape = [len(sample.groups.names), cells.n_strata, _BINS + 2]
    compared = sample.labels if parity.needs_labels else None
    if compared:
        shape.append(len(compared.classes or ()))

    def count(batch: Batch) -> Floats:
        strata, groups = cells.strata_of(batch), sample.groups.codes(batch.group_names)
        labels = [compared.encode(batch.target)] if compared and batch.target is not None else []

        def work(block: slice) -> Floats:
            data = cells.encode(batch.table, block)
            weights = None if batch.weights is None else batch.weights[block]
            before, after = [groups[block], strata[block]], [own[block] for own in labels]
            codes = ([*before, part.codes(data), *after] for part in parts)
            return np.array([count_codes(tuple(shape), own, weights) for own in codes])

        return np.sum(map_blocks(work, batch.table.n_rows), axis=0)

    own = np.repeat(np.arange(shape[1]), shape[2]) if cells.given else None
    binned_parity = Parity(parity.constraint, parity.positive, own)
    counts = source.fold(count, operator.add)
    gaps = [binned_parity.gaps(column.reshape(shape[0], -1, *shape[3:])).worst for column in counts]
    return sorted(zip(names, gaps, strict=True), key=lambda gap: -gap[1])
