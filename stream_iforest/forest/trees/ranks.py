"""Values as one-byte ranks, so that a vector instruction tests four times as many rows.

A value's rank is the number of its column's cuts that lie below it, and a test of the value
against a cut is exactly a test of that rank. A column's cuts are taken in bands that fit a byte,
and each band gives two vectors of a tile: the rank within the band, and its negative.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_iforest.forest import lanes
from stream_iforest.forest.trees.nodes import Indexes
from stream_iforest.forest.units import TILE
from stream_iforest.kernel import inlined, no_alloc
from stream_iforest.records import Floats32, Ints

QUARTER = TILE // 4  # the rows in a vector of float32
BAND = 254  # cuts, so ranks from -TOP to TOP, which no threshold reaches
TOP = 127
PIVOTS = 64  # so many comparisons cost about as much as the gathers that they spare
_RANK = np.int32(0)


class Cuts(NamedTuple):
    values: Floats32  # each column's, in order, then enough infinities to end any search
    starts: Ints
    counts: Ints
    bands: int


def rank_splits(columns: Indexes, thresholds: Floats32, width: int) -> tuple[Cuts, Ints, Ints]:
    """The cuts of some splits and, for each split, its vector of the tile and its threshold."""
    fields, negated = (columns >> 1).astype(np.int64), (columns & 1).astype(np.int32)
    # As integers that sort like the floats. `-value <= t` is `value > the float below -t`.
    bits = thresholds.view(np.int32)
    keys = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) ^ -negated
    order = np.argsort((fields << 32) + keys)
    counts = np.bincount(fields, minlength=width)
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)

    room, bands = counts + 2 * counts // PIVOTS + 1, -(-counts // BAND)
    starts = room.cumsum() - room
    values = np.full(room.sum(), np.inf, np.float32)
    values[starts[fields] + ranks] = np.copysign(np.abs(keys).view(np.float32), keys)
    band = ranks // BAND
    vectors = 2 * ((bands.cumsum() - bands)[fields] + band) + negated
    limits = (ranks - band * BAND - TOP) ^ -negated
    return Cuts(values, starts, counts, int(bands.sum())), vectors, limits


@inlined
def copy_values(source: Floats32, values: Floats32) -> None:
    """A loop, as numba takes seconds to compile the assignment of a slice."""
    for lane in range(len(source)):
        values[lane] = source[lane]


@no_alloc
def fill_ranks(tile: NDArray[Any], columns: Floats32, start: int, cuts: Cuts) -> None:
    """Fill `tile` from at most TILE events. NaN is TOP in both directions."""
    values, ranks = lanes.on_stack(TILE, columns), lanes.on_stack(TILE, _RANK)
    values.fill(0)
    quarters = (min(TILE, columns.shape[1] - start) + QUARTER - 1) // QUARTER
    place = np.uint64(0)
    for column in range(len(columns)):
        count = cuts.counts[column]
        if count:
            copy_values(columns[column, start : start + TILE], values)
            _search(values, quarters, cuts.values, cuts.starts[column], count, ranks)
        for first in range(0, count, BAND):
            middle = np.int32(first + TOP)
            for lane in range(np.uint64(quarters * QUARTER)):
                rank = min(max(np.int32(ranks[lane] - middle), np.int32(-TOP)), np.int32(TOP))
                tile[place + lane] = TOP if np.isnan(values[lane]) else rank
                tile[place + np.uint64(TILE) + lane] = -rank
            place += np.uint64(2 * TILE)


@inlined
def _search(
    values: Floats32, quarters: int, cuts: Floats32, start: int, count: int, ranks: NDArray[Any]
) -> None:
    """Count evenly spaced pivots below each value, then bisect."""
    stride = 1
    while stride * PIVOTS < count:
        stride *= 2
    for quarter in range(quarters):
        value, rank = lanes.load(values, quarter), lanes.filled(_RANK)
        for pivot in range(start + stride - 1, start + count, stride):
            rank = lanes.add_where_above(rank, np.int32(stride), value, cuts[np.uint64(pivot)])
        lanes.store(ranks, quarter, rank)
    while stride > 1:
        stride //= 2
        for quarter in range(quarters):
            value, rank = lanes.load(values, quarter), lanes.load(ranks, quarter)
            cut = lanes.gather(cuts, start + stride - 1, rank)
            lanes.store(ranks, quarter, lanes.add_where_above(rank, np.int32(stride), value, cut))
