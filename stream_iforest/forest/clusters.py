"""Isolation by neighbours: the distance from an event to the nearest cluster of ordinary ones.

Trees cut along one column at a time, so they are slow to isolate a point in a hole, or one
that is a little off in many columns. A cluster has a centre and its own width in each column.
The distance is averaged over a few clusterings, as path length is over trees.
"""

from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.kernel import kernel
from stream_iforest.records import Floats32, Ints

f32 = np.float32

CLUSTERINGS = 2
CLUSTERS = 32
_ROWS = 1536  # for each clustering
_PRIOR = 10  # rows' worth of trust in the width that all clusters share
_FLOOR = 0.2  # of the mean variance, added so that no column is infinitely narrow
_ROUNDS = 2


class Clusters(Struct, frozen=True):
    centres: Floats32  # (clusterings, clusters, columns)
    precisions: Floats32  # likewise: 1 / variance

    @classmethod
    def fit(cls, points: Floats32, rng: np.random.Generator) -> Self:
        """`points` is (columns, events), with NaN for missing."""
        samples = [rng.permutation(points.shape[1])[:_ROWS] for _ in range(CLUSTERINGS)]
        centres, precisions = zip(
            *(_cluster(points.take(rows, axis=1)) for rows in samples), strict=True
        )
        return cls(np.stack(centres), np.stack(precisions))

    def distance(self, points: Floats32) -> Floats32:
        return _nearest(points, self.centres, self.precisions)[0]

    def nearest(self, points: Floats32) -> tuple[Floats32, Floats32]:
        """The centre and the width of each event's nearest cluster, both shaped as `points`."""
        labels = _nearest(points, self.centres[:1], self.precisions[:1])[1]
        return self.centres[0, labels].T, self.precisions[0, labels].T ** -0.5


def _cluster(points: Floats32) -> tuple[Floats32, Floats32]:
    """A few rounds of k-means, started from the first points."""
    wanted = min(CLUSTERS, max(1, points.shape[1] // 4))
    centres = np.nan_to_num(np.ascontiguousarray(points[:, :wanted].T))
    precisions = np.ones_like(centres)
    for _ in range(_ROUNDS):
        labels = _nearest(points, centres[None], precisions[None])[1]
        counts, sums, squares = _moments(points, labels, wanted)
        means = sums / np.maximum(counts, 1)
        scatter, freedom = np.maximum(squares - sums * means, 0), np.maximum(counts - 1, 0)
        shared = scatter.sum(axis=0) / np.maximum(freedom.sum(axis=0), 1)
        floor = _FLOOR * shared.mean() + 1e-4
        variances = (scatter + _PRIOR * shared) / (freedom + _PRIOR) + floor
        # A point alone is no cluster: its place goes to a copy of the largest.
        sizes = np.bincount(labels, minlength=wanted)
        kept = np.where(sizes > 1, np.arange(wanted), sizes.argmax())
        centres, precisions = means[kept].astype(f32), (1 / variances[kept]).astype(f32)
    return centres, precisions


@kernel
def _moments(points: Floats32, labels: Ints, clusters: int) -> np.ndarray:
    moments = np.zeros((3, clusters, len(points)))
    for column in range(len(points)):
        for i in range(len(labels)):
            value = np.float64(points[column, i])
            if not np.isnan(value):
                moments[0, labels[i], column] += 1
                moments[1, labels[i], column] += value
                moments[2, labels[i], column] += value * value
    return moments


@kernel
def _nearest(points: Floats32, centres: Floats32, precisions: Floats32) -> tuple[Floats32, Ints]:
    """Mean distance over the clusterings, and the nearest cluster of the last."""
    events = points.shape[1]
    distance, labels = np.zeros(events, np.float32), np.zeros(events, np.int64)
    squared, least = np.zeros(events, np.float32), np.empty(events, np.float32)
    for clustering in range(len(centres)):
        for i in range(events):
            least[i] = np.inf
        for cluster in range(centres.shape[1]):
            for column in range(len(points)):
                centre = centres[clustering, cluster, column]
                precision = precisions[clustering, cluster, column]
                for i in range(events):
                    gap = points[column, i] - centre
                    term = gap * gap * precision
                    squared[i] += term if term >= 0 else f32(0.5)  # missing: an ordinary gap
            for i in range(events):
                labels[i] = cluster if squared[i] < least[i] else labels[i]
                least[i], squared[i] = min(squared[i], least[i]), 0
        for i in range(events):
            distance[i] += np.sqrt(least[i]) / f32(len(centres))
    return distance, labels
