"""Reading a topic at given offsets.

The group's consumer only holds the membership. Everything is read here, through aiokafka's
connection pool, because only a raw fetch hands over record batches without unpacking them.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from aiokafka import TopicPartition
from aiokafka.client import ConnectionGroup
from aiokafka.errors import LeaderNotAvailableError, for_code
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from stream_iforest.kafka.wire.batches import unpack
from stream_iforest.kafka.wire.frames import receive_in_place
from stream_iforest.records import Messages

READ_BYTES, POLL_BYTES = 1 << 20, 4 << 20  # of one partition in an answer
ANSWER_BYTES = 8 << 20
READ_UNCOMMITTED, READ_COMMITTED = 0, 1
EARLIEST, LATEST = -2, -1
# Long polls get a connection of their own, since a broker answers each one's requests in order.
LONG_POLLS = ConnectionGroup.COORDINATION


def check(error_code: int, subject: str) -> None:
    if error_code:
        raise for_code(error_code)(subject)


class Fetched(NamedTuple):
    """A broker's answer for one partition."""

    topic: str
    partition: int
    offset: int  # the one that was asked for
    error_code: int
    end: int  # where committed messages end at present
    aborted: list[tuple[int, int]]
    data: bytes | memoryview

    def unpack(self) -> tuple[Messages, int]:
        check(self.error_code, f"{self.topic}:{self.partition} at offset {self.offset}")
        return unpack(self.data, self.offset, self.aborted)


class Log:
    """The committed messages of one topic."""

    def __init__(self, client: Any, topic: str) -> None:
        self.client = client
        self.topic = topic

    def leader(self, partition: int) -> int:
        """The broker that serves a partition, or -1 while there is none."""
        leader = self.client.cluster.leader_for_partition(TopicPartition(self.topic, partition))
        return -1 if leader is None else int(leader)

    async def first(self, partition: int) -> int:
        return await self._offset(partition, EARLIEST, READ_UNCOMMITTED)

    async def end(self, partition: int, isolation: int = READ_COMMITTED) -> int:
        return await self._offset(partition, LATEST, isolation)

    async def fetch(self, broker: int, offsets: Mapping[int, int], size: int) -> list[Fetched]:
        """What is there now. However small `size` is, the answer holds at least one whole batch."""
        return await self._fetch(broker, offsets, size, 0, ConnectionGroup.DEFAULT)

    async def poll(self, broker: int, offsets: Mapping[int, int], wait_ms: int) -> list[Fetched]:
        """Wait for messages. Each broker may have only one poll at a time."""
        if broker < 0 or not await self.client.ready(broker, group=LONG_POLLS):
            raise LeaderNotAvailableError(self.topic)
        receive_in_place(self.client._conns[broker, LONG_POLLS])
        return await self._fetch(broker, offsets, POLL_BYTES, wait_ms, LONG_POLLS)

    async def read(
        self, partition: int, start: int, stop: int, *, size: int = READ_BYTES
    ) -> AsyncIterator[Messages]:
        """The messages from `start` up to `stop`, or to the present end if that is sooner."""
        while start < stop:
            (fetched,) = await self.fetch(self.leader(partition), {partition: start}, size)
            messages, after = fetched.unpack()
            if after == start:
                if fetched.end <= start and await self.end(partition, READ_UNCOMMITTED) >= stop:
                    return  # an open transaction holds back the rest
                raise LeaderNotAvailableError(f"{self.topic}:{partition} ends before {stop}")
            yield messages[: int(np.searchsorted(messages.offsets, stop))]
            start = after
            await asyncio.sleep(0)

    async def rewind(self, partition: int, stop: int, count: int, first: int) -> int:
        """The offset of the `count`th message before `stop`, going no further back than `first`.

        Compaction and transaction markers leave gaps, so the messages have to be counted.
        """
        span = count
        while stop - span > first:
            start = stop - span
            parts = [messages.offsets async for messages in self.read(partition, start, stop)]
            found = sum(map(len, parts))
            if found >= count:
                return int(np.concatenate(parts)[-count])
            stop, count, span = start, count - found, min(2 * span, 1 << 20)
        return first

    async def _fetch(
        self, broker: int, offsets: Mapping[int, int], size: int, wait_ms: int, connection: int
    ) -> list[Fetched]:
        if broker < 0:
            raise LeaderNotAvailableError(self.topic)
        wanted = [(number, offset, size) for number, offset in offsets.items()]
        request = FetchRequest(wait_ms, 1, ANSWER_BYTES, READ_COMMITTED, [(self.topic, wanted)])
        response = await self.client.send(broker, request, group=connection)
        aborted = -2 if response.API_VERSION >= 11 else -1
        return [
            Fetched(topic, number, offsets[number], code, end, rest[aborted] or [], data or b"")
            for topic, partitions in response.topics
            for number, code, _, end, *rest, data in partitions
        ]

    async def _offset(self, partition: int, which: int, isolation: int) -> int:
        request = OffsetRequest(-1, isolation, [(self.topic, [(partition, which)])])
        response = await self.client.send(self.leader(partition), request)
        ((_, ((_, code, _, offset),)),) = response.topics
        check(code, f"{self.topic}:{partition}")
        return int(offset)
