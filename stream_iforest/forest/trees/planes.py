"""SCiForest's choice of a split (Liu, Ting and Zhou, 2010)."""

import math

import numpy as np
from numpy.random import Generator

from stream_iforest.forest.trees.nodes import PARTNER, REACH, SLOPE
from stream_iforest.forest.trees.sampling import draw_column
from stream_iforest.forest.units import Rows
from stream_iforest.kernel import kernel
from stream_iforest.records import Codes, Floats, Floats32, Ints

TRIALS = 10  # the paper's τ
STEEPEST = 2.0**60  # keeps a projection within float32
_MOST_COUNTED = 1024


@kernel
def best_plane(
    rows: Rows,
    units: Floats,
    weights: Floats,
    rng: Generator,
    members: Codes,
    candidates: Ints,
    varying: int,
    values: Floats32,
    plane: Floats32,
) -> tuple[int, int, np.float32]:
    """Try random planes over two columns, and keep the one whose best cut gains most.

    Fills `plane`, and `values` with the members' projections. Gives the new `varying` (0 when
    nothing splits the rows), the plane's first column, and the cut.
    """
    size = len(members)
    first, second = np.empty(size, np.float32), np.empty(size, np.float32)
    ordered, spreads = np.empty(size, np.float32), np.empty(size)
    best_gain, best_column, best_cut = -1.0, 0, np.float32(0)
    for _ in range(TRIALS):
        varying, column, _, _ = draw_column(
            rows, units, weights, rng, members, candidates, varying, first
        )
        if not varying:
            break
        _move(candidates, column, 0)
        others, partner, _, _ = draw_column(
            rows, units, weights, rng, members, candidates[1:], varying - 1, second
        )
        varying, slope = others + 1, np.float32(0)
        if others and _count_both(first, second) > 1:
            ratio = rng.uniform(-1, 1) / (1 - rng.random()) * _deviation(first) / _deviation(second)
            slope = np.float32(min(max(ratio, -STEEPEST), STEEPEST))
            for i in range(size):
                first[i] += slope * second[i]
        else:
            partner = column
        count = sort_present(first, ordered)
        gain, cut = best_cut_of(ordered[:count], spreads)
        if gain > best_gain:
            best_gain, best_column, best_cut = gain, column, cut
            plane[PARTNER], plane[SLOPE] = 2 * partner, slope
            plane[REACH] = ordered[count - 1] - ordered[0]
            for i in range(size):
                values[i] = first[i]
    return varying if best_gain > -1 else 0, best_column, best_cut


@kernel
def best_cut_of(ordered: Floats32, spreads: Floats) -> tuple[float, np.float32]:
    """The cut of sorted values that maximises 1 - (sd(left) + sd(right)) / 2 / sd(all).

    The gain is -1 when the values are all equal. Each side's sums are taken from its own end,
    so that a far value on the other side costs no precision.
    """
    size = len(ordered)
    total = squares = 0.0
    for i in range(size):
        value = np.float64(ordered[i]) - ordered[0]
        total, squares = total + value, squares + value * value
        spreads[i] = _spread(total, squares, i + 1)
    least, place = np.inf, 0
    total = squares = 0.0
    for i in range(size - 1, 0, -1):
        value = np.float64(ordered[i]) - ordered[size - 1]
        total, squares = total + value, squares + value * value
        both = spreads[i - 1] + _spread(total, squares, size - i)
        if both < least and ordered[i - 1] < ordered[i]:
            least, place = both, i
    if not place:
        return -1.0, np.float32(0)
    low, high = ordered[place - 1], ordered[place]
    middle = np.float32((np.float64(low) + high) / 2)
    return 1 - least / 2 / spreads[size - 1], middle if middle < high else low


@kernel
def _spread(total: float, squares: float, count: int) -> float:
    return math.sqrt(max(squares * count - total * total, 0.0)) / count


@kernel
def _deviation(values: Floats32) -> float:
    """The standard deviation of the values that are present."""
    origin, total, squares, count = np.nan, 0.0, 0.0, 0
    for value in values:
        if not math.isnan(value):
            origin = origin if count else np.float64(value)
            total, squares = total + (value - origin), squares + (value - origin) ** 2
            count += 1
    return _spread(total, squares, count)


@kernel
def _count_both(first: Floats32, second: Floats32) -> int:
    count = 0
    for i in range(len(first)):
        count += not math.isnan(first[i] + second[i])
    return count


@kernel
def _move(candidates: Ints, column: int, place: int) -> None:
    other = 0
    while candidates[other] != column:
        other += 1
    candidates[other], candidates[place] = candidates[place], column


@kernel
def sort_present(values: Floats32, ordered: Floats32) -> int:
    """Counting the lower values takes no branch, and so beats a sort while there are few."""
    count = 0
    if len(values) > _MOST_COUNTED:
        for value in values:
            ordered[count] = value
            count += not math.isnan(value)
        ordered[:count].sort()
        return count
    ordered.fill(-np.inf)
    for value in values:
        if not math.isnan(value):
            lower = np.int32(0)
            for i in range(len(values)):
                lower = np.int32(lower + (values[i] < value))
            ordered[lower] = value
            count += 1
    for i in range(1, count):
        ordered[i] = max(ordered[i], ordered[i - 1])  # fills the places of equal values
    return count
