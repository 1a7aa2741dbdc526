"""Events as record batches that are made once, so that sending them takes almost no CPU.

A producer that handled each event would need one of the cores that are being measured.
"""

import itertools
import socket
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from benchmarks.formats import CODECS
from benchmarks.workloads import PLAIN, WARM, Workload, as_dicts
from stream_iforest.decode.columns import read_only
from stream_iforest.kafka.wire.crc import crc32c
from tests.support.topics import Topic, eventually

POOL_CELLS, FAULT_EVERY = 1_000_000, 10_000
EPOCH, STEP = 1.5e9, 1e-5  # a filled topic starts then, with events this many seconds apart
CRC_AT, CHECKED_FROM, TIMES_AT = 17, 21, 27  # places in a record batch
# A Produce request of version 7 up to its one topic: no client or transactional id, and acks=0.
PRODUCE = struct.pack(">hhihhhii", 0, 7, 0, -1, -1, 0, 60_000, 1)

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
    """A new topic for a stream, with every partition on one broker, which is sent to directly.

    On exit the topic is deleted, with all that were named after it.
    """

    def __init__(self, bootstrap: str, stream: Stream, batch: int, partitions: int = 1) -> None:
        admin = AdminClient({"bootstrap.servers": bootstrap})
        broker, *_ = admin.list_topics().brokers.values()
        config = {"max_message_bytes": 2**27, "retention_ms": -1}
        self.topic = Topic(bootstrap, partitions, assignment=[[broker.id]] * partitions, **config)
        self.stream, self.batch, self.sent, self._partitions = stream, batch, 0, range(partitions)
        self._socket = socket.create_connection((broker.host, broker.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        pool = list(self._built(stream.pool))
        self._batches = itertools.chain(self._built(stream.lead), itertools.cycle(pool))
        eventually(self._has_all, "a new topic")  # a batch that came too early would be dropped

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        admin = self.topic.admin
        made = [name for name in admin.list_topics().topics if self.topic.name in name]
        for deleted in admin.delete_topics(made).values():
            deleted.result()

    def fill(self, count: int) -> Self:
        """Whole batches, with at least `count` events for each partition."""
        for partition, _ in itertools.product(self._partitions, range(0, count, self.batch)):
            self.send(EPOCH + self.sent * self.stream.step, partition)
        eventually(self._has_all, "the broker to take every batch")
        return self

    def send(self, when: float, partition: int = 0) -> None:
        """The next batch, whose first event has the time `when`. The broker does not answer."""
        batch, name = next(self._batches), self.topic.name.encode()
        times = int(1000 * when), int(1000 * (when + self.batch * self.stream.step))
        struct.pack_into(">qq", batch, TIMES_AT, *times)
        (crc,) = crc32c(read_only(batch), np.array([CHECKED_FROM]), np.array([len(batch)]))
        struct.pack_into(">I", batch, CRC_AT, crc)
        head = PRODUCE + struct.pack(
            f">h{len(name)}siii", len(name), name, 1, partition, len(batch)
        )
        self._socket.sendall(struct.pack(">i", len(head) + len(batch)) + head, socket.MSG_MORE)
        self._socket.sendall(batch)
        self.sent += self.batch

    def _has_all(self) -> bool:
        wanted = {TopicPartition(self.topic.name, n): OffsetSpec.latest() for n in self._partitions}
        ends = self.topic.admin.list_offsets(wanted).values()
        if any(end.exception() for end in ends):
            return False
        return sum(end.result().offset for end in ends) == self.sent

    def _built(self, messages: list[Message]) -> Iterator[bytearray]:
        for start in range(0, len(messages), self.batch):
            builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 2**30)
            for place, message in enumerate(messages[start : start + self.batch]):
                builder.append(place, int(1000 * place * self.stream.step), *message, [])
            yield bytearray(builder.build())
