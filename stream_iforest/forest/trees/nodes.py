"""How trees lie in memory.

All trees' nodes stand in one row of arrays, in preorder: a node, its light subtree (the one with
fewer training rows), then its heavy one. A row takes the light branch when its value is at most
the node's threshold. NaN fails that test, so a missing value follows the crowd. A leaf's
threshold is NaN.

To let one test serve both directions, each column is there twice: `2 * c` is column c, and
`2 * c + 1` is its negative.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_iforest.kernel import kernel
from stream_iforest.records import Floats32

Ints32 = NDArray[np.int32]
Indexes = NDArray[np.uint32]  # unsigned, which spares numba its check for negative indexes

HEAVY, LIGHT = range(2)
# A SCiForest node tests `value + slope * partner's value`. These name the columns of `planes`.
PARTNER, SLOPE, REACH = range(3)


class Links(NamedTuple):
    """What follows from the order of the nodes."""

    roots: Indexes
    children: Indexes  # (nodes, 2), by HEAVY and LIGHT; a leaf's children are itself.
    depths: Ints32
    lengths: Floats32  # the path length of a row that stops at this node


@kernel
def average_length(size: int) -> float:
    """The papers' c(n): the mean path length in a tree grown fully on `size` rows."""
    if size <= 2:
        return max(size - 1.0, 0.0)
    return 2 * (math.log(size - 1.0) + np.euler_gamma) - 2 * (size - 1.0) / size


@kernel
def link(thresholds: Floats32, sizes: Ints32, links: Links) -> None:
    """Fill `links`."""
    roots, children, depths, lengths = links
    averages = np.empty(sizes[0] + 1)
    for size in range(len(averages)):
        averages[size] = average_length(size)
    waiting = np.empty(sizes[0] + 1, np.int64)  # nodes whose heavy child is yet to come
    count = tree = depth = 0
    for node in range(len(sizes)):
        if depth == 0:
            roots[tree] = node
            tree += 1
        depths[node], lengths[node] = depth, depth + averages[sizes[node]]
        children[node, HEAVY] = children[node, LIGHT] = node
        if not math.isnan(thresholds[node]):
            children[node, LIGHT] = node + 1
            waiting[count] = node
            count += 1
            depth += 1
        elif count:
            count -= 1
            children[waiting[count], HEAVY] = node + 1
            depth = depths[waiting[count]] + 1
        else:
            depth = 0
