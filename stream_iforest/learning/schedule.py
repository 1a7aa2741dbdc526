"""When a detector reviews what it has seen, and when it rebuilds its model.

Both depend on the events alone, never on how they were batched or on the wall clock.
"""

import math

from msgspec import Struct

from stream_iforest.alerts.incidents import Moment
from stream_iforest.settings.base import seconds

_REVIEW_SECONDS = 10
_UNTIMED_REVIEW = 512  # events
_FEWEST_EVENTS, _MOST_EVENTS, _MOST_CELLS = 64, 4096, 40_960
_TILE = 256  # the scoring kernels work on this many events at a time
UNUSUAL = 2.0  # the rarity of one healthy event in a hundred


class Schedule(Struct):
    next_review: int  # an ordinal
    rebuilt: Moment = Moment(0, math.nan)
    rebuilds: int = 0
    sampled: int = 0  # rows that have entered the reservoir since the rebuild
    unusual: float = 0.0  # learned events that were UNUSUAL since then, beyond twice the promise

    def plan(self, ordinal: int, per_second: float, columns: int, every: int | str | None) -> None:
        events = _UNTIMED_REVIEW if math.isnan(per_second) else int(per_second * _REVIEW_SECONDS)
        events = min(events, ordinal // 4, _MOST_EVENTS, max(_TILE, _MOST_CELLS // columns))
        self.next_review = ordinal + (events // _TILE * _TILE or max(events, _FEWEST_EVENTS))
        if isinstance(every, int):
            self.next_review = min(self.next_review, max(self.rebuilt.ordinal + every, ordinal + 1))

    def note(self, events: int, sampled: int, unusual: int) -> None:
        self.sampled += sampled
        self.unusual = max(0.0, self.unusual + unusual - 2 * events * 10**-UNUSUAL)

    def rebuild_is_due(self, moment: Moment, rows: int, every: int | str | None) -> bool:
        """By default: when the reservoir has changed much, or the stream has left the model."""
        if isinstance(every, int):
            return moment.ordinal >= self.rebuilt.ordinal + every
        if every is not None and not math.isnan(elapsed := moment.now - self.rebuilt.now):
            return elapsed >= seconds(every)
        return self.sampled >= rows / 2 or (self.unusual > 16 and self.sampled >= 16)

    def note_rebuild(self, moment: Moment) -> None:
        self.rebuilt, self.rebuilds, self.sampled, self.unusual = moment, self.rebuilds + 1, 0, 0.0
