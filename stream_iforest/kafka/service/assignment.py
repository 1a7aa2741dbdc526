"""The work on one assignment: restore each partition, then score, commit and snapshot.

The owner of partition 0 does the same for the topic's detector, whose partition is the summaries.

It ends at a rebalance or at any failure, and closes its connections. The `Partition`s live on in
the context, so the next `Assignment` starts where this one stopped.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable
from typing import Any

from aiokafka import TopicPartition

from stream_iforest.detector import Detector
from stream_iforest.kafka.service.conflicts import find_conflict
from stream_iforest.kafka.service.context import Context
from stream_iforest.kafka.service.delivery import Delivery
from stream_iforest.kafka.service.fetcher import Fetcher
from stream_iforest.kafka.service.partition import Partition
from stream_iforest.kafka.service.restore import Restorer
from stream_iforest.kafka.service.restore_summaries import SummaryRestorer
from stream_iforest.kafka.service.scoring import InputScorer, judge_summaries
from stream_iforest.kafka.state.offsets import Commit, committed
from stream_iforest.kafka.state.replay import Replayer
from stream_iforest.kafka.state.slices import Position, yield_to_loop
from stream_iforest.kafka.state.store import TOPIC_DETECTOR, SnapshotStore
from stream_iforest.kafka.wire import topics
from stream_iforest.kafka.wire.connection import connected
from stream_iforest.kafka.wire.log import Log

log = logging.getLogger(__name__)

RESTORED_AT_ONCE = 16
UNSENT_BYTES = 8 << 20  # scoring pauses while the partitions' send queues hold more
FINAL_SNAPSHOT_SECONDS = 3


class Assignment:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._settings = context.settings
        self._live: list[Partition] = []
        self._ending = self._final_snapshots = False
        self._has_records = asyncio.Event()
        self._has_sent = asyncio.Event()
        self._has_committed = asyncio.Event()
        self._is_over = asyncio.Event()

    async def end(self, *, snapshots: bool) -> None:
        """Have `run` commit what is scored, with or without last snapshots, and wait for that."""
        self._ending, self._final_snapshots = True, snapshots
        self._has_records.set()
        if self._live:
            await self._is_over.wait()

    async def run(self) -> None:
        """Work until `end` is called. Raises at any failure."""
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self._is_over.set)
            client = await stack.enter_async_context(connected(self._settings.kafka))
            await self._check_other_members(client)
            restorer = await self._set_up(client, stack)
            async with asyncio.TaskGroup() as tasks:
                numbers = iter(sorted(self._context.assigned))
                work = [self._restore(numbers, client, restorer) for _ in range(RESTORED_AT_ONCE)]
                scorer = InputScorer(self._context, self._fetcher, self._flush)
                work += [scorer.run(), self._take_snapshots()]
                if self._context.owns_summaries:
                    work.append(self._run_topic_detector())
                running = [tasks.create_task(coroutine) for coroutine in work]
                await self._commit_until_ended()
                for task in running:
                    task.cancel()
            await self._commit(self._live)
            if self._final_snapshots:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(FINAL_SNAPSHOT_SECONDS):
                        for partition in filter(Partition.can_be_saved, self._live):
                            await self._save(partition)
                await self._commit(self._live)

    async def _check_other_members(self, client: Any) -> None:
        """Once is enough, as each member that joins or leaves brings a new assignment."""
        known = self._context.conflict
        found = self._context.conflict = await find_conflict(client, self._settings, known)
        if found and not known:
            log.warning("unless a rolling deploy is under way: %s", found.description)

    async def _set_up(self, client: Any, stack: contextlib.AsyncExitStack) -> Restorer:
        context, settings = self._context, self._settings
        self._partitions = (await topics.ensure_topics(client, settings)).partitions
        own = topics.own_topics(settings).values()
        limits = {topic: await topics.message_limit(client, topic) for topic in own}
        self._delivery = Delivery(settings, context.group, context.monitor, limits)
        stack.push_async_callback(self._delivery.stop)
        await self._delivery.start()
        source = Log(client, settings.topic, context.note_throttle)
        self._fetcher = Fetcher(source, context.assigned, context.outages.begin)
        stack.callback(self._fetcher.close)
        self._store = SnapshotStore(client, settings, context.note_throttle)
        replayer = Replayer(source, settings, context.decoder)
        publish = self._delivery.publish_history
        return Restorer(context, replayer, self._store, self._partitions, publish)

    async def _restore(self, numbers: Iterable[int], client: Any, restorer: Restorer) -> None:
        owned = self._context.partitions
        for number in numbers:
            commit = await self._claim(client, number, TopicPartition(self._settings.topic, number))
            if commit is None and (start := await restorer.first_offset(number)) is not None:
                # Fix where a new group starts, so that a crash or rebalance while it learns from
                # history neither skips events nor looks like a gap.
                detector = Detector(self._settings)
                unlearned = restorer.partition(number, detector, Position(start), committed=None)
                await self._commit([unlearned])
                commit = unlearned.progress
            partition = owned[number] = await restorer.restore(number, commit, owned.get(number))
            await self._go_live(partition, self._fetcher)

    async def _run_topic_detector(self) -> None:
        context, source = self._context, TopicPartition(topics.summaries_topic(self._settings), 0)
        # Its long polls need connections of their own, or they would hold up those of the input.
        async with connected(self._settings.kafka) as client:
            await topics.shape_of(client, source.topic)
            summaries = Log(client, source.topic, context.note_throttle)
            commit = await self._claim(client, TOPIC_DETECTOR, source)
            restorer = SummaryRestorer(context, summaries, self._store)
            partition = context.summaries = await restorer.restore(commit, context.summaries)
            with contextlib.closing(Fetcher(summaries, {source.partition})) as fetcher:
                await self._go_live(partition, fetcher)
                await judge_summaries(context, partition, fetcher, self._flush)

    async def _claim(self, client: Any, number: int, source: TopicPartition) -> Commit | None:
        await self._delivery.claim(number)
        return await committed(client, self._settings.detector_name, source)

    async def _go_live(self, partition: Partition, fetcher: Fetcher) -> None:
        """Nothing is read until the committed snapshot can reproduce the state it starts from."""
        if partition.diverged:
            await self._save(partition)
        await self._commit([partition])
        partition.committing_since = None
        self._live.append(partition)
        fetcher.add(partition.source.partition, partition.position.offset, partition.end)

    async def _flush(self, is_urgent: bool) -> None:
        if is_urgent:
            self._has_records.set()
        if self._has_records.is_set():  # also by an earlier slice, while a request was in flight
            await yield_to_loop()
        while sum(live.unsent.size for live in self._live) > UNSENT_BYTES:
            self._has_records.set()
            self._has_sent.clear()
            await self._has_sent.wait()

    async def _commit_until_ended(self) -> None:
        """Records go out as soon as they exist; summaries and offsets about every second."""
        due = time.monotonic() + self._delivery.interval(0)
        while not self._ending:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(due - time.monotonic()):
                    await self._has_records.wait()
            self._has_records.clear()
            if time.monotonic() < due:
                await self._delivery.commit([p for p in self._live if p.unsent.size], offsets=False)
            else:
                await self._commit(self._live)
                self._has_committed.set()
                due = time.monotonic() + self._delivery.interval(len(self._live))
            self._has_sent.set()

    async def _commit(self, partitions: Iterable[Partition]) -> None:
        moved = [p for p in partitions if p.unsent.size or p.progress != p.committed]
        await self._delivery.commit(moved)

    async def _take_snapshots(self) -> None:
        """Only right after a commit, so that an instance that was expelled takes none."""
        while await self._has_committed.wait():
            self._has_committed.clear()
            for partition in filter(Partition.snapshot_is_due, list(self._live)):
                await self._save(partition)

    async def _save(self, partition: Partition) -> None:
        size, writer = partition.unsaved_bytes, self._delivery.snapshot_writer
        number, offset = partition.number, partition.position.offset
        manifest = await self._store.save(
            writer, partition.snapshot(), number, self._partitions, offset, partition.snapshots
        )
        partition.snapshots = [manifest, *partition.snapshots[:1]]
        partition.unsaved_bytes -= size
        partition.saved_at, partition.diverged = time.monotonic(), False
        self._context.monitor.snapshot_saved(manifest.size)
