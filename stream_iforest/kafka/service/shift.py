"""The work on one assignment: admit each partition, score, commit and snapshot.

A shift ends at a rebalance or at any failure, and its connections end with it. The partitions
live on, so the next shift starts where this one stopped.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterable
from typing import Any

from stream_iforest.kafka.registry import fetch_schemas
from stream_iforest.kafka.service.context import Context
from stream_iforest.kafka.service.delivery import Delivery
from stream_iforest.kafka.service.feed import Feed
from stream_iforest.kafka.service.outbox import post
from stream_iforest.kafka.service.partition import Partition, size_of
from stream_iforest.kafka.service.restore import Restorer
from stream_iforest.kafka.state.offsets import committed
from stream_iforest.kafka.state.replay import Past, slices
from stream_iforest.kafka.state.store import Store
from stream_iforest.kafka.wire import topics
from stream_iforest.kafka.wire.connection import connected
from stream_iforest.kafka.wire.log import Log
from stream_iforest.records import Messages

ADMITTED_AT_ONCE = 16
OUTBOX_BYTES = 8 << 20
LONG_TURN_SECONDS = 0.05
LOOP_PASSES = 12  # from one request's answer to the sending of the next, in aiokafka
FINAL_SNAPSHOT_SECONDS = 3


class Shift:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._settings = context.settings
        self._live: list[Partition] = []
        self._posted_bytes = 0
        self._ending = self._final_snapshots = False
        self._has_work = asyncio.Event()
        self._has_room = asyncio.Event()
        self._has_committed = asyncio.Event()
        self._is_over = asyncio.Event()

    async def end(self, *, snapshots: bool) -> None:
        """Have `run` commit what is done, and wait for that."""
        self._ending, self._final_snapshots = True, snapshots
        self._has_work.set()
        if self._live:
            await self._is_over.wait()

    async def run(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self._is_over.set)
            client = await stack.enter_async_context(connected(self._settings.kafka))
            restorer = await self._set_up(client, stack)
            async with asyncio.TaskGroup() as tasks:
                numbers = iter(sorted(self._context.assigned))
                work = [self._admit(numbers, client, restorer) for _ in range(ADMITTED_AT_ONCE)]
                work += [self._score_arrivals(), self._take_snapshots()]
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

    async def _set_up(self, client: Any, stack: contextlib.AsyncExitStack) -> Restorer:
        context, settings = self._context, self._settings
        shape = await topics.ensure_topics(client, settings)
        own = topics.own_topics(settings).values()
        limits = {topic: await topics.message_limit(client, topic) for topic in own}
        self._delivery = Delivery(settings, context.group, context.monitor, limits)
        stack.push_async_callback(self._delivery.stop)
        await self._delivery.start()
        source = Log(client, settings.topic)
        self._feed = Feed(source, context.assigned)
        stack.callback(self._feed.close)
        self._store = Store(client, settings)
        return Restorer(
            context, Past(source, settings, context.decoder), self._store, shape.partitions
        )

    async def _admit(self, numbers: Iterable[int], client: Any, restorer: Restorer) -> None:
        """Nothing is scored until the committed snapshot can reproduce the state it starts from."""
        owned = self._context.partitions
        for number in numbers:
            await self._delivery.claim(number)
            commit = await committed(client, self._settings, number)
            partition = owned[number] = await restorer.restore(number, commit, owned.get(number))
            if partition.diverged:
                await self._save(partition)
            await self._commit([partition])
            partition.committing_since = None
            self._live.append(partition)
            self._feed.follow(number, partition.position)

    async def _score_arrivals(self) -> None:
        busy_seconds = 0.0
        async for arrival in self._feed:
            partition = self._context.partitions[arrival.partition]
            partition.end = arrival.end
            for messages in slices(arrival.messages) if arrival.messages else ():
                await fetch_schemas(self._context.decoder, messages)
                busy_seconds += self._score(partition, messages)
                if self._posted_bytes > OUTBOX_BYTES:
                    self._has_room.clear()
                    await self._has_room.wait()
                if partition.outbox or busy_seconds > LONG_TURN_SECONDS:
                    await _give_way()
                    busy_seconds = 0.0
            partition.position = arrival.after
            partition.heard_at = time.monotonic()

    def _score(self, partition: Partition, messages: Messages) -> float:
        """Returns how many seconds it took."""
        began = time.perf_counter()
        events = self._context.decoder.decode(messages, partition.detector.paths)
        result = partition.detector.process(events)
        self._posted_bytes += post(partition.outbox, result, messages, self._settings)
        partition.position = int(messages.offsets[-1]) + 1
        partition.note(events, size=size_of(messages))
        if partition.outbox:
            self._has_work.set()
        seconds = time.perf_counter() - began
        self._context.monitor.scored(result, events.skipped, seconds)
        return seconds

    async def _commit_until_ended(self) -> None:
        """Records go out as soon as they exist; offsets follow about every second."""
        due = time.monotonic() + 1
        while not self._ending:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(due - time.monotonic()):
                    await self._has_work.wait()
            self._has_work.clear()
            self._posted_bytes = 0
            self._has_room.set()
            if time.monotonic() < due:
                await self._delivery.commit([p for p in self._live if p.outbox], offsets=False)
                continue
            await self._commit(self._live)
            self._has_committed.set()
            due = time.monotonic() + self._delivery.interval(len(self._live))

    async def _commit(self, partitions: Iterable[Partition]) -> None:
        moved = [p for p in partitions if p.outbox or p.progress != p.committed]
        await self._delivery.commit(moved)

    async def _take_snapshots(self) -> None:
        """Only right after a commit, so that an instance that has lost its place takes none."""
        while await self._has_committed.wait():
            self._has_committed.clear()
            for partition in filter(Partition.snapshot_is_due, list(self._live)):
                await self._save(partition)

    async def _save(self, partition: Partition) -> None:
        size, writer = partition.unsaved_bytes, self._delivery.writer
        manifest = await self._store.save(
            writer, partition.detector, partition.number, partition.position, partition.snapshots
        )
        partition.snapshots = [manifest, *partition.snapshots[:1]]
        partition.unsaved_bytes -= size
        partition.saved_at, partition.diverged = time.monotonic(), False
        self._context.monitor.snapshot_saved(manifest.size)


async def _give_way() -> None:
    """Let alerts and heartbeats go out now. Yielding once would put more scoring before them."""
    for _ in range(LOOP_PASSES):
        await asyncio.sleep(0)
