"""The random draws of a growing tree: its rows, and each node's column."""

import numpy as np
from numpy.random import Generator

from stream_iforest.forest import lanes
from stream_iforest.forest.units import Rows, in_units
from stream_iforest.kernel import inlined
from stream_iforest.records import Codes, Flags, Floats, Floats32, Ints

_WIDEST_PREFETCHED, _CACHED = 1024, 2**20  # bytes of a row, and of all rows


@inlined
def _below(rng: Generator, limit: int) -> int:
    return int(rng.random() * limit)


@inlined
def draw_rows(rng: Generator, bootstrap: bool, taken: Flags, sample: Codes) -> None:
    """Fill `sample` with row numbers. Without replacement, this is Floyd's algorithm."""
    for i in range(len(sample)):
        last = len(taken) - 1 if bootstrap else len(taken) - len(sample) + i
        row = _below(rng, last + 1)
        sample[i] = last if taken[row] else row
        taken[sample[i]] = not bootstrap
    for i in range(len(sample)):
        taken[sample[i]] = False


@inlined
def prefetch_rows(rows: Rows, sample: Codes) -> None:
    """Deep in a tree, each node would wait alone for its few values of a large array."""
    size = rows.shape[1] * rows.itemsize
    if rows.strides[0] == size <= _WIDEST_PREFETCHED and len(rows) * size > _CACHED:
        for row in sample:
            start = np.int64(rows.ctypes.data) + np.int64(row) * size
            for line in range(start & -64, start + size, 64):
                lanes.prefetch(line)


@inlined
def draw_subset(rng: Generator, candidates: Ints, count: int) -> None:
    """Leave a uniform subset of `count` at the front of `candidates`."""
    for last in range(len(candidates) - 1, count - 1, -1):
        other = _below(rng, last + 1)
        candidates[last], candidates[other] = candidates[other], candidates[last]


@inlined
def draw_column(
    rows: Rows,
    units: Floats,
    weights: Floats,
    rng: Generator,
    members: Codes,
    candidates: Ints,
    varying: int,
    values: Floats32,
) -> tuple[int, int, np.float32, np.float32]:
    """Draw one of `candidates[:varying]` that varies among `members`, and read it into `values`.

    A column found constant moves behind the others, so that no descendant tries it again. Gives
    the new `varying` (0 when the rows are all equal), the column, and its extremes.
    """
    while varying:
        place = _draw_weighted(rng, weights, candidates, varying)
        column = candidates[place]
        half_centre, factor = units[column, 0], units[column, 1]
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for i in range(len(members)):
            values[i] = value = in_units(rows[members[i], np.uint64(column)], half_centre, factor)
            low = value if value < low else low
            high = value if value > high else high
        if low < high:
            return varying, column, low, high
        varying -= 1
        candidates[place], candidates[varying] = candidates[varying], column
    return 0, 0, np.float32(0), np.float32(0)


@inlined
def _draw_weighted(rng: Generator, weights: Floats, candidates: Ints, count: int) -> int:
    """Rejection sampling, from weights of at most 1."""
    ceiling = 1.0
    while True:
        for _ in range(32):
            draw = rng.random() * count
            if (draw - int(draw)) * ceiling < weights[candidates[int(draw)]]:
                return int(draw)
        ceiling = 0.0
        for place in range(count):
            ceiling = max(ceiling, weights[candidates[place]])
