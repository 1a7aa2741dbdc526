"""What a problem's measures were before and during it, in a bounded number of points.

Every point was measured. A long trace keeps the lowest and the highest of each stretch of time,
which gives the same points in whatever pieces they came.
"""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field, structs

from stream_iforest import records
from stream_iforest.problems.symptoms import Symptom
from stream_iforest.problems.wording import rounded
from stream_iforest.records import Finding, Floats
from stream_iforest.rollups.history import points_of
from stream_iforest.rollups.judge import Judge
from stream_iforest.rollups.plan import last_closed
from stream_iforest.summaries import PAST_POINTS, Point, Samples, Signal

MOST_TRACES = 32  # of a problem: those of its largest symptoms
_STRETCHES, _MOST_UNSORTED = 64, 128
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
        """Of each stretch: the lowest, the highest, a gap and a flagged event. And the last."""
        if len(points) < 3:
            return points
        while np.count_nonzero(np.diff(cells := points[:, 0] // self.stretch)) >= _STRETCHES:
            self.stretch *= 2
        values, kept = points[:, 1], np.zeros(len(points), np.bool_)
        firsts = np.append(0, np.diff(cells).nonzero()[0] + 1)
        for order in values, -values:
            kept[np.lexsort((order, cells))[firsts]] = True
        for is_special in np.isnan(values), ~np.isnan(points[:, 2]) & (self.signal is None):
            special = is_special.nonzero()[0]
            kept[special[np.unique(cells[special], return_index=True)[1]]] = True
        kept[-1] = True
        return points[kept]

    def catch_up(self, judges: Mapping[int, Judge], time: float) -> None:
        """Add the signal's buckets that have closed by this event time."""
        if not (self.signal and (judge := judges.get(self.signal.rollup))):
            return
        if (end := min(last_closed(time, self.signal.every), judge.judged)) > self.read:
            self.add(points_of(judge.history, self.signal, self.read, end, self.last))
            self.read = end

    def record(self, place: int, measure: records.Measure) -> records.Trace:
        def shown(point: list[float]) -> list[float | None]:
            time, *figures = point[: 2 if math.isnan(point[2] + point[3]) else 4]
            if math.isnan(figures[0]):
                return [time, None]
            return [time, *(figures if self.samples else (rounded(f, _DIGITS) for f in figures))]

        points = [shown(point) for point in self.sorted().tolist()]
        trace = records.Trace(
            finding=place, measure=measure, start=self.start, stretch=self.stretch, points=points
        )
        if self.signal:
            trace["every"] = self.signal.every
        if own := self.samples:
            trace["measure"] = "value" if own.name else "presence"
            trace["name"], trace["alike"] = own.name or own.field, own.alike
            trace["is_series"], trace["is_timed"] = own.is_series, own.is_timed
        return trace


class Traces(Struct):
    by_key: dict[str, Trace] = field(default_factory=dict)

    def follow(self, symptom: Symptom, judges: Mapping[int, Judge], time: float) -> None:
        """Start a rollup's trace, while the history still has what came before."""
        if signal := symptom.signal:
            self._start(symptom.trace.key, Trace(symptom.began, symptom.size, signal=signal))
            self._catch_up(symptom.trace.key, judges, time)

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
                    return share.record(place, "share")
            elif "value" not in finding:
                continue
            record = trace.record(place, finding["measure"])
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
