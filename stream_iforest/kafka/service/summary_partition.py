"""The summaries topic's partition, with the topic's detector that reads it.

It belongs to the instance that is assigned the input's partition 0. So the group subscribes to the
input alone, and further partitions of a summaries topic are never used.
"""

import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from stream_iforest.kafka.service.partition import Partition
from stream_iforest.kafka.state.offsets import Condition
from stream_iforest.kafka.state.slices import Position, yield_to_loop
from stream_iforest.kafka.state.store import TOPIC_DETECTOR
from stream_iforest.kafka.wire import topics
from stream_iforest.kafka.wire.log import keyed_values
from stream_iforest.records import Messages, Problem, TopicStatus
from stream_iforest.topic_detector import TopicDetector

OWNING_PARTITION = 0
# A byte of summaries takes about as long to replay as this many of the input.
REPLAY_COST = 16
REFRESH_SECONDS = 5
YIELD_AFTER_SECONDS = 0.005  # an alert waits for no more than this, or for one piece


@dataclass(eq=False, kw_only=True)
class SummaryPartition(Partition):
    detector: TopicDetector
    number: int = TOPIC_DETECTOR
    _status: TopicStatus | None = None
    _has_news: bool = False  # since the open problems were last refreshed
    _refreshed_at: float = 0.0

    def snapshot(self) -> bytes:
        return self.detector.to_bytes()

    @property
    def status(self) -> TopicStatus:
        if self._status is None:
            self._status = self.detector.status
        return self._status

    @property
    def condition(self) -> Condition:
        return Condition(self.status.warm_up)

    def refresh_problems(self) -> None:
        """Queue the open problems as they stand, so that their charts on the dashboard go on."""
        if self._has_news and time.monotonic() - self._refreshed_at >= REFRESH_SECONDS:
            self._has_news, self._refreshed_at = False, time.monotonic()
            self.unsent.add_current_problems(self.detector.open_problems)

    async def read(self, messages: Messages) -> AsyncIterator[list[Problem]]:
        """Give the detector one piece at a time, and yield each one's problems.

        `position` has passed that piece by then, so the caller must queue them before any await.
        """
        ours, yielded_at = topics.key_prefix(self.detector.settings), time.perf_counter()
        for offset, key, value in keyed_values(messages):
            problems = self.detector.read([value]) if key == ours else []
            self.position = max(self.position, Position(offset + 1))
            self.unsaved_bytes += REPLAY_COST * len(value)
            self._status, self._has_news = None, self._has_news or key == ours
            yield problems
            if time.perf_counter() - yielded_at > YIELD_AFTER_SECONDS:
                await yield_to_loop()
                yielded_at = time.perf_counter()
