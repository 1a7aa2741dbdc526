"""When a detector reviews what it has seen, and when it rebuilds its model.

Both depend on the events alone, never on how they were batched or on the wall clock.
"""

import math

from msgspec import Struct

from stream_iforest.alerts.incidents import Moment
from stream_iforest.forest.units import TILE
from stream_iforest.settings.base import seconds

_REVIEW_SECONDS = 10
_UNTIMED_REVIEW, _CALM_UNTIMED_REVIEW = 512, 2048  # events
_ROUTINE_EVENTS, _ROUTINE_SECONDS = 24_000, 600  # between rebuilds that only turnover asks for
_FEWEST_EVENTS, _MOST_EVENTS, _MOST_CELLS = 64, 4096, 49_152
_MOST_A_SECOND, _TORRENT_EVENTS, _TORRENT_CELLS = 20, 16_384, 2**19
UNUSUAL = 2.0  # the rarity of one healthy event in a hundred


class Schedule(Struct):
    next_review: int  # an ordinal
    rebuilt: Moment = Moment(0, math.nan)
    rebuilds: int = 0
    sampled: int = 0  # rows that have entered the reservoir since the rebuild
    unusual: float = 0.0  # learned events that were UNUSUAL since then, beyond twice the promise
    stirred: int = 0  # the last ordinal at which the stream had moved off the model

    def plan(self, ordinal: int, per_second: float, columns: int, every: int | str | None) -> None:
        most = min(_MOST_EVENTS, max(4 * TILE, _MOST_CELLS // columns))
        if math.isnan(per_second):
            calm = ordinal >= self.stirred + _ROUTINE_EVENTS
            events = min(_CALM_UNTIMED_REVIEW if calm else _UNTIMED_REVIEW, most)
        else:
            # Much of a review's cost is fixed, so a torrent gets only so many a second.
            torrent = min(per_second / _MOST_A_SECOND, _TORRENT_EVENTS, _TORRENT_CELLS / columns)
            events = int(max(min(per_second * _REVIEW_SECONDS, most), torrent))
        events = min(events, ordinal // 4)
        self.next_review = ordinal + (events // TILE * TILE or max(events, _FEWEST_EVENTS))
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
        if self._is_stirred:
            return True
        events, elapsed = moment.ordinal - self.rebuilt.ordinal, moment.now - self.rebuilt.now
        routine = events >= min(moment.ordinal / 3, _ROUTINE_EVENTS) or elapsed >= _ROUTINE_SECONDS
        return routine and self.sampled >= rows / 2

    @property
    def _is_stirred(self) -> bool:
        return self.unusual > 16 and self.sampled >= 16

    def note_rebuild(self, moment: Moment) -> None:
        if self._is_stirred:
            self.stirred = moment.ordinal
        self.rebuilt, self.rebuilds, self.sampled, self.unusual = moment, self.rebuilds + 1, 0, 0.0
