"""What a signal usually is at this time of day and of the week.

Four weeks are kept as means of five minutes. A value is compared with the middle of the last
seven days and with the middle of the same weekdays, and the nearer counts. Where three weeks
agree that this day differs, as on a Sunday, only they count.
"""

from datetime import datetime
from functools import lru_cache
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from stream_iforest.features.keys import Places, grown
from stream_iforest.kernel import frugal, inlined
from stream_iforest.records import Flags, Floats, Floats32, Ints

BIN_SECONDS, BINS, DAYS = 300, 288, 29
EXPECTED, SPREAD, SLACK, MEAN = range(4)  # the rows of a forecast
USUAL = 4.0  # spreads
_BRIDGED = 24  # empty bins that are filled in by a line
_LONGEST_GAP = 8 * BINS  # a bin with nothing that soon after it came from a wrong clock
_YOUNG = 16  # bins with an error
_ORIGIN, _BIN, _SUM, _ERRORS, _COUNT = range(5)  # of the open bin, but for the first
_LAST_BIN, _LAST_MEAN, _MEAN, _CLOSED, _ERROR, _JUDGED = range(5, 11)
_CANDIDATES, _STATE = 11, 15  # the open bin's two daily and two weekly expectations


class Season(Struct):
    """One season for each slot. Values are stored less the slot's first."""

    history: Floats32  # (slots, DAYS, BINS)
    days: Ints  # (slots, DAYS): which day each row holds, counted from 1
    habits: Floats32  # (slots, BINS, 2): the mean error of each bin on its last two days
    state: Floats

    @classmethod
    def empty(cls) -> Self:
        history, habits = np.zeros((0, DAYS, BINS), np.float32), np.zeros((0, BINS, 2), np.float32)
        return cls(history, np.zeros((0, DAYS), np.int64), habits, np.zeros((0, _STATE)))

    def follow(self, signal: Floats, local_times: Floats, places: Places) -> Floats:
        """Each event's forecast, NaN without history. Late events are judged, but not kept."""
        arrays = self.history, self.days, self.habits, self.state
        if len(self.state) < places.room:
            self.history, self.days, self.habits, self.state = (
                grown(a, places.room) for a in arrays
            )
        forecast = np.empty((4, len(signal)))
        arrays = self.history, self.days, self.habits, self.state
        _follow(signal, local_times, places.slots, places.fresh, *arrays, np.empty(11), forecast)
        return forecast

    def widen(self, slots: Ints, factor: float) -> None:
        """Expect larger errors, until the history has caught up with a change."""
        self.state[slots[slots < len(self.state)], _ERROR] *= factor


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


@inlined
def _recall(history: Floats32, days: Ints, at: int, stride: int, most: int, found: Floats) -> int:
    """Put a bin's values on earlier days into `found`, sorted, and tell how many there are."""
    count = 0
    for back in range(1, most + 1):
        day = at // BINS - back * stride
        value = history[day % DAYS, at % BINS]
        if days[day % DAYS] == day + 1 and day >= 0 and not np.isnan(value):
            place = count
            while place and found[place - 1] > value:
                found[place] = found[place - 1]
                place -= 1
            found[place] = value
            count += 1
    return count


@frugal
def _expect(
    history: Floats32, days: Ints, at: int, mean: float, found: Floats, out: Floats
) -> None:
    out.fill(np.nan)
    count = _recall(history, days, at, 1, 7, found)
    if count:
        # One day alone may have been the odd one.
        out[0] = found[count // 2]
        out[1] = found[(count - 1) // 2] if count > 1 else mean
    count = _recall(history, days, at, 7, 4, found)
    if count:
        out[2], out[3] = found[count // 2], found[(count - 1) // 2]
        if count >= 3 and abs(out[0] - out[2]) > 2 * (found[count - 1] - found[0]):
            out[0] = out[1] = np.nan


@frugal
def _close(history: Floats32, days: Ints, habits: Floats32, state: Floats) -> None:
    at, last, mean = int(state[_BIN]), int(state[_LAST_BIN]), state[_SUM] / state[_COUNT]
    first = last + 1 if 0 < at - last <= _BRIDGED else at
    for each in range(first, at + 1):
        day = each // BINS
        if days[day % DAYS] != day + 1:
            days[day % DAYS] = day + 1
            history[day % DAYS].fill(np.nan)
        toward_last = (at - each) / (at - first + 1)
        history[day % DAYS, each % BINS] = mean + (state[_LAST_MEAN] - mean) * toward_last
    state[_LAST_BIN], state[_LAST_MEAN] = at, mean
    state[_CLOSED] += 1
    state[_MEAN] += (mean - state[_MEAN]) / min(state[_CLOSED], BINS)
    error = state[_ERRORS] / state[_COUNT]
    if not np.isnan(error):
        habits[at % BINS, 0], habits[at % BINS, 1] = error, habits[at % BINS, 0]
    if error > 0:
        state[_JUDGED] += 1
        error = min(error, USUAL * state[_ERROR]) if state[_JUDGED] > _YOUNG else error
        state[_ERROR] += (error - state[_ERROR]) / min(state[_JUDGED], BINS)


@inlined
def _nearest(candidates: Floats, value: float) -> float:
    best = np.nan
    for candidate in candidates:
        if np.isnan(best) or abs(value - candidate) < abs(value - best):
            best = candidate
    return best


@frugal
def _follow(
    signal: Floats,
    times: Floats,
    slots: Ints,
    fresh: Flags,
    history: Floats32,
    days: Ints,
    habits: Floats32,
    states: Floats,
    scratch: Floats,
    forecast: Floats,
) -> None:
    found, late = scratch[:7], scratch[7:]
    forecast.fill(np.nan)
    for i in range(len(signal)):
        slot = slots[i]
        if not 0 <= slot < len(states):
            continue
        state = states[slot]
        if fresh[i]:
            state.fill(0)
            days[slot].fill(0)
            habits[slot].fill(0)
        if not (abs(signal[i] - state[_ORIGIN]) < 1e30 and times[i] >= 0):
            continue
        if not state[_COUNT]:
            state[_ORIGIN] = signal[i]
        at, value = int(times[i] // BIN_SECONDS), signal[i] - state[_ORIGIN]
        ahead, candidates = at - state[_BIN], state[_CANDIDATES:]
        if ahead > 0 or ahead < -BINS or not state[_COUNT]:
            if state[_COUNT] and 0 < ahead <= _LONGEST_GAP:
                _close(history[slot], days[slot], habits[slot], state)
            state[_BIN], state[_SUM], state[_ERRORS], state[_COUNT], ahead = at, 0, 0, 0, 0
            _expect(history[slot], days[slot], at, state[_MEAN], found, candidates)
        elif ahead < 0:
            candidates = late
            _expect(history[slot], days[slot], at, state[_MEAN], found, candidates)
        expected = _nearest(candidates, value)
        if abs(value - expected) <= 1e-6 * abs(value):  # the history has seven digits
            expected = value
        if ahead == 0:
            state[_SUM] += value
            state[_ERRORS] += abs(value - expected)
            state[_COUNT] += 1
        habit = min(habits[slot, at % BINS, 0], habits[slot, at % BINS, 1])
        spread = max(state[_ERROR], habit, 0.01 * abs(expected - state[_MEAN]), 1e-300)
        forecast[EXPECTED, i] = expected + state[_ORIGIN]
        forecast[MEAN, i] = state[_MEAN] + state[_ORIGIN]
        if state[_JUDGED] >= _YOUNG or state[_CLOSED] > 2 * BINS:  # the latter, if it never errs
            forecast[SPREAD, i] = spread
        forecast[SLACK, i] = habit if habit > USUAL * state[_ERROR] else 0.0
