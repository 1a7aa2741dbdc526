"""Rows as models see them: float32 values, centred and scaled in float64 so that units do not
matter, and turned to (columns, events) so that kernels run along the events. NaN stays missing.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_iforest.forest import lanes
from stream_iforest.forest.lanes import SIDE
from stream_iforest.kernel import inlined, kernel, no_alloc
from stream_iforest.records import Floats, Floats32

Rows = NDArray[Any]  # (rows, columns) of float64 or float32

# In typical deviations. Far enough to isolate a row at once, near enough to square.
FARTHEST = np.float32(1e15)
TILE = lanes.BYTES  # the trees score this many rows at a time
_RUN = 64  # rows that are turned together
_RUN_CELLS = SIDE * _RUN
_TILE_CELLS = 2**17
WITNESSES = 15
# A prime stride visits each row once, far from the last, so sorted rows give a fair sample.
STRIDE = 2_147_483_647


def units_of(centres: Floats, spreads: Floats) -> Floats:
    """(columns, 2), as `in_units` takes them. Halves cannot overflow when they are subtracted."""
    return np.column_stack([centres / 2, 2 / spreads])


def rough_units(rows: Rows) -> Floats:
    """They only place float32's precision, so rough medians serve. Spreads are powers of two."""
    centres, spreads = np.empty((2, rows.shape[1]))
    _choose(rows, centres, spreads)
    return units_of(centres, spreads)


def contiguous(rows: Rows) -> Rows:
    """Either order will do, but numba would compile each kernel again for a strided view."""
    return rows if rows.flags.forc else np.ascontiguousarray(rows)


def to_columns(rows: Rows, units: Floats) -> Floats32:
    columns = np.empty(rows.shape[::-1], np.float32)
    fill_columns(contiguous(rows), units, columns)
    return columns


def in_tiles(measure: Callable[[Rows], NDArray[Any]], rows: Rows) -> NDArray[Any]:
    """`measure` of all rows, in pieces that fit the processor's cache."""
    if len(rows) <= TILE:
        return measure(rows)
    size = TILE * max(1, min(8, _TILE_CELLS // rows.shape[1] // TILE))
    return np.concatenate(
        [measure(rows[start : start + size]) for start in range(0, len(rows), size)]
    )


@inlined
def in_units(value: float, half_centre: float, factor: float) -> np.float32:
    """NaN stays NaN, since it fails both comparisons."""
    near = np.float32((value * 0.5 - half_centre) * factor)
    near = FARTHEST if near > FARTHEST else near
    return -FARTHEST if near < -FARTHEST else near


@no_alloc
def fill_columns(rows: Rows, units: Floats, columns: Floats32) -> None:
    count, width = rows.shape
    raw = lanes.on_stack(_RUN_CELLS, rows)
    by_rows = rows.strides[1] == rows.itemsize
    for first in range(0, count, _RUN):
        run = min(_RUN, count - first)
        ahead = np.int64(rows.ctypes.data) + (first + run) * rows.strides[0]
        for left in range(0, width, SIDE):
            wide = min(SIDE, width - left)
            # A square that overhangs the last column reads on into later rows, so some must follow.
            squared = max(min(run, count - first - SIDE * (wide < SIDE)), 0) // SIDE * SIDE
            squared *= by_rows
            for row in range(0, squared, SIDE):
                lanes.turn_square(rows, (first + row) * width + left, width, raw, row, _RUN)
                for _ in range(wide * rows.itemsize // 8):
                    lanes.prefetch(ahead)
                    ahead += 64
            for column in range(left, left + wide):
                values, out = raw[(column - left) * _RUN :], columns[column, first:]
                half_centre, factor = units[column, 0], units[column, 1]
                for i in range(np.uint64(squared), np.uint64(run)):
                    values[i] = rows[np.uint64(first) + i, column]
                for i in range(run):
                    out[i] = in_units(values[i], half_centre, factor)


@kernel
def _choose(rows: Rows, centres: Floats, spreads: Floats) -> None:
    found = np.empty(WITNESSES)
    for column in range(rows.shape[1]):
        centres[column] = _rough_median(rows, column, np.nan, found)
        exponent = math.frexp(_rough_median(rows, column, centres[column], found))[1]
        spreads[column] = math.ldexp(1.0, min(max(exponent, -1000), 1000))


@kernel
def _rough_median(rows: Rows, column: int, centre: float, found: Floats) -> float:
    """Of a few finite values or, given a centre, of their nonzero half distances from it."""
    count = row = 0
    stride = STRIDE % len(rows)
    for _ in range(len(rows)):
        row += stride - len(rows) if row + stride >= len(rows) else stride
        value = np.float64(rows[row, column])
        if not math.isfinite(value) or value == centre:
            continue
        if not math.isnan(centre):
            value = abs(value / 2 - centre / 2)
        place = count
        while place > 0 and found[place - 1] > value:
            found[place] = found[place - 1]
            place -= 1
        found[place] = value
        count += 1
        if count == len(found):
            break
    return float(found[count // 2]) if count else 0.0
