"""Clusters of rows that a model of their group cannot tell apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tvrepair.learn.boosting import Forest, boost_groups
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

    model: Forest
    scales: Floats
    centres: Floats

    def find(self, data: Encoded) -> Codes:
        return _nearest(_chances(self.model, data) * self.scales, self.centres)


def cluster_rows(sample: Sample, clusters: int) -> tuple[GroupClusters, Codes]:
    """The clusters, and each sampled row's."""
    from sklearn.cluster import KMeans

    # What a stronger model memorized would level the fitted rows alone.
    model = boost_groups(sample, sample.varying(sample.features), _ROUNDS, gentle=True)
    chances = _chances(model, sample.data)
    # On this scale a small group's chances count, and their noise does not take over.
    scales = np.average(chances, axis=0, weights=sample.weights).clip(1e-9) ** -0.5
    # A merged sample is in the order of its rows' hashes, so its start is a fair part of it.
    points, weights = (chances * scales)[:_CLUSTERED_ROWS], sample.weights[:_CLUSTERED_ROWS]
    clusters = min(clusters, len(np.unique(points.round(6), axis=0)))
    centres = KMeans(clusters, random_state=0).fit(points, sample_weight=weights).cluster_centers_
    return GroupClusters(model, scales, centres), _nearest(chances * scales, centres)


def _chances(model: Forest, data: Encoded) -> Floats:
    """Array (rows, groups)."""
    chances = model.predict(data)
    return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances


def _nearest(points: Floats, centres: Floats) -> Codes:
    # A matrix product would be quicker, but its rounding can depend on the size of the batch.
    from scipy.spatial.distance import cdist

    return cdist(points, centres, "sqeuclidean").argmin(axis=1)
