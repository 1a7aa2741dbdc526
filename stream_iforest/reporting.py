"""What one batch gives the topic's detector: tallies of its events, and notes on its incidents."""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_iforest.alerts.findings import Diagnosis
from stream_iforest.alerts.incidents import EVERYONE, OpenIncident
from stream_iforest.alerts.notes import Described, Place
from stream_iforest.alerts.ring import Run
from stream_iforest.alerts.writer import RecordWriter, label_of
from stream_iforest.frame import Frame, Records
from stream_iforest.learning.state import State
from stream_iforest.masking import fingerprint
from stream_iforest.paths import KAFKA_KEY, is_within, value_at
from stream_iforest.records import Cells, Events, Floats
from stream_iforest.rollups.counting import Times
from stream_iforest.rollups.plan import Fields, Rollup, plan
from stream_iforest.settings import Settings
from stream_iforest.summaries import TALLY, Note, Summary

_UNTIMED_STEP = 0.36  # seconds, as `clock.UNTIMED_EPOCH` has them by default


class TopicTime(NamedTuple):
    """The settled time of a whole topic, where one process sees all of it."""

    settled: Floats  # at each of a partition's events
    first: float  # at the topic's first event with a time, and at its latest event
    last: float


class Planner:
    """Keeps the plan of the rollups until the fields change."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._key = settings, ()

    def plan(self, state: State) -> tuple[list[Rollup], Fields]:
        transforms, discovery = state.transforms, state.discovery
        key: Any = (
            transforms.paths,
            discovery.resume_at,
            not state.models,
            state.position.partitions,
        )
        if key != self._key:
            roles = {path: each.role for path, each in discovery.fields.items()}
            fields = Fields(
                transforms.paths,
                roles if state.models else None,
                transforms.entity_paths,
                transforms.entity_keys,
                bool(discovery.series),
                lambda path, value: self.label(path, transforms.label(path, value)),
            )
            self._key, self._plan = key, (plan(self._settings, fields, key[-1]), fields)
        return self._plan

    def label(self, path: str, value: Any) -> Any:
        """A value that may not leave becomes a hash, which keeps groups apart."""
        include = self._settings.alerts.include
        if value is not None and include is not None and not is_within(path, include):
            return fingerprint(value)
        return label_of(value, path, include)


class Reporter:
    def __init__(
        self,
        state: State,
        planner: Planner,
        events: Events,
        settled: Floats,
        time: TopicTime | None,
    ) -> None:
        self._state, self._planner, self._events, self._time = state, planner, events, time
        self._settled = time.settled if time else settled
        if time and not (state.summarizer.rollups or math.isnan(time.first)):
            state.summarizer.cover(planner.plan(state)[0], time.first)
        self._notes: list[Note | None] = []

    def count(self, run: range, cells: Cells | None) -> None:
        """Add a run of events to their buckets. Events without time have none."""
        if self._settled.item(run[-1]) < 0:
            return
        state, settled = self._state, self._settled[run.start : run.stop]
        rollups, fields = self._planner.plan(state)
        if not state.summarizer.covers(rollups):
            state.summarizer.cover(rollups, settled[settled >= 0].item(0))
        if rollups:
            cells = cells or state.transforms.read(self._events, run)
            times = Times(self._events.times[run.start : run.stop], settled)
            state.summarizer.add(rollups, fields, self._events, run, cells, times)

    def begin(self, run: range, frame: Frame) -> None:
        """Before the alerts of a scored run."""
        self._run = Run(self._events, run, self._settled, frame, self._state.transforms)

    def sample(self, stop: int) -> None:
        """Offer the run's events before the row `stop` to the charts."""
        state, run = self._state, self._run
        self._notes += state.sampler.advance(run, stop - run.rows.start, state.notes.followed)

    def alert(
        self,
        row: int,
        event: Any,
        diagnosis: Diagnosis,
        incident: OpenIncident,
        writer: RecordWriter,
    ) -> None:
        state, transforms = self._state, self._state.transforms
        if not state.notes.is_due(incident, self._settled.item(row)):
            return
        entity_paths = [] if incident.entity == EVERYONE else transforms.entity_paths
        labels = (self._labels(row, event, each) for each in (entity_paths, transforms.group_paths))
        described = Described(*writer.describe(diagnosis, event), *labels)
        note = state.notes.on_alert(incident, diagnosis, self._at(row), described)
        self.sample(row + 1)
        state.sampler.attach(note, diagnosis, self._run, self._planner.plan(state)[0])
        self._notes.append(note)

    def _labels(self, row: int, event: Any, paths: list[str]) -> dict[str, Any]:
        values = (
            (p, self._events.key(row) if p == KAFKA_KEY else value_at(event, p)) for p in paths
        )
        return {p: self._planner.label(p, value) for p, value in values if value is not None}

    def close(self, row: int, incident: OpenIncident) -> None:
        self._notes.append(self._state.notes.on_close(incident, self._at(row)))

    def checkpoint(self, row: int, rows: list[Floats]) -> None:
        state, at = self._state, self._at(row)
        notes = state.notes.on_checkpoint(rows, state.incidents.entities, at)
        self._notes += notes
        self._notes += state.sampler.on_checkpoint(
            notes, state.transforms, at, state.position.ordinal
        )

    def finish(self) -> list[Summary]:
        """One summary, if a bucket has closed or there are notes."""
        state, events, time = self._state, self._events, self._time
        if len(events):
            state.summarizer.place = events.offsets.item(-1), events.indexes.item(-1)
        elif time is None:
            return []
        closed = state.summarizer.advance(time.last if time else self._settled.item(-1))
        if closed is None and not any(self._notes):
            return []
        summary = summary_of(state, np.zeros(0, TALLY) if closed is None else closed)
        summary.notes = [note for note in self._notes if note]
        state.summarizer.forget_names()
        return [summary]

    def _at(self, row: int) -> Place:
        state, events, time = self._state, self._events, self._settled.item(row)
        step = 1 / state.budget.per_second if time >= 0 else _UNTIMED_STEP
        series = max(state.transforms.series.used, 1) if state.transforms.series else 0
        place = events.offsets.item(row), events.indexes.item(row)
        return Place(place, time, events.times.item(row), step, series)


def summary_of(state: State, tallies: Records) -> Summary:
    position, own = state.position, state.summarizer
    rollups = {key: type(each)(each.every, each.since) for key, each in own.rollups.items()}
    return Summary(
        position.partition,
        position.partitions,
        own.place,
        own.clock,
        rollups,
        tallies,
        own.names_in(tallies),
        late=own.late,
    )
