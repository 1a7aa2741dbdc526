"""One batch on its way through the detector: its events, and its result as it fills in."""

import numpy as np

from stream_iforest.alerts.outbox import Outbox
from stream_iforest.features.columns import Encoded
from stream_iforest.features.encoder import Features
from stream_iforest.learning.state import State, Verdict
from stream_iforest.records import Cells, Events, Ints, Result
from stream_iforest.settings import Settings


class Batch:
    def __init__(self, events: Events, settings: Settings, partition: int) -> None:
        self.events, self.outbox = events, Outbox(settings, partition, events)
        self.now = events.times
        scores = np.empty((4, len(events)))
        scores.fill(np.nan)
        self.score, self.mean_length, self.rarity = scores[0], scores[1], scores[2]
        self.threshold = scores[3]
        self.flagged = np.zeros(len(events), np.bool_)
        self._unusable = 0
        self._read: tuple[tuple[str, ...], Cells] | None = None

    def encode(self, features: Features, run: range, *, frozen: bool = False) -> Encoded:
        if self._read is None or self._read[0] is not features.paths:
            self._read = features.paths, self.events.cells(features.paths)
        cells, now, times = self._read[1], self.now, self.events.times
        if len(run) < len(now):
            part = slice(run.start, run.stop)
            cells, now, times = cells.part(part), now[part], times[part]
        return features.encode(cells, now, times, frozen=frozen)

    def record(self, run: range, encoded: Encoded, verdict: Verdict, state: State) -> Ints:
        """Note the verdict on a run. Returns its flagged events, counted from its start."""
        assert state.model is not None
        part, rarity = slice(run.start, run.stop), encoded.rarity(verdict.rarity, state.threshold)
        self.mean_length[part], self.rarity[part] = verdict.mean_length, rarity
        self.score[part] = state.model.score(verdict.mean_length)
        self.threshold[part] = state.threshold
        self._unusable += encoded.unusable
        return np.greater(rarity, state.threshold, out=self.flagged[part]).nonzero()[0]

    def result(self, *, muted: bool = False) -> Result:
        events, outbox = self.events, self.outbox
        records = ([], [], []) if muted else (outbox.alerts, outbox.incidents, outbox.rejects)
        return Result(
            events.offsets, events.indexes, events.times,
            self.score, self.mean_length, self.rarity, self.threshold, self.flagged,
            *records, self._unusable,
        )  # fmt: skip
