"""The live input: one long poll on each broker, for all the partitions that it leads."""

import asyncio
import random
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial
from typing import NamedTuple

from aiokafka.errors import KafkaError, for_code

from stream_iforest.kafka.wire.log import Fetched, Log
from stream_iforest.records import Messages

POLL_MS = 1000
SHORT_POLL_MS = 20  # while partitions are being added, each of which has to wait for the next poll
RETRY_SECONDS = 0.25


class Arrival(NamedTuple):
    """What a poll brought for one partition. When it brought nothing, `messages` is None."""

    partition: int
    messages: Messages | None
    after: int  # the offset that follows them
    end: int


class Feed:
    """Gives each followed partition's messages once and in order, through changes of leader.

    It fetches at most one answer ahead, so a reader that waits also stops the input.
    """

    def __init__(self, log: Log, partitions: set[int]) -> None:
        self._log = log
        self._awaited = set(partitions)
        self._offsets: dict[int, int] = {}
        self._polls: dict[int, asyncio.Task[list[Fetched]]] = {}
        self._answered: asyncio.Queue[int] = asyncio.Queue()

    def follow(self, partition: int, offset: int) -> None:
        self._offsets[partition] = offset
        self._poll_idle_brokers()

    def close(self) -> None:
        for poll in self._polls.values():
            poll.cancel()

    async def __aiter__(self) -> AsyncIterator[Arrival]:
        while True:
            broker = await self._answered.get()
            arrival = None
            for fetched in self._polls[broker].result():
                if fetched.offset != self._offsets[fetched.partition]:
                    continue  # its new leader has answered first
                if arrival:
                    yield arrival
                arrival = self._take(fetched)
            behind = arrival is not None and arrival.after < arrival.end
            if arrival and not behind:
                yield arrival
            del self._polls[broker]
            self._poll_idle_brokers()
            if arrival and behind:  # the broker can fetch more while these are scored
                await asyncio.sleep(0)
                yield arrival

    def _take(self, fetched: Fetched) -> Arrival:
        if not (fetched.data or fetched.error_code):
            return Arrival(fetched.partition, None, fetched.offset, fetched.end)
        messages, after = fetched.unpack()
        self._offsets[fetched.partition] = after
        return Arrival(fetched.partition, messages, after, fetched.end)

    def _poll_idle_brokers(self) -> None:
        wanted: dict[int, dict[int, int]] = defaultdict(dict)
        # Shuffled, since a full answer leaves out the partitions that were named last.
        for partition in random.sample(list(self._offsets), len(self._offsets)):
            wanted[self._log.leader(partition)][partition] = self._offsets[partition]
        for broker in wanted.keys() - self._polls.keys():
            poll = self._polls[broker] = asyncio.create_task(self._poll(broker, wanted[broker]))
            poll.add_done_callback(partial(self._note_answer, broker))

    def _note_answer(self, broker: int, _: object) -> None:
        self._answered.put_nowait(broker)

    async def _poll(self, broker: int, offsets: dict[int, int]) -> list[Fetched]:
        wait_ms = SHORT_POLL_MS if self._awaited else POLL_MS
        self._awaited -= offsets.keys()
        try:
            answers = await self._log.poll(broker, offsets, wait_ms)
        except KafkaError:
            answers = []
        answers = [fetched for fetched in answers if not for_code(fetched.error_code).retriable]
        if len(answers) < len(offsets):
            self._log.client.force_metadata_update()
            await asyncio.sleep(RETRY_SECONDS)
        return answers
