"""Following the alert and incident topics from outside the group, as the dashboard does."""

import asyncio
import logging
from typing import Any, Protocol

from stream_iforest.errors import ServiceError
from stream_iforest.kafka.wire import batches, topics
from stream_iforest.kafka.wire.connection import FAILURES, connected, describe
from stream_iforest.kafka.wire.log import Log
from stream_iforest.records import Messages
from stream_iforest.settings import Settings

log = logging.getLogger(__name__)

PAUSE_SECONDS = 0.4
PATIENCE_SECONDS = 10
# How far behind a partition's end reading may begin. A flood of alerts is sampled, not queued.
ALERT_BACKLOG, INCIDENT_BACKLOG = 5000, 100_000


class Follower(Protocol):
    trouble: str | None  # why what it has may be out of date

    def take(self, messages: Messages) -> None: ...

    def skip(self, offsets: int) -> None: ...


async def follow(settings: Settings, follower: Follower) -> None:
    """Runs until it is cancelled. Only a failure to connect at the start is raised."""
    topics.check_names(settings)
    backlogs = {settings.alert_topic: ALERT_BACKLOG, settings.incident_topic: INCIDENT_BACKLOG}
    positions: dict[str, dict[int, int]] = {topic: {} for topic in backlogs}
    async with connected(settings.kafka) as client:
        await asyncio.to_thread(batches.compile_kernels)
        while True:
            try:
                for topic, backlog in backlogs.items():
                    await _catch_up(client, topic, backlog, positions[topic], follower)
                follower.trouble = None
            except FAILURES as error:
                if follower.trouble != describe(error):
                    log.warning("%s; trying again", describe(error))
                follower.trouble = describe(error)
                client.force_metadata_update()
            await asyncio.sleep(PAUSE_SECONDS)


async def _catch_up(
    client: Any, topic: str, backlog: int, positions: dict[int, int], follower: Follower
) -> None:
    source, loop = Log(client, topic), asyncio.get_running_loop()
    async with asyncio.timeout(PATIENCE_SECONDS) as patience:
        if not (shape := await topics.shape_of(client, topic)):
            raise ServiceError(f'topic "{topic}" does not exist yet; `run` makes it when it starts')
        for partition in range(shape.partitions):
            end, position = await source.end(partition), positions.get(partition)
            if position == end:
                continue
            start = max(await source.first(partition), end - backlog)
            if position is not None and position < end:  # past the end, the topic was made anew
                follower.skip(max(0, start - position))
                start = max(start, position)
            positions[partition] = start
            async for messages in source.read(partition, start, end):
                if len(messages):
                    follower.take(messages)
                    positions[partition] = messages.offsets.item(-1) + 1
                patience.reschedule(loop.time() + PATIENCE_SECONDS)
            positions[partition] = end
