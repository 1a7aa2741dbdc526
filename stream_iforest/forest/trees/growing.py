"""Growing isolation trees (Liu, Ting and Zhou, 2008), in the layout of `nodes.py`."""

from typing import Any

import numpy as np
from numpy.random import Generator

from stream_iforest.forest.trees.nodes import SLOPE, Indexes, Ints32
from stream_iforest.forest.trees.planes import best_plane
from stream_iforest.forest.trees.sampling import draw_column, draw_rows, draw_subset, prefetch_rows
from stream_iforest.forest.units import Rows
from stream_iforest.kernel import inlined, kernel
from stream_iforest.records import Codes, Flags, Floats, Floats32, Ints


@kernel
def grow_trees(
    rows: Rows,
    units: Floats,
    weights: Floats,
    rng: Generator,
    trees: int,
    sample_size: int,
    max_depth: int,
    max_columns: int,
    bootstrap: bool,
    taken: Flags,
    candidates: Ints,
    columns: Indexes,
    thresholds: Floats32,
    sizes: Ints32,
    planes: Floats32 | None,
) -> int:
    """Fill the last four arrays and return the number of nodes. `planes` makes it a SCiForest.

    `taken` is one False for each row, and `candidates` lists the columns that may be drawn.
    """
    sample = np.empty(sample_size, np.uint64)
    values = np.empty(sample_size, np.float32)
    # A node to come: its span of `sample`, its depth, and how many candidates may still vary.
    pending = np.empty((max_depth + 2, 4), np.int64)
    node = 0
    for _ in range(trees):
        draw_rows(rng, bootstrap, taken, sample)
        prefetch_rows(rows, sample)
        draw_subset(rng, candidates, max_columns)
        waiting = _push(pending, 0, 0, sample_size, 0, max_columns)
        while waiting:
            waiting -= 1
            start, end = pending[waiting, 0], pending[waiting, 1]
            depth, varying = pending[waiting, 2], pending[waiting, 3]
            columns[node], thresholds[node], sizes[node] = 0, np.nan, end - start
            if end - start > 1 and depth < max_depth:
                members = sample[start:end]
                if planes is None:
                    varying, column, low, high = draw_column(
                        rows, units, weights, rng, members, candidates, varying, values
                    )
                    cut = np.float32(low + rng.random() * (np.float64(high) - low))
                    cut = cut if cut < high else low
                else:
                    varying, column, cut = best_plane(
                        rows, units, weights, rng, members, candidates, varying, values,
                        planes[node],
                    )  # fmt: skip
                if varying and end - start == 2:
                    # A third of a full tree's splits: two leaves, with no rows to move.
                    columns[node], thresholds[node] = 2 * column, cut
                    for _ in range(2):
                        node += 1
                        columns[node], thresholds[node], sizes[node] = 0, np.nan, 1
                elif varying:
                    sign, threshold, light = _split(members, values, cut)
                    columns[node], thresholds[node] = 2 * column + (sign < 0), threshold
                    if planes is not None:
                        planes[node, SLOPE] *= sign
                    waiting = _push(pending, waiting, start + light, end, depth + 1, varying)
                    waiting = _push(pending, waiting, start, start + light, depth + 1, varying)
            node += 1
    return node


@inlined
def _push(pending: Ints, waiting: int, start: int, end: int, depth: int, varying: int) -> int:
    pending[waiting, 0], pending[waiting, 1] = start, end
    pending[waiting, 2], pending[waiting, 3] = depth, varying
    return waiting + 1


@inlined
def _split(members: Codes, values: Floats32, cut: np.float32) -> tuple[np.float32, np.float32, Any]:
    """Move the smaller side of `cut` to the front. Gives the test for it, and its size."""
    balance = np.int64(0)
    for i in range(len(members)):
        balance += np.int64(values[i] > cut) - np.int64(values[i] <= cut)
    sign, threshold = np.float32(1), cut
    if balance < 0:
        sign, threshold = np.float32(-1), -np.nextafter(cut, np.float32(np.inf))
    light = np.uint64(0)
    for i in range(len(members)):
        members[i], members[light] = members[light], members[i]
        light += np.uint64(sign * values[i] <= threshold)
    return sign, threshold, np.int64(light)
