"""Correct a label repair for the part of the gap that the user's own model keeps.

A model smooths what it is taught. So it is cross-validated on the repaired labels, the difference
between its rates and the plan's goes into the program's offset, and the program is solved again.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tvrepair.analysis.model_summary import ModelSummary, summarize_models
from tvrepair.blocks import map_threads
from tvrepair.errors import InputError, listing
from tvrepair.estimators.learner import Learner, Repaired
from tvrepair.fitted.labels.fit import LabelSample
from tvrepair.fitted.labels.reading import table_of
from tvrepair.fitted.labels.repair import draws
from tvrepair.lp import SolverLike
from tvrepair.measure.models import Predictions, rates_at
from tvrepair.repair.aim import Aim
from tvrepair.repair.labels.changes import ClassChanges
from tvrepair.repair.labels.program import LabelPlan, LabelProgram
from tvrepair.seeds import generator
from tvrepair.table.adapter import Native
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import mid_quantiles

FOLDS = 3
_ROUNDS, _RATIO_ROUNDS, _DAMPING = 4, 6, 0.75
_FIRST_STEP = 0.6  # of the usual offset, at rho=0, where to overshoot would reverse the gap
_SLOW = 0.6  # of a miss, left after a round
_LEAST_ERROR = 0.003  # a smaller miss is not worth a round, however many rows there are
_MOST_ERROR = 0.01  # a larger one is, however few: the model's own part of it is not chance
_CHANCE = 2.0  # standard errors by which each rate may miss, at the worst of the cut-offs
_MOST_MARGIN = 0.06  # a ratio is aimed at with one standard error to spare, up to this


@dataclass(frozen=True, eq=False)
class Round:
    """The folds' `models`, trained on `labels` from `plan`, and their `scores` out of fold."""

    plan: LabelPlan | None
    labels: Repaired
    models: list[Any]
    scores: Floats


def places(strata: Codes, people: Codes, random: np.random.Generator) -> Codes:
    """A number for each row, which dealing out in turn spreads each stratum evenly. A person's rows
    have the same number."""
    strata = strata[np.unique(people, return_index=True)[1]]
    return np.argsort(np.lexsort((random.random(len(strata)), strata)))[people]


class Corrector:
    """The user's estimator on the folds of a sample, for any aim."""

    def __init__(
        self,
        learner: Learner,
        counted: LabelSample,
        is_weighted: bool,
        solver: SolverLike,
        seed: int,
    ) -> None:
        reading, random = learner.reading, generator("folds", seed)
        shared = learner.sharing_cores(FOLDS)
        self.learner, self.solver, self.seed = shared or learner, solver, seed
        self._map = partial(map_threads, threads=FOLDS) if shared else map
        sample, rows = counted.sample, counted.observed
        self.counted, self.rows = counted, rows
        kinds = np.zeros(len(sample), np.intp) if reading.positive is None else rows.outcomes
        self._check_sizes(kinds)
        folds = places(
            kinds * len(reading.groups.names) + sample.group_codes, rows.whole.people, random
        )
        self.folds = [np.flatnonzero(folds % FOLDS == fold) for fold in range(FOLDS)]
        # A long table's sample favours small groups, and the model must not learn from that.
        stands_for = sample.stands_for[sample.group_codes]
        is_typical = random.random(len(sample)) * stands_for.max() < stands_for
        self._trained = [is_typical & (folds % FOLDS != fold) for fold in range(FOLDS)]
        self._table, self._weights = table_of(sample), sample.weights / stands_for
        self._is_weighted = is_weighted
        self.baseline = self._round(None, Repaired.wholly(rows.labels, rows.labels))

    def _check_sizes(self, kinds: Codes) -> None:
        reading, whole = self.learner.reading, self.rows.whole
        owners = np.split(whole.people[whole.shares.indices], whole.shares.indptr[1:-1])
        people = zip(whole.groups, map(np.unique, owners), strict=True)
        if small := [reading.titles[group] for group, ids in people if len(ids) < FOLDS]:
            raise InputError(
                f"The group {listing(small)} has fewer than {FOLDS} people, which is too few for "
                f"{FOLDS} folds of cross-validation. Pool it with `groups`, or drop its rows."
            )
        if reading.positive is not None and min(kinds.sum(), (1 - kinds).sum()) < FOLDS:
            raise InputError(
                f"Cross-validation needs at least {FOLDS} rows with the label "
                f"{reading.favourable!r}, and as many without it. Pass more rows."
            )

    def _features(self, rows: Codes) -> Native:
        return self._table.select(self.learner.reading.roles.features, rows)

    def repaired(self, plan: LabelPlan, cells: Codes, labels: Codes | Floats) -> Repaired:
        """What the estimator learns from, for rows with these cells and true labels."""
        changes, random = self.counted.changes(plan), draws(self.seed, 0)
        if isinstance(changes, ClassChanges) and self.learner.takes_shares:
            return Repaired(labels, *changes.in_part(cells, labels, random))
        return Repaired.wholly(labels, changes.apply(cells, labels, random))

    def _round(self, plan: LabelPlan | None, labels: Repaired) -> Round:
        def fit(is_trained: np.ndarray) -> Any:
            (rows,) = is_trained.nonzero()
            if self.learner.classes is not None:  # every fold's model must know every class
                rows = np.union1d(rows, np.unique(labels.new, return_index=True)[1])
            weights = self._weights[rows] if self._is_weighted else None
            return self.learner.fit(self._features(rows), labels.take(rows), weights)

        models = list(self._map(fit, self._trained))
        return Round(plan, labels, models, self._out_of_fold(self._quantiles, models))

    def _quantiles(self, model: Any, rows: Codes) -> Floats:
        """Each fold's model has its own scale. Pooled as they are, scores would hide a gap."""
        ranks = np.unique(self.learner.scores(model, self._features(rows)), return_inverse=True)[1]
        return mid_quantiles(np.bincount(ranks, self.rows.weights[rows]))[ranks]

    def _labels(self, model: Any, rows: Codes) -> Floats:
        return self.learner.labels(model, self._features(rows))

    def _out_of_fold(self, predict: Callable[[Any, Codes], Floats], models: list[Any]) -> Floats:
        values = self._map(lambda at: predict(models[at], self.folds[at]), range(FOLDS))
        return np.concatenate(list(values))[np.argsort(np.concatenate(self.folds))]

    def _predictions(self, tried: Round) -> Predictions:
        return Predictions(tried.scores, self._out_of_fold(self._labels, tried.models))

    @cached_property
    def _before(self) -> Predictions:
        return self._predictions(self.baseline)

    def summary(self, tried: Round, aim: Aim, confidence: float = 0.95) -> ModelSummary:
        after = self._before if tried.models is self.baseline.models else self._predictions(tried)
        changed = np.average(tried.labels.shares, weights=self.rows.weights)
        return summarize_models(
            self.learner.reading,
            self.rows,
            (self._before, after),
            model=self.learner.name,
            aim=aim,
            changed=float(changed),
            held_out=False,
            weighted=self._is_weighted,
            selection_rate=None,
            confidence=confidence,
        )

    def rounds(self, aim: Aim) -> list[Round]:
        """The rounds for an aim, from the best: the nearest to it of those that meet it, and then
        the nearest of the others. A model that meets it already is left as it is."""
        program = LabelProgram(self.counted.counts, self._padded(aim), self.solver)
        rates = rates_at(self.rows, self.baseline.scores, program.selection_rates)
        # A ratio must be met with half of the margin, or often only chance would meet it.
        aim = replace(aim, ratio=aim.ratio and (aim.ratio + (program.aim.ratio or 0)) / 2)
        if program.miss(rates, aim, 0.75 * self._allowance(aim, np.inf)) <= 0:
            return [self.baseline]
        is_partial = bool(aim.ratio or aim.rho)
        found = list(self._corrected(program, program.allowed(rates), aim, is_partial))
        # A rigid model cannot change at some cut-offs without changing at all of them.
        if is_partial and all(is_missed for is_missed, _, _ in found):
            found += self._corrected(program, program.allowed(rates, np.inf), aim, False)
        return [tried for *_, tried in sorted(found, key=lambda entry: entry[:2])]

    def _corrected(
        self, program: LabelProgram, allowed: Floats, aim: Aim, may_give_up: bool
    ) -> Iterator[tuple[bool, float, Round]]:
        """Whether each round misses the aim, its distance from that, and the round. With
        `may_give_up`, they end as soon as one does not close enough of the miss."""
        padded = program.aim
        offset = (1 if aim.ratio or aim.rho else _FIRST_STEP) * program.usual_offset(allowed)
        allowance, last = self._allowance(aim, _MOST_ERROR), np.inf
        for _ in range(_ROUNDS if aim.ratio is None else _RATIO_ROUNDS):
            plan = program.solve(allowed, offset)
            labels = self.repaired(plan, self.counted.homes, self.rows.labels)
            tried = self._round(plan, labels) if labels.shares.any() else self.baseline
            rates = rates_at(self.rows, tried.scores, program.selection_rates)
            miss = program.miss(rates, aim, allowance)
            spare = -program.miss(rates, padded, -self._spare(aim))
            yield miss > 0, miss if miss > 0 else spare, tried
            if (miss <= 0 and spare <= 0) or (may_give_up and miss > max(_SLOW * last, 0)):
                return
            last = miss
            offset += (1 if aim.ratio else _DAMPING) * (program.shortfall(plan, rates) - offset)

    def _allowance(self, aim: Aim, most_error: float) -> Floats:
        """By how much each rate may miss the aim by chance. Under a `rho`, few cut-offs can."""
        errors = self.counted.counts.errors.clip(_LEAST_ERROR, most_error)
        return errors * (0 if aim.ratio else _CHANCE / 3 if aim.rho else _CHANCE)

    def _spare(self, aim: Aim) -> Floats:
        """By how much each rate may do better than the aim, before labels changed for nothing."""
        return np.clip(self.counted.counts.errors / 2, 0.002, None) + (aim.ratio is None) * 0.005

    def _padded(self, aim: Aim) -> Aim:
        """A ratio that is just met on these rows would be missed on half of all new ones."""
        if aim.ratio is None or (rate := aim.selection_rate) is None:
            return aim
        errors = np.sort(self.counted.counts.errors)[-2:]
        margin = min(2 * float(np.sqrt((1 - rate) / rate * (errors @ errors))), _MOST_MARGIN)
        return replace(aim, ratio=min(aim.ratio + margin, 1.0))
