"""Publishing records and committing offsets. An offset only passes acknowledged records."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from stream_iforest.errors import ServiceError
from stream_iforest.kafka.service.group import Group
from stream_iforest.kafka.service.monitor import Monitor
from stream_iforest.kafka.service.partition import Partition
from stream_iforest.kafka.service.send_queue import Outgoing, cut_to_fit
from stream_iforest.kafka.state.store import label
from stream_iforest.kafka.wire.connection import disconnect
from stream_iforest.kafka.wire.topics import summaries_topic, transactional_id
from stream_iforest.kafka.wire.writer import Record, Writer
from stream_iforest.settings import Settings

COMMIT_SECONDS = 1
COMMIT_TIMEOUT_SECONDS = 30
QUIET_TRANSACTIONS_A_SECOND = 16

Waiting = dict[Partition, list[Outgoing]]


class Delivery:
    """Under `at_least_once`, all partitions share a producer and the consumer commits offsets.

    Under `exactly_once`, each has a transactional producer of its own. aiokafka's transactions
    carry no group generation, so only an id that follows the partition can fence its last owner.
    """

    def __init__(
        self, settings: Settings, group: Group, monitor: Monitor, limits: Mapping[str, int]
    ) -> None:
        self._settings = settings
        self._group = group
        self._monitor = monitor
        self._limits = limits
        self._summaries = summaries_topic(settings)
        self._exactly_once = settings.kafka.delivery == "exactly_once"
        self._writers: dict[int, Writer] = {}
        self._started: list[Writer] = []

    async def start(self) -> None:
        self.writer = await self._start_writer(None)
        # A producer has one request in flight, so alerts would wait for each chunk of a snapshot.
        self.snapshot_writer = await self._start_writer(None)

    async def claim(self, partition: int) -> None:
        """Fence a partition's last owner. Call this before reading its committed offset."""
        if self._exactly_once:
            name = transactional_id(self._settings, partition)
            self._writers[partition] = await self._start_writer(name)

    async def stop(self) -> None:
        await asyncio.gather(*(disconnect(writer.producer) for writer in self._started))

    def interval(self, partitions: int) -> float:
        """Seconds between commits of partitions that have nothing to publish."""
        transactions = partitions if self._exactly_once else 0
        return max(COMMIT_SECONDS, transactions / QUIET_TRANSACTIONS_A_SECOND)

    async def commit(self, partitions: Sequence[Partition], *, offsets: bool = True) -> None:
        """Publish the unsent records, and commit. Without `offsets`, the commit may be left out."""
        now = time.monotonic()
        for partition in partitions:
            partition.committing_since = partition.committing_since or now
        async with asyncio.TaskGroup() as tasks:
            if self._exactly_once:
                for partition in partitions:
                    tasks.create_task(self._exactly_once_commit(partition))
            else:
                await self._at_least_once_commit(partitions, offsets)
        for partition in partitions:
            partition.committing_since = None

    async def publish_history(self, partition: Partition) -> None:
        """Publish what a restore has queued so far, outside any transaction.

        No offset can be committed yet, and the topic's detector ignores repeats.
        """
        await self._publish(self._waiting([partition]))

    async def _at_least_once_commit(self, partitions: Sequence[Partition], offsets: bool) -> None:
        # 1. Fix how far this commit goes. Scoring carries on beyond that meanwhile.
        progress = {partition.source: partition.progress for partition in partitions}
        records = self._waiting(partitions)
        # 2. Publish the records below that point, and wait for every acknowledgement.
        await self._publish(records)
        # 3. Commit the offsets with the ids of their snapshots. A stale member is refused.
        if offsets and progress:
            async with asyncio.timeout(COMMIT_TIMEOUT_SECONDS):
                await self._group.commit(progress)
            for partition in partitions:
                partition.committed = progress[partition.source]

    async def _exactly_once_commit(self, partition: Partition) -> None:
        writer, source = self._writers[partition.number], partition.source
        # 1. Fix how far this commit goes.
        progress, records = partition.progress, self._waiting([partition])
        try:
            # 2. Publish the records in a transaction, and wait for every acknowledgement.
            async with asyncio.timeout(COMMIT_TIMEOUT_SECONDS):
                await writer.producer.begin_transaction()
            for topic, waiting in records.items():
                await self._write(writer, topic, waiting)
            # 3. Add the offset and commit both. A fenced producer is refused.
            group = self._settings.detector_name
            async with asyncio.timeout(COMMIT_TIMEOUT_SECONDS):
                await writer.producer.send_offsets_to_transaction({source: progress}, group)
                await writer.producer.commit_transaction()
        except AssertionError as error:  # how aiokafka says that the producer failed just before
            raise ServiceError(f"the transaction of {label(partition.number)} failed") from error
        # 4. Only now may the records leave the send queue.
        partition.committed = progress
        for topic, waiting in records.items():
            self._acknowledge(topic, waiting)

    async def _start_writer(self, name: str | None) -> Writer:
        writer = await Writer.start(self._settings.kafka, self._limits, name)
        self._started.append(writer)
        return writer

    async def _publish(self, records: dict[str, Waiting]) -> None:
        """Topic by topic, so that a retry repeats nothing that another topic has taken."""
        for topic, waiting in records.items():
            await self._write(self.writer, topic, waiting)
            self._acknowledge(topic, waiting)

    def _acknowledge(self, topic: str, delivered: Waiting) -> None:
        now = time.time()
        for partition, sent in delivered.items():
            partition.unsent.remove(topic, len(sent))
            self._monitor.delivered(now - r.produced for r in sent if not math.isnan(r.produced))

    async def _write(self, writer: Writer, topic: str, waiting: Waiting) -> None:
        room = writer.max_value_bytes(topic)
        records: dict[int, list[Record]] = defaultdict(list)
        for partition, outgoing in waiting.items():
            # Summaries and problems keep one order, in their topic's first partition.
            target = 0 if topic == self._summaries else max(0, partition.number)
            records[target] += [(key, cut_to_fit(value, room)) for key, value, _ in outgoing]
        await writer.publish(topic, records)

    def _waiting(self, partitions: Sequence[Partition]) -> dict[str, Waiting]:
        """The unsent records by topic. Summaries come last, so that no alert waits for them."""
        records: dict[str, Waiting] = defaultdict(dict)
        for partition in partitions:
            for topic, waiting in partition.unsent.topics.items():
                records[topic][partition] = list(waiting)
        return dict(sorted(records.items(), key=lambda item: item[0] == self._summaries))
