"""One batch on its way through the detector: its events, and its result as it fills in."""

from typing import Any

import numpy as np
from msgspec import Struct

from stream_iforest.alerts.findings import Case, investigate
from stream_iforest.alerts.incidents import EVERYONE, Moment
from stream_iforest.alerts.outbox import Outbox
from stream_iforest.features.columns import Encoded
from stream_iforest.learning.state import State, Verdict
from stream_iforest.records import Events, Explanation, Flags, Floats, Ints, Result
from stream_iforest.settings import Settings


class Judged(Struct):
    """A run of events that one model has scored."""

    encoded: Encoded
    verdict: Verdict
    score: Floats
    rarity: Floats
    flagged: Flags


class Batch:
    def __init__(self, events: Events, settings: Settings, state: State) -> None:
        self.events, self.outbox = events, Outbox(settings, state.partition, events)
        self.now = events.times  # until the detector's clock has seen them
        self._settings, self._state = settings, state
        self._runs: list[tuple[Floats, Floats, Floats, Floats, Flags]] = []  # as in `Result`
        self._unusable = 0

    def judge(self, run: range, *, frozen: bool = False) -> Judged:
        """Score the next run, and note that for the result."""
        state, encoded = self._state, self._encode(run, frozen)
        assert state.model is not None
        verdict = state.judge(encoded.rows, encoded.evidence)
        score, threshold = state.model.score(verdict.mean_length), np.empty(len(run))
        threshold.fill(state.threshold)
        rarity = encoded.rarity(verdict.rarity, state.threshold)
        flagged = rarity > threshold
        self._runs.append((score, verdict.mean_length, rarity, threshold, flagged))
        self._unusable += encoded.unusable
        return Judged(encoded, verdict, score, rarity, flagged)

    def pass_over(self, count: int) -> None:
        """Note that the next events come before there is a model."""
        score, mean_length, rarity, threshold = np.full((4, count), np.nan)
        self._runs.append((score, mean_length, rarity, threshold, np.zeros(count, np.bool_)))

    def alert(self, run: range, judged: Judged) -> dict[int, int]:
        """Write an alert for each flagged event. Returns their incidents' tags, by ordinal."""
        flagged = judged.flagged.nonzero()[0]
        if not len(flagged):
            return {}
        state, tags = self._state, {}
        rows, cases = (flagged + run.start).tolist(), self._cases(judged, flagged)
        keys = judged.encoded.observed.keys[0, flagged].tolist()
        entities = keys if self._settings.entity else [EVERYONE] * len(rows)
        for row, event, case, entity in zip(
            rows, self.events.originals(rows), cases, entities, strict=True
        ):
            moment = Moment(state.ordinal + row - run.start, self.now.item(row))
            incident, recovered = state.incidents.assign(case, entity, moment, state.threshold)
            for earlier in recovered:
                self.outbox.close(earlier, "recovered")
            score, rarity = judged.score.item(row - run.start), judged.rarity.item(row - run.start)
            self.outbox.alert(row, event, score, rarity, case, incident)
            tags[moment.ordinal] = incident.tag
        return tags

    def explain(self, row: int) -> Explanation:
        """The verdict on one event, which must be the next that the state is to see."""
        state, source = self._state, self.outbox.source(row)
        if state.model is None:
            summary = state.problem or "not scored: the detector was still warming up"
            return Explanation(source, np.nan, np.nan, np.nan, False, summary, [])
        self.now = self.now.copy()
        self.now[row] = state.clock.advance(self.now[row : row + 1])[0]
        judged = self.judge(range(row, row + 1))
        [case] = self._cases(judged, np.zeros(1, np.int64))
        sentences, reasons = self.outbox.describe(case, self.events.originals([row])[0])
        stands_out = judged.flagged[0] or (case.findings and case.findings[0].is_outside)
        summary = sentences[0] if stands_out else "no field stands out"
        figures = judged.score.item(), judged.rarity.item(), state.threshold
        return Explanation(source, *figures, judged.flagged.item(), summary, reasons)

    def result(self, *, muted: bool = False) -> Result:
        if not self._runs:
            self.pass_over(0)
        events, outbox, runs = self.events, self.outbox, self._runs
        figures: Any = runs[0] if len(runs) == 1 else map(np.concatenate, zip(*runs, strict=True))
        score, mean_length, rarity, threshold, flagged = figures
        records = ([], [], []) if muted else (outbox.alerts, outbox.incidents, outbox.rejects)
        return Result(
            events.offsets, events.indexes, events.times,
            score, mean_length, rarity, threshold, flagged, *records, self._unusable,
        )  # fmt: skip

    def _encode(self, run: range, frozen: bool) -> Encoded:
        features, events = self._state.features, self.events
        if len(run) == len(self.now):
            cells, now, times = events.cells(features.paths), self.now, events.times
        else:
            part = slice(run.start, run.stop)
            cells, now, times = (
                events.cells_in(features.paths, part),
                self.now[part],
                events.times[part],
            )
        return features.encode(cells, now, times, frozen=frozen)

    def _cases(self, judged: Judged, events: Ints) -> list[Case]:
        state = self._state
        assert state.model is not None
        return investigate(state.model, state.features, judged.encoded, events, state.threshold)
