"""The arrays of one rollup, and the kernels that give signals their slots and seasons."""

from typing import Any, NamedTuple

import numpy as np

from stream_iforest.frame import Record, Records
from stream_iforest.kernel import inlined, no_alloc
from stream_iforest.keys import Slots, combine, slot_of
from stream_iforest.records import Flags, Floats32, Ints
from stream_iforest.rollups import items
from stream_iforest.rollups.counting import Layout
from stream_iforest.rollups.signals import CATEGORY, COUNT, NEW_NORMAL, SHARE, WARM_UP
from stream_iforest.summaries import Signal
from stream_iforest.transforms import seasons
from stream_iforest.transforms.seasons import Band, History

NEVER = 2**31 - 1

# A bucket to judge, with its rows among the tallies. Without rows it ends a span of empty ones.
STEP = np.dtype(
    [("end", "f8"), ("local", "f8"), ("buckets", "i8"), ("start", "i8"), ("stop", "i8")]
)
REPORT = np.dtype(
    [(name, "f8") for name in ("end", "since", "value", "low", "high", "usual", "events")]
    + [(name, "u8") for name in ("key", "total", "group", "item")]
    + [(name, "i8") for name in ("field", "kind", "side", "state", "is_new")]
)
PROGRESS = np.dtype(
    [
        ("began", "f8"),  # the end of the first bucket
        ("end", "f8"),  # of the bucket that is being judged
        ("newcomer", "f8"),  # the rate of the busiest young group
        ("events", "f8"),  # the usual rate of the group that is being judged
        ("alarms", "f8"),  # separate ones in about the last day, and the time of the latest
        ("alarmed", "f8"),
        ("buckets", "i8"),  # in which absence counted
        ("filled", "i8"),  # with events
        ("left_out", "i8"),
        ("reports", "i8"),
        ("points", "i8"),
    ]
)


class Board(NamedTuple):
    """A rollup's state. `due`, `parents` and `touched` are apart, as each step scans them."""

    slots: Slots
    signals: Records
    due: Any  # the bucket at which a signal is judged even without events
    parents: Any  # the slot of a share's total, counted from 1
    touched: Flags
    seasons: Records
    means: Floats32
    days: Ints
    owners: Ints  # of each season, counted from 1
    progress: Records
    reports: Records
    points: Records  # for the history
    every: float
    budget: float  # false alarms a day


class Bucket(NamedTuple):
    end: float
    local: float
    threshold: float
    is_blind: bool


@no_alloc
def add_report(board: Board, end: float, slot: int, state: int, low: float, high: float) -> None:
    signal, report = board.signals[slot], board.reports[board.progress[0].reports]
    report.end, report.since, report.state = end, signal.since, state
    report.value, report.low, report.high, report.side = signal.value, low, high, signal.side
    report.key, report.group = _key(signal, signal.kind, signal.item), signal.group
    report.item, report.total = signal.item, 0
    if signal.kind == SHARE:
        report.total = _key(signal, CATEGORY, items.OTHER)
    report.field, report.kind, report.is_new = signal.field, signal.kind, signal.is_new
    report.usual, report.events = (
        signal.level,
        signal.level if signal.kind == COUNT else signal.events,
    )
    signal.reported = signal.value
    board.progress[0].reports += 1


@inlined
def add_point(board: Board, end: float, slot: int, value: float, buckets: int) -> None:
    """Put a signal's value into the history. Judging it adds its usual range."""
    signal = board.signals[slot]
    _add_point(board, end, _key(signal, signal.kind, signal.item), value, buckets)


@inlined
def add_total(board: Board, end: float, slot: int) -> None:
    """Mark in the history that a field's values were counted."""
    _add_point(board, end, _key(board.signals[slot], CATEGORY, items.OTHER), 0.0, 1)


@inlined
def _add_point(board: Board, end: float, key: np.uint64, value: float, buckets: int) -> None:
    progress = board.progress[0]
    point = board.points[progress.points]
    point.key, point.judged, point.filled = key, progress.end, progress.filled
    point.value, point.low, point.high = value, np.nan, np.nan
    point.buckets, point.lag = min(buckets, NEVER), end < progress.end
    progress.points += 1


def share_signal(layout: Layout, column: int, code: int | None) -> Signal:
    """For the share of a column's value, or of its absence, in the whole topic's rollup."""
    field = layout.fields.item(column)
    keys = _share_keys(layout.rollup + 1, field, np.uint64(code or 0), code is None)
    return Signal(layout.rollup, layout.every, *keys)


@no_alloc
def _share_keys(group: int, field: int, code: np.uint64, is_absent: bool) -> tuple[Any, Any]:
    item = items.ABSENT if is_absent else combine(np.uint64(field), code)
    whole = np.uint64(group)
    return _key_of(whole, field, SHARE, item), _key_of(whole, field, CATEGORY, items.OTHER)


@inlined
def _key(row: Record, kind: int, item: np.uint64) -> np.uint64:
    return _key_of(row.group, row.field, kind, item)


@inlined
def _key_of(group: np.uint64, field: int, kind: int, item: np.uint64) -> np.uint64:
    return combine(combine(group, np.uint64(field) * np.uint64(8) + np.uint64(kind)), item)


@no_alloc
def slot_for(board: Board, bucket: Bucket, row: Record, kind: int, item: np.uint64) -> int:
    """The slot of a signal. A new one may take that of a signal that is seldom seen."""
    slot, is_fresh = slot_of(board.slots, _key(row, kind, item))
    if is_fresh:
        signal = board.signals[slot]
        if signal.alarm:
            add_report(board, bucket.end, slot, NEW_NORMAL, np.nan, np.nan)
        forget(board, slot)
        signal.group, signal.field, signal.kind, signal.item = row.group, row.field, kind, item
        signal.born, signal.seen, board.parents[slot] = bucket.end, bucket.end, 0
    board.touched[slot], board.signals[slot].events = True, board.progress[0].events
    return slot


@no_alloc
def forget(board: Board, slot: int) -> None:
    """Have a signal learn anew."""
    signal = board.signals[slot]
    if signal.season:
        board.owners[signal.season - 1] = 0
    signal.level = signal.spread = signal.weight = signal.buckets = signal.dispersion = 0
    signal.silence = signal.gap = signal.gap_variance = signal.season = signal.is_new = 0
    signal.side = signal.alarm = signal.peak = signal.blip_1 = signal.blip_2 = signal.blip_3 = 0
    board.due[slot] = NEVER


@no_alloc
def season_of(board: Board, bucket: Bucket, slot: int, value: float, is_busy: bool) -> Band:
    """The usual band at this time of day, if the signal has a season. `value` joins its past."""
    signal = board.signals[slot]
    if not signal.season and is_busy and signal.buckets % 60 == WARM_UP - 1:
        _claim_season(board, slot)
    if not signal.season:
        return Band(np.nan, np.nan, np.nan, 0.0)
    at = signal.season - 1
    history = History(board.means[at], board.days[at])
    return seasons.follow(board.seasons[at], history, bucket.local - board.every / 2, value)


@inlined
def _claim_season(board: Board, slot: int) -> None:
    """Take a free one, or that of a signal that is far less busy."""
    weakest, least = 0, np.inf
    for at in range(len(board.owners)):
        claim = _claim(board.signals[board.owners[at] - 1]) if board.owners[at] else 0.0
        weakest, least = (at, claim) if claim < least else (weakest, least)
    if _claim(board.signals[slot]) > 4 * least:
        if board.owners[weakest]:
            board.signals[board.owners[weakest] - 1].season = 0
        board.owners[weakest], board.signals[slot].season = slot + 1, weakest + 1
        board.days[weakest].fill(0)
        board.seasons[weakest].count = board.seasons[weakest].last_bin = 0


@inlined
def _claim(signal: Record) -> float:
    """About the events in a bucket. Rates follow the day most, so theirs count far more."""
    return float(signal.level * 100 if signal.kind == COUNT else signal.weight / WARM_UP / 4)
