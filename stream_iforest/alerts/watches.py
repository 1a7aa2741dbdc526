"""What to draw for one finding of an incident: which measure, of which of the recent events."""

import math
import statistics
from itertools import pairwise, repeat
from math import nan
from typing import Self

import numpy as np
from msgspec import Struct, field, structs

from stream_iforest.alerts.findings import Departure, Evidence
from stream_iforest.alerts.ring import ABSENT, Ring, Rows
from stream_iforest.frame import DRIFT, JUMP, SHIFT
from stream_iforest.problems.severity import CROWD, LEAST_SIZE, size_of_finding
from stream_iforest.records import Finding
from stream_iforest.rollups.board import share_signal
from stream_iforest.rollups.plan import Rollup
from stream_iforest.summaries import Note, Point, Samples, Signal
from stream_iforest.transforms import Transforms

_FEWEST = 10  # events of its own that an entity needs for a chart, unless the range is its own
_MOST_FLAGGED = 8
_GAP = 2.5  # usual steps of a series
_NAMES = {
    "value": "{0}",
    "step": "rise of {0}",
    "count": "events in {1}",
    "sum": "sum of {0} in {1}",
    "distinct": "different values of {0} in {1}",
}


class Watch(Struct):
    incident: str
    samples: Samples  # without points
    where: dict[int, int]  # the codes that its events have, by their place in the ring
    columns: list[int]  # of the ring's values: the measure, or those that a missing number lacks
    code: tuple[int, int] | None  # a category's place, and the code to look for
    flagged: list[Point] = field(default_factory=list)  # the ring may skip them
    untold: list[Point] = field(default_factory=list)
    since: float = -math.inf  # the time of the last point that was told, and when that was
    told: float = -math.inf
    end: float = -math.inf
    step: float = math.inf  # the usual seconds between the samples of a series
    departure: Departure | None = None  # of a large change
    off: float = -math.inf  # when a sample last showed that, and how long the next may take
    patience: float = 0.0

    @classmethod
    def of(
        cls,
        note: Note,
        finding: Finding,
        evidence: Evidence,
        event: Rows,
        ring: Ring,
        transforms: Transforms,
        rollups: list[Rollup],
    ) -> Self | None:
        """None for a number whose values must not leave."""
        column, path = evidence.column, evidence.column.field
        if evidence.value is None:
            measures = enumerate(transforms.measures, 1)
            own = [at for at, each in measures if each.field == path and not each.over]
        else:
            own = [1 + evidence.measure]
        is_number = evidence.value is not None or (bool(own) and evidence.direction != "missing")
        if is_number and "value" not in finding:
            return None

        def codes(paths: list[str]) -> dict[int, int]:
            places = (ring.place(each) for each in paths)
            return {at: event.codes.item(0, at) for at in places if at is not None}

        alike = [each for each in finding["about"] if each != path]
        if column.context in transforms.groupings:
            alike = list(dict.fromkeys([*alike, column.context]))
        is_line = note.is_series and {*transforms.entity_paths} <= {*alike}
        is_own = is_line or column.context
        if alike and not is_own and len(ring.select(codes(alike), math.inf).values) < _FEWEST:
            alike = []
        code = None if own else next(iter(codes([path]).items()), None)
        name = _NAMES[column.measure].format(path, column.over) if is_number else None
        samples = Samples(path, "", name, alike, is_line and is_number, note.time >= 0)
        value = code[1] if code else ABSENT
        samples.key = repr((path, name, value, codes(alike), samples.is_timed))
        samples.share = None if is_number else _share(path, value, transforms, rollups)
        return cls(note.incident, samples, codes(alike), own, code)

    def flag(self, event: Rows, note: Note, finding: Finding, evidence: Evidence) -> None:
        """An early note tells all again, as the ones before it may have opened no problem.

        A flagged point is one with a `low`. Without a range, that is its own value.
        """
        [(time, value, *_)] = self._points(event)
        low, high = value, nan
        self.samples.is_momentary = _is_momentary(evidence) or _is_seasonal(evidence)
        if evidence.direction in ("high", "low") and finding.get("expected"):
            low, high = map(float, finding["expected"])
        point = note.time if math.isnan(time) else time, value, low, high
        self.flagged = [*self.flagged[1 - _MOST_FLAGGED :], point]
        self.untold = self.flagged if note.alerts <= CROWD else [point]
        self.since = -math.inf if note.alerts <= CROWD else self.since
        if note.time > self.off + self.patience:
            self.departure = None
        self.off, self.patience = note.time, note.patience
        if not _is_momentary(evidence) and size_of_finding(finding) >= LEAST_SIZE:
            halfway = evidence.halfway
            self.departure = self.departure.or_milder(halfway) if self.departure else halfway

    def stays_off(self, event: Rows, time: float) -> bool:
        """Whether this sample is still far off, with no long pause since the change."""
        if self.departure is None or time > self.off + self.patience:
            return False
        if is_off := self.departure.share_of(event.values[:, self.columns[0]]) > 0:
            self.off = time
        return is_off

    def prolong(self, end: float) -> None:
        self.end = max(self.end, end)

    def tell(self, rows: Rows, now: float) -> Samples:
        """The points that are new, among these rows of its events. The flagged ones come last."""
        points = [point for point in self._points(rows) if point[0] >= self.since]
        times = [point[0] for point in points]
        if self.samples.is_series:
            if len(rows.values) > 2:
                self.step = statistics.median(np.diff(rows.values[:, 0]).tolist())
            pairs = pairwise([self.since, *times])
            gaps = (start / 2 + end / 2 for start, end in pairs if end - start > _GAP * self.step)
            points += [(time, nan, nan, nan) for time in gaps if time > -math.inf]
        points += self.untold
        self.since, self.told, self.untold = max([self.since, *times]), now, []
        return structs.replace(self.samples, points=points)

    def is_about(self, event: Rows) -> bool:
        return all(event.codes.item(0, place) == code for place, code in self.where.items())

    def _points(self, rows: Rows) -> list[Point]:
        """For a category or an absence, 1 means yes and 0 no."""
        if self.code:
            values = (rows.codes[:, self.code[0]] == np.uint64(self.code[1])).astype(float)
        elif self.samples.name is None:
            values = np.isnan(rows.values[:, self.columns]).all(axis=1).astype(float)
        else:
            values = rows.values[:, self.columns[0]]
        return list(zip(rows.values[:, 0].tolist(), values.tolist(), repeat(nan), repeat(nan)))


def condition_of(evidence: Evidence) -> str:
    """When its range holds, if not always. The field that it follows from says most."""
    if evidence.predictor not in (None, evidence.column.field):
        return f"given {evidence.predictor}"
    if evidence.column.context == JUMP:
        return "after values like the last few"
    if _is_seasonal(evidence):
        return "at this time"
    return "given the other fields" * (evidence.is_conditional and _is_momentary(evidence))


def _is_seasonal(evidence: Evidence) -> bool:
    return evidence.column.context in (SHIFT, DRIFT)


def _is_momentary(evidence: Evidence) -> bool:
    """Whether its range follows from the event itself, or from the values just before it."""
    context = evidence.column.context
    is_relative = evidence.is_conditional and bool(evidence.predictor or not context)
    return is_relative or context == JUMP or evidence.far_side is not None


def _share(path: str, code: int, transforms: Transforms, rollups: list[Rollup]) -> Signal | None:
    """The value's share of the whole topic's events, if a rollup counts it."""
    column = transforms.paths.index(path)
    for by, _, layout in rollups:
        if not by and (column in layout.categories or column in layout.numbers):
            return share_signal(layout, column, None if code == ABSENT else code)
    return None
