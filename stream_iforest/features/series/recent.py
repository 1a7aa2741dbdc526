"""The recent shape of a signal: its jumps, its drift off its season, and whether it is stuck.

A value is expected near the median of the last three, moved along as its season moves, or not
moved, whichever is nearer. After a gap nothing is expected, and a late event changes nothing.
"""

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.keys import NO_SLOT, Places, grown
from stream_iforest.features.series.seasons import EXPECTED, SLACK, USUAL
from stream_iforest.features.series.seasons import SPREAD as SEASON_SPREAD
from stream_iforest.kernel import frugal, inlined
from stream_iforest.records import Flags, Floats, Floats32, Ints

DRIFT_EVENTS = 32
CENTRE, SPREAD, DRIFT = range(3)  # the rows of a shape
_MEMORY, _YOUNG, _CLIP = 256, 16, 8.0  # of the usual jump
_GAP = 10  # usual steps in time
_MOST_LATE = 64  # in a row; after that the clock was set back
_FEWEST_RUNS = 20
_VALUES, _RESIDUALS = 0, 3  # the last three of each, newest first
_KNOWN, _TIME, _STEP, _LATE, _JUMP, _JUMPS, _DRIFT = range(6, 13)
_RUN, _RUNS, _LONGEST, _REST, _LONGEST_REST, _RESTS, _STATE = range(13, 20)


class Recent(Struct):
    state: Floats = field(default_factory=lambda: np.zeros((0, _STATE)))  # for each slot

    def follow(
        self, signal: Floats, times: Floats, places: Places, forecast: Floats
    ) -> tuple[Floats, Floats32]:
        """Each event's shape, and the surprise of its run of equal values."""
        self.state = grown(self.state, places.room)
        shape, stuck = np.empty((3, len(signal))), np.zeros(len(signal), np.float32)
        _follow(signal, times, *places[:2], forecast, self.state, shape, stuck)
        return shape, stuck

    def rest(self, slots: Ints) -> None:
        """Let the signals that are stuck stay where they are."""
        state = self.state
        stuck = slots[state[slots, _RUN] > 2 * state[slots, _LONGEST] + 4]
        state[stuck, _REST], state[stuck, _LONGEST_REST] = state[stuck, _VALUES], np.inf


@inlined
def _median(state: Floats, at: int) -> float:
    a, b, c = state[at], state[at + 1], state[at + 2]
    return np.nan if np.isnan(a + b + c) else max(min(a, b), min(max(a, b), c))


@inlined
def _push(state: Floats, at: int, value: float) -> None:
    state[at], state[at + 1], state[at + 2] = value, state[at], state[at + 1]


@inlined
def _stuck(state: Floats, value: float) -> float:
    """The longest of n runs had a chance of about 1/n. Each such length again is as unlikely.

    A signal may rest at one value, as at zero by night, for longer than at any other.
    """
    last, run = state[_VALUES], state[_RUN]
    if value != last:
        if last == state[_REST] and state[_LONGEST_REST]:
            state[_LONGEST_REST] = max(run, state[_LONGEST_REST])
            state[_RESTS] = min(state[_RESTS] + (run > state[_LONGEST]), 3)
        elif run > 2 * state[_LONGEST] + 4:
            state[_LONGEST] += 1 + state[_LONGEST] // 2
            if not state[_RESTS]:
                state[_REST], state[_LONGEST_REST] = last, run
            state[_RESTS] = max(state[_RESTS] - 1, 0)
        else:
            state[_LONGEST] = max(state[_LONGEST], run)
        state[_RUNS], run = state[_RUNS] + 1, 0
    state[_RUN] = run + 1
    longest = max(state[_LONGEST], state[_LONGEST_REST] if value == state[_REST] else 0.0)
    if state[_RUNS] < _FEWEST_RUNS or run < longest:
        return 0.0
    return float(min(np.log10(state[_RUNS]) * run / (2 * longest + 4), 40.0))


@frugal
def _follow(
    signal: Floats,
    times: Floats,
    slots: Ints,
    fresh: Flags,
    forecast: Floats,
    states: Floats,
    shape: Floats,
    stuck: Floats32,
) -> None:
    shape.fill(np.nan)
    for i in range(len(signal)):
        if slots[i] == NO_SLOT:
            continue
        state, value = states[slots[i]], signal[i]
        if fresh[i]:
            state.fill(0)
        elapsed = times[i] - state[_TIME]
        if np.isnan(value) or (elapsed == 0 and value == state[_VALUES]):  # sent twice
            continue
        if elapsed < -state[_STEP] and state[_LATE] < _MOST_LATE:
            state[_LATE] += 1
            continue
        if state[_RUNS] and elapsed > 0:
            if elapsed > _GAP * state[_STEP] > 0:
                state[_KNOWN] = 0
            step = min(elapsed, _GAP * state[_STEP]) if state[_STEP] else elapsed
            state[_STEP] += (step - state[_STEP]) / min(state[_RUNS], 16)
        state[_TIME], state[_LATE] = times[i], 0

        expected = forecast[EXPECTED, i]
        if state[_KNOWN] >= 3:
            centre, moved = _median(state, _VALUES), expected + _median(state, _RESIDUALS)
            centre = moved if abs(value - moved) < abs(value - centre) else centre
            jump, slack = min(abs(value - centre), 1e300), forecast[SLACK, i]
            if state[_JUMPS] >= _YOUNG:
                shape[CENTRE, i] = centre
                shape[SPREAD, i] = slack if slack > state[_JUMP] else state[_JUMP]
                jump = min(jump, _CLIP * state[_JUMP])
            if jump > 1e-12 * abs(value):
                state[_JUMPS] += 1
                state[_JUMP] += (jump - state[_JUMP]) / min(state[_JUMPS], _MEMORY)
        off = (value - expected) / forecast[SEASON_SPREAD, i]
        if not np.isnan(off):
            state[_DRIFT] += (min(max(off, -USUAL), USUAL) - state[_DRIFT]) / DRIFT_EVENTS
            shape[DRIFT, i] = state[_DRIFT]
        stuck[i] = _stuck(state, value)
        _push(state, _VALUES, value)
        _push(state, _RESIDUALS, value - expected)
        state[_KNOWN] += 1
