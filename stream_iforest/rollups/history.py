"""The recent values and usual ranges of a rollup's signals, from which problems get charts.

A judge may be many buckets ahead of the problems. So the history is one log, which is read as of
some time, and is cut only between batches.
"""

from bisect import bisect_right
from operator import itemgetter

import numpy as np

from stream_iforest.frame import Records
from stream_iforest.summaries import Point, Signal

MOST_BUCKETS, MOST_POINTS = 120, 1 << 18
POINT = np.dtype(
    [
        ("key", "u8"),
        ("judged", "f8"),  # the end of the bucket with which it was judged
        ("filled", "u4"),  # how many buckets had had events by then
        *[(name, "f4") for name in ("value", "low", "high")],
        ("buckets", "u4"),  # that have this value: more than one only for empty ones
        ("lag", "u4"),  # buckets from the last of those to `judged`
    ]
)


def recent(log: Records) -> Records:
    """The end of the log that is kept."""
    if not len(log):
        return log
    oldest = bisect_right(log["filled"], int(log["filled"][-1]) - MOST_BUCKETS)
    return log[max(oldest, len(log) - MOST_POINTS) :]


def points_of(log: Records, signal: Signal, after: float, until: float, last: float) -> list[Point]:
    """The points that were judged with the buckets in (`after`, `until`].

    A value of NaN stands where buckets had no verdict, since the point at the time `last`.
    """
    every, judged = signal.every, log["judged"]
    start, stop = (bisect_right(judged, end) for end in (after, until))
    rows = log[start:stop] if after > -np.inf else recent(log[:stop])
    own = rows[rows["key"] == np.uint64(signal.key)]
    if signal.total:  # a value that has no signal yet was in none of its field's events
        totals = rows[rows["key"] == np.uint64(signal.total)]
        own = np.concatenate([own, totals[~np.isin(totals["judged"], own["judged"])]])
    points: list[Point] = []
    for _, time, _, value, low, high, buckets, lag in sorted(own.tolist(), key=itemgetter(1)):
        end = time - lag * every
        first = end - (buckets - 1) * every
        if first - last > 1.5 * every:
            points.append((last / 2 + first / 2, np.nan, np.nan, np.nan))
        points += [(each, value, low, high) for each in sorted({first, end})]
        last = end
    return points
