"""Isolation by neighbours: the distance from an event to the nearest cluster of ordinary ones.

Trees cut along one column at a time, so they are slow to isolate a point in a hole, or one
that is a little off in many columns. A cluster has a centre and its own width in each column.
The distance is averaged over a few clusterings, as path length is over trees.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import Struct

from stream_iforest.forest import lanes
from stream_iforest.kernel import frugal, inlined, kernel
from stream_iforest.records import Floats32, Ints

f32 = np.float32

CLUSTERINGS = 2
CLUSTERS = lanes.BYTES // 4 // CLUSTERINGS  # so that all of them fill one vector
_ROWS = 1536  # for each clustering
_PRIOR = 10  # rows' worth of trust in the width that all clusters share
_FLOOR = 0.2  # of the mean variance, added so that no column is infinitely narrow
_ROUNDS = 2
_MISSING_GAP = f32(0.5**0.5)  # an ordinary one
_LANES = CLUSTERINGS * CLUSTERS
_FOUR_VECTORS = 4 * _LANES


class Clusters(Struct, frozen=True, dict=True):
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
        distances = np.empty(points.shape[1], np.float32)
        fill_distances(points, self.terms, distances, None)
        return distances

    def labels(self, points: Floats32) -> Ints:
        """Each event's nearest cluster in the first clustering."""
        labels = np.empty(points.shape[1], np.int64)
        fill_distances(points, self.terms, np.empty(len(labels), np.float32), labels)
        return labels

    def nearest(self, points: Floats32) -> tuple[Floats32, Floats32]:
        """The centre and the width of each event's nearest cluster, as (events, columns)."""
        labels = self.labels(points)
        return self.centres[0].take(labels, axis=0), self.precisions[0].take(labels, axis=0) ** -0.5

    @cached_property
    def terms(self) -> Floats32:
        """Two vectors for each column: a gap, in widths, is the value * the first + the second."""
        terms = lanes.allocate(2 * self.centres.shape[2], np.float32)
        _fill_terms(self.centres, self.precisions, terms)
        return terms


def _cluster(points: Floats32) -> tuple[Floats32, Floats32]:
    """A few rounds of k-means, started from the first points."""
    wanted = min(CLUSTERS, max(1, points.shape[1] // 4))
    centres = np.nan_to_num(np.ascontiguousarray(points[:, :wanted].T))
    precisions = np.ones_like(centres)
    for _ in range(_ROUNDS):
        labels = Clusters(centres[None], precisions[None]).labels(points)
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


@frugal
def _fill_terms(centres: Floats32, precisions: Floats32, terms: Floats32) -> None:
    """Where there are fewer clusters than lanes, they repeat."""
    for lane in range(_LANES):
        cluster = lane // CLUSTERS % len(centres), lane % CLUSTERS % centres.shape[1]
        for column in range(centres.shape[2]):
            slope = np.sqrt(precisions[cluster][column])
            terms[2 * column * _LANES + lane] = slope
            terms[(2 * column + 1) * _LANES + lane] = -slope * centres[cluster][column]


@inlined
def _add_square(total: Any, value: np.float32, slope: Any, shift: Any) -> Any:
    if np.isnan(value):
        return lanes.multiply_add(lanes.filled(_MISSING_GAP), _MISSING_GAP, total)
    gap = lanes.multiply_add(slope, value, shift)
    return lanes.multiply_add(gap, gap, total)


@frugal
def fill_distances(
    points: Floats32, terms: Floats32, distances: Floats32, labels: Ints | None
) -> None:
    """Four events share each load of the terms."""
    squares, last = lanes.on_stack(_FOUR_VECTORS, terms), len(distances) - 1
    for i in range(0, last + 1, 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a = b = c = d = lanes.filled(f32(0))
        for column in range(len(points)):
            slope, shift = lanes.load(terms, 2 * column), lanes.load(terms, 2 * column + 1)
            a = _add_square(a, points[column, np.uint64(i)], slope, shift)
            b = _add_square(b, points[column, np.uint64(j)], slope, shift)
            c = _add_square(c, points[column, np.uint64(k)], slope, shift)
            d = _add_square(d, points[column, np.uint64(m)], slope, shift)
        lanes.store(squares, 0, a)
        lanes.store(squares, 1, b)
        lanes.store(squares, 2, c)
        lanes.store(squares, 3, d)
        for event in range(i, m + 1):
            own, total = squares[(event - i) * _LANES :], f32(0)
            for clustering in range(CLUSTERINGS):
                total += np.sqrt(_least(own[clustering * CLUSTERS :]))
            distances[event] = total / f32(CLUSTERINGS)
            if labels is not None:
                least, label = _least(own), np.int32(CLUSTERS - 1)
                for cluster in range(CLUSTERS):
                    label = min(label, np.int32(cluster if own[cluster] == least else CLUSTERS))
                labels[event] = label


@inlined
def _least(squares: Floats32) -> np.float32:
    """As integers, which order squares alike and which the compiler may compare in any order."""
    least = f32(np.inf).view(np.int32)
    for cluster in range(CLUSTERS):
        least = min(least, f32(squares[cluster]).view(np.int32))
    return np.int32(least).view(np.float32)
