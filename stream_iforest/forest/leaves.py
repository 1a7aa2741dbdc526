"""Isolation trees whose leaves know their rows: the default forest.

A path length stops telling events apart at the edge of the training data, and cannot see a gap
inside a leaf. So each leaf keeps the mean and variance of its rows, and an event's *distance* is
its mean squared standardised distance from its leaf, as a geometric mean over the trees.

A node draws a column in proportion to its variance there, and cuts halfway between two random
rows. Points are (columns, events) of float32 in comparable units. A missing value follows 0 down
the tree and adds no distance.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.random import Generator

from stream_iforest.forest.distances import fill_distances, fill_parts
from stream_iforest.frame import Records
from stream_iforest.kernel import inlined, kernel, no_alloc
from stream_iforest.records import Flags, Floats32, Ints

TREES, SAMPLE_SIZE, DEPTH = 16, 512, 7
_LARGEST_LEAF = 4  # rows
_SHRINKAGE = 10  # rows' worth of the tree's pooled variance in each leaf's
_FLOOR = 0.2  # a column's least pooled variance, as a share of the mean over columns

# A point goes to `child`, or to the node after it if its value exceeds `threshold`.
# A leaf is its own child, and `leaf` is its row in the leaves' arrays.
NODE = np.dtype([("column", "u4"), ("threshold", "f4"), ("child", "u4"), ("leaf", "u4")])


class Leaves(NamedTuple):
    means: Floats32  # (leaves, columns)
    precisions: Floats32  # 1 / variance


class LeafForest(Struct, frozen=True, dict=True, eq=False):
    nodes: Records
    roots: Ints
    height: int
    means: Floats32
    precisions: Floats32

    @classmethod
    def grow(
        cls,
        points: Floats32,
        rng: Generator,
        *,
        trees: int = TREES,
        sample_size: int = SAMPLE_SIZE,
        max_depth: int = DEPTH,
        max_columns: int | None = None,
        bootstrap: bool = False,
    ) -> Self:
        """Grow each tree on `sample_size` of the points, cutting on `max_columns` columns."""
        rows, size = _imputed(points, rng), min(sample_size, points.shape[1])
        height, width = min(max_depth, size), rows.shape[1]
        room = min(size, 2 ** min(height, 30))
        nodes, roots = np.zeros(trees * 2 * room, NODE), np.empty(trees, np.int64)
        leaves = Leaves(*np.empty((2, trees * room, width), np.float32))
        used = 0, 0
        for tree, own in enumerate(rng.spawn(trees)):
            members = rows[own.choice(len(rows), size, replace=bootstrap, shuffle=False)]
            allowed = own.permutation(width) < (max_columns or width)
            roots[tree] = used[0]
            used = _grow_tree(members, allowed, height, own, nodes, leaves, *used)
        return cls(nodes[: used[0]].copy(), roots, height, *(a[: used[1]].copy() for a in leaves))

    def distance(self, points: Floats32) -> Floats32:
        distances = np.empty(points.shape[1], np.float32)
        fill_distances(points, *self._arrays, distances)
        return distances

    def explain(self, points: Floats32) -> Floats32:
        """(3, columns, events): each column's part of the distance, and the leaves' mean and
        standard deviation in that column."""
        parts = np.zeros((3, *points.shape), np.float32)
        fill_parts(points, *self._arrays, parts)
        return parts

    @cached_property
    def _arrays(self) -> tuple[Records, Ints, int, Floats32, Floats32]:
        return self.nodes, self.roots, self.height, self.means, self.precisions


def _imputed(points: Floats32, rng: Generator) -> Floats32:
    """As (events, columns), with a random one of its column's values for each that is missing."""
    filled, missing = points.copy(), np.isnan(points)
    for column in np.flatnonzero(missing.any(axis=1)).tolist():
        values, gaps = filled[column], missing[column]
        known = values[~gaps]
        count = len(values) - len(known)
        values[gaps] = known[rng.integers(len(known), size=count)] if len(known) else 0
    return filled.T.copy()


@kernel
def _grow_tree(
    rows: Floats32,
    allowed: Flags,
    height: int,
    rng: Generator,
    nodes: Records,
    leaves: Leaves,
    root: int,
    first_leaf: int,
) -> tuple[int, int]:
    """Add one tree, breadth first. Returns the numbers of nodes and of leaves that are now used."""
    spans = np.zeros((2 * len(rows), 3), np.int64)  # each node's start, end and depth
    sizes, pooled = np.empty(len(rows)), np.zeros(rows.shape[1])
    spans[0, 1], node, count, leaf = len(rows), 0, 1, first_leaf
    while node < count:
        start, end, depth = spans[node]
        members, own, variances = rows[start:end], nodes[root + node], leaves.precisions[leaf]
        _fill_moments(members, leaves.means[leaf], variances)
        splits = len(members) > _LARGEST_LEAF and depth < height
        column = _draw_column(variances, allowed, rng) if splits else -1
        if column >= 0:
            own.column, own.child = column, root + count
            own.threshold = _draw_cut(members[:, column], rng)
            middle = start + _partition(members, column, own.threshold)
            spans[count, 0], spans[count, 1], spans[count, 2] = start, middle, depth + 1
            spans[count + 1, 0], spans[count + 1, 1], spans[count + 1, 2] = middle, end, depth + 1
            count += 2
        else:
            own.threshold, own.child, own.leaf = np.inf, root + node, leaf
            for j in range(len(pooled)):
                pooled[j] += variances[j] * len(members) / len(rows)
            sizes[leaf - first_leaf] = len(members)
            leaf += 1
        node += 1
    total = 0.0
    for variance in pooled:  # `mean` would make each start import scipy.linalg
        total += variance
    floor = max(_FLOOR * (total / len(pooled)), 1e-4)
    for each in range(first_leaf, leaf):
        size, variances = sizes[each - first_leaf], leaves.precisions[each]
        for j in range(len(pooled)):
            total = size * variances[j] + _SHRINKAGE * max(pooled[j], floor)
            variances[j] = (size + _SHRINKAGE) / total
    return root + count, leaf


@no_alloc
def _fill_moments(rows: Floats32, means: Floats32, variances: Floats32) -> None:
    """Counted from the first row, so that a constant column's variance is exactly 0."""
    means.fill(0)
    variances.fill(0)
    first = rows[0]
    for i in range(1, len(rows)):
        row = rows[i]
        for j in range(len(means)):
            gap = row[j] - first[j]
            means[j] += gap
            variances[j] += gap * gap
    for j in range(len(means)):
        gap = means[j] / len(rows)
        means[j], variances[j] = first[j] + gap, max(variances[j] / len(rows) - gap * gap, 0.0)


@inlined
def _draw_column(variances: Floats32, allowed: Flags, rng: Generator) -> int:
    """-1 if none varies."""
    total, chosen = 0.0, -1
    for j in range(len(variances)):
        total += variances[j] * allowed[j]
    left = rng.random() * total
    for j in range(len(variances)):
        if left >= 0 and variances[j] * allowed[j] > 0:
            chosen, left = j, left - variances[j]
    return chosen


@inlined
def _draw_cut(values: Floats32, rng: Generator) -> np.float32:
    """Halfway between a random value and the next one from a random place that differs from it."""
    one, at = values[int(rng.random() * len(values))], int(rng.random() * len(values))
    while values[at] == one:
        at = (at + 1) % len(values)
    cut = np.float32(one / 2 + values[at] / 2)
    return cut if cut < max(one, values[at]) else np.float32(min(one, values[at]))


@inlined
def _partition(rows: Floats32, column: int, cut: np.float32) -> int:
    """Move the rows that are at most `cut` to the front, and count them."""
    low, high = 0, len(rows) - 1
    while True:
        while rows[low, column] <= cut:
            low += 1
        while rows[high, column] > cut:
            high -= 1
        if low > high:
            return low
        for j in range(rows.shape[1]):
            rows[low, j], rows[high, j] = rows[high, j], rows[low, j]
