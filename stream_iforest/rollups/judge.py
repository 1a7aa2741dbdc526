"""The signals of one rollup: merged buckets in; reports of those that are off out."""

import math
from bisect import bisect_right
from typing import Any

import numpy as np
from msgspec import Struct, field

from stream_iforest.frame import Records
from stream_iforest.kernel import kernel
from stream_iforest.keys import KeyTable, grown
from stream_iforest.records import Floats, Floats32, Ints
from stream_iforest.rollups.board import PROGRESS, REPORT, STEP, Board
from stream_iforest.rollups.history import POINT, recent
from stream_iforest.rollups.judging import judge_steps
from stream_iforest.rollups.merging import Buckets
from stream_iforest.rollups.signals import COUNT, SHARE, SIGNAL, WARM_UP
from stream_iforest.transforms import seasons
from stream_iforest.transforms.seasons import BINS, DAYS, SEASON

MOST_SIGNALS, MOST_SEASONS = 1 << 18, 128
_NEARLY_ALL = 0.95


def _none(dtype: np.typing.DTypeLike) -> Any:
    return field(default_factory=lambda: np.zeros(0, dtype))


def _for_seasons(dtype: np.typing.DTypeLike, *shape: int) -> Any:
    return field(default_factory=lambda: np.zeros((MOST_SEASONS, *shape), dtype))


class Judge(Struct):
    """The arrays are those of `board.Board`."""

    table: KeyTable = field(default_factory=lambda: KeyTable(MOST_SIGNALS))
    signals: Records = _none(SIGNAL)
    due: Records = _none(np.int32)
    parents: Records = _none(np.int32)
    seasons: Records = _for_seasons(SEASON)
    means: Floats32 = _for_seasons(np.float32, DAYS, BINS)
    days: Ints = _for_seasons(np.int64, DAYS)
    owners: Ints = _for_seasons(np.int64)
    progress: Records = field(default_factory=lambda: np.zeros(1, PROGRESS))
    history: Records = _none(POINT)
    merged: float = math.nan  # the ends of the last bucket that was given, judged, and had events
    judged: float = math.nan
    filled: float = math.nan

    def judge(self, buckets: Buckets, budget: float, zone: str) -> Records:
        """Reports in the order of their buckets. `budget` is in false alarms a day."""
        steps, at, reports = self._steps(buckets, zone), 0, [np.zeros(0, REPORT)]
        # Time may have been set back.
        history = [self.history[: bisect_right(self.history["judged"], buckets.start)]]
        while at < len(steps):
            rows = int(steps["stop"][at] - steps["start"][at])
            slots = self.table.with_room(3 * rows)
            for name in ("signals", "due", "parents"):
                setattr(self, name, grown(getattr(self, name), len(slots.keys)))
            room = 4096 + 2 * (len(self.table) + 3 * rows)
            board = Board(
                slots, self.signals, self.due, self.parents, np.zeros(len(self.due), np.bool_),
                self.seasons, self.means, self.days, self.owners, self.progress,
                np.empty(room, REPORT), np.empty(room, POINT), buckets.every, budget,
            )  # fmt: skip
            at = judge_steps(board, buckets.tallies, steps, at)
            reports.append(board.reports[: self.progress["reports"][0]].copy())
            history.append(board.points[: self.progress["points"][0]].copy())
            self.progress["reports"] = self.progress["points"] = 0
        self.history = np.concatenate(history)
        return np.concatenate(reports)

    def trim_history(self) -> None:
        """Once the problems have what they need of the latest buckets."""
        kept = recent(self.history)
        self.history = kept.copy() if 2 * len(kept) < len(self.history) else kept

    def constants(self, groups: Records) -> list[tuple[int, int, int]]:
        """The group, field and item of each value that nearly all of these groups' events have."""
        own = self.signals[: len(self.table)]
        at = np.flatnonzero((own["kind"] == SHARE) & (own["level"] > _NEARLY_ALL))
        at = at[np.isin(own["group"][at], groups)]
        found: list[tuple[int, int, int]] = own[["group", "field", "item"]][at].tolist()
        return found

    def alarms(self) -> list[int]:
        """The keys of the signals that are off."""
        keys: list[int] = self.table.keys[np.flatnonzero(self.signals["alarm"])].tolist()
        return keys

    @property
    def warm_up(self) -> float:
        return min(float(self.progress["filled"][0] / WARM_UP), 1.0)

    @property
    def groups(self) -> int:
        return int(np.count_nonzero(self.signals["kind"][: len(self.table)] == COUNT))

    @property
    def left_out(self) -> int:
        return int(self.progress["left_out"][0])

    def named_keys(self) -> Ints:
        """The groups, fields and values that reports may come to be about."""
        used = self.signals[: len(self.table)]
        return np.concatenate([used["group"], used["field"], used["item"]])

    def _steps(self, buckets: Buckets, zone: str) -> Records:
        if buckets.start != self.merged:  # the buckets between get no verdict
            self.judged = self.filled = buckets.start
        stated = buckets.tallies["end"]
        filled = stated[np.flatnonzero(np.diff(stated, prepend=-np.inf))]
        ends = _with_empty(filled, self.filled, self.judged, buckets.stop, buckets.every)
        steps, starts = np.zeros(len(ends), STEP), np.append(self.judged, ends)[:-1]
        steps["end"], steps["local"] = ends, seasons.local(ends, zone) if len(ends) else ends
        steps["start"], steps["stop"] = (
            stated.searchsorted(ends),
            stated.searchsorted(ends, "right"),
        )
        steps["buckets"] = np.round((ends - starts) / buckets.every)
        for first, last in buckets.blind.tolist():
            steps["buckets"][(ends > first) & (starts < last)] = 0
        self.merged, self.judged = buckets.stop, float(ends.max(initial=self.judged))
        self.filled = float(filled.max(initial=self.filled))
        return steps


@kernel
def _with_empty(filled: Floats, last: float, judged: float, stop: float, every: float) -> Floats:
    """The ends of the buckets to judge after `judged`: those with events, and some of the others.

    After the `last` one with events, steps grow by a quarter, so a gap of any length takes few.
    """
    ends = []
    for at in range(len(filled) + 1):
        following, empty = filled[at] if at < len(filled) else stop + every, 1
        while last + empty * every < following:
            if last + empty * every > judged:
                ends.append(last + empty * every)
            empty += max(1, empty // 4)
        if at < len(filled):
            ends.append(following)
        last = following
    return np.array(ends)
