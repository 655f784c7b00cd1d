"""Clusters of rows that a model of their group cannot tell apart."""

from dataclasses import dataclass

import numpy as np

from tvrepair.learn.boosting import of_groups
from tvrepair.learn.score import Score, out_of_fold
from tvrepair.table.columns import Encoded
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

_ROUNDS = 50
_CLUSTERED_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class GroupClusters:
    """Clusters of rows that look alike to a model of their group.

    A row's point is its chance of each group times that group's `scales`, and `centres` is
    (clusters, groups).
    """

    model: Score
    scales: Floats
    centres: Floats

    def find(self, data: Encoded) -> Codes:
        return nearest_centres(of_each_group(self.model.predict(data)) * self.scales, self.centres)


def cluster_rows(sample: Sample, clusters: int) -> tuple[GroupClusters, Codes]:
    """The clusters, and each sampled row's."""
    model = out_of_fold(of_groups(sample), _ROUNDS, gentle=True)
    chances = of_each_group(model.predict(sample.data))
    # A merged sample is in the order of its rows' hashes, so its start is a fair part of it.
    scales, centres = place_clusters(chances, sample.weights, clusters)
    return GroupClusters(model, scales, centres), nearest_centres(chances * scales, centres)


def place_clusters(chances: Floats, weights: Floats, clusters: int) -> tuple[Floats, Floats]:
    """The `scales` and `centres` of `GroupClusters`, from rows in a random order."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    # On this scale a small group's chances count, and their noise does not take over.
    scales = np.average(chances, axis=0, weights=weights).clip(1e-9) ** -0.5
    points, weights = (chances * scales)[:_CLUSTERED_ROWS], weights[:_CLUSTERED_ROWS]
    clusters = min(clusters, len(np.unique(points.round(6), axis=0)))
    with threadpool_limits(1, "openmp"):  # as in `boost`, for a forked child's sake
        found = KMeans(clusters, random_state=0).fit(points, sample_weight=weights)
    return scales, found.cluster_centers_


def of_each_group(chances: Floats) -> Floats:
    """A model's outputs as an array (rows, groups)."""
    return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances


def nearest_centres(points: Floats, centres: Floats) -> Codes:
    # A matrix product would be quicker, but its rounding can depend on the size of the batch.
    from scipy.spatial.distance import cdist

    return cdist(points, centres, "sqeuclidean").argmin(axis=1)
