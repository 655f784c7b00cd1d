"""A model of the label that has not seen the labels of the person whom it scores.

A record's hash picks one of a few forests, and that forest was fitted without the record. So the
fitted rows are scored out of fold in any later batch or file, and none of them is stored.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvrepair.blocks import map_threads
from tvrepair.hashes import Hashes, mix
from tvrepair.learn.boosting import Forest, boost
from tvrepair.learn.people import in_crowds, personal_columns
from tvrepair.learn.scale import Scale
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.hashes import record_hashes
from tvrepair.table.labels import Labels
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

_FOLDS, _MOST_FOLDS = 3, 10
_FOLD_ROWS = 50_000  # in all of a short table's forests together
_TRACE = 1e-6
_ROUNDS = 80
_FEWEST_ROUNDS = 24
_SPARSE = 10  # rows of the table for each one of the sample
_LONG = 1_000_000  # rows past which scoring them all would take longer than the rest of the swap


@dataclass(frozen=True, eq=False)
class Score:
    """The `forests` read the columns in `names`. `spread` is the label's standard deviation. If
    a person's rows agree only in the `personal` columns, those alone pick the forest."""

    names: list[Name]
    forests: list[Forest]
    spread: float
    personal: list[Name] | None = None

    @classmethod
    def learned(
        cls,
        sample: Sample,
        names: list[Name],
        positive: int | None,
        people: Hashes | None = None,
        crossed: bool = True,
        fit: Callable[[Sample, list[Name]], Forest] | None = None,
    ) -> Score | None:
        """A score for the class `positive`, or else for all. None if the label never varies."""
        assert sample.target is not None and sample.labels is not None
        target = sample.target
        if sample.labels.classes is None:  # its quantile, or a few huge values would take it all
            values, counts = np.unique(target, return_counts=True)
            target = Scale.of(values, counts, counts)(target).clip(0, 1)
            sample = replace(sample, target=target)
        elif positive is not None:
            target = (target == positive).astype(np.intp)
            sample = replace(sample, target=target, labels=Labels([0, 1]))
        if np.ptp(target) == 0:
            return None
        rounds = max(int(_ROUNDS * min(1, _LONG / sample.table_rows)), _FEWEST_ROUNDS)
        return cls.of(sample, names, fit or partial(boost, rounds=rounds), people, crossed)

    @classmethod
    def of(
        cls,
        sample: Sample,
        names: list[Name],
        fit: Callable[[Sample, list[Name]], Forest],
        people: Hashes | None = None,
        crossed: bool = True,
        count: int = _FOLDS,
    ) -> Score:
        """A score for the sample's target as it is, from the forests that `fit` gives.

        With the ids of `people`, those pick the forest, and `predict` needs them too. A score that
        is not `crossed` has one forest, and is for other rows than the sample's.
        """
        assert sample.target is not None and sample.labels is not None
        target, is_real = sample.target, sample.labels.classes is None
        spread = float(target.std() if is_real else np.sqrt(sample.outcomes.var(axis=0).sum()))
        if not (crossed and names):
            return cls(names, [fit(sample, names)], spread)
        personal = personal_columns(sample, names) if people is None else None
        keys = _keys(sample.data, personal or names, people)
        folds = _folds(keys, count)
        if people is None and personal is None:
            # A table of few distinct records could not be scored at all if each were left out.
            folds[in_crowds(sample, names, keys)] = -1
        # A forest that would lack a class gets one row of it, which weighs next to nothing.
        classes, firsts = np.unique(target * (not is_real), return_index=True)

        def without(fold: int) -> Forest:
            rows = np.flatnonzero(folds != fold)
            if not len(rows):
                return fit(sample, [])
            lacking = firsts[~np.isin(classes, target[rows]) & (not is_real)]
            others = sample.subset(np.r_[rows, lacking])
            others.weights[len(rows) :] = _TRACE * others.weights[: len(rows)].min()
            return fit(others, names)

        return cls(names, map_threads(without, range(count), _FOLDS), spread, personal)

    def predict(self, data: Encoded, people: Hashes | None = None) -> Floats:
        """Array (rows, outputs), as `Forest.predict` gives it."""
        if len(self.forests) == 1:
            return self.forests[0].predict(data)
        folds = _folds(_keys(data, self.personal or self.names, people), len(self.forests))
        encoded = {name: data[name] for name in self.names}

        def predicted(fold: int) -> Floats:
            rows = np.flatnonzero(folds == fold)
            in_fold = Encoded(data.table, data.columns, rows)  # the forest reads only `encoded`
            in_fold.update({name: values[rows] for name, values in encoded.items()})
            return self.forests[fold].predict(in_fold)

        # In threads, the folds' many short steps would only wait for the interpreter's lock.
        used = np.flatnonzero(np.bincount(folds)).tolist() or [0]
        by_fold = np.concatenate([predicted(fold) for fold in used])
        scores = np.empty_like(by_fold)
        scores[np.argsort(folds, kind="stable")] = by_fold
        return scores


def out_of_fold(sample: Sample, rounds: int, gentle: bool = False) -> Score:
    """A score of all the features, for a plan that counts the whole table. If few of its rows
    were sampled, one forest leaves nearly all of them out."""
    crossed = np.average(sample.stands_for[sample.group_codes], weights=sample.copies) < _SPARSE
    fit = partial(boost, rounds=rounds, gentle=gentle)
    # A row is scored by one forest, which on a short table should lack as few rows as it can.
    count = int(np.clip(_FOLD_ROWS // len(sample), _FOLDS, _MOST_FOLDS))
    return Score.of(sample, sample.varying(sample.features), fit, None, bool(crossed), count)


def _keys(data: Encoded, names: list[Name], people: Hashes | None) -> Hashes:
    return record_hashes(data, names) if people is None else mix(people)


def _folds(keys: Hashes, count: int) -> Codes:
    return (keys % np.uint64(count)).astype(np.int8)
