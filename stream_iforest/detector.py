"""The detector of one partition: events in; rarities, alerts, incidents and rejects out.

    events -> transforms -> scorers -> calibration -> alerts, incidents
                               ^            |
                               '- admission <'

It does no I/O and reads no wall clock. Kafka, files and Python are three thin ways into it, so a
backtest is the live detector, and any split into batches gives the same output.
"""

from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec import structs

from stream_iforest import snapshot
from stream_iforest.alerts.findings import Diagnoser, Diagnosis
from stream_iforest.alerts.incidents import EVERYONE
from stream_iforest.alerts.writer import RecordWriter
from stream_iforest.atomic import write_atomically
from stream_iforest.clock import Moment, Timeline
from stream_iforest.decode import as_events
from stream_iforest.decode.arrays import check_columns
from stream_iforest.errors import UserError
from stream_iforest.fields.discovery import SAMPLE_SIZE, warm_up_size
from stream_iforest.fields.inference import Field
from stream_iforest.learning.building import problem
from stream_iforest.learning.changes import adapted
from stream_iforest.learning.checkpoint import checkpoint
from stream_iforest.learning.fitting import fit
from stream_iforest.learning.state import State
from stream_iforest.records import Events, Explanation, Head, Result, Status
from stream_iforest.reporting import Planner, Reporter, TopicTime, summary_of
from stream_iforest.scored import Scored, Scores, to_result
from stream_iforest.settings import Settings
from stream_iforest.settings.loading import from_mapping
from stream_iforest.summaries import Interruption, Summary

HISTORY_EVENTS = 20_000  # how many past events a start without a snapshot learns from
_FROZEN_CELLS = 2**17  # in one run; more would outgrow the processor's cache


class Detector:
    """Scores a stream of events, and learns from it as it goes. Keywords are settings.

    >>> detector = Detector(alerts={"false_alarm_share": 1e-6})
    >>> detector.process([{"ms": 150 + i * 37 % 100} for i in range(3000)]).alerts
    []
    >>> detector.process({"ms": 900}).alerts[0]["summary"]
    'ms is 900; it is usually 150 to 248'
    """

    def __init__(
        self,
        settings: Settings | None = None,
        /,
        *,
        partition: int = 0,
        partitions: int = 1,
        **keywords: Any,
    ) -> None:
        if settings is not None and keywords:
            raise TypeError("give either a Settings or keywords, not both")
        self.settings = settings or from_mapping(keywords)
        self._state = State.start(self.settings, partition, partitions)
        self._planner = Planner(self.settings)

    def process(self, events: Any, *, muted: bool = False, time: TopicTime | None = None) -> Result:
        """Score dicts, a data frame or an array in order, and then learn from them.

        `muted` changes the state in just the same way, and returns no records. `time` is the
        whole topic's, from a `Pipeline`.
        """
        state, settings, events = self._state, self.settings, self._as_events(events)
        position, writer = state.position, RecordWriter(settings, state.position.partition, events)
        timeline = state.clock.advance(events.times, settings.alerts.new_normal_after)
        reporter = Reporter(state, self._planner, events, timeline.settled, time)
        while state.incidents.dropped:
            writer.close(state.incidents.dropped.pop(0), "new_normal")
        run, scores = range(0), []
        while run.stop < len(events):
            # The model is fixed until the next checkpoint, so that is where a run of events ends.
            until_checkpoint = state.schedule.next_checkpoint - position.ordinal
            run = range(run.stop, min(len(events), run.stop + until_checkpoint))
            state.discovery.watch(events, run, timeline.now, settings)
            if state.models is None:
                reporter.count(run, None)
                scores.append(Scores.unscored(len(run)))
            else:
                scored = self._score(events, run, timeline.part(run))
                reporter.count(run, scored.frame.cells)
                reporter.begin(run, scored.frame)
                self._report(events, run, scored, writer, reporter)
                reporter.sample(run.stop)
                state.admission.pending.append(scored.pending)
                scores.append(scored.scores)
            position.ordinal += len(run)
            if position.ordinal == state.schedule.next_checkpoint:
                state.discovery.glance(events, run[-1], position.ordinal, settings)
                self._checkpoint(
                    timeline.moment(run[-1], position.ordinal), run[-1], writer, reporter
                )
        position.offered += len(events) + len(events.refusals) + events.skipped - events.surplus
        result, summaries = to_result(events, scores, None if muted else writer), reporter.finish()
        result.summaries = [] if muted else summaries
        return result

    def _score(
        self, events: Events, run: range, timeline: Timeline, frozen: bool = False
    ) -> Scored:
        """Take a run of events through the transforms, the scorers and the calibration."""
        state = self._state
        assert state.models is not None
        model, learning = state.models.current, None if frozen else timeline.progress
        cells = state.transforms.read(events, run, frozen=frozen)
        frame = state.transforms.apply(cells, timeline, frozen=frozen)
        surprise, mean_length = model.assess(frame.scored)
        tally = state.categories.score(cells, state.position.ordinal, learning)
        np.maximum(surprise, tally.surprise, out=surprise)
        rarity, threshold = state.calibration.rarity(surprise), state.budget.threshold
        threshold = threshold if frozen else state.admission.recurrence.threshold(threshold)
        scores = Scores.of(model.score(mean_length), mean_length, rarity, threshold, tally.unusable)
        return Scored(frame, timeline, tally.sightings, surprise, scores)

    def _report(
        self, events: Events, run: range, scored: Scored, writer: RecordWriter, reporter: Reporter
    ) -> None:
        """Give each flagged event its reasons, its incident and its alert."""
        state, entities = self._state, None
        if state.transforms.entity_paths:
            entities = state.transforms.entity_keys(scored.frame.cells)
            state.incidents.entities.append(entities)
        if not (diagnoses := self._diagnose_flagged(scored)):
            return
        originals = events.originals([run.start + at for at in diagnoses])
        for (at, diagnosis), event in zip(diagnoses.items(), originals, strict=True):
            moment = scored.timeline.moment(at, state.position.ordinal + at)
            entity = EVERYONE if entities is None else entities.item(at)
            incident, ended = state.incidents.assign(
                diagnosis, entity, moment, state.budget.threshold
            )
            for over in ended:
                writer.close(over, over.outcome)
                reporter.close(run.start + at, over)
            score, rarity = scored.scores.score.item(at), scored.scores.rarity.item(at)
            writer.alert(run.start + at, event, score, rarity, diagnosis, incident)
            reporter.alert(run.start + at, event, diagnosis, incident, writer)

    def _diagnose_flagged(self, scored: Scored) -> dict[int, Diagnosis]:
        """By place in the run. An event that `rules` excuse is no longer flagged."""
        flagged, rules = scored.scores.flagged.nonzero()[0], self.settings.rules
        if not len(flagged):
            return {}
        found = self._diagnoser().diagnose(scored.frame, scored.sightings, flagged)
        left = [each.without(rules) for each in found] if rules else found
        scored.scores.flagged[flagged] = [each is not None for each in left]
        return {at: each for at, each in zip(flagged.tolist(), left, strict=True) if each}

    def _checkpoint(
        self, moment: Moment, row: int, writer: RecordWriter, reporter: Reporter
    ) -> None:
        """Learn from the events since the last one, and close the incidents that are over."""
        state = self._state
        rows = [pending.values for pending in state.admission.pending]
        reporter.checkpoint(row, rows)
        accepted = checkpoint(state, self.settings, moment)
        for over in state.incidents.close(rows, moment, state.budget.threshold, accepted=accepted):
            writer.close(over, over.outcome)
            reporter.close(row, over)

    def _diagnoser(self) -> Diagnoser:
        state = self._state
        assert state.models is not None
        return Diagnoser(
            state.models.current, state.transforms, state.categories, state.budget.threshold
        )

    def _as_events(self, events: Any) -> Events:
        if isinstance(events, np.ndarray) and self.paths:
            check_columns(events, self.paths)
        return as_events(events, self.settings.input, self.paths, self._state.position.offered)

    def learn(self, events: Any) -> list[Summary]:
        """Process history from before alerting starts. It gives summaries, and no records.

        An incident that is open at the end gets its opening record with its next alert.
        """
        incidents = self._state.incidents
        dropped, incidents.dropped = incidents.dropped, []
        summaries = self.process(events).summaries
        incidents.dropped = dropped
        incidents.disown()
        self._state.notes.followed.clear()
        return [structs.replace(each, notes=[], is_history=True) for each in summaries]

    def heartbeat(self, idle: float, previous: float = 0.0) -> Summary:
        """What to send after `idle` seconds without events, given when the last was sent."""
        tallies = self._state.summarizer.closing_while_idle(idle, previous)
        return structs.replace(summary_of(self._state, tallies), idle=idle)

    def interruption(self, seconds: float) -> Interruption:
        """Says that the next events may not have reached the topic for this long."""
        return Interruption(self._state.position.partition, self._state.summarizer.clock, seconds)

    def explain(self, events: Any, row: int) -> Explanation:
        """The verdict that `events[row]` gets after the events before it. Nothing is changed."""
        twin, events = self.from_bytes(self.to_bytes(), self.settings), self._as_events(events)
        if not 0 <= row < len(events):
            raise UserError(f"there is no row {row} among {len(events)} events")
        twin.process(Head(events, row))
        return twin._explain_next(events, row)

    def _explain_next(self, events: Events, row: int) -> Explanation:
        state = self._state
        writer = RecordWriter(self.settings, state.position.partition, events)
        if state.models is None:
            summary = self.status.problem or "not scored: the detector was still warming up"
            return Explanation(writer.source(row), np.nan, np.nan, np.nan, False, summary, [])
        times = events.times[row : row + 1]
        timeline = state.clock.advance(times, self.settings.alerts.new_normal_after)
        scored = self._score(events, range(row, row + 1), timeline)
        is_excused = scored.scores.flagged.item() and not self._diagnose_flagged(scored)
        [diagnosis] = self._diagnoser().diagnose(
            scored.frame, scored.sightings, np.zeros(1, np.int64)
        )
        sentences, reasons = writer.describe(diagnosis, events.originals([row])[0])
        score, _, rarity, threshold, flagged = (column.item() for column in scored.scores[:5])
        stands_out = flagged or (diagnosis.findings and diagnosis.findings[0].is_outside)
        summary = sentences[0] if stands_out else "no field stands out"
        summary += "; `rules` excuse that" * is_excused
        return Explanation(
            writer.source(row), score, rarity, threshold, bool(flagged), summary, reasons
        )

    def fit(self, events: Any) -> Self:
        """Start over, and learn from a sample of mostly healthy events."""
        self._state = State.start(self.settings, self._state.position.partition, self.partitions)
        self._planner = Planner(self.settings)
        fit(self._state, self.settings, self._as_events(events))
        return self

    def score(self, events: Any) -> Result:
        """Score events with the model as it stands. Nothing is learned, and there are no alerts."""
        state = self._state
        if state.models is None:
            raise UserError(self.status.problem or "there is no model yet: the warm-up is not over")
        events = self._as_events(events)
        rows, timeline = range(len(events)), Timeline.untimed(len(events))
        step = max(256, min(4096, _FROZEN_CELLS // len(state.transforms.columns)))
        runs = (rows[start : start + step] for start in rows[::step])
        scores = []
        for run in runs:
            scored = self._score(events, run, timeline.part(run), frozen=True)
            if self.settings.rules:
                self._diagnose_flagged(scored)
            scores.append(scored.scores)
        return to_result(
            events, scores, RecordWriter(self.settings, state.position.partition, events)
        )

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths that the next batch will be asked for."""
        return self._state.transforms.paths

    @property
    def fields(self) -> list[Field]:
        """What has been decided about each field so far."""
        return list(self._state.discovery.fields.values())

    @property
    def partitions(self) -> int:
        """How many partitions share the budgets and `max_entities`."""
        return self._state.position.partitions

    @partitions.setter
    def partitions(self, count: int) -> None:
        self._state.position.partitions = count
        self._state.transforms.entities.capacity = max(1, self.settings.max_entities // count)

    @property
    def status(self) -> Status:
        state, series = self._state, self._state.discovery.series
        needed = SAMPLE_SIZE if series is None else warm_up_size(series)
        return Status(
            events=state.position.ordinal,
            warm_up=1.0 if state.models else min(state.position.ordinal / needed, 0.999),
            fields=len(state.transforms.fields),
            problem=problem(state, self.settings),
            complaints=state.discovery.warnings,
            threshold=state.budget.threshold,
            rebuilds=state.schedule.rebuilds,
            open_incidents=sum(bool(incident.id) for incident in state.incidents),
            last_event_time=state.clock.latest,
            canary=state.models.canary if state.models else np.nan,
            entities=len(state.transforms.entities) if state.transforms.entity_paths else 0,
            evictions=state.transforms.entities.evictions,
        )

    def to_bytes(self) -> bytes:
        """The whole state as a snapshot. It holds event data, and no secrets."""
        self._state.summarizer.pack()
        return snapshot.encode(snapshot.Snapshot(self.settings.saved(), self._state))

    @classmethod
    def from_bytes(
        cls,
        data: bytes,
        settings: Settings | None = None,
        *,
        partition: int | None = None,
        partitions: int | None = None,
    ) -> Self:
        """Go on from a snapshot. Under other `settings`, what still applies is kept."""
        saved = snapshot.decode(data)
        detector = cls(settings or saved.settings)
        partition = saved.state.position.partition if partition is None else partition
        detector._state = adapted(
            saved.state, saved.settings, detector.settings, partition, refit=saved.needs_refit
        )
        detector.partitions = partitions or saved.state.position.partitions
        return detector

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | Path, settings: Settings | None = None, **place: int | None) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes(), settings, **place)
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        except UserError as error:
            raise type(error)(f"{path}: {error}") from None
