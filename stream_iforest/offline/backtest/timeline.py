"""Rarity through a file of any length, in a fixed number of stretches."""

import numpy as np

from stream_iforest.pages import charts
from stream_iforest.records import Floats, Result

STRETCHES = 1024
_OFFSET, _TIME, _CALM, _FLAGGED, _THRESHOLD = range(5)
_CALENDAR = -6e10, 2.5e11  # about the years 70 to 9900


class Timeline:
    """Keeps the greatest of each figure in each stretch. When they run out, pairs are joined."""

    def __init__(self) -> None:
        self._peaks = np.full((5, STRETCHES), np.nan)
        self._events, self._width = 0, 1

    def add(self, result: Result) -> None:
        count = len(result.offsets)
        if not count:
            return
        while self._events + count > STRETCHES * self._width:
            joined = np.fmax(self._peaks[:, ::2], self._peaks[:, 1::2])
            self._peaks = np.hstack([joined, np.full_like(joined, np.nan)])
            self._width *= 2
        first, begun = divmod(self._events, self._width)
        starts = np.arange(-begun, count, self._width).clip(0)
        calm = np.where(result.flagged, np.nan, result.rarity)
        flagged = np.where(result.flagged, result.rarity, np.nan)
        figures = result.offsets, result.times, calm, flagged, result.threshold
        for peaks, figure in zip(self._peaks[:, first : first + len(starts)], figures, strict=True):
            np.fmax(peaks, np.fmax.reduceat(figure, starts), out=peaks)
        self._events += count

    def chart(self) -> charts.Chart | None:
        """None if no event was scored."""
        peaks = self._peaks[:, : -(-self._events // self._width)]
        if np.isnan(peaks[_THRESHOLD]).all():
            return None
        height = charts.logarithmic(np.nanmax(peaks[_CALM:]))
        if _runs_forward(peaks[_TIME]):
            ends = np.maximum.accumulate(peaks[_TIME])
            label = f"event time (UTC), from {np.datetime64(int(ends[0]), 's').astype('M8[D]')}"
            chart = charts.Chart(charts.times(ends[0], ends[-1]), height, label)
        else:
            ends = peaks[_OFFSET]
            chart = charts.Chart(charts.numbers(0, ends[-1]), height, "offset in the file")
        chart.bars(np.append(chart.x.low, ends), peaks[_CALM], "calm", "not flagged")
        limits = {f"{extreme(peaks[_THRESHOLD]):.1f}": 0 for extreme in (np.nanmin, np.nanmax)}
        chart.line(ends, peaks[_THRESHOLD], "limit", f"threshold, {' to '.join(limits)}")
        chart.dots(ends, peaks[_FLAGGED], "alarm", "flagged")
        return chart


def _runs_forward(times: Floats) -> bool:
    """Whether time makes a fair axis: a file out of order, or one wild date, would fold it up."""
    span, steps = times[-1] - times[0], np.diff(times)
    if not (_CALENDAR[0] < times.min() < times.max() < _CALENDAR[1] and span >= 2):
        return False
    setback = np.maximum.accumulate(times) - times
    return bool(setback.max() < span / 100 and steps.max() < span / 2)
