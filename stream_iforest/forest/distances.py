"""The kernels that measure points against their leaves, in the forest of `leaves.py`.

They take a block of events through one tree at a time, so that its leaves stay in the first cache.
"""

import numpy as np

from stream_iforest.forest.weighted_squares import weighted_squares
from stream_iforest.frame import Records
from stream_iforest.kernel import inlined, kernel, no_alloc
from stream_iforest.records import Floats, Floats32, Ints

OFFSET = 0.05  # added to each tree's distance, so that one exact match cannot cancel the others
_BLOCK = 256  # events
_TREES_IN_PRODUCT = 16  # a logarithm for each tree would be slow, and more could overflow


@kernel
def fill_distances(
    points: Floats32,
    nodes: Records,
    roots: Ints,
    height: int,
    means: Floats32,
    precisions: Floats32,
    distances: Floats32,
) -> None:
    """Each event's geometric mean, over the trees, of OFFSET plus its distance from its leaf."""
    rows, leaves = _room(points, roots)
    sums = np.empty((2, leaves.shape[1]))
    for first in range(0, len(distances), _BLOCK):
        part = distances[first : first + _BLOCK]
        _find_leaves(points, first, nodes, roots, height, rows, leaves)
        _measure(rows[0], leaves, means, precisions, sums[0], sums[1], part)


@no_alloc
def _measure(
    rows: Floats32,
    leaves: Ints,
    means: Floats32,
    precisions: Floats32,
    logarithms: Floats,
    products: Floats,
    distances: Floats32,
) -> None:
    count, share = len(distances), 1 / rows.shape[1]
    logarithms.fill(0)
    for group in range(0, len(leaves), _TREES_IN_PRODUCT):
        products.fill(1)
        for tree in range(group, min(group + _TREES_IN_PRODUCT, len(leaves))):
            for i in range(count):
                leaf = leaves[np.uint64(tree), i]
                total = weighted_squares(rows[i], means[leaf], precisions[leaf])
                products[i] *= OFFSET + float(total) * share
        for i in range(count):
            logarithms[i] += np.log(products[i])
    for i in range(count):
        distances[i] = np.exp(logarithms[i] / len(leaves))


@kernel
def fill_parts(
    points: Floats32,
    nodes: Records,
    roots: Ints,
    height: int,
    means: Floats32,
    precisions: Floats32,
    parts: Floats32,
) -> None:
    """Fill `parts` as `LeafForest.explain` says."""
    (rows, leaves), sums = _room(points, roots), np.empty((3, len(points)))
    part, centre, square = sums[0], sums[1], sums[2]
    for event in range(points.shape[1]):
        i = event % _BLOCK
        if i == 0:
            _find_leaves(points, event, nodes, roots, height, rows, leaves)
        point = rows[0, i]
        sums.fill(0)
        for tree in range(len(roots)):
            mean, precision = means[leaves[tree, i]], precisions[leaves[tree, i]]
            for j in range(len(point)):
                term = (point[j] - mean[j]) ** 2 * precision[j]
                part[j] += term if term > 0 else 0
                centre[j] += mean[j]
                square[j] += np.float64(mean[j]) ** 2 + 1 / precision[j]
        for j in range(len(point)):
            middle = centre[j] / len(roots)
            parts[0, j, event], parts[1, j, event] = part[j] / len(roots), middle
            parts[2, j, event] = np.sqrt(max(square[j] / len(roots) - middle * middle, 0.0))


@inlined
def _room(points: Floats32, roots: Ints) -> tuple[Floats32, Ints]:
    """The `rows` and `leaves` of `_find_leaves`."""
    size = min(_BLOCK, points.shape[1])
    return np.empty((2, size, len(points)), np.float32), np.empty((len(roots), size), np.uint32)


@no_alloc
def _find_leaves(
    points: Floats32,
    first: int,
    nodes: Records,
    roots: Ints,
    height: int,
    rows: Floats32,
    leaves: Ints,
) -> None:
    """For the block of events from `first`, fill `leaves`, which is (trees, events).

    `rows` is (2, events, columns): the points as they are, and with 0 for a missing value.
    """
    count, given, filled = min(_BLOCK, points.shape[1] - first), rows[0], rows[1]
    for j in range(len(points)):
        for i in range(count):
            given[i, j] = points[j, np.uint64(first + i)]
    for i in range(count):
        for j in range(len(points)):
            filled[i, j] = 0 if np.isnan(given[i, j]) else given[i, j]
    for tree in range(len(roots)):
        for i in range(count):
            leaves[tree, i] = roots[tree]
    for _ in range(height):  # all take each step together, so that their loads overlap
        for tree in range(len(roots)):
            places = leaves[tree]
            for i in range(count):
                node = nodes[places[i]]
                places[i] = node.child + (filled[i, node.column] > node.threshold)
    for tree in range(len(roots)):
        for i in range(count):
            leaves[tree, i] = nodes[leaves[tree, i]].leaf
