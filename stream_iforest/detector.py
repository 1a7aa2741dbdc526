"""The detector of one partition: events in; rarities, alerts, incidents and rejects out.

It does no I/O and reads no wall clock. Kafka, files and Python are three thin ways into it, so a
backtest is the live detector, and any split into batches gives the same output.
"""

from pathlib import Path
from typing import Any, Self

import numpy as np

from stream_iforest import snapshot
from stream_iforest.alerts.incidents import Moment
from stream_iforest.batch import Batch
from stream_iforest.decode import as_events
from stream_iforest.decode.arrays import check_columns
from stream_iforest.errors import UserError
from stream_iforest.features.fields.survey import survey_size
from stream_iforest.learning.changes import adapted
from stream_iforest.learning.fitting import fit
from stream_iforest.learning.review import review
from stream_iforest.learning.state import Lesson, State
from stream_iforest.records import Events, Explanation, Head, Result, Status
from stream_iforest.rehearsal import rehearse
from stream_iforest.settings import Settings
from stream_iforest.settings.input import InputSettings
from stream_iforest.settings.loading import from_mapping

HISTORY_EVENTS = 20_000  # how many past events a start without a snapshot learns from
_FROZEN_RUN = 4096  # events; more would outgrow the processor's cache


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

    def process(self, events: Any, *, muted: bool = False) -> Result:
        """Score dicts, a data frame or an array in order, and then learn from them.

        `muted` changes the state in just the same way, and returns no records.
        """
        state, events = self._state, self._as_events(events)
        batch = Batch(events, self.settings, state)
        batch.now = state.clock.advance(events.times)
        while state.dropped:
            batch.outbox.close(state.dropped.pop(0), "new_normal")
        run, count = range(0), len(batch.now)
        while run.stop < count:
            # The model stands still until the next review, so that is where a run of events ends.
            until_review = state.schedule.next_review - state.ordinal
            run = range(run.stop, min(count, run.stop + until_review))
            state.survey.watch(events, run, batch.now)
            if state.model is None:
                batch.pass_over(len(run))
            else:
                judged = batch.judge(run)
                verdict, tags = judged.verdict, batch.alert(run, judged)
                lesson = Lesson(judged.encoded.observed, verdict.surprise, verdict.rarity, tags)
                state.lessons.append(lesson)
            state.ordinal += len(run)
            if state.ordinal == state.schedule.next_review:
                state.survey.glance(events, run[-1], state.ordinal, self.settings)
                moment = Moment(state.ordinal, batch.now.item(run[-1]))
                for incident, outcome in review(state, self.settings, moment):
                    batch.outbox.close(incident, outcome)
        state.offered += count + len(events.refusals) + events.skipped
        return batch.result(muted=muted)

    def _as_events(self, events: Any) -> Events:
        paths = self._state.features.paths
        if isinstance(events, np.ndarray) and paths:
            check_columns(events, paths)
        return as_events(events, self.settings.input, paths, self._state.offered)

    def learn(self, events: Any) -> None:
        """Process history from before alerting starts. Its incidents open at their next alert."""
        state = self._state
        dropped, state.dropped = state.dropped, []
        self.process(events, muted=True)
        state.dropped = dropped
        state.incidents.disown()

    def explain(self, events: Any, row: int) -> Explanation:
        """The verdict that `events[row]` gets after the events before it. Nothing is changed."""
        twin, events = self.from_bytes(self.to_bytes(), self.settings), self._as_events(events)
        if not 0 <= row < len(events):
            raise UserError(f"there is no row {row} among {len(events)} events")
        twin.process(Head(events, row))
        return Batch(events, self.settings, twin._state).explain(row)

    def fit(self, events: Any) -> Self:
        """Start over, and learn from a sample of mostly healthy events."""
        self._state = State.start(self.settings, self._state.partition, self.partitions)
        fit(self._state, self.settings, self._as_events(events))
        return self

    def score(self, events: Any) -> Result:
        """Score events with the model as it stands. Nothing is learned, and there are no alerts."""
        if self._state.model is None:
            raise UserError(self._state.problem or "there is no model yet: the warm-up is not over")
        batch = Batch(self._as_events(events), self.settings, self._state)
        rows = range(len(batch.events))
        for start in rows[::_FROZEN_RUN]:
            batch.judge(rows[start : start + _FROZEN_RUN], frozen=True)
        return batch.result()

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths that the next batch will be asked for."""
        return self._state.features.paths

    @property
    def partitions(self) -> int:
        """How many partitions share the budgets and `max_entities`."""
        return self._state.partitions

    @partitions.setter
    def partitions(self, count: int) -> None:
        self._state.partitions = count
        self._state.features.entities.capacity = max(1, self.settings.max_entities // count)

    @property
    def status(self) -> Status:
        state = self._state
        return Status(
            events=state.ordinal,
            warm_up=1.0 if state.model else min(state.ordinal / survey_size(self.settings), 0.999),
            fields=len(state.features.fields),
            problem=state.problem,
            complaints=state.complaints,
            threshold=state.threshold,
            rebuilds=state.schedule.rebuilds,
            open_incidents=len(state.incidents),
            last_event_time=state.clock.latest,
            canary=state.canary,
            entities=len(state.features.entities) if self.settings.entity else 0,
            evictions=state.features.entities.evictions,
        )

    def to_bytes(self) -> bytes:
        """The whole state as a snapshot. It holds event data, and no secrets."""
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
        partition = saved.state.partition if partition is None else partition
        detector._state = adapted(saved.state, saved.settings, detector.settings, partition)
        detector.partitions = partitions or saved.state.partitions
        return detector

    def save(self, path: str | Path) -> None:
        snapshot.write(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | Path, settings: Settings | None = None, **place: int | None) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes(), settings, **place)
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        except UserError as error:
            raise type(error)(f"{path}: {error}") from None


def compile_kernels(settings: Settings) -> None:
    """Load or compile the kernels that a detector with these settings will call."""
    plain = Settings(
        forest=settings.forest,
        windows=settings.windows,
        series=settings.series,
        entity="entity",
        input=InputSettings(time="time"),
    )
    rehearse(Detector(plain).process)
