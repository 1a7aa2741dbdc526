"""A whole topic in one process: events dealt to partitions' detectors, and the topic's detector."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_iforest.clock import Clock
from stream_iforest.decode import as_events
from stream_iforest.decode.columns import pieces
from stream_iforest.detector import Detector
from stream_iforest.errors import UserError
from stream_iforest.keys import NO_KEY, keys_of
from stream_iforest.paths import KAFKA_KEY, value_at
from stream_iforest.records import Cells, Events, Ints, Problem, Result, Status
from stream_iforest.reporting import TopicTime
from stream_iforest.settings import Settings
from stream_iforest.summaries import Accept
from stream_iforest.topic_detector import TopicDetector

MOST_PARTITIONS = 256
_ARRAYS = "score", "mean_length", "rarity", "threshold", "flagged"


class Pipeline:
    """Runs what the service runs, and so also gives problems. Keywords are settings.

    Events go to the `partitions` in turn, or by the field `key`.

    >>> pipeline = Pipeline(input={"time": "at"})
    >>> second = [i for i in range(7200) if i < 3600 or i % 5 == 0]
    >>> result = pipeline.process([{"at": 1.8e9 + s, "ms": 150 + s * 37 % 101} for s in second])
    >>> result.problems[0]["summary"]
    '12 events a minute; there are usually 42.9 to 84'
    """

    def __init__(
        self,
        settings: Settings | Detector | None = None,
        /,
        *,
        partitions: int = 1,
        key: str | None = None,
        **keywords: Any,
    ) -> None:
        if not 1 <= partitions <= MOST_PARTITIONS:
            raise UserError(f"the number of partitions must be from 1 to {MOST_PARTITIONS}")
        if isinstance(settings, Detector):
            first = Detector.from_bytes(settings.to_bytes(), partition=0, partitions=partitions)
        else:
            first = Detector(settings, partitions=partitions, **keywords)
        self.settings, self._key = first.settings, key
        saved = first.to_bytes() if partitions > 1 else b""
        self.detectors = [first] + [
            Detector.from_bytes(saved, self.settings, partition=number)
            for number in range(1, partitions)
        ]
        self.topic = TopicDetector(self.settings)
        self._clock, self._first = Clock(), math.nan
        self._offered = self._dealt = 0

    def process(self, events: Any) -> Result:
        """As `Detector.process`, with `problems`. Offsets count all events that were given."""
        if len(self.detectors) == 1:
            result = self.detectors[0].process(events)
        else:
            result = self._deal(as_events(events, self.settings.input, self.paths, self._offered))
        result.problems = self.topic.process(result.summaries) if result.summaries else []
        return result

    def accept(self, problem: Problem) -> list[Problem]:
        """Say that a problem is fine. Returns its closing record, if it was open."""
        return self.topic.process([Accept(problem["id"], problem["summary"], problem["findings"])])

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths that the next batch will be asked for."""
        if len(self.detectors) == 1:
            return self.detectors[0].paths
        every = (path for detector in self.detectors for path in detector.paths)
        return tuple(dict.fromkeys([*every, *filter(None, [self._key])]))

    @property
    def status(self) -> Status:
        """That of the partition with the most events."""
        return max((detector.status for detector in self.detectors), key=lambda each: each.events)

    def _deal(self, events: Events) -> Result:
        self._offered += len(events) + len(events.refusals) + events.skipped - events.surplus
        settled = self._clock.advance(events.times, self.settings.alerts.new_normal_after).settled
        if math.isnan(self._first) and (settled >= 0).any():
            self._first = settled[settled >= 0].item(0)
        results, rows = [], []
        for piece in pieces(len(events), len(self.paths)) or [slice(0, 0)]:
            shared = _SharedCells(events, piece, self.paths, self._key)
            owners = self._owners(shared, piece.stop - piece.start)
            refusals = () if piece.start else events.refusals
            for number, detector in enumerate(self.detectors):
                rows.append(piece.start + np.flatnonzero(owners == number))
                part, time = _Selection(shared, rows[-1]), None
                part.refusals = [r for r in refusals if r.offset % len(self.detectors) == number]
                if len(events):
                    time = TopicTime(settled[part.rows], self._first, settled.item(piece.stop - 1))
                results.append(detector.process(part, time=time))
        return _joined(events, results, np.argsort(np.concatenate(rows)))

    def _owners(self, shared: "_SharedCells", count: int) -> Ints:
        turns = (self._dealt + np.arange(count)).astype(np.uint64)
        self._dealt += count
        if self._key:
            keys = keys_of(shared.cells((self._key,)), [0])
            mixed = (keys ^ keys >> 32) * np.uint64(0x9E3779B97F4A7C15) >> 32
            turns = np.where(keys == NO_KEY, turns, mixed)
        return (turns % np.uint64(len(self.detectors))).astype(np.int64)


class _SharedCells:
    """Reads each path of a piece once for all partitions. The field `key` is the Kafka key."""

    def __init__(
        self, events: Events, piece: slice, paths: tuple[str, ...], key: str | None
    ) -> None:
        self.events, self.key, self._piece = events, key, piece
        self._read(paths)

    def cells(self, paths: tuple[str, ...], rows: Ints | None = None) -> Cells:
        if self.key and KAFKA_KEY in paths:
            paths = tuple(self.key if path == KAFKA_KEY else path for path in paths)
        if not self._places.keys() >= {*paths}:
            self._read(tuple(dict.fromkeys([*self._places, *paths])))
        columns = [self._places[path] for path in paths]
        at = slice(None) if rows is None else rows - self._piece.start
        return Cells._make(plane[at].take(columns, axis=1) for plane in self._cells)

    def _read(self, paths: tuple[str, ...]) -> None:
        self._places = {path: place for place, path in enumerate(paths)}
        self._cells = self.events.cells_in(paths, self._piece)


class _Selection(Events):
    """Some of a batch's events."""

    def __init__(self, shared: _SharedCells, rows: Ints) -> None:
        self._shared, self.rows, events = shared, rows, shared.events
        self.offsets, self.indexes = events.offsets[rows], events.indexes[rows]
        self.times = events.times[rows]

    def cells(self, paths: tuple[str, ...]) -> Cells:
        return self._shared.cells(paths, self.rows)

    def originals(self, rows: Sequence[int]) -> list[Any]:
        return self._shared.events.originals(self.rows[list(rows)].tolist())

    def key(self, row: int) -> str | None:
        if (path := self._shared.key) is None:
            return self._shared.events.key(self.rows.item(row))
        value = value_at(self.originals([row])[0], path)
        return None if value is None else str(value)


def _joined(events: Events, results: list[Result], order: Ints) -> Result:
    """The partitions' results as one, in the order of the events."""

    def records(name: str) -> list[Any]:
        return [record for result in results for record in getattr(result, name)]

    def by_source(record: Any) -> tuple[int, int]:
        return record["source"]["offset"], record["source"]["index"]

    arrays: Any = (np.concatenate([getattr(r, name) for r in results])[order] for name in _ARRAYS)
    sorted_records = (sorted(records(n), key=by_source) for n in ("alerts", "incidents", "rejects"))
    result = Result(events.offsets, events.indexes, events.times, *arrays, *sorted_records)
    result.unusable, result.summaries = sum(r.unusable for r in results), records("summaries")
    return result
