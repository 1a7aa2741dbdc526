"""The detector's time, which one wrong event time cannot move.

The clock is the running maximum of event times. An event far from it, ahead or behind, moves
it only when several in a row agree. It never runs backwards: after an accepted jump back it
carries an offset, which the next jump forward uses up first.
"""

import numpy as np
from msgspec import Struct, field

from stream_iforest.kernel import frugal
from stream_iforest.records import Floats

_LATEST, _OFFSET, _STEP, _RUN = range(4)
_NEAR = 60.0  # seconds, or 20 usual steps if that is more
_AGREE_AHEAD = 8
_AGREE_BEHIND = 64  # late batches are common, and a clock that was set back is not


class Clock(Struct):
    state: Floats = field(default_factory=lambda: np.array([np.nan, 0, 0, 0]))

    def advance(self, times: Floats) -> Floats:
        """The clock at each event: NaN until one has a time."""
        now = np.empty(len(times))
        _advance(self.state, times, now)
        return now

    @property
    def latest(self) -> float:
        """The newest event time that is believed."""
        return float(self.state[_LATEST])


@frugal
def _advance(state: Floats, times: Floats, now: Floats) -> None:
    latest, offset, step, run = state[_LATEST], state[_OFFSET], state[_STEP], state[_RUN]
    for i in range(len(times)):
        jump, near = times[i] - latest, max(_NEAR, 20 * step)
        if np.isnan(latest):
            latest = times[i]
        elif abs(jump) <= near:
            step += (max(jump, 0.0) - step) * (1 / 16)
            latest, run = max(latest, times[i]), 0
        elif not np.isnan(jump):
            run = max(run, 0) + 1 if jump > 0 else min(run, 0) - 1
            if run in (_AGREE_AHEAD, -_AGREE_BEHIND):
                step = min(max(jump, 0.0) / _AGREE_AHEAD, near)
                latest, offset, run = times[i], max(offset - jump, 0.0), 0
        step = step if step > 1e-9 else 0.0
        now[i] = latest + offset
    state[_LATEST], state[_OFFSET], state[_STEP], state[_RUN] = latest, offset, step, run
