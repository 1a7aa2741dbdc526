"""The detector's time, which wrong event times cannot move, and the two durations measured in it.

The clock is the running maximum of event times. An event far from it, ahead or behind, moves it
only when several in a row agree. It never runs backwards: after an accepted jump back it carries
an offset, which the next jump forward uses up first.

Partitions compare their *settled* time. It has no offset, and follows a jump only once the events
after it have spanned a minute, so a batch of wrong clocks leaves no gap in it. A jump back takes
an hour, as it is more often a backlog.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from stream_iforest.frame import Record, Records
from stream_iforest.kernel import inlined, no_alloc
from stream_iforest.records import Floats
from stream_iforest.settings.base import seconds

# Events without time get settled times from here on, an hour for each `alerts.new_normal_after`.
# It lies before the year 1, so no record shows them.
UNTIMED_EPOCH = -1e11
FEWEST_LASTING = 12  # events that a change must have, however long it has lasted
_UNTIMED_NEW_NORMAL = 10_000  # events that stand for `alerts.new_normal_after` without event time
_NEAR_SECONDS, _NEAR_STEPS = 60.0, 20  # a time within either of these of the clock is believed
_AGREE_AHEAD = 8
_AGREE_BEHIND = 64  # late batches are common, and a clock that was set back is not
_SET_BACK_SECONDS = 3600.0  # that events must span for the settled time to follow them back
_PACE_EVENTS = 64  # the pace may double once in so many events
QUIET_EVENTS, _QUIET_SECONDS = 100, 60.0
FEWEST_QUIET, _LONG_QUIET_SECONDS = 30, 3600.0  # so few events are enough if they take so long

CLOCK = np.dtype(
    [
        ("latest", "f8"),  # the newest event time that is believed
        ("offset", "f8"),
        ("step", "f8"),  # the usual time between two events
        ("streak", "f8"),  # events in a row that were far ahead, or (negative) far behind
        ("pace", "f8"),  # the longest step of late, and the count of events when that last grew
        ("raised", "f8"),
        ("seen", "f8"),
        ("elapsed", "f8"),
        ("progress", "f8"),
        ("settled", "f8"),
        ("landing", "f8"),  # where a jump that has not settled yet went
    ]
)


class Moment(NamedTuple):
    """A place in the stream."""

    ordinal: int  # events before it
    elapsed: float  # as in `Timeline`
    progress: float


class Timeline(NamedTuple):
    """The times of some events. The first three are NaN without event time."""

    times: Floats  # as the events state them
    now: Floats  # the clock
    elapsed: Floats  # seconds since the start, where a sudden jump counts for little
    progress: Floats  # the same, in units of `alerts.new_normal_after`
    settled: Floats

    def part(self, run: range) -> "Timeline":
        if len(run) == len(self.now):
            return self
        return Timeline._make([column[run.start : run.stop] for column in self])

    def moment(self, row: int, ordinal: int) -> Moment:
        return Moment(ordinal, self.elapsed.item(row), self.progress.item(row))

    @classmethod
    def untimed(cls, count: int) -> "Timeline":
        unknown = np.full(count, np.nan)
        return cls(unknown, unknown, unknown, np.zeros(count), unknown)


def _unset() -> Records:
    clock = np.zeros(1, CLOCK)
    clock["latest"] = clock["settled"] = clock["landing"] = np.nan
    return clock


class Clock(Struct):
    state: Records = field(default_factory=_unset)

    def advance(self, times: Floats, new_normal_after: int | str) -> Timeline:
        """Take in the next events' times."""
        count = len(times)
        timeline = Timeline(
            times, np.empty(count), np.empty(count), np.empty(count), np.empty(count)
        )
        if isinstance(new_normal_after, int):
            _advance(self.state, *timeline, 1 / new_normal_after, np.nan)
        else:
            _advance(self.state, *timeline, 1 / _UNTIMED_NEW_NORMAL, 1 / seconds(new_normal_after))
        return timeline

    @property
    def latest(self) -> float:
        return float(self.state["latest"][0])

    def moment(self, ordinal: int) -> Moment:
        """Now, given that `ordinal` events have been seen."""
        elapsed = math.nan if math.isnan(self.latest) else float(self.state["elapsed"][0])
        return Moment(ordinal, elapsed, float(self.state["progress"][0]))


@inlined
def has_lasted(progress: float, events: float) -> bool:
    """Whether a change that has gone on for this `progress` and these events is the new normal."""
    return progress >= 1 and events >= FEWEST_LASTING


def is_quiet(events: Any, seconds: Any, threshold: float) -> Any:
    """Whether a disturbance is over after so many calm events and seconds. Takes arrays too."""
    # Past a tenth of the usual gap between false alarms, waiting would chain them together.
    waited = (seconds >= _QUIET_SECONDS) | (seconds != seconds) | (events > 10**threshold / 10)
    long = (events >= FEWEST_QUIET) & (seconds >= _LONG_QUIET_SECONDS)
    return (events >= QUIET_EVENTS) & waited | long


@no_alloc
def _advance(
    state: Records,
    times: Floats,
    now: Floats,
    elapsed: Floats,
    progress: Floats,
    settled: Floats,
    per_event: float,
    per_second: float,
) -> None:
    """`progress` grows by `per_second` or, where there is no such time, by `per_event`."""
    clock = state[0]
    for i in range(len(times)):
        passed = _believed(clock, _move(clock, times[i]))
        clock.elapsed += passed
        clock.progress += per_event if np.isnan(clock.latest + per_second) else passed * per_second
        now[i], progress[i] = clock.latest + clock.offset, clock.progress
        elapsed[i] = np.nan if np.isnan(clock.latest) else clock.elapsed
        _settle(clock)
        settled[i] = UNTIMED_EPOCH + 3600 * progress[i] if np.isnan(now[i]) else clock.settled


@inlined
def _settle(clock: Record) -> None:
    if abs(clock.latest - clock.settled) <= _NEAR_SECONDS:
        clock.settled, clock.landing = max(clock.settled, clock.latest), np.nan
        return
    span = _SET_BACK_SECONDS if clock.latest < clock.settled else _NEAR_SECONDS
    if not clock.latest - clock.landing < span:
        clock.settled, clock.landing = clock.latest, np.nan


@inlined
def _move(clock: Record, time: float) -> float:
    """Take in one event's time. Returns how far the clock went forward."""
    jump, near = time - clock.latest, max(_NEAR_SECONDS, _NEAR_STEPS * clock.step)
    if np.isnan(jump):
        clock.latest = time if np.isnan(clock.latest) else clock.latest
        return 0.0
    if abs(jump) <= near:
        step = clock.step + (max(jump, 0.0) - clock.step) * (1 / 16)
        clock.latest, clock.streak, clock.step = max(clock.latest, time), 0, step * (step > 1e-9)
        return float(max(jump, 0.0))
    clock.streak = max(clock.streak, 0) + 1 if jump > 0 else min(clock.streak, 0) - 1
    if -_AGREE_BEHIND < clock.streak < _AGREE_AHEAD:
        return 0.0
    forward, clock.offset = max(jump - clock.offset, 0.0), max(clock.offset - jump, 0.0)
    clock.latest, clock.streak, clock.step = time, 0, min(max(jump, 0.0) / _AGREE_AHEAD, near)
    if not (jump > 0 and clock.landing > clock.settled):  # such as many events on each full hour
        clock.landing = time
    return float(forward)


@inlined
def _believed(clock: Record, forward: float) -> float:
    """How much of a move counts as time that has passed.

    Wrong clocks can move the clock by hours within a few events. So a move counts as a minute at
    most, or as twice the stream's pace, which can grow only slowly once the stream has begun.
    """
    clock.seen += 1
    is_young = clock.seen <= _PACE_EVENTS
    passed = forward if is_young else min(forward, max(_NEAR_SECONDS, 2 * clock.pace))
    if passed <= clock.pace:
        clock.pace -= passed / 64
    elif is_young or clock.seen - clock.raised >= _PACE_EVENTS:
        clock.pace, clock.raised = passed, clock.seen
    return float(passed)
