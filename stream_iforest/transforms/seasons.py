"""The band in which a signal usually lies at this time of day and of the week.

Four weeks are kept as means of five minutes. Each of the last eight days gives the range that the
signal had within twenty minutes of this time. The band runs from the second lowest to the second
highest of those, so one odd day does not count, and a job may start a little early or late. The
same weekdays give a band too, which counts alone where it is much the narrower, as on a Sunday.
"""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from stream_iforest.frame import Record
from stream_iforest.kernel import inlined, no_alloc
from stream_iforest.records import Floats, Floats32, Ints

BIN_SECONDS, BINS, DAYS = 300, 288, 29
_LEEWAY = 4  # bins
_PEER_DAYS, _PEER_WEEKS = 8, 4
_BRIDGED = 24  # empty bins that are filled in by a line
_LONGEST_GAP = 8 * BINS  # a bin with nothing that soon after it came from a wrong clock

SEASON = np.dtype(
    [
        ("origin", "f8"),  # the history is float32, so it holds values less this
        ("bin", "i8"),  # the open one, with the `sum` and `count` of its values and its band
        ("sum", "f8"),
        ("count", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("middle", "f8"),
        ("step", "f8"),
        ("last_bin", "i8"),  # the last that was closed
        ("last_mean", "f8"),
    ]
)


class History(NamedTuple):
    """One signal's past."""

    means: Floats32  # (DAYS, BINS)
    days: Ints  # which day each row holds, counted from 1


class Band(NamedTuple):
    """NaN where there are fewer than two days to go by."""

    low: float
    high: float
    middle: float
    step: float  # how far the signal usually moves from one bin to the next, at most


def local(times: Floats, zone: str) -> Floats:
    """Epoch seconds as a wall clock in `zone` shows them."""
    if zone == "UTC":
        return times
    quarters, which = np.unique(np.nan_to_num(times) // 900, return_inverse=True)
    return np.asarray(times + np.array([_offset(zone, q * 900) for q in quarters.tolist()])[which])


@lru_cache(maxsize=64)
def _offset(zone: str, time: float) -> float:
    offset = datetime.fromtimestamp(min(max(time, 0), 2**37), ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


@no_alloc
def follow(season: Record, history: History, time: float, value: float) -> Band:
    """The band at a local time. The value then joins the history, unless it is late."""
    value -= season.origin
    if not (abs(value) < 1e30 and 0 <= time < 2**40):
        return Band(np.nan, np.nan, np.nan, 0.0)
    at = int(time) // BIN_SECONDS
    ahead = at - season.bin
    if ahead > 0 or ahead < -BINS or not season.count:
        if season.count and 0 < ahead <= _LONGEST_GAP:
            _close(season, history)
        season.bin, season.sum, season.count, ahead = at, 0, 0, 0
        season.low, season.high, season.middle, season.step = _band(history, at, value)
    if ahead:
        low, high, middle, step = _band(history, at, value)
    else:
        low, high, middle, step = season.low, season.high, season.middle, season.step
        season.sum, season.count = season.sum + value, season.count + 1
    # The history has seven digits, and what it rounds off is no deviation.
    rounding = 1e-6 * max(abs(low), abs(high))
    low, high = low - rounding, high + rounding
    return Band(low + season.origin, high + season.origin, middle + season.origin, step)


@inlined
def _close(season: Record, history: History) -> None:
    at, mean = season.bin, season.sum / season.count
    first = season.last_bin + 1 if 0 < at - season.last_bin <= _BRIDGED else at
    for each in range(first, at + 1):
        day = each // BINS
        if history.days[day % DAYS] != day + 1:
            history.days[day % DAYS] = day + 1
            history.means[day % DAYS].fill(np.nan)
        toward_last = (at - each) / (at - first + 1)
        history.means[day % DAYS, each % BINS] = mean + (season.last_mean - mean) * toward_last
    season.last_bin, season.last_mean = at, mean


@no_alloc
def _band(history: History, at: int, value: float) -> Band:
    band, _ = _across(history, at, 1, _PEER_DAYS, _LEEWAY)
    weekly, weeks = _across(history, at, 7, _PEER_WEEKS, _LEEWAY)
    low, high = band.low, band.high
    if weeks >= 3 and not 2 * (weekly.high - weekly.low) > high - low:
        band, low, high, stride, peers = weekly, weekly.low, weekly.high, 7, _PEER_WEEKS
    else:
        stride, peers = 1, _PEER_DAYS
        if weeks >= 2:
            low, high = min(low, weekly.low), max(high, weekly.high)
    # What usually happened a little earlier is overdue if nothing like it has come by now.
    due, _ = _across(history, at - _LEEWAY, stride, peers, 0)
    lowest, highest, _ = _range(history, at - 2 * _LEEWAY, at - 1)
    if max(highest, value) < due.low and highest > -np.inf:
        low, high = due.low, max(high, due.high)
    elif min(lowest, value) > due.high and lowest < np.inf:
        low, high = min(low, due.low), due.high
    return Band(low, high, band.middle, band.step)


@no_alloc
def _across(history: History, at: int, stride: int, peers: int, leeway: int) -> tuple[Band, int]:
    """The band of a bin on the days that lie `stride` apart, and how many of them are known."""
    lows, highs, steps = (-np.inf, -np.inf), (-np.inf, -np.inf), (0.0, 0.0)
    centres, negated, total, count = (-np.inf, -np.inf), (-np.inf, -np.inf), 0.0, 0
    for back in range(1, peers + 1):
        then = at - back * stride * BINS
        centre = _mean_at(history, then)
        if not np.isnan(centre):
            low, high, step = _range(history, then - leeway, then + leeway)
            lows, highs, steps = _top(lows, -low), _top(highs, high), _top(steps, step)
            centres, negated = _top(centres, centre), _top(negated, -centre)
            total, count = total + centre, count + 1
    if count < 2:
        return Band(np.nan, np.nan, np.nan, 0.0), count
    middle = total / count if count == 2 else (total - centres[0] + negated[0]) / (count - 2)
    # Among few days the second highest is the middle, so the band narrows to it by degrees.
    trim = min((count - 2) / (_PEER_DAYS / 2), 1.0)
    low, high, step = -_between(lows, trim), _between(highs, trim), _between(steps, trim)
    return Band(low, high, min(max(middle, low), high), step), count


@inlined
def _between(two: tuple[float, float], share: float) -> float:
    return two[0] * (1 - share) + two[1] * share


@inlined
def _top(two: tuple[float, float], value: float) -> tuple[float, float]:
    """The two greatest of these."""
    return max(two[0], value), max(two[1], min(two[0], value))


@inlined
def _range(history: History, first: int, last: int) -> tuple[float, float, float]:
    """The least and greatest mean of some bins, and the greatest step, which may straddle a bin."""
    low, high, step, before, earlier = np.inf, -np.inf, 0.0, np.nan, np.nan
    for day in range(first // BINS, last // BINS + 1):
        start, stop = max(first - day * BINS, 0), min(last + 1 - day * BINS, BINS)
        means = history.means[day % DAYS]
        for place in range(start, stop if _is_known(history, day) else 0):
            mean = np.float64(means[np.uint64(place)])
            low, high = mean if mean < low else low, mean if mean > high else high
            step = abs(mean - earlier) if abs(mean - earlier) > step else step
            before, earlier = mean, before
    return low, high, step


@inlined
def _mean_at(history: History, at: int) -> float:
    day = at // BINS
    return np.float64(history.means[day % DAYS, at % BINS]) if _is_known(history, day) else np.nan


@inlined
def _is_known(history: History, day: int) -> bool:
    return bool(day >= 0 and history.days[day % DAYS] == day + 1)
