"""Cells of rows that look alike to a model of their label and to a model of their group."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvrepair.blocks import map_blocks
from tvrepair.errors import InputError, LimitError, listing
from tvrepair.fitted.labels.reading import Reading, table_of
from tvrepair.learn.binning import count_below, cut
from tvrepair.learn.boosting import boost
from tvrepair.learn.clusters import nearest_centres, of_each_group, place_clusters
from tvrepair.learn.score import Score
from tvrepair.repair.labels.counts import attention
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Table
from tvrepair.table.columns import Column, Encoded
from tvrepair.table.labels import Labels
from tvrepair.table.row_ids import Ids
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

MAX_STRATA = 100
_FEWEST_CELLS, _MOST_CELLS, _CELL_ROWS = 24, 320, 40
_LONG = 2_000_000  # rows
_BANDS = 160  # of the score. Every chain's cells are runs of them.
_MOST_CLUSTERS, _CHAIN_CELLS = 32, 6
_MOST_MODELLED, _FEWEST_MODELLED_ROWS = 50, 10  # other groups are one to the model of the groups
_EVEN = 0.3  # the share of the cells that go evenly to the chains, so a small one is cut finely too


@dataclass(frozen=True, eq=False)
class LabelCells:
    """A *chain* is the rows of one stratum and one cluster, and its cells follow the score.

    `table` (chains, bands) has the cell for each band between the `edges`. Its last row is for
    strata that the fit never saw, and they get one more cell, whose labels never change.
    """

    columns: dict[Name, Column]
    score: Score
    of_groups: Score
    scales: Floats
    centres: Floats
    strata: Ids
    edges: Floats
    table: Codes

    def __len__(self) -> int:
        return int(self.table[-1, 0])

    def find(self, table: Table, strata: Ids, ids: Ids | None) -> Codes:
        """Each row's cell. Rows go in blocks that fit the processor's cache."""

        def of_block(rows: slice) -> Codes:
            data = Encoded(table, self.columns, rows)
            people = None if ids is None else ids[rows]
            bands = count_below(self.edges, self.score.predict(data, people)[:, 0])
            places = self.strata.searchsorted(strata[rows]).clip(max=len(self.strata) - 1)
            points = of_each_group(self.of_groups.predict(data, people)) * self.scales
            chains = places * len(self.centres) + nearest_centres(points, self.centres)
            return self.table[np.where(self.strata[places] == strata[rows], chains, -1), bands]

        return np.concatenate(map_blocks(of_block, table.n_rows))


def fit_label_cells(
    reading: Reading, teaching: Sample, sample: Sample
) -> tuple[LabelCells, Codes, Codes, Floats]:
    """The cells, and each sampled row's cell, chain and score. If the `teaching` rows are the
    sample's own, its scores are cross-fitted."""
    names, crossed = teaching.varying(reading.roles.features), teaching is sample
    known, strata = np.unique(reading.strata(table_of(sample)), return_inverse=True)
    if len(known) > MAX_STRATA:
        raise LimitError(
            f"The columns in `given` take {len(known):,} values, past the limit of {MAX_STRATA}. "
            "Round or bin them, or name fewer."
        )
    score = _learned(teaching, names, reading.positive, crossed)
    if score is None or not names:
        lacking = "`y` has one value" if names else f"{listing(reading.roles.features)} are each"
        raise InputError(
            f"No model can be learned: {lacking}{'' if names else ' constant or an id'}. Pass rows "
            "that differ in their features and in their labels."
        )
    scores = score.predict(sample.data, sample.ids)[:, 0]
    size = int(np.clip(len(sample) // _CELL_ROWS, _FEWEST_CELLS, _MOST_CELLS))
    model, groups = _model_of_groups(reading, teaching, names, crossed)
    count = max(3, min(4 * groups + 2, _MOST_CLUSTERS, size // _CHAIN_CELLS // len(known)))
    chances = of_each_group(model.predict(sample.data, sample.ids))
    order = generator("clusters", 0).permutation(len(sample))
    scales, centres = place_clusters(chances[order], sample.weights[order], count)
    chains = strata * len(centres) + nearest_centres(chances * scales, centres)

    weights = attention(scores.clip(0, 1), sample.weights)
    values, ranks = np.unique(scores, return_inverse=True)
    numbers = cut(np.bincount(ranks, weights), _BANDS)
    bands, n_chains = numbers[ranks], len(known) * len(centres)
    masses = np.zeros((n_chains, numbers[-1] + 1))
    np.add.at(masses, (chains, bands), weights / weights.sum())
    table = _cut_chains(masses, max(size, min(3 * n_chains, 3 * size)))
    edges = values[np.flatnonzero(np.diff(numbers))]
    columns = {name: sample.columns[name] for name in names}
    cells = LabelCells(columns, score, model, scales, centres, known, edges, table)
    return cells, table[chains, bands], chains, scores


def _learned(
    sample: Sample, names: list[Name], positive: int | None, crossed: bool
) -> Score | None:
    """Every row is scored, so a very long table gets a few small trees. They only choose the cells:
    the labels themselves still carry all the detail."""
    fit = partial(boost, rounds=16, gentle=True, leaves=12) if sample.table_rows > _LONG else None
    return Score.learned(sample, names, positive, sample.ids, crossed, fit)


def _model_of_groups(
    reading: Reading, sample: Sample, names: list[Name], crossed: bool
) -> tuple[Score, int]:
    """It tells the larger groups apart. Rows with only probabilities each draw a group."""
    groups = reading.group_values(table_of(sample), sample.group_codes)
    if groups.ndim == 2:
        numbers = generator("groups", 0).random((len(groups), 1))
        groups = (numbers > groups.cumsum(axis=1)[:, :-1]).sum(axis=1)
    sizes = np.bincount(groups)
    places = np.argsort(np.argsort(-sizes, kind="stable"))
    modelled = np.clip(np.count_nonzero(sizes >= _FEWEST_MODELLED_ROWS), 1, _MOST_MODELLED - 1)
    target = places.clip(max=modelled)[groups]
    count = int(target.max()) + 1
    of_groups = replace(sample, target=target, labels=Labels(list(range(count))))
    if (model := _learned(of_groups, names, None, crossed)) is None:
        raise InputError("`group_probabilities` put every row in one group. Pass rows of two.")
    return model, count


def _cut_chains(masses: Floats, size: int) -> Codes:
    """`LabelCells.table` for about `size` cells, from the `masses` (chains, bands)."""
    table, cells = np.full((len(masses) + 1, masses.shape[1]), -1), 0
    for chain in np.flatnonzero(totals := masses.sum(axis=1)):
        share = (1 - _EVEN) * totals[chain] + _EVEN / len(masses)
        is_filled = masses[chain] > 0
        numbers = cut(masses[chain, is_filled], max(1, round(size * share)))
        table[chain] = cells + numbers[(np.cumsum(is_filled) - 1).clip(0)]
        cells += numbers[-1] + 1
    return np.where(table < 0, cells, table)
