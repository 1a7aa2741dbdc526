"""Rarity through a file of any length, in a fixed number of buckets."""

from collections.abc import Sequence

import numpy as np

from stream_iforest.pages import charts
from stream_iforest.records import Floats, Result

BUCKETS = 1024
_OFFSET, _TIME, _FLAGGED_OFFSET, _FLAGGED_TIME, _NORMAL, _FLAGGED, _THRESHOLD = range(7)


class Timeline:
    """Keeps the maximum of each figure per bucket. When all are full, adjacent pairs merge."""

    def __init__(self) -> None:
        self._maxima = np.full((7, BUCKETS), np.nan)
        self._events, self._width = 0, 1

    def add(self, result: Result) -> None:
        count = len(result.offsets)
        if not count:
            return
        while self._events + count > BUCKETS * self._width:
            joined = np.fmax(self._maxima[:, ::2], self._maxima[:, 1::2])
            self._maxima = np.hstack([joined, np.full_like(joined, np.nan)])
            self._width *= 2
        first, begun = divmod(self._events, self._width)
        starts = np.arange(-begun, count, self._width).clip(0)
        normal = np.where(result.flagged, np.nan, result.rarity)
        flagged = np.where(result.flagged, result.rarity, np.nan)
        places = (np.where(result.flagged, x, np.nan) for x in (result.offsets, result.times))
        figures = result.offsets, result.times, *places, normal, flagged, result.threshold
        for maxima, figure in zip(
            self._maxima[:, first : first + len(starts)], figures, strict=True
        ):
            np.fmax(maxima, np.fmax.reduceat(figure, starts), out=maxima)
        self._events += count

    def chart(self, holes: Floats, pages: Sequence[float] = ()) -> charts.Chart | None:
        """The chart of rarity by time or by offset, or None if no event was scored.

        `holes` has a row `(start, end)` for each stretch of time without events, and `pages`
        the times at which pages began.
        """
        maxima = self._maxima[:, : -(-self._events // self._width)]
        if np.isnan(maxima[_THRESHOLD]).all():
            return None
        height = charts.logarithmic(np.nanmax(maxima[_NORMAL:]))
        if _is_time_axis(maxima[_TIME], holes):
            ends, places = np.maximum.accumulate(maxima[_TIME]), maxima[_FLAGGED_TIME]
            across = charts.times(ends[0], ends[-1])
            chart = charts.Chart(across, height, charts.time_label(ends[0]))
        else:
            ends, places, holes, pages = maxima[_OFFSET], maxima[_FLAGGED_OFFSET], holes[:0], ()
            chart = charts.Chart(charts.numbers(0, ends[-1]), height, "offset in the file")
        cuts = np.sort(np.append(ends, holes))
        heights = maxima[_NORMAL, np.searchsorted(ends, cuts).clip(max=len(ends) - 1)]
        heights[np.searchsorted(holes.ravel(), cuts) % 2 == 1] = 0
        chart.bars(np.append(chart.x.low, cuts), heights, "normal", "not flagged")
        chart.spans(holes, "hole", "no events")
        limits = {f"{extreme(maxima[_THRESHOLD]):.1f}": 0 for extreme in (np.nanmin, np.nanmax)}
        chart.line(ends, maxima[_THRESHOLD], "limit", f"threshold, {' to '.join(limits)}")
        chart.dots(places, maxima[_FLAGGED], "alarm", "flagged")
        chart.marks(pages, "page", "a page began")
        return chart


def _is_time_axis(times: Floats, holes: Floats) -> bool:
    """Whether `times` can be the x axis: nearly in order, and with no outlying date."""
    span, steps = times[-1] - times[0], np.diff(times)
    if not (charts.is_in_calendar(times.min(), times.max()) and span >= 2):
        return False
    backstep = np.maximum.accumulate(times) - times
    empty = np.diff(holes).sum()
    steps[np.searchsorted(times[1:-1], holes[:, 1])] = 0
    return bool(backstep.max() < span / 100 and steps.max() < span / 2 and empty < 0.99 * span)
