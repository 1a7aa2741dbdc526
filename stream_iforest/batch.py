"""One batch on its way through the detector: its events, and its result as it fills in."""

from typing import NamedTuple

import numpy as np

from stream_iforest.alerts.findings import Case, investigate
from stream_iforest.alerts.incidents import EVERYONE, Moment
from stream_iforest.alerts.outbox import Outbox
from stream_iforest.features.columns import Encoded
from stream_iforest.learning.state import State, Verdict
from stream_iforest.paths import leaves
from stream_iforest.records import Cells, Events, Explanation, Ints, Result
from stream_iforest.settings import Settings


class Judged(NamedTuple):
    """A run of events that one model has scored."""

    encoded: Encoded
    verdict: Verdict
    flagged: Ints  # counted from the run's start


class Batch:
    def __init__(self, events: Events, settings: Settings, state: State) -> None:
        self.events, self.outbox = events, Outbox(settings, state.partition, events)
        self.now = events.times  # until the detector's clock has seen them
        self._settings, self._state = settings, state
        self._read: tuple[tuple[str, ...], Cells] | None = None
        count = len(events.offsets)
        blank = np.empty((4, count))
        blank.fill(np.nan)
        self._result = Result(
            events.offsets, events.indexes, events.times,
            blank[0], blank[1], blank[2], blank[3], np.zeros(count, np.bool_),
            self.outbox.alerts, self.outbox.incidents, self.outbox.rejects,
        )  # fmt: skip

    def judge(self, run: range, *, frozen: bool = False) -> Judged:
        """Score a run, and note that in the result."""
        state, result, part = self._state, self._result, slice(run.start, run.stop)
        assert state.model is not None
        encoded = self._encode(part, frozen=frozen)
        verdict = state.judge(encoded.rows, encoded.evidence)
        result.mean_length[part] = verdict.mean_length
        result.score[part] = state.model.score(verdict.mean_length)
        result.rarity[part] = rarity = encoded.rarity(verdict.rarity, state.threshold)
        result.threshold[part] = state.threshold
        result.unusable += encoded.unusable
        flagged = np.greater(rarity, state.threshold, out=result.flagged[part])
        return Judged(encoded, verdict, flagged.nonzero()[0])

    def alert(self, run: range, judged: Judged) -> dict[int, int]:
        """Write an alert for each flagged event. Returns their incidents' tags, by ordinal."""
        if not len(judged.flagged):
            return {}
        state, result, tags = self._state, self._result, {}
        rows, cases = (judged.flagged + run.start).tolist(), self._cases(judged, judged.flagged)
        keys = judged.encoded.observed.keys[0, judged.flagged].tolist()
        entities = keys if self._settings.entity else [EVERYONE] * len(rows)
        for row, event, case, entity in zip(
            rows, self.events.originals(rows), cases, entities, strict=True
        ):
            moment = Moment(state.ordinal + row - run.start, self.now.item(row))
            incident, recovered = state.incidents.assign(case, entity, moment, state.threshold)
            for earlier in recovered:
                self.outbox.close(earlier, "recovered")
            score, rarity = result.score.item(row), result.rarity.item(row)
            self.outbox.alert(row, event, score, rarity, case, incident)
            tags[moment.ordinal] = incident.tag
        return tags

    def explain(self, row: int) -> Explanation:
        """The verdict on one event, which must be the next that the state is to see."""
        state, result, source = self._state, self._result, self.outbox.source(row)
        if state.model is None:
            summary = state.problem or "not scored: the detector was still warming up"
            return Explanation(source, np.nan, np.nan, np.nan, False, summary, [])
        self.now = self.now.copy()
        self.now[row] = state.clock.advance(self.now[row : row + 1])[0]
        [case] = self._cases(self.judge(range(row, row + 1)), np.zeros(1, np.int64))
        sentences, reasons = self.outbox.describe(case, leaves(self.events.originals([row])[0]))
        stands_out = result.flagged[row] or (case.findings and case.findings[0].is_outside)
        summary = sentences[0] if stands_out else "no field stands out"
        figures = result.score.item(row), result.rarity.item(row), state.threshold
        return Explanation(source, *figures, result.flagged.item(row), summary, reasons)

    def result(self, *, muted: bool = False) -> Result:
        if muted:
            self._result.alerts, self._result.incidents, self._result.rejects = [], [], []
        return self._result

    def _encode(self, part: slice, *, frozen: bool) -> Encoded:
        features = self._state.features
        if self._read is None or self._read[0] is not features.paths:
            self._read = features.paths, self.events.cells(features.paths)
        cells, now, times = self._read[1], self.now, self.events.times
        if part.stop - part.start < len(now):
            cells, now, times = cells.part(part), now[part], times[part]
        return features.encode(cells, now, times, frozen=frozen)

    def _cases(self, judged: Judged, events: Ints) -> list[Case]:
        state = self._state
        assert state.model is not None
        return investigate(state.model, state.features, judged.encoded, events, state.threshold)
