"""The first pass over a table: its groups, its labels and a sample that covers every group."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tvrepair.fitted.options import Options
from tvrepair.repair.draws import generator
from tvrepair.table.adapter import Table, as_table, as_values
from tvrepair.table.batches import Batch, Source
from tvrepair.table.labels import distinct_labels
from tvrepair.table.values import Coded, Codes, Floats, Values, as_series

_FEWEST_PER_GROUP = 250


@dataclass(frozen=True)
class Budget:
    """A table of up to `whole` rows is used whole. A larger one gives about `sampled` rows."""

    whole: int
    sampled: int

    def rates(self, rows: dict[Any, float]) -> dict[Any, float]:
        """The share of each group's rows to keep. It only falls as more rows are seen."""
        total = sum(rows.values())
        if total <= self.whole:
            return dict.fromkeys(rows, 1.0)
        quota = max(_FEWEST_PER_GROUP, self.sampled / 2 / len(rows))
        return {name: min(1.0, max(self.sampled / total, quota / n)) for name, n in rows.items()}


@dataclass(frozen=True, eq=False)
class Survey:
    """`rows` counts each group and `labels` holds the values of `y`. The rest is the sample, in
    which a row stays for as long as its random key is below its group's rate."""

    rows: dict[Any, float]
    labels: set[Any]
    table: Table
    groups: Coded
    target: Values | None
    weights: Floats
    keys: Floats


def survey(source: Source, options: Options, budget: Budget) -> Survey:
    """The sample does not depend on `random_state`, so a table always gives the same cells."""
    groups, features, codes = options.groups, options.layout.features, options.categorical

    def of_batch(batch: Batch) -> Survey:
        if not batch.number:
            groups.glance(batch.table, codes)
        named = batch.group_names(groups)
        rows = named.totals()
        random = generator("sample", batch.number)
        rates = budget.rates(rows)
        picked = _pick(named, rates, random)
        names = named[picked]
        return Survey(
            rows,
            set() if batch.target is None else distinct_labels(batch.target),
            batch.table.subset(features, picked),
            names,
            None if batch.target is None else batch.target[picked],
            np.ones(len(picked)) if batch.weights is None else batch.weights[picked],
            random.random(len(picked)) * names.map(lambda name: rates.get(name, 0), float),
        )

    def merge(first: Survey, second: Survey) -> Survey:
        rows = dict(Counter(first.rows) + Counter(second.rows))
        rates = budget.rates(rows)
        kept = [
            (part, np.flatnonzero(part.keys < part.groups.map(lambda n: rates.get(n, 0), float)))
            for part in (first, second)
        ]
        table = first.table.stack([part.table.select(features, at) for part, at in kept])
        names, target = (
            _stacked([(getattr(p, what), at) for p, at in kept]) for what in ("groups", "target")
        )
        return Survey(
            rows,
            first.labels | second.labels,
            as_table(table).renamed(features),
            names,
            target,
            np.concatenate([part.weights[at] for part, at in kept]),
            np.concatenate([part.keys[at] for part, at in kept]),
        )

    return source.fold(of_batch, merge)


def _stacked(parts: list[tuple[Any, Codes]]) -> Any:
    if parts[0][0] is None:
        return None
    series = pd.concat([as_series(values[rows]) for values, rows in parts])
    return as_values(series, "y", len(series))


def _pick(named: Coded, rates: dict[Any, float], random: np.random.Generator) -> Codes:
    """Rows at each group's rate. Only the groups that need more than the least rate are scanned."""
    size, least = len(named), min(rates.values())
    if least == 1:
        return np.arange(size)
    picked = random.choice(size, random.binomial(size, least), replace=False, shuffle=False)
    if max(rates.values()) > least:
        rows = np.flatnonzero(named.map(lambda name: rates.get(name, 0) > least, bool))
        more = named[rows].map(lambda name: (rates.get(name, 0) - least) / (1 - least), float)
        return np.union1d(picked, rows[random.random(len(rows)) < more])
    return np.sort(picked)
