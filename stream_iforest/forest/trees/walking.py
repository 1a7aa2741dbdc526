"""Scoring a row at a time, by walking it down every tree. `sweeping.py` is faster for batches."""

import numpy as np

from stream_iforest.forest.trees.nodes import PARTNER, REACH, SLOPE, Indexes
from stream_iforest.forest.trees.units import Rows, in_units
from stream_iforest.kernel import kernel
from stream_iforest.records import Floats, Floats32


@kernel
def walk(
    rows: Rows,
    units: Floats,
    columns: Indexes,
    thresholds: Floats32,
    planes: Floats32 | None,
    roots: Indexes,
    children: Indexes,
    lengths: Floats32,
    height: int,
    means: Floats,
    shortenings: Floats | None,
) -> None:
    """Fill `means` with each row's mean path length. No tree is higher than `height`.

    All trees take each step together and without a branch, so that their loads overlap.
    `shortenings` (rows, columns) is credited, at each step, with the fall in the expected length.
    """
    values = np.empty(2 * len(units), np.float32)
    places = np.empty(len(roots), np.uint32)
    for row in range(len(rows)):
        for column in range(len(units)):
            value = in_units(rows[row, column], units[column, 0], units[column, 1])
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
