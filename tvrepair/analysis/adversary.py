"""How well a table gives the group away: to a trained model, and column by column."""

from __future__ import annotations

import operator

import numpy as np

from tvrepair.blocks import map_blocks
from tvrepair.discretize.boosting import boost_groups
from tvrepair.discretize.grid import binned
from tvrepair.discretize.parts import joint_codes
from tvrepair.discretize.sample import Sample
from tvrepair.fitted.fitting import Counted
from tvrepair.fitted.sampling import Sampled
from tvrepair.histogram import count_codes
from tvrepair.repair.draws import generator
from tvrepair.repair.parity import Parity
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import Encoded
from tvrepair.table.values import Codes, Floats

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


def column_gaps(
    source: Source, sampled: Sampled, counted: Counted, parity: Parity
) -> list[tuple[Name, float]]:
    """Each column's own TV between groups, on up to 16 bins, from the largest down."""
    sample, cells = sampled.request.sample, counted.cells
    names = sample.varying([name for name in sampled.request.features if name not in cells.given])
    parts = [binned(sample, name, _BINS) for name in names]
    shape = [len(counted.groups.names), counted.n_strata, _BINS + 2]
    shape += counted.tally.counts.shape[2:] * parity.needs_labels

    def count(batch: Batch) -> Floats:
        strata, groups = counted.strata_and_groups(batch)
        labels = [batch.labelled(counted.labels)] if parity.needs_labels else []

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
