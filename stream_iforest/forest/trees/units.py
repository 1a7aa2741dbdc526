"""Trees see float32 values, centred and scaled in float64 first, so that units do not matter."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_iforest.kernel import inlined, kernel
from stream_iforest.records import Floats, Floats32

Rows = NDArray[Any]  # (rows, columns) of float64 or float32

# In typical deviations. Far enough to isolate a row at once, near enough to square.
FARTHEST = np.float32(2.0**60)
WITNESSES = 15
# A prime stride visits each row once, far from the last, so sorted rows give a fair sample.
STRIDE = 2_147_483_647


@inlined
def in_units(value: float, scale: float, shift: float) -> np.float32:
    """NaN stays NaN, since it fails both comparisons."""
    near = np.float32(value * scale - shift)
    near = FARTHEST if near > FARTHEST else near
    return -FARTHEST if near < -FARTHEST else near


@inlined
def read_column(rows: Rows, column: int, units: Floats, raw: Rows, values: Floats32) -> None:
    """Fill the start of `values`. Copying to `raw` first lets the arithmetic be vectorised."""
    scale, shift = units[column, 0], units[column, 1]
    for row in range(len(rows)):
        raw[row] = rows[row, column]
    for row in range(len(rows)):
        values[row] = in_units(raw[row], scale, shift)


@kernel
def choose_units(rows: Rows, units: Floats) -> None:
    """Fill `units` (columns, 2) with the scale and shift that bring typical values near 0.

    They only place float32's precision, so a rough median serves. The scale is a power of two.
    """
    found = np.empty(WITNESSES)
    for column in range(rows.shape[1]):
        centre = _rough_median(rows, column, np.nan, found)
        deviation = _rough_median(rows, column, centre, found)
        exponent = math.frexp(deviation)[1]
        scale = math.ldexp(1.0, -min(max(exponent, -1000), 1000))
        units[column, 0], units[column, 1] = scale, centre * scale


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
