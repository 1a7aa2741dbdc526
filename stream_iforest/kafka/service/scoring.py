"""The live work: the input goes to the partitions' detectors, and summaries to the topic's."""

import logging
import time
from collections.abc import Awaitable, Callable

from stream_iforest.kafka.service.context import Context
from stream_iforest.kafka.service.fetcher import Fetcher
from stream_iforest.kafka.service.input_partition import InputPartition
from stream_iforest.kafka.service.summary_partition import SummaryPartition
from stream_iforest.kafka.state.slices import Position, Slice, Slicer, yield_to_loop
from stream_iforest.records import Messages

log = logging.getLogger(__name__)

BUSY_SECONDS = 0.5
SHORTEST_OUTAGE_SECONDS = 1  # a change of leader takes less, and producers retry through it

# Waits while too many records are unsent. With True, they go out before the next commit.
Flush = Callable[[bool], Awaitable[None]]


class InputScorer:
    def __init__(self, context: Context, fetcher: Fetcher, flush: Flush) -> None:
        self._context = context
        self._fetcher = fetcher
        self._flush = flush
        self._slicer = Slicer(context.decoder)
        self._credited_at = 0.0

    async def run(self) -> None:
        context = self._context
        async for fetched, chunks, answered_at in self._fetcher:
            partition = context.partitions[fetched.partition]
            if (outage := context.outages.end(partition.number, answered_at)) is not None:
                partition.caught_up_at = None
                if outage >= SHORTEST_OUTAGE_SECONDS:
                    partition.interrupt(outage)
            partition.note_ends(fetched.last_stable, fetched.high_watermark)
            for count, (messages, after) in enumerate(chunks):
                if count:
                    self._credit_fetches(partition)
                    await yield_to_loop()
                await self._score_messages(partition, messages)
                partition.position = max(partition.position, Position(after))
            partition.note_fetch_done(answered_at, context.throttled_until)
            self._credit_fetches(partition)

    async def _score_messages(self, partition: InputPartition, messages: Messages) -> None:
        detector = partition.detector
        async for each in self._slicer.slices(messages, lambda: detector.paths, partition.position):
            is_urgent = self._score(partition, each, messages)
            self._credit_fetches(partition)
            if partition.unsent.size:
                await self._flush(is_urgent)

    def _score(self, partition: InputPartition, each: Slice, messages: Messages) -> bool:
        """Returns whether there are new records other than summaries."""
        began = time.perf_counter()
        # After a restore inside a message, its first events have been published already.
        is_replay = each.end <= partition.position
        result = partition.detector.process(each.events, muted=is_replay)
        partition.note_events(each.events, each.size)
        partition.is_inside_message = each.end.part > 0
        if not is_replay:
            partition.unsent.add(result, messages)
            partition.position = each.end
            seconds = each.decode_seconds + time.perf_counter() - began
            self._context.monitor.scored(result, each.events.skipped, seconds)
        return bool(result.alerts or result.incidents or result.rejects)

    def _credit_fetches(self, partition: InputPartition) -> None:
        """Record that neither this partition nor those queued behind it are waiting for Kafka."""
        now = partition.fetched_at = time.monotonic()
        if now - self._credited_at > BUSY_SECONDS:
            self._credited_at = now
            for number in self._fetcher.answered_partitions():
                self._context.partitions[number].fetched_at = now


async def judge_summaries(
    context: Context, partition: SummaryPartition, fetcher: Fetcher, flush: Flush
) -> None:
    async for fetched, chunks, _ in fetcher:
        partition.end = fetched.high_watermark
        for messages, after in chunks:
            async for problems in partition.read(messages):
                partition.fetched_at = time.monotonic()
                if problems:
                    partition.unsent.add_problems(problems)
                    context.monitor.judged(problems)
                    for each in problems:  # no sentence, as the log holds no event values
                        log.info(
                            "problem %s is %s: a %s", each["id"], each["status"], each["severity"]
                        )
                    await flush(True)
            partition.position = max(partition.position, Position(after))
        partition.refresh_problems()
        partition.fetched_at = time.monotonic()
