"""What a problem's measures were before and during it, in a bounded number of points.

Every point was measured. A long trace keeps the lowest and the highest of each stretch of time,
which gives the same points in whatever pieces they came.
"""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field, structs

from stream_iforest import records
from stream_iforest.problems.severity import size_of
from stream_iforest.problems.symptoms import Symptom
from stream_iforest.problems.wording import rounded
from stream_iforest.records import Finding, Flags, Floats
from stream_iforest.rollups.history import points_of
from stream_iforest.rollups.judge import Judge
from stream_iforest.rollups.plan import last_closed
from stream_iforest.summaries import PAST_POINTS, Point, Samples, Signal

MOST_TRACES = 32  # of a problem: those of its largest symptoms
_STRETCHES, _MOST_UNSORTED, _MOST_ALARMS = 64, 128, 64
_DIGITS = 5  # of a rollup's figures


class Trace(Struct):
    start: float  # of the fault
    size: float  # of its largest symptom
    samples: Samples | None = None  # what it is made of: single events, or a signal's buckets
    signal: Signal | None = None
    read: float = -math.inf  # the end of the signal's last bucket that it has
    points: Floats = field(default_factory=lambda: np.zeros((0, 4)))  # time, value, low, high
    stretch: float = 2.0**-10
    unsorted: list[Point] = field(default_factory=list)  # those that came since
    last: float = math.inf  # the time of the latest
    alarms: dict[float, float] = field(default_factory=dict)  # a signal's: start, and last report

    def add(self, new: list[Point]) -> None:
        if new:
            self.unsorted += new
            self.last = new[-1][0]
        if len(self.unsorted) > _MOST_UNSORTED:
            self.points, self.unsorted = self.sorted(), []

    def sorted(self) -> Floats:
        """All points that it keeps, in order."""
        if not self.unsorted:
            return self.points
        points = np.vstack([self.points, self.unsorted])
        points[~np.isfinite(points)] = np.nan
        points = points[np.lexsort(points.T[::-1])]
        times, values = points[:, 0], np.nan_to_num(points[:, 1], nan=np.inf)
        points = points[np.append(True, (times[1:] != times[:-1]) | (values[1:] != values[:-1]))]
        past = int(points[:, 0].searchsorted(self.start))
        return np.vstack([points[:past][-PAST_POINTS:], self._thinned(points[past:])])

    def _thinned(self, points: Floats) -> Floats:
        """Of each stretch: the lowest, the highest, a gap and the farthest flagged event.

        Also the last point, the last flagged one, and those on both sides of a gap.
        """
        if len(points) < 3:
            return points
        while np.count_nonzero(np.diff(cells := points[:, 0] // self.stretch)) >= _STRETCHES:
            self.stretch *= 2
        values, kept = points[:, 1], np.zeros(len(points), np.bool_)
        firsts = np.append(0, np.diff(cells).nonzero()[0] + 1)
        for order in values, -values:
            kept[np.lexsort((order, cells))[firsts]] = True
        gaps = np.isnan(values).nonzero()[0]
        gaps = gaps[np.unique(cells[gaps], return_index=True)[1]]
        kept[(gaps[:, None] + (-1, 0, 1)).clip(0, len(points) - 1)] = True
        if self.signal is None and len(flagged := _is_flagged(points).nonzero()[0]):
            kept[flagged[-1]] = True
            sizes = [
                size_of(*row) if row[2] >= row[1] else 0 for row in points[flagged, 1:].tolist()
            ]
            flagged = flagged[np.argsort(sizes, kind="stable")[::-1]]
            kept[flagged[np.unique(cells[flagged], return_index=True)[1]]] = True
        kept[-1] = True
        return points[kept]

    def catch_up(self, judges: Mapping[int, Judge], time: float) -> None:
        """Add the signal's buckets that have closed by this event time."""
        if not (self.signal and (judge := judges.get(self.signal.rollup))):
            return
        if (end := min(last_closed(time, self.signal.every), judge.judged)) > self.read:
            self.add(points_of(judge.history, self.signal, self.read, end, self.last))
            self.read = end

    def off(self, points: Floats, is_low: bool) -> Flags:
        """The buckets beyond the range during an alarm.

        Not each bucket is reported, so an alarm goes on after its last report until one is inside.
        """
        times, values, low, high = points.T
        is_beyond, is_during = values < low if is_low else values > high, np.zeros(len(times), bool)
        inside = np.append(times[~is_beyond & ~np.isnan(values)], np.inf)
        for start, last in self.alarms.items():
            is_during |= (times > start) & (times < inside[inside.searchsorted(last, "right")])
        is_during &= is_beyond
        return is_during

    def with_flagged(self, points: Floats, events: "Trace") -> Flags:
        """The buckets in which one of those events was flagged."""
        assert self.signal
        every, rows = self.signal.every, events.sorted()
        ends = rows[_is_flagged(rows), 0] // every + 1
        return np.isin(np.round(points[:, 0] / every), ends) & (points[:, 1] > 0)

    def record(self, place: int, finding: Finding, events: "Trace | None" = None) -> records.Trace:
        """With `events`, this is the share of their value."""

        def shown(point: list[float]) -> list[float | None]:
            time, *figures = point[: 2 if math.isnan(point[2] + point[3]) else 4]
            if math.isnan(figures[0]):
                return [time, None]
            return [time, *(figures if self.samples else (rounded(f, _DIGITS) for f in figures))]

        rows, measure = self.sorted(), "share" if events else finding["measure"]
        points = [shown(point) for point in rows.tolist()]
        trace = records.Trace(
            finding=place, measure=measure, start=self.start, stretch=self.stretch, points=points
        )
        if events:
            is_marked = self.with_flagged(rows, events)
        elif self.signal:
            is_marked = self.off(rows, finding["direction"] == "low")
        else:
            is_marked = _is_flagged(rows)
        trace["marked"] = is_marked.nonzero()[0].tolist()
        if self.signal:
            trace["every"] = self.signal.every
        if own := self.samples:
            trace["measure"] = "value" if own.name else "presence"
            trace["name"], trace["alike"] = own.name or own.field, own.alike
            trace["is_series"], trace["is_timed"] = own.is_series, own.is_timed
        return trace


def _is_flagged(points: Floats) -> Flags:
    """Of single events, only those have a `low`."""
    return ~np.isnan(points[:, 2])


class Traces(Struct):
    by_key: dict[str, Trace] = field(default_factory=dict)

    def follow(self, symptom: Symptom, judges: Mapping[int, Judge], time: float) -> None:
        """Start a rollup's trace, while the history still has what came before."""
        if signal := symptom.signal:
            self._start(symptom.trace.key, Trace(symptom.began, symptom.size, signal=signal))
            self._catch_up(symptom.trace.key, judges, time)
            if trace := self.by_key.get(symptom.trace.key):
                trace.alarms[symptom.began] = symptom.last
                if len(trace.alarms) > _MOST_ALARMS:
                    del trace.alarms[min(trace.alarms)]

    def take(self, samples: Samples, symptom: Symptom, judges: Mapping[int, Judge]) -> None:
        """Add the values of events. Those that come with the symptom start a trace."""
        start = samples.points[-1][0]
        if samples.key == symptom.trace.key and samples.key not in self.by_key:
            bare = structs.replace(samples, points=[])
            self._start(samples.key, Trace(start, symptom.size, bare))
            if share := samples.share:
                self._start(f"{share.key:016x}", Trace(start, symptom.size, signal=share))
                self._catch_up(f"{share.key:016x}", judges, symptom.last)
        if trace := self.by_key.get(samples.key):
            trace.size = max(trace.size, symptom.size)
            trace.add(samples.points)

    def catch_up(self, judges: Mapping[int, Judge], time: float) -> None:
        for trace in self.by_key.values():
            trace.catch_up(judges, time)

    def record(self, symptoms: list[Symptom], shown: list[Finding]) -> records.Trace | None:
        """That of the first finding that has one, and whose numbers may leave."""
        for place, (symptom, finding) in enumerate(zip(symptoms, shown, strict=False)):
            if not ((trace := self.by_key.get(symptom.trace.key)) and math.isfinite(trace.last)):
                continue
            if trace.samples and not trace.samples.name:
                signal = trace.samples.share
                share = self.by_key.get(f"{signal.key:016x}") if signal else None
                # A value's share tells more, once its first bucket has closed.
                if share and any(
                    time > share.start and part > 0 for time, part, *_ in share.sorted()
                ):
                    return share.record(place, finding, trace)
            elif "value" not in finding:
                continue
            record = trace.record(place, finding)
            return {**record, "is_momentary": True} if symptom.trace.is_momentary else record
        return None

    def _start(self, key: str, new: Trace) -> None:
        trace = self.by_key.setdefault(key, new)
        trace.size = max(trace.size, new.size)
        if len(self.by_key) > MOST_TRACES:  # of equal ones, the newest goes
            del self.by_key[min(reversed(self.by_key), key=lambda each: self.by_key[each].size)]

    def _catch_up(self, key: str, judges: Mapping[int, Judge], time: float) -> None:
        if (trace := self.by_key.get(key)) and trace.read == -math.inf:
            trace.catch_up(judges, time)
