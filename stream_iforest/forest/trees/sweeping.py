"""Scoring a tile of rows at once: the fast path for batches, equal to `walking.py` bit for bit.

It visits every split, in the order of `programs.py`, for one comparison and one blend a register
of rows. The top of the stack stays in registers. Sums of float32 lengths are exact, in float64 as
in whole LENGTH_UNITs, so their order does not matter.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_iforest.forest import lanes
from stream_iforest.forest.trees.nodes import Indexes
from stream_iforest.forest.trees.programs import (
    GROUP,
    HEAVY_LEAF,
    LENGTH_UNIT,
    LIGHT_LEAF,
    ROOT,
    Steps,
)
from stream_iforest.forest.trees.ranks import QUARTER, Cuts, copy_values, fill_ranks
from stream_iforest.forest.units import TILE
from stream_iforest.kernel import inlined, kernel
from stream_iforest.records import Floats, Floats32, Ints

Vectors = NDArray[Any]


@kernel
def sweep_ranks(
    columns: Floats32,
    means: Floats,
    trees: int,
    height: int,
    steps: Steps,
    lengths: Indexes,
    first_leaves: Ints,
    *cuts: Any,
) -> None:
    """Fill `means` with each event's mean path length."""
    tile, stack = lanes.allocate(2 * cuts[-1], np.int8), lanes.allocate(height + 1, np.int8)
    found, totals = lanes.allocate(GROUP, np.int8), np.empty(TILE, np.uint64)
    for first in range(0, len(means), TILE):
        fill_ranks(tile, columns, first, Cuts(*cuts))
        part, place = means[first : first + TILE], 0
        totals.fill(0)
        for group in range(0, trees, GROUP):
            for tree in range(min(GROUP, trees - group)):
                place = _run_tree(tile, steps, None, place, stack)
                lanes.store(found, tree, lanes.load(stack, 0))
            _add_lengths(found, lengths, first_leaves[group:], totals[: len(part)])
        for lane in range(len(part)):
            part[lane] = totals[lane] * LENGTH_UNIT / trees


@inlined
def _add_lengths(found: Vectors, lengths: Indexes, first_leaves: Ints, totals: Vectors) -> None:
    a, b = lengths[first_leaves[0] :], lengths[first_leaves[1] :]
    c, d = lengths[first_leaves[2] :], lengths[first_leaves[3] :]
    for lane in range(len(totals)):
        total = np.uint64(a[np.uint8(found[lane])]) + b[np.uint8(found[lane + TILE])]
        total += (
            np.uint64(c[np.uint8(found[lane + 2 * TILE])]) + d[np.uint8(found[lane + 3 * TILE])]
        )
        totals[lane] += total


@kernel
def sweep_planes(columns: Floats32, means: Floats, trees: int, height: int, steps: Steps) -> None:
    """As `sweep_ranks`, for a SCiForest."""
    tile, stack = (
        lanes.allocate(2 * len(columns), np.float32),
        lanes.allocate(height + 1, np.float32),
    )
    tile.fill(0)
    stack.fill(0)
    for first in range(0, len(means), QUARTER):
        for column in range(len(columns)):
            both = tile[2 * column * QUARTER :]
            copy_values(columns[column, first : first + QUARTER], both)
            for lane in range(QUARTER):
                both[QUARTER + lane] = -both[lane]
        part, place = means[first : first + QUARTER], 0
        part.fill(0)
        for _ in range(trees):
            place = _run_tree(tile, steps, True, place, stack)
            for lane in range(len(part)):
                part[lane] += stack[lane]
        for lane in range(len(part)):
            part[lane] /= trees


@inlined
def _run_tree(tile: Vectors, steps: Steps, oblique: bool | None, place: int, stack: Vectors) -> int:
    """Run the tree that starts at `place` into the bottom of `stack`, and give the next place.

    `oblique` is None rather than False, so that numba drops those branches before typing them.
    """
    top, depth = lanes.load(stack, 0), 0
    while True:
        step = steps[np.uint64(place)]
        kind, value = step.kind, lanes.load(tile, step.column)
        if oblique is not None:
            value = lanes.add_product(value, step.slope, lanes.load(tile, step.partner))
        if kind & LIGHT_LEAF and kind & HEAVY_LEAF:
            lanes.store(stack, depth, top)
            depth += 1
            top = lanes.where_at_most(value, step.threshold, step.light, step.heavy)
        elif kind & LIGHT_LEAF:
            top = lanes.where_at_most(value, step.threshold, step.light, top)
        elif kind & HEAVY_LEAF:
            top = lanes.where_at_most(value, step.threshold, top, step.heavy)
        else:
            depth -= 1
            top = lanes.where_at_most(value, step.threshold, top, lanes.load(stack, depth))
        if oblique is not None:
            distance = lanes.distance(value, step.threshold)
            top = lanes.add_where_above(top, np.float32(-1), distance, step.reach)
        place += 1
        if kind & ROOT:
            lanes.store(stack, 0, top)
            return place
