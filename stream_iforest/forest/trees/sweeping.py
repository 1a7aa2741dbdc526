"""Scoring a tile of rows at once: the fast path for batches, equal to `walking.py` bit for bit.

It visits every split, in the order of `programs.py`, for one comparison and one blend a register
of rows. The top of the stack stays in registers. Sums of float32 lengths are exact in float64, so
their order does not matter.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_iforest.forest import lanes
from stream_iforest.forest.trees.programs import HEAVY_LEAF, LIGHT_LEAF, ROOT, Leaves, Steps
from stream_iforest.forest.trees.ranks import QUARTER, ROWS, Cuts, fill_ranks
from stream_iforest.forest.trees.units import Rows, read_column
from stream_iforest.kernel import inlined, kernel
from stream_iforest.records import Floats

Vectors = NDArray[Any]


@kernel
def sweep_ranks(
    rows: Rows, units: Floats, steps: Steps, cuts: Cuts, leaves: Leaves, height: int, totals: Floats
) -> None:
    """Add each row's path lengths to `totals`, which has room for whole tiles."""
    tile, stack = lanes.allocate(2 * cuts.bands, np.int8), lanes.allocate(height + 1, np.int8)
    numbers, lengths = lanes.allocate(4, np.int32), lanes.allocate(4, np.float32)
    for first in range(0, len(rows), ROWS):
        fill_ranks(tile, rows[first : first + ROWS], units, cuts)
        part, place = totals[first : first + ROWS], 0
        for first_leaf in leaves.firsts:
            place = _run_tree(tile, steps, None, place, stack)
            for lane in range(ROWS):
                numbers[lane] = np.uint8(stack[lane])
            for quarter in range(4):
                found = lanes.gather(leaves.lengths, first_leaf, lanes.load(numbers, quarter))
                lanes.store(lengths, quarter, found)
            for lane in range(ROWS):
                part[lane] += lengths[lane]


@kernel
def sweep_planes(rows: Rows, units: Floats, steps: Steps, height: int, totals: Floats) -> None:
    """As `sweep_ranks`, for a SCiForest."""
    tile, stack = lanes.allocate(2 * len(units), np.float32), lanes.allocate(height + 1, np.float32)
    raw, values = np.empty(QUARTER, rows.dtype), np.zeros(QUARTER, np.float32)
    for first in range(0, len(rows), QUARTER):
        some = rows[first : first + QUARTER]
        for column in range(len(units)):
            read_column(some, column, units, raw, values)
            both = tile[2 * column * QUARTER :]
            for lane in range(QUARTER):
                both[lane], both[QUARTER + lane] = values[lane], -values[lane]
        part, place = totals[first : first + QUARTER], 0
        while place < len(steps):
            place = _run_tree(tile, steps, True, place, stack)
            for lane in range(QUARTER):
                part[lane] += stack[lane]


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
