"""Writing to Kafka: idempotent, to all replicas, and in batches that each topic accepts."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, TopicAuthorizationFailedError
from aiokafka.producer.message_accumulator import BatchBuilder

from stream_iforest.errors import ServiceError
from stream_iforest.kafka.wire.connection import connect, describe
from stream_iforest.kafka.wire.topics import room_in
from stream_iforest.settings.kafka import KafkaSettings

TRANSACTION_MS = 40_000
APPEND_SECONDS = 30
RECORD_HEADER_BYTES = 32

Record = tuple[bytes, bytes]  # a key, and a value that fits the topic's `room`


class Writer:
    """One producer. After any failure it must be replaced, as its sequence numbers are off."""

    def __init__(self, producer: Any, limits: Mapping[str, int], *, transactional: bool) -> None:
        self.producer = producer
        self._limits = limits
        self._transactional = transactional

    @classmethod
    async def start(
        cls, settings: KafkaSettings, limits: Mapping[str, int], transactional_id: str | None = None
    ) -> Self:
        """Starting with a transactional id fences every earlier producer that had it."""
        producer = await connect(
            AIOKafkaProducer,
            settings,
            enable_idempotence=True,
            acks="all",
            transactional_id=transactional_id,
            transaction_timeout_ms=TRANSACTION_MS,
        )
        return cls(producer, limits, transactional=transactional_id is not None)

    def room(self, topic: str) -> int:
        return room_in(topic, self._limits[topic])

    async def publish(self, topic: str, records: Mapping[int, Sequence[Record]]) -> None:
        """Write each input partition's records in order. Returns once all are acknowledged."""
        with _writing(topic):
            count = len(await self.producer.partitions_for(topic))
            targets: dict[int, list[Record]] = defaultdict(list)
            for source, waiting in records.items():
                targets[source % count] += waiting
            acks = [
                await self.producer.send_batch(batch, topic, partition=target)
                for target, waiting in targets.items()
                for batch in self._batches(waiting, self.room(topic))
            ]
            # Only a batch's own future tells of a failed send: flush() returns normally.
            await asyncio.gather(*acks)

    async def append(self, topic: str, partition: int, key: bytes, value: bytes) -> int:
        """Write one record as it is. Returns its offset."""
        batch = self._new_batch()
        batch.append(key=key, value=value, timestamp=None)
        with _writing(topic):
            async with asyncio.timeout(APPEND_SECONDS):
                ack = await self.producer.send_batch(batch, topic, partition=partition)
                return int((await ack).offset)

    def _batches(self, records: Sequence[Record], room: int) -> list[Any]:
        batches, space = [], 0
        for key, value in records:
            size = len(key) + len(value) + RECORD_HEADER_BYTES
            if size > space:
                batches.append(self._new_batch())
                space = room
            batches[-1].append(key=key, value=value, timestamp=None)
            space -= size
        return batches

    def _new_batch(self) -> Any:
        return BatchBuilder(2**30, 0, is_transactional=self._transactional)


@contextmanager
def _writing(topic: str) -> Iterator[None]:
    try:
        yield
    except TopicAuthorizationFailedError as error:
        raise ServiceError(f'this user may not write to topic "{topic}"') from error
    except (KafkaError, TimeoutError) as error:
        raise ServiceError(f'cannot write to topic "{topic}": {describe(error)}') from error
