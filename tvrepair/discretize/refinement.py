"""Input cells: finer cells that a repair reads, each inside one of the cells that it writes.

Sampling error grows with the number of outputs far more than with that of inputs, and the
certificate counts only outputs. So a repair can afford to read much more than it writes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tvrepair.discretize.options import AUTO, MAX_DETERMINISTIC_CELLS, SCORE, CellOptions
from tvrepair.discretize.score import Scorer, add_guide, add_score, guide_rounds
from tvrepair.discretize.sizing import total_size
from tvrepair.discretize.tree import covariance, spread_points
from tvrepair.errors import LimitError
from tvrepair.learn.binning import midpoints
from tvrepair.learn.clusters import GroupClusters, cluster_rows
from tvrepair.learn.score import out_of_fold
from tvrepair.table.columns import Encoded
from tvrepair.table.labels import Labels
from tvrepair.table.rare import FEWEST_ROWS
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import mid_quantiles

_MOST_CLUSTERS = 16
# A blind repair's program weighs up to this many blocks, of about this many rows or more. With
# smaller ones it would level the groups by their chance counts, which new rows do not share.
_MOST_BLOCKS, _BLOCK_ROWS = 512, 100
_FEW_CELLS = 32
# A deterministic plan cuts blocks between slices. There are about this many, in all or to a cell.
_SLICES, _SLICES_PER_CELL = 4_096, 32
# Unasked, a slice has several rows, so that its saved counts do not give one person's label away.
_FEWEST_SLICES = 128


@dataclass(frozen=True, eq=False)
class Refinement:
    """Each output cell, split by the `clusters` into *chains*, and each chain cut by the score.

    Attributes
    ----------
    clusters : None unless the repair is blind
    chains, floors : each input cell's chain, `output * clusters + cluster`, and the score above
        which it starts. They are sorted, and every chain has a first cell that starts at -inf.
    blocks : the runs of input cells that the linear program takes as one
    scores : each input cell's mean score
    """

    clusters: GroupClusters | None
    chains: Codes
    floors: Floats
    blocks: Codes
    scores: Floats

    @property
    def _n_clusters(self) -> int:
        return 1 if self.clusters is None else len(self.clusters.centres)

    @cached_property
    def homes(self) -> Codes:
        """The output cell in which each input cell lies."""
        return self.chains // self._n_clusters

    @cached_property
    def _ends(self) -> tuple[Codes, Codes, list[int]]:
        """Each chain's first and last input cell, and the steps of a binary search in any."""
        firsts = np.flatnonzero(_opens(self.chains))
        lasts = np.r_[firsts[1:], len(self.chains)] - 1
        return firsts, lasts, [1 << bit for bit in range(int((lasts - firsts).max()).bit_length())]

    @property
    def is_ordered(self) -> bool:
        """Whether every row has exactly one input cell."""
        opens = _opens(self.chains)
        has_all = np.array_equal(self.chains[opens], range((self.homes[-1] + 1) * self._n_clusters))
        rises = self.floors > np.roll(self.floors, 1)
        return has_all and bool(np.where(opens, self.floors == -np.inf, rises).all())

    def find(self, data: Encoded, outputs: Codes) -> Codes:
        """The input cell of each row, given the output cell in which it lies."""
        chains = outputs.astype(np.intp) * self._n_clusters
        if self.clusters is not None:
            chains += self.clusters.find(data)
        firsts, lasts, steps = self._ends
        at, last, scores = firsts.take(chains), lasts.take(chains), data[SCORE]
        for step in reversed(steps):  # `searchsorted` would mispredict a branch at every step
            at += step * ~(scores <= self.floors.take(np.minimum(at + step, last)))
        return np.minimum(at, last)

    def points(self, of_outputs: Floats) -> Floats:
        """Each input cell's point: its home's, and a small step for its score and its cluster."""
        steps = [np.argsort(np.argsort(self.scores, kind="stable"))[:, None] / len(self.scores)]
        if self.clusters is not None:
            steps.append(self.clusters.centres[self.chains % self._n_clusters])
        return np.hstack([of_outputs[self.homes], 0.01 * np.hstack(steps)])

    def smoothed(self, outcomes: Floats, masses: Floats) -> Floats:
        """Outcomes (input cells, dimensions) as their home's mean, plus one slope in the score.
        An input cell has too few rows for its own to mean much."""
        masses = masses + 1e-12 * masses.max()
        shares = masses / np.bincount(self.homes, masses)[self.homes]

        def centred(values: Floats) -> Floats:
            return values - np.bincount(self.homes, shares * values)[self.homes]

        scores, residues = centred(self.scores), np.apply_along_axis(centred, 0, outcomes)
        slope = (masses * scores) @ residues / ((masses * scores) @ scores or 1)
        return outcomes - residues + np.outer(scores, slope)


def refine(
    sample: Sample, outputs: Codes, count: int, options: CellOptions, is_exact: bool
) -> Refinement:
    """The input cells of `count` cells. The sample's rows lie in the cells `outputs`."""
    if options.deterministic and count > MAX_DETERMINISTIC_CELLS:
        raise LimitError(
            f"{count:,} cells are past the limit of {MAX_DETERMINISTIC_CELLS:,} for "
            "deterministic=True. Use fewer, or discretizer='score'."
        )
    if sample.target is None and SCORE not in sample.data.derived:
        add_score(sample, _along_spread(sample))
    elif SCORE not in sample.data.derived:
        add_guide(sample, options)
    blocks = min(_MOST_BLOCKS, total_size(sample) / _BLOCK_ROWS)
    clusters, chains, n_chains = None, outputs.astype(np.intp), count
    if options.roles.blind and not is_exact:
        clusters, found = cluster_rows(sample, int(np.clip(2 * blocks / count, 3, _MOST_CLUSTERS)))
        n_chains *= len(clusters.centres)
        chains = chains * len(clusters.centres) + found

    # Half of the weight is shared equally by the groups, so that a small one is cut finely too.
    weights = sample.weights / sample.weights.sum()
    groups = np.bincount(sample.group_codes, weights)
    weights = weights * (1 + 1 / (len(groups) * groups[sample.group_codes])) / 2

    # An entry is one score in one chain. Each chain gets one without weight, so none is empty.
    scores = np.nan_to_num(sample.data[SCORE], nan=np.nanmax(sample.data[SCORE], initial=0))
    typical = np.bincount(outputs, scores, count) / np.bincount(outputs, minlength=count).clip(1)
    empty = np.flatnonzero(np.bincount(chains, minlength=n_chains) == 0)
    chains, scores = np.r_[chains, empty], np.r_[scores, typical[empty * count // n_chains]]
    order = np.lexsort((scores, chains))
    (entries,) = np.nonzero(_opens(chains[order]) | _opens(scores[order]))
    mass = np.add.reduceat(np.pad(weights, (0, len(empty)))[order] + 1e-12, entries)
    chains, scores = chains[order[entries]], scores[order[entries]]

    totals = np.bincount(chains, mass)
    by_chain = np.split(mass, np.flatnonzero(_opens(chains))[1:])
    quantiles = np.concatenate(list(map(mid_quantiles, by_chain)))
    if clusters is None:  # the rows of a leaf that are nearest to another in score should move
        is_mixed = options.for_accuracy and not (is_exact or options.is_scored)
        blocks = min(blocks, _MOST_BLOCKS / (2 if count <= _FEW_CELLS else 4)) * is_mixed
    n_blocks = np.rint(totals * blocks).clip(1)
    opens_chain = _opens(chains)
    opens = opens_block = opens_chain | _opens(np.floor(quantiles * n_blocks[chains]))
    if options.deterministic:
        slices = max(_SLICES, _SLICES_PER_CELL * count)
        if options.deterministic == AUTO:
            slices = min(slices, max(_FEWEST_SLICES, int(total_size(sample) / FEWEST_ROWS)))
        n_slices = np.ceil(totals * slices)
        opens = opens_block | _opens(np.floor(quantiles * n_slices[chains]))

    floors = np.where(opens_chain, -np.inf, midpoints(np.roll(scores, 1), scores))
    cells = np.cumsum(opens) - 1
    means = np.bincount(cells, mass / np.bincount(cells, mass)[cells] * scores)
    means = means.clip(scores[opens], scores[np.roll(opens, -1)])  # rounding keeps their order
    return Refinement(
        clusters, chains[opens], floors[opens], np.cumsum(opens_block)[opens] - 1, means
    )


def _opens(values: Codes | Floats) -> Codes:
    """Whether each value differs from the one before it."""
    return np.concatenate([[True], values[1:] != values[:-1]])


def _along_spread(sample: Sample) -> Scorer:
    """A model of the direction in which the rows differ most."""
    names = sample.varying(sample.features)
    points = spread_points(sample, names) if names else np.zeros((len(sample), 1))
    along = points @ np.linalg.eigh(covariance(points, sample.weights))[1][:, -1]
    sample = replace(sample, target=along, labels=Labels(None))
    return Scorer(out_of_fold(sample, guide_rounds(sample)))
