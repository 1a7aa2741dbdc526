"""Scoring a row at a time, by walking it down every tree. `sweeping.py` is faster for batches."""

import numpy as np

from stream_iforest.forest.trees.nodes import PARTNER, REACH, SLOPE, Indexes
from stream_iforest.kernel import no_alloc
from stream_iforest.records import Floats, Floats32


@no_alloc
def walk(
    events: Floats32,
    means: Floats,
    values: Floats32,
    shortenings: Floats | None,
    columns: Indexes,
    thresholds: Floats32,
    planes: Floats32 | None,
    roots: Indexes,
    children: Indexes,
    lengths: Floats32,
    height: int,
) -> None:
    """Fill `means` with the mean path length of each of `events`, given as (columns, events).

    All trees take each step together and without a branch, so that their loads overlap.
    `shortenings` (rows, columns) is credited, at each step, with the fall in the expected length.
    `values` is room for two of each column and one of each tree.
    """
    places = values[2 * len(events) :].view(np.uint32)
    for row in range(len(means)):
        for column in range(len(events)):
            value = events[column, row]
            values[2 * column], values[2 * column + 1] = value, -value
        for tree in range(len(roots)):
            places[tree] = roots[tree]
        total = 0.0
        for _ in range(height):
            for tree in range(len(roots)):
                node = places[tree]
                value = values[columns[node]]
                uncounted = False
                if planes is not None:
                    value += planes[node, SLOPE] * values[np.uint32(planes[node, PARTNER])]
                    uncounted = abs(value - thresholds[node]) > planes[node, REACH]
                    total -= uncounted
                places[tree] = child = children[node, np.uint8(value <= thresholds[node])]
                if shortenings is not None:
                    fall = (np.float64(lengths[node]) - lengths[child] + uncounted) / len(roots)
                    if planes is not None:
                        fall /= 2
                        shortenings[row, int(planes[node, PARTNER]) // 2] += fall
                    shortenings[row, columns[node] // 2] += fall
        for tree in range(len(roots)):
            total += lengths[places[tree]]
        means[row] = total / len(roots)
