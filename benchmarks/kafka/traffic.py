"""Events as record batches that are made once, so that sending them takes almost no CPU.

A producer that handled each event would need one of the cores that are being measured.
"""

import asyncio
import itertools
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from aiokafka import AIOKafkaClient
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from benchmarks.formats import CODECS
from benchmarks.workloads import PLAIN, WARM, Workload, as_dicts
from stream_iforest.kafka.wire.connection import connect
from stream_iforest.kafka.wire.log import check
from stream_iforest.settings.kafka import KafkaSettings
from tests.support.topics import Topic, eventually

POOL_CELLS, FAULT_EVERY = 1_000_000, 10_000
EPOCH, STEP = 1.5e9, 1e-5  # a filled topic starts then, with events this many seconds apart
CRC_AT, CHECKED_FROM, TIMES_AT = 17, 21, 27  # places in a record batch

Message = tuple[bytes | None, bytes]


class Stream:
    """A healthy `lead` to send once, then a `pool` to send over and over. Its faults have a key."""

    def __init__(
        self,
        fields: int,
        seed: int,
        workload: Workload = PLAIN,
        form: str = "JSON",
        fault_every: int = FAULT_EVERY,
    ) -> None:
        calm = WARM if workload.flood else 0
        pool = max(FAULT_EVERY, POOL_CELLS // fields) // fault_every * fault_every
        table = workload.table(fields, calm + pool, seed)
        # The pool repeats, so event time has to be the record's.
        table = table.select([name for name in table.column_names if name != "ts"])
        first = table[0].to_numpy().copy()
        first[fault_every - 1 :: fault_every] += 1e6
        events = as_dicts(table.set_column(0, table.column_names[0], [first]))
        self._schemas = tempfile.TemporaryDirectory()
        codec = CODECS[form](events[0], Path(self._schemas.name))
        keys = itertools.cycle([None] * (fault_every - 1) + [b"fault"])
        messages = list(zip(keys, map(codec.encode, events), strict=False))
        healthy = itertools.cycle(message for message in messages[:WARM] if not message[0])
        self.lead = list(itertools.islice(healthy, -(-WARM // fault_every) * fault_every))
        self.pool, self.step = messages[calm:], workload.step or STEP
        self.form, self.sample = form, events[0]
        self.settings = workload.settings | {"input": codec.settings}


class Traffic:
    """A new topic for a stream. On exit it is deleted, with all that were named after it."""

    def __init__(self, bootstrap: str, stream: Stream, batch: int, partitions: int = 1) -> None:
        self.topic = Topic(bootstrap, partitions, max_message_bytes=2**27, retention_ms=-1)
        self.stream, self.batch, self.sent = stream, batch, 0
        self._leaders = {number: found.leader for number, found in self.topic.partitions().items()}
        eventually(self._is_open, "a new topic's partitions")
        self._loop = asyncio.new_event_loop()
        kafka = KafkaSettings(bootstrap_servers=bootstrap)
        self._client = self._loop.run_until_complete(connect(AIOKafkaClient, kafka))
        pool = list(self._built(stream.pool))
        self._batches = itertools.chain(self._built(stream.lead), itertools.cycle(pool))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.run_until_complete(self._client.close())
        self._loop.close()
        admin = self.topic.admin
        made = [name for name in admin.list_topics().topics if self.topic.name in name]
        for deleted in admin.delete_topics(made).values():
            deleted.result()

    def fill(self, count: int, partition: int = 0) -> Self:
        """Whole batches, at least `count` events. Returns once the broker has them all."""
        for left in reversed(range(-(-count // self.batch))):
            self.send(EPOCH + self.sent * self.stream.step, partition, acks=int(left == 0))
        return self

    def send(self, when: float, partition: int = 0, acks: int = 0) -> None:
        """The next batch, whose first event has the time `when`."""
        batch, name = next(self._batches), self.topic.name
        times = int(1000 * when), int(1000 * (when + self.batch * self.stream.step))
        struct.pack_into(">qq", batch, TIMES_AT, *times)
        struct.pack_into(">I", batch, CRC_AT, calc_crc32c(memoryview(batch)[CHECKED_FROM:]))
        request = ProduceRequest(None, acks, 60_000, [(name, [(partition, batch)])])
        sending = self._client.send(self._leaders[partition], request)
        if response := self._loop.run_until_complete(sending):
            check(response.topics[0][1][0][1], name)
        self.sent += self.batch

    def _is_open(self) -> bool:
        """A batch that came too early would be dropped without a word."""
        ends = {TopicPartition(self.topic.name, n): OffsetSpec.latest() for n in self._leaders}
        return not any(end.exception() for end in self.topic.admin.list_offsets(ends).values())

    def _built(self, messages: list[Message]) -> Iterator[bytearray]:
        for start in range(0, len(messages), self.batch):
            builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 2**30)
            for place, message in enumerate(messages[start : start + self.batch]):
                builder.append(place, int(1000 * place * self.stream.step), *message, [])
            yield bytearray(builder.build())
